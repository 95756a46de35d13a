"""What a Bible shows of its orthography: its clitics, its elisions, and which marks are letters."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import regex

from bibletensor.corpus.casing import learn_casing
from bibletensor.corpus.characters import APOSTROPHES, fold, normalise_all, starts_in_lower_case
from bibletensor.corpus.signs import Chunks, find_words_bound_to_apostrophes, learn_signs
from bibletensor.corpus.spacing import learn_longest_word, split_chunks
from bibletensor.corpus.syllables import SyllableJoiner, is_spaced_by_syllable
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.corpus.variants import Variants

# A clitic's host is the rest of the word. A host is free if it is also a word by itself.
LONGEST_CLITIC = 7  # This counts its apostrophe or hyphen.
CLITIC_HOSTS = 15  # A clitic has this many distinct free hosts,
FREE_SHARE = 0.4  # and they are this share of its hosts.
FURTHER_PROCLITIC_HOSTS = 3  # Once a language has one proclitic, this many are enough for the others.
LETTER_WORDS = 15  # A mark is a letter if this many distinct words hold it, clitics aside,
LETTER_SHARE = 0.03  # and they are this share of all distinct words.
ELISION_USES = 3  # An elided word is used this often,
ELISION_SHARE = 0.1  # and this often for each use of the same letters with no apostrophe.

_INITIAL_MARKS = "'’‘-=+"  # Some orthographies write these before a word, for a tone or a glottal stop.
_EDGE_MARKS = _INITIAL_MARKS + APOSTROPHES
_SPELLING = rf"[\p{{L}}\p{{M}}]+(?:[{APOSTROPHES}][\p{{L}}\p{{M}}]+)*"
_ELIDED = regex.compile(f"[{APOSTROPHES}]{_SPELLING}|{_SPELLING}[{APOSTROPHES}]")


class TokenisedVerses(NamedTuple):
    """A Bible's text, and the tokeniser that was learned from it."""

    text: Text  # It has a sentence for each verse, and its words are in their lookup forms.
    tokeniser: Tokeniser


def tokenise_verses(verses: Sequence[str]) -> TokenisedVerses:
    """Learn a tokeniser from some verses, and split them with it.

    Each distinct chunk between two spaces is split once, and again only if it holds a mark that was learned about.
    """
    chunks = Text.from_sentences(map(split_chunks, verses))
    plain = Tokeniser(straightens_apostrophes=True, longest_word=learn_longest_word(verses))
    tokens = plain.split_each(chunks.words)
    written = Text.from_sentences(tokens)
    by_chunk = written.with_words(normalise_all(written.words))
    tokeniser = _learn_marks(plain, Chunks(chunks, written, by_chunk.map_words(str.lower)))
    if marks := tokeniser.learned_marks:
        marked = _holding(marks, chunks.words)
        split = tokeniser.split_each([chunks.words[chunk] for chunk in marked])
        for chunk, revised in zip(marked, split, strict=True):
            tokens[chunk] = revised
        written = Text.from_sentences(tokens)
        by_chunk = written.with_words(normalise_all(written.words))

    text = chunks.spelled_out(by_chunk)
    variants = Variants.learn(text)
    tokeniser = replace(tokeniser, casing=learn_casing(text.words), variants=variants)
    text = replace(variants.respell_text(text), casing=tokeniser.casing)
    if is_spaced_by_syllable(text.words):
        tokeniser = replace(tokeniser, syllables=SyllableJoiner.learn(text.map_words(fold).sentences()))
    return TokenisedVerses(text, tokeniser)


def _holding(characters: Iterable[str], strings: Sequence[str]) -> list[int]:
    """Return the indices of the strings that hold any of these characters."""
    pattern = re.compile(f"[{re.escape(''.join(characters))}]")
    return list(compress(range(len(strings)), map(pattern.search, strings)))


def _learn_marks(plain: Tokeniser, split: Chunks) -> Tokeniser:
    """Learn what apostrophes, hyphens and other signs do, from the distinct chunks and their plain tokens."""
    chunks = dict(zip(split.verses.words, split.uses.tolist(), strict=True))
    words = dict(zip(split.keys.words, split.word_uses.tolist(), strict=True))
    signs = learn_signs(split)
    joined = [word for word in words if len(word) > 2 and ("'" in word or "-" in word)]
    proclitics = _find_proclitics(joined, words)
    enclitics = _find_enclitics((word for word in joined if not word.startswith(proclitics)), words)
    least_words = max(LETTER_WORDS, LETTER_SHARE * len(words))
    edged = {chunk: uses for chunk, uses in chunks.items() if chunk[0] in _EDGE_MARKS or chunk[-1] in APOSTROPHES}
    tone_marks = "".join(mark for mark in _INITIAL_MARKS if _count_words_bound_to(mark, edged, chunks) >= least_words)
    elided_words = _find_elided_words(edged, words) | find_words_bound_to_apostrophes(split)
    tokeniser = replace(
        plain,
        proclitics=proclitics,
        enclitics=enclitics,
        initial_marks="".join(dict.fromkeys(tone_marks + signs.initial)),
        inner_marks=signs.inner,
        final_marks=signs.final,
        punctuated_words=signs.punctuated_words,
        elided_words=tuple(sorted(elided_words)),
    )
    inner_apostrophes = " ".join(word for word in joined if "'" in word)
    with_apostrophe = {word for word in tokeniser.tokenise(inner_apostrophes) if "'" in word[1:-1]}
    if len(with_apostrophe) < least_words:
        return tokeniser
    hyphenated = tuple(clitic for clitic in enclitics if clitic.startswith("-"))
    return replace(tokeniser, proclitics=(), enclitics=hyphenated, apostrophe_is_letter=True)


def _find_proclitics(joined: Iterable[str], words: Mapping[str, int]) -> tuple[str, ...]:
    """Find the short beginnings, up to an apostrophe, whose hosts are mostly words.

    Once one is sure, the others are judged by their uses, since in one Gospel a rare host seldom also stands alone.
    """
    uses = Counter[str]()
    free_uses = Counter[str]()
    hosts = Counter[str]()
    free_hosts = Counter[str]()
    for word in joined:
        beginning, apostrophe, host = word.partition("'")
        if apostrophe and len(beginning) < LONGEST_CLITIC:
            clitic = beginning + apostrophe
            uses[clitic] += words[word]
            hosts[clitic] += 1
            if host in words:
                free_uses[clitic] += words[word]
                free_hosts[clitic] += 1
    if not any(free >= max(CLITIC_HOSTS, FREE_SHARE * hosts[clitic]) for clitic, free in free_hosts.items()):
        return ()
    return tuple(
        clitic
        for clitic, free in sorted(free_hosts.items())
        if free >= FURTHER_PROCLITIC_HOSTS and free_uses[clitic] >= FREE_SHARE * uses[clitic]
    )


def _find_enclitics(joined: Iterable[str], words: Mapping[str, int]) -> tuple[str, ...]:
    """Find the short endings, from an apostrophe or a hyphen on, whose hosts are mostly words."""
    host_is_free = defaultdict(list)
    for word in joined:
        cut = max(word.rfind("'"), word.rfind("-"))
        host_is_free[word[cut:]].append(word[:cut] in words)
    return tuple(
        clitic
        for clitic, free in sorted(host_is_free.items())
        if len(clitic) < LONGEST_CLITIC and sum(free) >= max(CLITIC_HOSTS, FREE_SHARE * len(free))
    )


def _find_elided_words(chunks: Mapping[str, int], words: Mapping[str, int]) -> set[str]:
    """Find the words that have an apostrophe at one end too often, in lower case, for it to be a quotation mark."""
    uses = Counter[str]()
    for chunk, count in chunks.items():
        if _ELIDED.fullmatch(chunk) and starts_in_lower_case(chunk.lstrip(APOSTROPHES)):
            uses[fold(chunk)] += count
    return {
        word
        for word, count in uses.items()
        if count >= max(ELISION_USES, ELISION_SHARE * (words.get(word.strip("'"), 0) - count))
    }


def _count_words_bound_to(mark: str, edged: Iterable[str], chunks: Collection[str]) -> int:
    """Count the words that begin with a mark and never lack it, as they would if it opened a quotation."""
    rests = (chunk[1:] for chunk in edged if chunk[0] == mark)
    return sum(rest.isalpha() and rest.islower() and rest not in chunks for rest in rests)
