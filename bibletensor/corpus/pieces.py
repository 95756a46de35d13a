"""Words cut into pieces at the clitics and affixes of their text's vocabulary.

A prefix is written with a space after it, and a suffix with a space before it, so neither is taken for a free word.
"""

import unicodedata
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from bibletensor.corpus.affixes import AffixShape

SHAPES = [AffixShape(longest=5, shortest_stem=2, is_prefix=is_prefix) for is_prefix in (True, False)]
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


def _best_affixes(shape: AffixShape, words: Sequence[str], known: Container[str]) -> tuple[str, ...]:
    """Rank the affixes of some words by how many more of their stems are known than chance would give."""
    counts = shape.count(words, lambda stem, _: _bare(stem) in known)
    scores = {affix: count.above_chance for affix, count in counts.items()}
    least_score = max(LEAST_STEMS, LEAST_STEM_SHARE * len(words))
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
        prefixes, suffixes = (_best_affixes(shape, words[:MOST_EXAMINED_WORDS], counts) for shape in SHAPES)
        return cls(prefixes, suffixes, dict(counts))

    def cut(self, word: str) -> Pieces:
        """Take affixes off a word one at a time, each time leaving the commonest stem."""
        prefixes: list[str] = []
        suffixes: list[str] = []
        count = self._count(word)
        count_to_beat = count if count >= RARE_COUNT else 0
        for _ in range(MOST_CUTS):
            best = None
            for prefix, stem, suffix in self._single_cuts(word):
                if (count := self._count(stem)) > count_to_beat:
                    best = (prefix, stem, suffix)
                    count_to_beat = count
            if best is None:
                break
            prefix, word, suffix = best
            if prefix:
                prefixes.append(prefix)
            else:
                suffixes.insert(0, suffix)
        return Pieces(prefixes, word, suffixes)

    def split(self, word: str) -> list[str]:
        """Return a word's pieces in order, with the affixes marked by their spaces."""
        prefixes, stem, suffixes = self.cut(word)
        return [*map("{} ".format, prefixes), stem, *map(" {}".format, suffixes)]

    def _count(self, word: str) -> int:
        return self.counts.get(_bare(word), 0)

    @cached_property
    def _prefix_set(self) -> frozenset[str]:
        return frozenset(self.prefixes)

    @cached_property
    def _suffix_set(self) -> frozenset[str]:
        return frozenset(self.suffixes)

    def _single_cuts(self, word: str) -> Iterator[tuple[str, str, str]]:
        """Yield a prefix, a stem and a suffix, of which one affix is empty."""
        if word.startswith(self.prefixes) or word.endswith(self.suffixes):
            for size in SHAPES[0].sizes(word):
                if word[:size] in self._prefix_set:
                    yield word[:size], word[size:], ""
                if word[-size:] in self._suffix_set:
                    yield "", word[:-size], word[-size:]
