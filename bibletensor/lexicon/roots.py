"""The concepts that a form's root stands for, found from the verses that it is in and not from its links.

The aligner knows a rare word by its beginning. Where that is a row of prefixes, as in Swahili's `wali-m-sulubisha`
("they crucified him"), it links the word with "they" or "him". But most forms that have the letters `sulu` are in
verses that have "crucified". So each of a form's n-grams is tried with each uncommon word of its verses.
"""

from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.stems import CUTS
from bibletensor.corpus.text import Text, offsets_of, ragged_range
from bibletensor.lexicon.cells import verse_cells
from bibletensor.lexicon.spellings import Spellings
from bibletensor.lexicon.tables import narrowed, pick, sum_by
from bibletensor.runtime.devices import batch_elements
from bibletensor.runtime.keys import pack_key, unpack_key

CONCEPT_LETTERS = 5
MOST_TOKENS = 6  # This many of a form's tokens are looked at.
COMMON_SHARE = 0.002  # A concept that has this share of a source's tokens is mostly a function word,
COMMON_COUNT = 20  # if it also has this many.
LEAST_SHARE = 0.3  # A concept must be in this share of a form's verses.
FORMS_PER_VERSE = 6  # About this many rare forms meet a concept in its verse, and only one stands for it.
SHARE_UNITS = 60  # Shares are counted as whole numbers of sixtieths, whose sums are the same in any order.
TABLE_BATCHES = 2  # The table of counts has as many cells as this many batches, and few of them are touched.


class ConceptWeights(NamedTuple):
    """How strongly some forms stand for some of one source's concepts."""

    forms: Int[Tensor, " entry"]
    concepts: Int[Tensor, " entry"]
    weights: Float[Tensor, " entry"]


def word_concepts(source: Bible) -> Int[Tensor, " word"]:
    """Number each word's first letters, which its inflections mostly share. Numbers are below the count of words."""
    return source.beginnings[CUTS.index(CONCEPT_LETTERS)].long() // len(CUTS)


def token_concepts(source: Bible) -> Int[Tensor, " token"]:
    """Return the concept of each token's word."""
    return pick(word_concepts(source), source.lower_case.tokens)


class TokenSample(NamedTuple):
    """Evenly spaced tokens of each form of a text, in order of form."""

    tokens: Int[Tensor, " sampled"]
    forms: Int[Tensor, " sampled"]
    sizes: Int[Tensor, " form"]

    @classmethod
    def of(cls, text: Text, most: int) -> Self:
        """Take up to `most` tokens of each word."""
        counts = text.word_counts()
        sizes = counts.clamp(max=most)
        forms = torch.repeat_interleave(sizes)
        ranks = ragged_range(torch.zeros_like(sizes), sizes) * pick(counts, forms) // pick(sizes, forms)
        return cls(pick(text.tokens.int().argsort(stable=True), pick(offsets_of(counts), forms) + ranks), forms, sizes)


def root_concepts(bible: Bible, spellings: Spellings, source: Bible) -> ConceptWeights:
    """Weigh the concepts in the verses of each lower-case word by how well an n-gram of the word predicts them.

    That is Dice's coefficient of the n-gram and the concept over the other forms, times the concept's rarity.
    """
    forms, concepts, shares = _verse_concepts(bible, source)
    form_count = len(spellings.lengths)
    concept_totals = pick(sum_by(concepts, shares, len(source.lower_case.words)), concepts)
    scores = shares * _best_dice(ConceptWeights(forms, concepts, shares), concept_totals, spellings)
    best_scores = scores.new_zeros(form_count).scatter_reduce_(0, forms, scores, "amax")
    sharpened = scores * (scores / pick(best_scores, forms)).nan_to_num_().square_()
    return ConceptWeights(forms, concepts, sharpened * (form_count / (1 + concept_totals)).log_().clamp_(min=0))


def _best_dice(
    entries: ConceptWeights, concept_totals: Float[Tensor, " entry"], spellings: Spellings
) -> Float[Tensor, " entry"]:
    """Give each entry the highest coefficient of its concept with an n-gram of its form.

    The entries are in order of concept. So a few concepts at a time are counted in a table of all shared n-grams.
    """
    gram_offsets, grams = spellings.roots
    gram_totals = grams.bincount(minlength=1).float()
    distinct, concept_ranks = entries.concepts.unique_consecutive(return_inverse=True)
    row_count = min(len(distinct), TABLE_BATCHES * batch_elements(grams.device) // len(gram_totals)) + 1
    table = grams.new_zeros(row_count * len(gram_totals), dtype=torch.int32)
    columns = (
        pick(gram_offsets, entries.forms),
        pick(gram_offsets.diff(), entries.forms),
        concept_ranks % row_count * len(gram_totals),
        (entries.weights * SHARE_UNITS).round_().int(),
        concept_totals / FORMS_PER_VERSE + 2,
    )
    dice = torch.zeros_like(concept_totals)
    sizes = (concept_ranks // row_count).bincount().tolist()
    batches = zip(*(column.split(sizes) for column in (dice, *columns)), strict=True)
    for best, starts, gram_counts, rows, shares, concept_terms in batches:
        owners = torch.repeat_interleave(gram_counts)
        places = pick(starts - offsets_of(gram_counts)[:-1], owners) + torch.arange(len(owners), device=owners.device)
        own_grams = pick(grams, places)
        own_shares = pick(shares, owners)
        cells = pick(rows, owners).add_(own_grams)
        together = pick(table.scatter_add_(0, cells, own_shares), cells).sub_(own_shares)
        table.scatter_(0, cells, 0)
        apart = pick(gram_totals, own_grams).add_(pick(concept_terms, owners))
        best.scatter_reduce_(0, owners, together / apart, "amax")
    return dice * (2 / SHARE_UNITS)


def _verse_concepts(bible: Bible, source: Bible) -> ConceptWeights:
    """Return the share of each form's verses that has each uncommon concept, in order of concept."""
    text = bible.lower_case
    form_bits = len(text.words).bit_length()
    sample = TokenSample.of(text, MOST_TOKENS)
    concepts = token_concepts(source)
    is_sampled = torch.zeros_like(text.tokens, dtype=torch.bool).index_fill_(0, sample.tokens, True)
    is_uncommon = pick(concepts.bincount() < max(COMMON_COUNT, COMMON_SHARE * len(concepts)), concepts)
    cells = verse_cells(bible, source, is_sampled, is_uncommon)
    keys = [pack_key(pick(concepts, partners), pick(text.tokens, own), bits=form_bits) for own, partners in cells]
    key_bits = form_bits + len(source.lower_case.words).bit_length()
    pairs, counts = narrowed(torch.cat([concepts[:0], *keys]), key_bits).unique(return_counts=True)
    concepts, forms = unpack_key(pairs.long(), 2, form_bits)
    shares = (counts / pick(sample.sizes, forms)).clamp_(max=1)
    kept = (shares >= LEAST_SHARE).nonzero().squeeze(1)
    return ConceptWeights(pick(forms, kept), pick(concepts, kept), pick(shares, kept))
