"""Affixes induced from a vocabulary: beginnings and endings whose removal often leaves an attested stem.

`AffixShape.count` gathers that evidence, and each ranking weighs it in its own way.
"""

from collections import Counter
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from bibletensor.corpus.text import intern

LEAST_STEM_SCORE = 50  # `by_stems` keeps the suffixes that score at least this.
NEARLY_ONE = 0.95
REWARD = 19  # With a penalty of 1, a suffix scores above 0 if more than one in twenty of its words support it.


class AffixCount(NamedTuple):
    """How many of the words with an affix leave an attested stem, and how many do not."""

    attested: int
    unattested: int
    above_chance: float  # This is `attested`, less what stems of those lengths give with any affix.


@dataclass(frozen=True)
class AffixShape:
    """Where a word may be split."""

    longest: int
    shortest_stem: int
    is_prefix: bool = False
    starts_with_letter: bool = False  # If so, a mark or a joiner stays with the letter before it.

    def sizes(self, word: str) -> range:
        """Return the lengths that a word's affix may have."""
        return range(1, min(self.longest, len(word) - self.shortest_stem) + 1)

    def splits(self, word: str) -> list[tuple[str, str]]:
        """List a word's stems with their affixes, the shortest affix first."""
        sizes = self.sizes(word)
        if self.is_prefix:
            return [(word[size:], word[:size]) for size in sizes]
        return [(word[:-size], word[-size:]) for size in sizes if not self.starts_with_letter or word[-size].isalpha()]

    def count(self, words: Collection[str], is_attested: Callable[[str, str], bool]) -> dict[str, AffixCount]:
        """Count the affixes of some words that ever leave an attested stem, given a test of a stem and its affix."""
        stems: list[str] = []
        affixes: list[str] = []
        for size in range(1, self.longest + 1):
            words = [word for word in words if len(word) >= size + self.shortest_stem]
            chosen = [word for word in words if word[-size].isalpha()] if self.starts_with_letter else words
            stems += [word[size:] for word in chosen] if self.is_prefix else [word[:-size] for word in chosen]
            affixes += [word[:size] for word in chosen] if self.is_prefix else [word[-size:] for word in chosen]
        found = np.fromiter(map(is_attested, stems, affixes), np.bool_)
        lengths = np.fromiter(map(len, stems), np.int64)
        chance = np.bincount(lengths, found) / np.bincount(lengths).clip(min=1)
        distinct, numbers = intern(affixes)
        attested, unattested = (np.bincount(numbers.numpy(), flags).astype(int) for flags in (found, ~found))
        above_chance = np.bincount(numbers.numpy(), found - chance[lengths])
        kept = attested > 0
        counts = map(AffixCount, attested[kept].tolist(), unattested[kept].tolist(), above_chance[kept].tolist())
        return dict(zip(compress(distinct, kept), counts, strict=True))


SUFFIXES = AffixShape(longest=8, shortest_stem=1, starts_with_letter=True)  # The Bayesian tagger uses these.


def longest_suffix(word: str, suffixes: Container[str]) -> str | None:
    """Find the longest of these suffixes that the word has, if it has any."""
    return next((suffix for _, suffix in reversed(SUFFIXES.splits(word)) if suffix in suffixes), None)


def _best_first(scores: Mapping[str, int], least: int) -> dict[str, int]:
    kept = [(suffix, score) for suffix, score in scores.items() if score >= least]
    return dict(sorted(kept, key=lambda scored: (-scored[1], scored[0])))


def by_stems(words: set[str]) -> dict[str, int]:
    """Score each suffix by its length times the number of words that it attaches to (Hasan and Ng 2009)."""
    counts = SUFFIXES.count(words, lambda stem, _: stem in words)
    return _best_first({suffix: len(suffix) * count.attested for suffix, count in counts.items()}, LEAST_STEM_SCORE)


def by_transitions(words: set[str]) -> dict[str, int]:
    """Score each suffix by the transitions between letters, as RePortS does (Keshava and Pitler 2006).

    Splitting the word xABy between the letters A and B supports the suffix By if xA is a word, P(A | x) is nearly 1,
    and P(B | xA) is below 1. A suffix that is two better ones joined is dropped.
    """
    beginning_with = Counter(word[:end] for word in words for end in range(len(word) + 1))

    def is_supported(stem: str, suffix: str) -> bool:
        stem_is_whole = stem in words and beginning_with[stem] >= NEARLY_ONE * beginning_with[stem[:-1]]
        return stem_is_whole and beginning_with[stem + suffix[0]] < beginning_with[stem]

    counts = SUFFIXES.count(words, is_supported)
    scores = Counter({suffix: REWARD * count.attested - count.unattested for suffix, count in counts.items()})

    def is_compound(suffix: str) -> bool:
        return any(min(scores[left], scores[right]) > scores[suffix] for left, right in SUFFIXES.splits(suffix))

    return {suffix: score for suffix, score in _best_first(scores, least=1).items() if not is_compound(suffix)}


INDUCTIONS = {"stems": by_stems, "keshava": by_transitions}
