"""Stems induced from a text's own frequencies, so that rare inflections share their statistics."""

import numpy as np

from bibletensor.corpus.text import Text

SHORTEST_STEM, LONGEST_STEM = 4, 12


def find_stems(text: Text, least: int) -> dict[str, str]:
    """A word seen fewer than `least` times is cut to its longest beginning that is seen that often."""
    counts = text.word_counts().cpu().numpy()
    words, rare = np.array(text.words, dtype=f"U{LONGEST_STEM}"), counts < least
    cuts = np.full(len(words), SHORTEST_STEM)
    for length in range(SHORTEST_STEM + 1, LONGEST_STEM + 1):
        groups = np.unique(words.astype(f"U{length}"), return_inverse=True)[1]
        cuts[np.bincount(groups, counts)[groups] >= least] = length
    return {word: word[:cut] for word, cut, cutting in zip(text.words, cuts.tolist(), rare, strict=True) if cutting}


def stemmed(text: Text, least: int) -> Text:
    stems = find_stems(text, least)
    return text.map_words(lambda word: stems.get(word, word))
