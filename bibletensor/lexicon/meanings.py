"""What each form means, as a sparse vector of the concepts that it stands for in the sources.

A concept is the first five letters of a source's word. If a share s of a form's tokens is linked with a concept, its
weight is √s times the concept's rarity. The first source also gives the concepts of the form's root.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from jaxtyping import Float, Int, Int16
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.lexicon.roots import ConceptWeights, TokenSample, root_concepts, word_concepts
from bibletensor.lexicon.spellings import Spellings
from bibletensor.lexicon.tables import Totals, narrowed, pick, sum_by
from bibletensor.runtime.devices import batch_elements
from bibletensor.runtime.keys import pack_key, unpack_key

MOST_TOKENS = 40  # This many of a form's tokens, from all over the Bible, show its meaning well enough.
MOST_SOURCES = 6  # These are the ones with the most links. More would cost time, and say nothing new.
ROOT_WEIGHT = 7.0
GRAMMATICAL_SHARE = 0.006  # A concept that is linked with this share of the forms, such as "they", is grammar,
GRAMMATICAL_FORMS = 6  # if those are more than these few.
TRUSTED_COUNT = 100  # A form that is much commoner than this may be such a word itself.

LEAST_SLOT_BITS = 2  # Each source has at least 2² slots,
LEAST_SLOTS = 8  # and few sources have more, to have about this many in all.
CONCEPT_BITS = 15
WEIGHT_UNITS = 256  # A weight is a whole number of these fractions, and fits the 16 bits that a concept leaves.
UNIT_LENGTH = 160  # The product of two rounded vectors of this length fits 15 bits.


class Meanings(NamedTuple):
    """Each form's weightiest concepts. An empty slot has a weight of 0.

    Each source has a few slots, and a concept may lie only in one of them. So two forms are compared slot by slot.
    """

    concepts: Int16[Tensor, "form slot"]  # These are numbered within their slot.
    weights: Int16[Tensor, "form slot"]  # A form's weights have the length UNIT_LENGTH, unless it has no link.
    specificity: Float[Tensor, " form"]  # This is the length that its links alone gave them at first.
    source_count: int
    link_slots: int  # The slots after these have the concepts of roots.

    def by_links(self) -> "Meanings":
        """Return the meanings without the concepts of roots, which say little of short and common words."""
        slots = slice(self.link_slots)
        return self._replace(concepts=self.concepts[:, slots], weights=_normalised(self.weights[:, slots].float()))

    def cosines(self, pairs: Int[Tensor, "side pair"]) -> Float[Tensor, " pair"]:
        """Return how alike the meanings of each two forms are, from 0 to 1."""
        products = []
        for first, second in pairs.split(max(1, batch_elements(pairs.device) // self.concepts.shape[1]), dim=1):
            matches = self.concepts.index_select(0, first).eq_(self.concepts.index_select(0, second))
            matches.mul_(self.weights.index_select(0, first)).mul_(self.weights.index_select(0, second))
            products.append(matches.sum(1, dtype=torch.int16))
        return torch.cat(products) / UNIT_LENGTH**2


def find_meanings(
    bible: Bible, spellings: Spellings, sources: Mapping[str, Bible], blocks: Mapping[str, Tensor]
) -> Meanings:
    """Describe a Bible's lower-case words, given its block of the alignment tensor for each source."""
    text = bible.lower_case
    sample = TokenSample.of(text, MOST_TOKENS)
    link_counts = torch.stack([block.values().count_nonzero() for block in blocks.values()]).tolist()
    names = [name for _, name in sorted(zip(link_counts, blocks, strict=True), reverse=True)[:MOST_SOURCES]]
    slot_bits = max(LEAST_SLOT_BITS, (LEAST_SLOTS // len(names)).bit_length() - 1)
    link_slots = len(names) << slot_bits

    # An entry is a weight and then a concept, so a slot's greatest entry is its weightiest concept.
    entries = text.tokens.new_zeros(len(text.words), link_slots + (1 << slot_bits), dtype=torch.int32)

    def fill(column: int, found: ConceptWeights, scale: float) -> None:
        concepts, slots = unpack_key(found.concepts, 2, slot_bits)
        places = slots.add_(found.forms, alpha=entries.shape[1]).add_(column << slot_bits)
        weights = (found.weights * (scale * WEIGHT_UNITS)).int()
        offered = pack_key(weights, concepts.int() & ((1 << CONCEPT_BITS) - 1), bits=CONCEPT_BITS)
        entries.view(-1).scatter_reduce_(0, places, offered, "amax")

    counts = text.word_counts()
    least_trust = counts / (counts + TRUSTED_COUNT)
    for column, name in enumerate(names):
        fill(column, _linked_concepts(sample, least_trust, sources[name], blocks[name]), len(names) ** -0.5)
    fill(len(names), root_concepts(bible, spellings, sources[names[0]]), ROOT_WEIGHT)
    whole_weights, concepts = unpack_key(entries, 2, CONCEPT_BITS)
    weights = whole_weights.float()
    specificity = weights[:, :link_slots].norm(dim=1) / WEIGHT_UNITS
    return Meanings(concepts.short(), _normalised(weights), specificity, len(names), link_slots)


def _normalised(weights: Float[Tensor, "form slot"]) -> Int16[Tensor, "form slot"]:
    """Scale each row to UNIT_LENGTH in place, and round it."""
    return weights.mul_(UNIT_LENGTH / weights.norm(dim=1, keepdim=True).clamp_(min=1)).round_().short()


def _linked_concepts(
    sample: TokenSample, least_trust: Float[Tensor, " form"], source: Bible, block: Tensor
) -> ConceptWeights:
    """Weigh the concepts that the sampled tokens of each form are linked with."""
    form_count = len(sample.sizes)
    concept_count = len(source.lower_case.words)
    concept_bits = concept_count.bit_length()
    linked = pick(block.values(), sample.tokens).nonzero().squeeze(1)
    tokens = pick(sample.tokens, linked)
    partner_words = pick(source.lower_case.tokens, pick(block.col_indices(), tokens))
    keys = pack_key(pick(sample.forms, linked), pick(word_concepts(source), partner_words), bits=concept_bits)
    links = Totals.of(narrowed(keys, form_count.bit_length() + concept_bits), pick(block.values(), tokens).float())
    forms, concepts = unpack_key(links.keys.long(), 2, concept_bits)
    sure_weight = block.values().max()  # An unweighted vote leaves each link a weight of 1.
    weights = (links.sums / pick(sample.sizes * sure_weight.float(), forms)).sqrt_()

    totals = sum_by(concepts, weights, concept_count)
    damping = 1 + (totals / (GRAMMATICAL_SHARE * form_count + GRAMMATICAL_FORMS)).square()
    rarities = (form_count / (1 + totals)).log().clamp(min=0)
    trust = torch.maximum(pick(1 / damping, concepts), pick(least_trust, forms))
    return ConceptWeights(forms, concepts, weights * pick(rarities, concepts) * trust)
