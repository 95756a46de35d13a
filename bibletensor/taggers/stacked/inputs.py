"""The network's inputs: features that are worked out once for each word, and then read at runs of places."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.text import NO_TAG
from bibletensor.taggers.stacked.evidence import Evidence
from bibletensor.taggers.stacked.opinions import EvidenceTraits, consult
from bibletensor.taggers.stacked.row import SPELLING_TRAITS, Row
from bibletensor.taggers.stacked.shares import shares

LIFT_SMOOTHING = 0.05
ATTACHMENT_SCALE = 3

WORD_TRAITS = (*EvidenceTraits._fields, *SPELLING_TRAITS, "root_kinship", "bible_has_capitals")
PLACE_TRAITS = ("opens_clause", "capitalised_inside", "previous_capitalised", "next_capitalised")
TRAITS = (*WORD_TRAITS, *PLACE_TRAITS)
# These say nothing in a sentence that is all in capitals, or has none.
CASE_TRAITS = ("capitalised", "several_capitals", "bible_has_capitals")


class WordFeatures(NamedTuple):
    """The features of some words, or with more leading axes of the words at some places. The edge's are all 0."""

    opinions: Float[Tensor, "*word opinion tag"]
    traits: Float[Tensor, "*word word_trait"]
    attachment: Float[Tensor, "*word attachment"]
    lifts: Float[Tensor, "*word side tag+1"]  # This is log P(t | beside this word) / P(t), before it and after it.
    is_ruled: Bool[Tensor, "*word"]  # It is a number, a symbol, a punctuation mark or the edge.
    allowed: Bool[Tensor, "*word tag+1"]  # Only the edge may take the last tag.

    def at(self, words: Int[Tensor, "run place"]) -> "WordFeatures":
        """Return the features of these words."""
        return WordFeatures(*(values.index_select(0, words.flatten()).unflatten(0, words.shape) for values in self))


class Inputs(NamedTuple):
    """What the network reads at some runs of places. Each run may be in another language."""

    opinions: Float[Tensor, "run place opinion tag"]
    traits: Float[Tensor, "run place trait"]
    attachment: Float[Tensor, "run place attachment"]
    lifts: Float[Tensor, "run place side tag+1"]
    allowed: Bool[Tensor, "run place tag+1"]
    bigrams: Float[Tensor, "run tag+1 tag+1"]


def word_features(row: Row, evidence: Evidence, tagset: tuple[str, ...]) -> WordFeatures:
    """Return the features of a row's words, followed by those of the edge."""

    def with_edge(values: Tensor) -> Tensor:
        return torch.cat([values, torch.zeros_like(values[:1])])

    known = consult(evidence, row.words, row.hashed, tagset)
    language = torch.stack([evidence.borrowed.nearest_kinship.sqrt(), evidence.counts.capitalised.any()])
    traits = torch.cat([torch.stack(known.traits, 1), row.spelling, language.expand(len(row.words), -1)], 1)

    prior = shares(evidence.bigrams.sum(0))
    around = known.neighbours + (1 - known.neighbours.sum(-1, keepdim=True)) * prior
    lifts = ((around + LIFT_SMOOTHING * prior) / ((1 + LIFT_SMOOTHING) * prior)).log()

    is_ruled = row.ruled != NO_TAG
    tags = torch.arange(len(tagset) + 1, device=prior.device)
    return WordFeatures(
        opinions=with_edge(torch.stack(known.opinions, 1)),
        traits=with_edge(traits),
        attachment=with_edge(ATTACHMENT_SCALE * known.attachment),
        lifts=with_edge(lifts),
        is_ruled=is_ruled,
        allowed=torch.where(is_ruled[:, None], tags == row.ruled[:, None], tags < len(tagset)),
    )


def place_inputs(
    features: WordFeatures, case_counts: Bool[Tensor, "run place"], bigrams: Float[Tensor, "run tag+1 tag+1"]
) -> Inputs:
    """Add the traits that depend on a word's neighbours. The first and last place of a run get wrong ones."""
    is_case_trait = torch.tensor([name in CASE_TRAITS for name in WORD_TRAITS], device=bigrams.device)
    word_traits = features.traits.masked_fill(~case_counts[..., None] & is_case_trait, 0)
    capitalised = word_traits[..., WORD_TRAITS.index("capitalised")]
    opens_clause = features.is_ruled.roll(1, 1)
    place_traits = {
        "opens_clause": opens_clause,
        "capitalised_inside": capitalised.masked_fill(opens_clause, 0),
        "previous_capitalised": capitalised.roll(1, 1),
        "next_capitalised": capitalised.roll(-1, 1),
    }
    traits = torch.cat([word_traits, torch.stack([place_traits[name] for name in PLACE_TRAITS], -1)], -1)
    return Inputs(features.opinions, traits, features.attachment, features.lifts, features.allowed, bigrams)
