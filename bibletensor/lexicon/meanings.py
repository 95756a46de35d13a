"""What each form means, as a sparse vector of the concepts that it stands for in the sources.

A concept is the first five letters of a source's word. If a share s of a form's tokens is linked with a concept, its
weight is √s times the concept's rarity. Two sources also give the concepts of the form's root.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.tensor import TokenLinks
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import Text
from bibletensor.lexicon.affixes import Spellings
from bibletensor.lexicon.roots import ConceptWeights, root_concepts, sample_tokens, token_concepts
from bibletensor.lexicon.tables import Totals, best_in_groups, sum_by
from bibletensor.runtime.devices import batch_elements

MOST_TOKENS = 40  # This many of a form's tokens, from all over the Bible, show its meaning well enough.
MOST_SOURCES = 20  # More would cost time and memory, and say nothing new.
ROOT_SOURCES = 2
ROOT_WEIGHT = 5.0
GRAMMATICAL_SHARE = 0.006  # A concept that is linked with this share of the forms, such as "they", is grammar,
GRAMMATICAL_FORMS = 6  # if those are more than these few.
TRUSTED_COUNT = 100  # A form that is much commoner than this may be such a word itself.
LEAST_SLOTS = 3  # A form keeps at least this many concepts of each source.
LEAST_CONCEPTS = 6  # With few sources it keeps more of each, to have this many in all.


class Meanings(NamedTuple):
    """Each form's weightiest concepts in each source. An empty slot has a weight of 0."""

    concepts: Int[Tensor, "slot form column"]  # Concepts of different sources have different numbers.
    weights: Float[Tensor, "slot form column"]  # A form's weights are a unit vector, unless it has no link.
    specificity: Float[Tensor, " form"]  # This is the length that its links alone give that vector.
    source_count: int

    def by_links(self) -> "Meanings":
        """Return the meanings without the concepts of roots, which say little of short and common words."""
        columns = slice(self.source_count)
        weights = (self.weights[..., columns] / self.weights[..., columns].norm(dim=(0, 2))[:, None]).nan_to_num()
        return self._replace(concepts=self.concepts[..., columns].contiguous(), weights=weights)

    def cosines(self, first: Int[Tensor, " pair"], second: Int[Tensor, " pair"]) -> Float[Tensor, " pair"]:
        """Return how alike the meanings of each two forms are, from 0 to 1."""
        slots, _, columns = self.concepts.shape
        step = max(1, batch_elements(first.device) // (slots * columns))
        parts = []
        for these, those in zip(first.split(step), second.split(step), strict=True):
            concepts = self.concepts.index_select(1, these)
            matched_weights = torch.zeros_like(concepts, dtype=self.weights.dtype)
            for other_concepts, other_weights in zip(self.concepts, self.weights, strict=True):
                is_match = concepts == other_concepts.index_select(0, those)
                matched_weights.addcmul_(is_match, other_weights.index_select(0, those))
            parts.append(matched_weights.mul_(self.weights.index_select(1, these)).sum(0).sum(1))
        return torch.cat(parts)


def find_meanings(
    bible: Bible, spellings: Spellings, sources: Mapping[str, Bible], blocks: Mapping[str, Tensor]
) -> Meanings:
    """Describe a Bible's lower-case words, given its block of the alignment tensor for each source."""
    text = bible.lower_case
    link_counts = torch.stack([block.values().count_nonzero() for block in blocks.values()]).tolist()
    names = [name for _, name in sorted(zip(link_counts, blocks, strict=True), reverse=True)[:MOST_SOURCES]]
    root_names = names[:ROOT_SOURCES]
    slots = max(LEAST_SLOTS, LEAST_CONCEPTS // len(names))
    shape = (slots, len(text.words), len(names) + len(root_names))
    concepts = torch.zeros(shape, dtype=torch.int32, device=text.device)
    weights = torch.zeros(shape, device=text.device)

    def fill(column: int, found: ConceptWeights, scale: float) -> None:
        kept, ranks = best_in_groups(found.forms, found.weights, slots)
        concepts[ranks, found.forms[kept], column] = (found.concepts[kept] * shape[2] + column).int()
        weights[ranks, found.forms[kept], column] = found.weights[kept] * scale

    tokens = sample_tokens(text, MOST_TOKENS)
    for column, name in enumerate(names):
        fill(column, _linked_concepts(text, tokens, sources[name], blocks[name]), len(names) ** -0.5)
    specificity = weights.square().sum((0, 2)).sqrt()
    for column, name in enumerate(root_names, len(names)):
        fill(column, root_concepts(bible, spellings, sources[name]), ROOT_WEIGHT * len(root_names) ** -0.5)
    lengths = weights.square().sum((0, 2)).sqrt()
    return Meanings(concepts, weights / torch.where(lengths > 0, lengths, 1)[:, None], specificity, len(names))


def _linked_concepts(text: Text, tokens: Int[Tensor, " sampled"], source: Bible, block: Tensor) -> ConceptWeights:
    """Weigh the concepts that some tokens of each form are linked with."""
    form_count = len(text.words)
    concept_count = len(source.lower_case.words)
    token_forms = text.tokens[tokens]
    links = TokenLinks.of(block, tokens)
    sure_weight = block.values().max()  # An unweighted vote leaves each link a weight of 1.
    token_shares = links.weights / (token_forms.bincount()[token_forms] * sure_weight)
    keys = token_forms * concept_count + token_concepts(source)[links.partners]
    linked = links.weights.nonzero().squeeze(1)
    shares = Totals.of(keys[linked], token_shares[linked])

    concepts = shares.keys % concept_count
    weights = shares.sums.sqrt()
    totals = sum_by(concepts, weights, concept_count)
    damping = 1 + (totals / (GRAMMATICAL_SHARE * form_count + GRAMMATICAL_FORMS)).square()
    rarities = (form_count / (1 + totals)).log().clamp(min=0)
    forms = shares.keys // concept_count
    counts = text.word_counts()[forms]
    trust = torch.maximum(1 / damping[concepts], counts / (counts + TRUSTED_COUNT))
    return ConceptWeights(forms, concepts, weights * rarities[concepts] * trust)
