"""The concepts that a form's root stands for, found from the verses that it is in and not from its links.

The aligner knows a rare word by its beginning. Where that is a row of prefixes, as in Swahili's `wali-m-sulubisha`
("they crucified him"), it links the word with "they" or "him". But most forms that have the letters `sulu` are in
verses that have "crucified". So each of a form's n-grams is tried with each uncommon word of its verses.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.stems import CUTS
from bibletensor.corpus.text import Text, offsets_of, ragged_range
from bibletensor.lexicon.affixes import Spellings
from bibletensor.lexicon.cells import verse_cells
from bibletensor.lexicon.tables import sum_by, sum_of_others
from bibletensor.runtime.devices import batch_elements

CONCEPT_LETTERS = 5
ROOT_LETTERS = 4
MOST_TOKENS = 6  # This many of a form's tokens are looked at.
COMMON_SHARE = 0.002  # A concept that has this share of a source's tokens is mostly a function word,
COMMON_COUNT = 20  # if it also has this many.
LEAST_SHARE = 0.3  # A concept must be in this share of a form's verses.
FORMS_PER_VERSE = 6  # About this many rare forms meet a concept in its verse, and only one stands for it.


class ConceptWeights(NamedTuple):
    """How strongly some forms stand for some of one source's concepts."""

    forms: Int[Tensor, " entry"]
    concepts: Int[Tensor, " entry"]
    weights: Float[Tensor, " entry"]


def token_concepts(source: Bible) -> Int[Tensor, " token"]:
    """Number each token's first letters, which its inflections mostly share. Numbers are below the count of words."""
    word_concepts = source.beginnings[CUTS.index(CONCEPT_LETTERS)] // len(CUTS)
    return word_concepts.index_select(0, source.lower_case.tokens).long()


def sample_tokens(text: Text, most: int) -> Int[Tensor, " sampled"]:
    """Take evenly spaced tokens of each word."""
    counts = text.word_counts()
    by_word = text.tokens.argsort(stable=True)
    steps = (counts + most - 1) // most
    ranks = ragged_range(torch.zeros_like(counts), counts)
    return by_word[ranks % steps[text.tokens[by_word]] == 0]


def root_concepts(bible: Bible, spellings: Spellings, source: Bible) -> ConceptWeights:
    """Weigh the concepts in the verses of each lower-case word by how well an n-gram of the word predicts them.

    That is Dice's coefficient of the n-gram and the concept over the other forms, times the concept's rarity.
    """
    forms, concepts, shares = _verse_concepts(bible, source)
    form_count = len(spellings.lengths)
    concept_totals = sum_by(concepts, shares, len(source.lower_case.words))
    gram_offsets, grams = spellings.ngrams(ROOT_LETTERS)
    gram_totals = grams.bincount()
    gram_counts = gram_offsets.diff()[forms]

    # The entries are in order of concept, so a batch holds all that is counted together.
    concept_starts = offsets_of(gram_counts)[torch.searchsorted(concepts, concepts)]
    sizes = (concept_starts // batch_elements(forms.device)).unique_consecutive(return_counts=True)[1].tolist()
    dice = torch.zeros_like(shares)
    for batch in torch.arange(len(forms), device=forms.device).split(sizes):
        entries = batch.repeat_interleave(gram_counts[batch])
        entry_grams = grams[ragged_range(gram_offsets[forms[batch]], gram_counts[batch])]
        entry_concepts = concepts[entries]
        together = sum_of_others(entry_concepts * len(gram_totals) + entry_grams, shares[entries])
        apart = gram_totals[entry_grams] + concept_totals[entry_concepts] / FORMS_PER_VERSE
        dice.scatter_reduce_(0, entries, 2 * together / (apart + 2), "amax")

    scores = dice * shares
    best_scores = scores.new_zeros(form_count).scatter_reduce_(0, forms, scores, "amax")
    sharpened = scores * (scores / best_scores[forms]).nan_to_num().square()
    return ConceptWeights(forms, concepts, sharpened * (form_count / (1 + concept_totals[concepts])).log().clamp(min=0))


def _verse_concepts(bible: Bible, source: Bible) -> ConceptWeights:
    """Return the share of each form's verses that has each uncommon concept, in order of concept."""
    text = bible.lower_case
    form_count = len(text.words)
    tokens = sample_tokens(text, MOST_TOKENS)
    concepts = token_concepts(source)
    is_sampled = torch.zeros_like(text.tokens, dtype=torch.bool).index_fill_(0, tokens, True)
    is_uncommon = concepts.bincount()[concepts] < max(COMMON_COUNT, COMMON_SHARE * len(concepts))
    cells = verse_cells(bible, source, is_sampled, is_uncommon)
    keys = [concepts[partners] * form_count + text.tokens[own] for own, partners in cells]
    pairs, counts = torch.cat([tokens[:0], *keys]).unique(return_counts=True)
    forms = pairs % form_count
    shares = (counts / text.tokens[tokens].bincount()[forms]).clamp(max=1)
    kept = (shares >= LEAST_SHARE).nonzero().squeeze(1)
    return ConceptWeights(forms[kept], pairs[kept] // form_count, shares[kept])
