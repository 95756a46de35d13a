"""Which signs an orthography uses as letters, such as a colon for length or `!` for a click.

Punctuation stands beside any word now and then. A letter belongs to its word, which is then never seen without it. So
a sign is a letter at a word's start, inside it or at its end if most of the repeated words that have it there never
lack it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import regex

from bibletensor.corpus.characters import APOSTROPHES, SPACELESS, WORD_CHARACTER
from bibletensor.corpus.tagsets import WORD_SIGN

LEAST_BOUND_WORDS = 5  # A letter has this many repeated words that never lack it.

# Stops, commas, brackets and quotation marks can cling to a class of words, such as final verbs or abbreviated names
# of books, so they are never letters. Nor is a dash, though the hyphen writes tone.
SIGN = regex.compile(
    rf"""[:;!?-]|(?!{WORD_SIGN.pattern}|[{WORD_CHARACTER}{APOSTROPHES}"<>\p{{Terminal_Punctuation}}\p{{Pd}}…¿¡])"""
    r"[\p{Po}\p{S}]"
)
_SPELLING = regex.compile(rf"(?![{SPACELESS}])[\p{{L}}\p{{Co}}]")
_ENDS_SENTENCES = "!?"  # A question's verb may always have one, so these end words only if they also stand inside them.


class Signs(NamedTuple):
    """The signs that are letters in each place of a word."""

    initial: str
    inner: str
    final: str


class Chunk(NamedTuple):
    """What stands between two spaces of a Bible, split at every sign."""

    tokens: Sequence[str]
    keys: Sequence[str]
    uses: int


def learn_signs(chunks: Iterable[Chunk], words: Mapping[str, int], signs: Iterable[str]) -> Signs:
    """Judge some signs by the chunks that hold them, and by the uses of each word in all chunks."""
    uses_beside: dict[str, Counter[str]] = {sign: Counter() for sign in signs}
    hosts: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for tokens, keys, uses in chunks:
        spellings = [key if _SPELLING.match(key.lstrip(APOSTROPHES)) else "" for key in keys]
        for position, token in enumerate(tokens):
            if token[0] not in uses_beside or (position and tokens[position - 1] == token):
                continue
            end = position + 1 + (tokens[position + 1 : position + 2] == [token])  # A sign may be doubled.
            before = spellings[position - 1] if position else ""
            after = spellings[end] if end < len(tokens) else ""
            place = "inner" if before and after else "final" if before else "initial"
            for word in filter(None, {before, after}):
                uses_beside[token[0]][word] += uses * (1 + (before == after))
                hosts[token[0], place].add(word)

    def letters(place: str) -> str:
        found = ""
        for sign, uses in sorted(uses_beside.items()):
            repeated = [word for word in hosts[sign, place] if words[word] > 1]
            bound = sum(uses[word] >= words[word] for word in repeated)
            if bound >= LEAST_BOUND_WORDS and 2 * bound > len(repeated):
                found += sign
        return found

    inner = letters("inner")
    final = "".join(sign for sign in letters("final") if sign in inner or sign not in _ENDS_SENTENCES)
    initial = letters("initial").replace("-", "")  # A dash before speech is often typed so.
    return Signs(initial, "".join(sorted({*initial, *inner, *final} - {"-"})), final)
