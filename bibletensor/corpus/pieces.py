"""Clitics and affixes, learned from a text's vocabulary, and words cut into pieces at them.

As in Keshava and Pitler (2006), a beginning or ending is an affix if what is left without it is often a word too.
A prefix is written with a space after it, and a suffix with a space before it, so neither is taken for a free word.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bibletensor.corpus.text import intern

LONGEST_AFFIX = 5
SHORTEST_STEM = 2
MOST_AFFIXES = 25  # This many prefixes are kept, and as many suffixes.
MOST_EXAMINED_WORDS = 20_000  # The commonest words show the affixes well enough.
LEAST_STEMS = 8  # An affix must leave a word this many times more often than chance would.
LEAST_STEM_SHARE = 0.001  # It must also do so for this share of the words.
RARE_COUNT = 20  # A word seen this often is cut only if its stem is commoner still.
MOST_CUTS = 3


class Pieces(NamedTuple):
    """A word's stem, and its affixes in the order in which they are written."""

    prefixes: list[str]
    stem: str
    suffixes: list[str]


def _bare(word: str) -> str:
    """Drop the marks on a word's last letter, which many scripts change or leave out before a suffix."""
    while len(word) > 1 and not word[-1].isalpha() and unicodedata.category(word[-1]).startswith("M"):
        word = word[:-1]
    return word


def _affix_lengths(word: str) -> range:
    return range(1, min(LONGEST_AFFIX, len(word) - SHORTEST_STEM) + 1)


def _best_affixes(
    affixes: Sequence[str], stems: Sequence[str], known: Mapping[str, int], least_score: float
) -> tuple[str, ...]:
    """Rank affixes by how many of their stems are words, less the number that stems of those lengths give by chance."""
    if not stems:
        return ()
    is_word = np.array([_bare(stem) in known for stem in stems], dtype=np.float64)
    lengths = np.array(list(map(len, stems)))
    chance = np.bincount(lengths, is_word) / np.bincount(lengths).clip(min=1)
    distinct, numbers = intern(affixes)
    scores = dict(zip(distinct, np.bincount(numbers.numpy(), is_word - chance[lengths]).tolist(), strict=True))

    kept: list[str] = []
    for affix in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[affix] < least_score or len(kept) == MOST_AFFIXES:
            break
        is_two_affixes = any(affix[:place] in kept and affix[place:] in kept for place in range(1, len(affix)))
        if not is_two_affixes:
            kept.append(affix)
    return tuple(kept)


@dataclass(frozen=True, eq=False)
class Segmenter:
    """Cuts lower-case words at a language's likeliest prefixes and suffixes."""

    prefixes: tuple[str, ...]
    suffixes: tuple[str, ...]
    counts: dict[str, int]  # These are the counts of the text's words, without the marks on their last letters.

    @classmethod
    def learn(cls, word_counts: Mapping[str, int]) -> Self:
        """Find the affixes of a lower-case vocabulary."""
        words = sorted((word for word in word_counts if word[0].isalpha()), key=word_counts.__getitem__, reverse=True)
        counts: Counter[str] = Counter()
        for word in words:
            counts[_bare(word)] += word_counts[word]
        examined = words[:MOST_EXAMINED_WORDS]
        least_score = max(LEAST_STEMS, LEAST_STEM_SHARE * len(examined))
        cuts = [(word, size) for word in examined for size in _affix_lengths(word)]
        beginnings = [word[:size] for word, size in cuts]
        endings = [word[-size:] for word, size in cuts]
        prefixes = _best_affixes(beginnings, [word[size:] for word, size in cuts], counts, least_score)
        suffixes = _best_affixes(endings, [word[:-size] for word, size in cuts], counts, least_score)
        return cls(prefixes, suffixes, dict(counts))

    def cut(self, word: str) -> Pieces:
        """Take affixes off a word one at a time, each time leaving the commonest stem."""
        pieces = Pieces([], word, [])
        count = self._count(word)
        count_to_beat = count if count >= RARE_COUNT else 0
        for _ in range(MOST_CUTS):
            best = None
            for candidate in self._with_one_more_cut(pieces):
                if (count := self._count(candidate.stem)) > count_to_beat:
                    best = candidate
                    count_to_beat = count
            if best is None:
                break
            pieces = best
        return pieces

    def split(self, word: str) -> list[str]:
        """Return a word's pieces in order, with the affixes marked by their spaces."""
        pieces = self.cut(word)
        return [*(f"{prefix} " for prefix in pieces.prefixes), pieces.stem, *(f" {end}" for end in pieces.suffixes)]

    def _count(self, word: str) -> int:
        return self.counts.get(_bare(word), 0)

    @cached_property
    def _prefix_set(self) -> frozenset[str]:
        return frozenset(self.prefixes)

    @cached_property
    def _suffix_set(self) -> frozenset[str]:
        return frozenset(self.suffixes)

    def _with_one_more_cut(self, pieces: Pieces) -> Iterator[Pieces]:
        prefixes, stem, suffixes = pieces
        if not (stem.startswith(self.prefixes) or stem.endswith(self.suffixes)):
            return
        for size in _affix_lengths(stem):
            if stem[:size] in self._prefix_set:
                yield Pieces([*prefixes, stem[:size]], stem[size:], suffixes)
            if stem[-size:] in self._suffix_set:
                yield Pieces(prefixes, stem[:-size], [stem[-size:], *suffixes])
