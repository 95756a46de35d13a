"""A rough word list from a Bible to the pivot, by the verses that two stems share.

Of n pairs of verses, let a and b hold each of two stems, and let c hold both. A stem's translation is the one with the
greatest association,

    (c - 1 - a b / n) / √(a b).

This is the cosine of their verses, less what chance gives and less one meeting, which any two rare stems may have.
It tells verses apart as well as an aligner's links do, in a quarter of the time.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.stems import find_stems
from bibletensor.corpus.text import Text

STEM_COUNT = 20  # A word that is seen less often is cut to a stem.
LONGEST_VERSE = 100  # A longer one may be a merged passage.
LEAST_ASSOCIATION = 0.1


class WordList(NamedTuple):
    """A Bible and the pivot as stems, and what each stem of the Bible translates."""

    bible: Text
    pivot: Text
    translations: Int[Tensor, "word"]  # A stem with no translation has the number after the pivot's last.


def learn_word_list(
    bible: Bible, pivot: Bible, verses: Int[Tensor, "match"], pivot_verses: Int[Tensor, "match"]
) -> WordList:
    """Learn from pairs of verses, most of which translate each other."""
    stems = _stems(bible)
    pivot_stems = _stems(pivot)
    is_short = torch.maximum(stems.lengths[verses], pivot_stems.lengths[pivot_verses]) <= LONGEST_VERSE
    here = _occurrences(stems.select(verses[is_short]))
    there = _occurrences(pivot_stems.select(pivot_verses[is_short]))

    meetings = (here.T.tocsr() @ there).tocoo()
    is_repeated = meetings.data > 1
    words = meetings.row[is_repeated]
    partners = meetings.col[is_repeated]
    products = here.sum(0)[words] * there.sum(0)[partners]
    associations = (meetings.data[is_repeated] - 1 - products / max(1, here.shape[0])) / np.sqrt(products)

    strongest = np.full(len(stems.words), LEAST_ASSOCIATION, associations.dtype)
    np.maximum.at(strongest, words, associations)
    is_strongest = associations == strongest[words]
    translations = np.full(len(stems.words), len(pivot_stems.words))
    np.minimum.at(translations, words[is_strongest], partners[is_strongest])  # The first of equals wins.
    return WordList(stems, pivot_stems, torch.from_numpy(translations))


def _stems(bible: Bible) -> Text:
    """Return the Bible in lower case, with one word for each stem."""
    return find_stems(bible.lower_case, STEM_COUNT, bible.beginnings).compact()


def _occurrences(text: Text) -> Any:
    """Return a sparse [verse, word] matrix, with a 1 where the verse holds the word."""
    from scipy.sparse import csr_array  # It is slow to import, and tagging never needs it.

    ones = np.ones(len(text.tokens), np.float32)
    matrix = csr_array(
        (ones, text.tokens.numpy(), text.offsets.numpy()), (text.sentence_count, len(text.words)), copy=True
    )
    matrix.sum_duplicates()
    return matrix.sign()
