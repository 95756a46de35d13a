"""What each form means, as a sparse vector of the words that it is linked with in the sources.

A dimension is a concept: the first five letters of a source's word, which its inflections mostly share. If a share
s of a form's tokens is linked with a concept, its weight is √s · log(forms / (1 + Σ √s)), where the sum is over all
forms. So a concept that many forms are linked with, such as "they", says little.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.tensor import TokenLinks
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.stems import CUTS
from bibletensor.corpus.text import Text, ragged_range
from bibletensor.lexicon.tables import Totals, best_in_groups, sum_by
from bibletensor.runtime.devices import batch_elements

CONCEPT_LETTERS = 5
MOST_TOKENS = 40  # This many of a form's tokens, from all over the Bible, show its meaning well enough.
MOST_SOURCES = 20  # More would cost time and memory, and say nothing new.
LEAST_SLOTS = 3  # A form keeps at least this many concepts of each source.
LEAST_CONCEPTS = 6  # With few sources it keeps more of each, to have this many in all.


class Meanings(NamedTuple):
    """Each form's weightiest concepts in each source. An empty slot has a weight of 0."""

    concepts: Int[Tensor, "slot form source"]  # Concepts of different sources have different numbers.
    weights: Float[Tensor, "slot form source"]  # A form's weights are a unit vector, unless it has no link.
    specificity: Float[Tensor, " form"]  # This is that vector's length before scaling, for the mean source.

    def cosines(self, first: Int[Tensor, " pair"], second: Int[Tensor, " pair"]) -> Float[Tensor, " pair"]:
        """Return how alike the meanings of each two forms are, from 0 to 1."""
        slots, _, sources = self.concepts.shape
        step = max(1, batch_elements(first.device) // (slots * sources))
        parts = []
        for these, those in zip(first.split(step), second.split(step), strict=True):
            concepts = self.concepts.index_select(1, these)
            matched_weights = torch.zeros_like(concepts, dtype=self.weights.dtype)
            for other_concepts, other_weights in zip(self.concepts, self.weights, strict=True):
                is_match = concepts == other_concepts.index_select(0, those)
                matched_weights.addcmul_(is_match, other_weights.index_select(0, those))
            parts.append(matched_weights.mul_(self.weights.index_select(1, these)).sum(0).sum(1))
        return torch.cat(parts)


def find_meanings(text: Text, sources: Mapping[str, Bible], blocks: Mapping[str, Tensor]) -> Meanings:
    """Describe the words of a lower-case text by its blocks of the alignment tensor, one for each source."""
    link_counts = torch.stack([block.values().count_nonzero() for block in blocks.values()]).tolist()
    by_links = sorted(zip(link_counts, blocks, strict=True), reverse=True)
    names = sorted(name for _, name in by_links[:MOST_SOURCES])
    form_count = len(text.words)
    slots = max(LEAST_SLOTS, LEAST_CONCEPTS // len(names))
    shape = (slots, form_count, len(names))
    concepts = torch.zeros(shape, dtype=torch.int32, device=text.device)
    weights = torch.zeros(shape, device=text.device)

    tokens = _sample_tokens(text)
    token_forms = text.tokens[tokens]
    token_shares = 1 / token_forms.bincount()[token_forms]
    first_concept = 0
    for column, name in enumerate(names):
        source = sources[name].lower_case
        concept_count = len(source.words)
        concept_of_word = sources[name].beginnings[CUTS.index(CONCEPT_LETTERS)] // len(CUTS)
        links = TokenLinks.of(blocks[name], tokens)
        keys = token_forms * concept_count + concept_of_word[source.tokens[links.partners]]
        linked = links.weights.nonzero().squeeze(1)
        sure_weight = blocks[name].values().max()  # An unweighted vote leaves each link a weight of 1.
        shares = Totals.of(keys[linked], (links.weights * token_shares / sure_weight)[linked])
        forms = shares.keys // concept_count
        linked_concepts = shares.keys % concept_count
        roots = shares.sums.sqrt()
        rarities = (form_count / (1 + sum_by(linked_concepts, roots, concept_count))).log().clamp(min=0)
        values = roots * rarities[linked_concepts]

        kept, ranks = best_in_groups(forms, values, slots)
        concepts[ranks, forms[kept], column] = (linked_concepts[kept] + first_concept).int()
        weights[ranks, forms[kept], column] = values[kept]
        first_concept += concept_count

    lengths = weights.square().sum((0, 2)).sqrt()
    unit_weights = weights / torch.where(lengths > 0, lengths, 1)[:, None]
    return Meanings(concepts, unit_weights, lengths / len(names) ** 0.5)


def _sample_tokens(text: Text) -> Int[Tensor, " sampled"]:
    """Take evenly spaced tokens of each form, up to MOST_TOKENS."""
    counts = text.word_counts()
    by_form = text.tokens.argsort(stable=True)
    steps = (counts + MOST_TOKENS - 1) // MOST_TOKENS
    ranks = ragged_range(torch.zeros_like(counts), counts)
    return by_form[ranks % steps[text.tokens[by_form]] == 0]
