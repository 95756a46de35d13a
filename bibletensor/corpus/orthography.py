"""What a Bible shows of its orthography: its clitics, its elisions, and which marks are letters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import regex

from bibletensor.corpus.casing import learn_casing
from bibletensor.corpus.characters import APOSTROPHES, fold, starts_in_lower_case
from bibletensor.corpus.signs import LEAST_BOUND_WORDS, SIGN, Chunk, learn_signs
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
_SPELLING = rf"[\p{{L}}\p{{M}}]+(?:[{APOSTROPHES}][\p{{L}}\p{{M}}]+)*"
_ELIDED = regex.compile(f"[{APOSTROPHES}]{_SPELLING}|{_SPELLING}[{APOSTROPHES}]")
_ALPHABETIC = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}]")


class TokenisedVerses(NamedTuple):
    """A Bible's text, and the tokeniser that was learned from it."""

    text: Text  # It has a sentence for each verse, and its words are in their lookup forms.
    tokeniser: Tokeniser


def tokenise_verses(verses: Sequence[str]) -> TokenisedVerses:
    """Learn a tokeniser from some verses, and split them with it."""
    chunks = Text.from_sentences(map(split_chunks, verses))
    plain = Tokeniser(straightens_apostrophes=True, longest_word=learn_longest_word(verses))
    tokeniser = _learn_marks(plain, dict(zip(chunks.words, chunks.word_counts().tolist(), strict=True)))
    text = tokeniser.looked_up(chunks.split_words(tokeniser.tokenise))
    tokeniser = replace(tokeniser, casing=learn_casing(text.words), variants=Variants.learn(text))
    text = tokeniser.looked_up(text)
    if is_spaced_by_syllable(text.words):
        tokeniser = replace(tokeniser, syllables=SyllableJoiner.learn(text.map_words(fold).sentences()))
    return TokenisedVerses(text, tokeniser)


def _learn_marks(plain: Tokeniser, chunks: Mapping[str, int]) -> Tokeniser:
    """Learn what apostrophes, hyphens and other signs do, from how often each chunk between two spaces is used."""
    words = Counter[str]()
    split = []
    for chunk, count in chunks.items():
        tokens = plain.tokenise(chunk)
        split.append(Chunk(tokens, list(map(fold, tokens)), count))
        for key in split[-1].keys:
            words[key] += count
    signs = learn_signs(split, words, filter(SIGN.match, set("".join(chunks))))
    joined = [word for word in words if len(word) > 2 and ("'" in word or "-" in word)]
    proclitics = _find_proclitics(joined, words)
    enclitics = _find_enclitics((word for word in joined if not word.startswith(proclitics)), words)
    least_words = max(LETTER_WORDS, LETTER_SHARE * len(words))
    tone_marks = "".join(mark for mark in _INITIAL_MARKS if _count_words_bound_to(mark, chunks) >= least_words)
    elided_words = _find_elided_words(chunks, words) | _find_words_bound_to_apostrophes(split, words)
    tokeniser = replace(
        plain,
        proclitics=proclitics,
        enclitics=enclitics,
        initial_marks="".join(dict.fromkeys(tone_marks + signs.initial)),
        inner_marks=signs.inner,
        final_marks=signs.final,
        elided_words=tuple(sorted(elided_words)),
    )
    with_apostrophe = {word for word in tokeniser.tokenise(" ".join(joined)) if "'" in word[1:-1]}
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
        if not chunk.isalpha() and _ELIDED.fullmatch(chunk) and starts_in_lower_case(chunk.lstrip(APOSTROPHES)):
            uses[fold(chunk)] += count
    return {
        word
        for word, count in uses.items()
        if count >= max(ELISION_USES, ELISION_SHARE * (words.get(word.strip("'"), 0) - count))
    }


def _find_words_bound_to_apostrophes(chunks: Iterable[Chunk], words: Mapping[str, int]) -> set[str]:
    """Find the words that never lack an apostrophe at one end, where that apostrophe is no quotation mark there.

    It is none if most of the repeated words that have it never lack it, or if nothing could pair with it.
    """
    uses: defaultdict[tuple[str, bool], Counter[str]] = defaultdict(
        Counter
    )  # This is by mark, and by whether it opens.
    could_open = could_close = False
    in_lower_case = set()  # A capital may open a quotation that a short text never closes.
    for tokens, keys, count in chunks:
        for position, mark in enumerate(tokens):
            if mark not in APOSTROPHES:
                continue
            before = keys[position - 1] if position else ""
            after = keys[position + 1] if position + 1 < len(keys) else ""
            opens = after[:1].isalnum() and not before[:1].isalnum()
            could_open |= opens
            could_close |= not opens
            if _ALPHABETIC.match(host := after if opens else before):
                uses[mark, opens][host] += count
                if not (opens and tokens[position + 1][0].isupper()):
                    in_lower_case.add(host)
    found = set()
    for (mark, opens), hosts in uses.items():
        bound = {host for host, count in hosts.items() if count >= words[host]}
        repeated = {host for host in hosts if words[host] > 1}
        is_usually_bound = len(bound & repeated) >= LEAST_BOUND_WORDS and 2 * len(bound & repeated) > len(repeated)
        could_pair = could_close if opens else could_open or mark == "‘"  # That closes what a low comma opens.
        if is_usually_bound or not could_pair:
            elided = bound if is_usually_bound else bound & in_lower_case
            found |= {f"'{host}" if opens else f"{host}'" for host in elided}
    return found


def _count_words_bound_to(mark: str, chunks: Mapping[str, int]) -> int:
    """Count the words that begin with a mark and never lack it, as they would if it opened a quotation."""
    rests = (chunk[1:] for chunk in chunks if chunk[0] == mark)
    return sum(rest.isalpha() and rest.islower() and rest not in chunks for rest in rests)
