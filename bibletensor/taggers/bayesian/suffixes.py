"""Suffixes induced from a vocabulary. No suffix starts with a combining mark."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping

LONGEST_SUFFIX = 8
LEAST_STEM_SCORE = 50  # `by_stems` keeps the suffixes that score at least this.
NEARLY_ONE = 0.95
REWARD = 19  # With a penalty of 1, a suffix scores above 0 if more than one in twenty of its words support it.


def splits(word: str) -> Iterator[tuple[str, str]]:
    """Yield the word's stems with their suffixes, longest suffix first. A mark or joiner stays with its letter."""
    for cut in range(max(1, len(word) - LONGEST_SUFFIX), len(word)):
        if word[cut].isalpha():
            yield word[:cut], word[cut:]


def longest_suffix(word: str, suffixes: Container[str]) -> str | None:
    """Find the longest of these suffixes that the word has, if it has any."""
    return next((suffix for _, suffix in splits(word) if suffix in suffixes), None)


def _best_first(scores: Mapping[str, int]) -> dict[str, int]:
    ranked = sorted(scores, key=lambda suffix: (-scores[suffix], suffix))
    return {suffix: scores[suffix] for suffix in ranked}


def by_stems(words: set[str]) -> dict[str, int]:
    """Score each suffix by its length times the number of words that it attaches to (Hasan and Ng 2009)."""
    stem_counts = Counter(suffix for word in words for stem, suffix in splits(word) if stem in words)
    scores = {suffix: len(suffix) * count for suffix, count in stem_counts.items()}
    return _best_first({suffix: score for suffix, score in scores.items() if score >= LEAST_STEM_SCORE})


def by_transitions(words: set[str]) -> dict[str, int]:
    """Score each suffix by the transitions between letters, as RePortS does (Keshava and Pitler 2006).

    Splitting the word xABy between the letters A and B supports the suffix By if xA is a word, P(A | x) is nearly 1,
    and P(B | xA) is below 1. A suffix that is two better ones joined is dropped.
    """
    beginning_with = Counter(word[:end] for word in words for end in range(len(word) + 1))
    scores: Counter[str] = Counter()
    for word in words:
        for stem, suffix in splits(word):
            stem_is_whole = stem in words and beginning_with[stem] >= NEARLY_ONE * beginning_with[stem[:-1]]
            is_supported = stem_is_whole and beginning_with[stem + suffix[0]] < beginning_with[stem]
            scores[suffix] += REWARD if is_supported else -1

    def is_compound(suffix: str) -> bool:
        return any(min(scores[left], scores[right]) > scores[suffix] for left, right in splits(suffix))

    return _best_first({suffix: score for suffix, score in scores.items() if score > 0 and not is_compound(suffix)})


INDUCTIONS = {"stems": by_stems, "keshava": by_transitions}
