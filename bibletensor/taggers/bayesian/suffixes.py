"""Suffixes induced from a vocabulary. No suffix starts with a combining mark."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator

LONGEST_SUFFIX = 8
LEAST_STEM_SCORE = 50
NEARLY_ONE = 0.95


def splits(word: str) -> Iterator[tuple[str, str]]:
    """(stem, suffix), longest suffix first, never parting a mark or joiner from the letter before it."""
    for cut in range(max(1, len(word) - LONGEST_SUFFIX), len(word)):
        if word[cut].isalpha():
            yield word[:cut], word[cut:]


def longest_suffix(word: str, suffixes: Container[str]) -> str | None:
    return next((suffix for _, suffix in splits(word) if suffix in suffixes), None)


def _ranked(scores: Iterable[tuple[str, int]]) -> dict[str, int]:
    return dict(sorted(scores, key=lambda item: (-item[1], item[0])))


def by_stems(words: set[str]) -> dict[str, int]:
    """Hasan and Ng's rule: a suffix scores its length times the number of words that it attaches to."""
    stems = Counter(suffix for word in words for stem, suffix in splits(word) if stem in words)
    scores = ((suffix, len(suffix) * count) for suffix, count in stems.items())
    return _ranked(item for item in scores if item[1] >= LEAST_STEM_SCORE)


def by_transitions(words: set[str]) -> dict[str, int]:
    """RePortS (Keshava and Pitler 2006).

    Splitting xABy between A and B supports By if xA is a word, P(A | x) is nearly 1 and P(B | xA) < 1. Support
    scores +19 and its lack -1. A suffix that is two better ones joined is dropped.
    """
    beginning = Counter(word[:end] for word in words for end in range(len(word) + 1))
    scores: Counter[str] = Counter()
    for word in words:
        for stem, suffix in splits(word):
            settled = stem in words and beginning[stem] >= NEARLY_ONE * beginning[stem[:-1]]
            scores[suffix] += 19 if settled and beginning[stem + suffix[0]] < beginning[stem] else -1
    return _ranked(
        (suffix, score)
        for suffix, score in scores.items()
        if score > 0 and not any(min(scores[left], scores[right]) > score for left, right in splits(suffix))
    )


INDUCTIONS = {"stems": by_stems, "keshava": by_transitions}
