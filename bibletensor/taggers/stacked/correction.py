"""Learning from a person's answers, without unlearning the rest.

An answered word may take only the tags of its answer, and its neighbours see that. For all words, a linear correction
is added to the tagger's scores s:

    P(t | i) ∝ exp(s_i(t) + w_t · x_i),    w = argmin Σ_i -log P(answer_i | i) + |w|² / 2.

The features x are the word, its affixes, its neighbours and the network's hidden units. Each kind is scaled by how far
it may carry an answer. The problem is convex, and an answer that the tagger already gives changes next to nothing.
The features that many words share are scaled down when the answers are few or are mostly of one tag, since such
answers say nothing of how common each tag is. All words share the hidden units, so up to 50 answers do without them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import normalize, pad

from bibletensor.features.linear import NO_FEATURE, FeatureBatch, Objective, linear_scores, minimise
from bibletensor.runtime.records import Stored
from bibletensor.taggers.stacked.hashing import BUCKETS, Form, HashedWords, Table, hash_words
from bibletensor.taggers.stacked.shares import shares

FORM_SCALE = 1.5
AFFIX_SCALE = 0.6
NEIGHBOUR_SCALE = 0.5
DENSE_SCALE = 2.0
TRUSTED_ANSWERS = 60  # With this many different words answered, the shared features have half of their variance.
FEW_ANSWERS = 50
ENOUGH_ANSWERS = 90  # Between these two numbers of different words, the hidden units come in by degrees.
VARIED_TAGS = 5  # Answers are as varied as running text if their perplexity is this many tags.
ITERATIONS = 40


class ScoredPlaces(NamedTuple):
    """A tagger's scores, with the features that a correction may use."""

    scores: Float[Tensor, "place tag"]
    word_units: Float[Tensor, "place hidden"]
    context_units: Float[Tensor, "place hidden"]
    affixes: Int[Tensor, "place affix"]
    forms: Int[Tensor, "place form"]
    neighbours: Int[Tensor, "place neighbour"]

    @classmethod
    def join(cls, parts: Sequence["ScoredPlaces"]) -> Self:
        """Put one part after another."""
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def select(self, places: Tensor | slice) -> "ScoredPlaces":
        """Return some of the places."""
        return ScoredPlaces(*(values[places] for values in self))

    def slots(self) -> Int[Tensor, "place slot"]:
        """Return the hashed features."""
        return torch.cat([self.affixes, self.forms, self.neighbours], 1)

    def dense(self) -> Float[Tensor, "place feature"]:
        """Return the network's units and the square roots of its probabilities, each part with a length of 1."""
        return torch.cat([normalize(self.word_units), normalize(self.context_units), self.scores.softmax(1).sqrt()], 1)


@dataclass(frozen=True, eq=False)
class Correction:
    """What a tagger has learned from answers."""

    answered: Table  # A lower-case word has 1 for each tag that it may take.
    slot_weights: Float[Tensor, "bucket tag"] | None = None
    dense_weights: Float[Tensor, "feature tag"] | None = None

    @classmethod
    def of_words(cls, words: Mapping[str, Sequence[str]], tagset: tuple[str, ...], device: torch.device) -> Self:
        """Return a correction that holds the answered words to their tags, and has learned nothing else yet."""
        flags = torch.tensor([[tag in tags for tag in tagset] for tags in words.values()], device=device)
        return cls(Table.summed(hash_words(list(words), device), flags.view(len(words), len(tagset)).float()))

    def constrain(self, allowed: Bool[Tensor, "word+1 tag+1"], hashed: HashedWords) -> Bool[Tensor, "word+1 tag+1"]:
        """Let answers take the place of what words were allowed. The last word and the last tag are the edge."""
        answers = pad(self.answered.rows(hashed.keys[:, Form.LOWER_CASE]) > 0, (0, 1, 0, 1))
        return torch.where(answers.any(1, keepdim=True), answers, allowed)

    def apply(self, scored: ScoredPlaces) -> Float[Tensor, "place tag"]:
        """Return the corrected scores."""
        if self.slot_weights is None or self.dense_weights is None:
            return scored.scores
        return scored.scores + linear_scores(scored.slots(), self.slot_weights) + scored.dense() @ self.dense_weights

    def fitted(self, examples: ScoredPlaces, answers: Bool[Tensor, "place tag"]) -> Self:
        """Learn the weights from examples, each of which has at least one right tag."""
        batch = FeatureBatch.of(examples.slots())
        word_count = len(examples.affixes.unique(dim=0))
        sharing = _sharing(word_count, answers)
        dense_sharing = sharing * min(1, max(0, word_count - FEW_ANSWERS) / (ENOUGH_ANSWERS - FEW_ANSWERS))
        dense = examples.dense()
        scales = examples.scores.new_zeros(BUCKETS, 1)
        scales[examples.affixes.long()] = AFFIX_SCALE * sharing
        scales[examples.neighbours.long()] = NEIGHBOUR_SCALE * sharing
        scales[examples.forms.long()] = FORM_SCALE
        scales = torch.cat([scales[batch.features], (DENSE_SCALE * dense_sharing).expand(dense.shape[1], 1)])
        sizes = [len(batch.features), dense.shape[1]]
        rows = torch.searchsorted(batch.features, batch.slots.long()).add_(1).masked_fill_(batch.slots == NO_FEATURE, 0)

        def objective(weights: Float[Tensor, "feature tag"]) -> Objective:
            by_slot, by_unit = (weights * scales).split(sizes)
            scores = examples.scores + linear_scores(rows, pad(by_slot, (0, 0, 1, 0))) + dense @ by_unit
            right_scores = scores.masked_fill(~answers, -torch.inf)
            loss = (scores.logsumexp(1) - right_scores.logsumexp(1)).sum() + weights.square().sum() / 2
            errors = scores.softmax(1) - right_scores.softmax(1)
            return Objective(loss, torch.cat([batch.gradient(errors), dense.T @ errors]) * scales + weights)

        weights = minimise(objective, scales.new_zeros(len(scales), answers.shape[1]), ITERATIONS)
        by_slot, by_unit = (weights * scales).split(sizes)
        table = by_slot.new_zeros(BUCKETS, answers.shape[1]).index_copy_(0, batch.features, by_slot)
        return replace(self, slot_weights=table.half(), dense_weights=by_unit)

    def to_stored(self) -> Stored:
        """Return the correction as a model file holds it."""
        return {
            "answered": self.answered.to_stored(),
            "slot_weights": self.slot_weights,
            "dense_weights": self.dense_weights,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the correction that `to_stored` described."""
        return cls(Table.from_stored(stored["answered"]), stored["slot_weights"], stored["dense_weights"])


def _sharing(word_count: int, answers: Bool[Tensor, "place tag"]) -> Float[Tensor, ""]:
    """Return from 0 to 1 how far these answers may speak for other words: by their number, and by their variety."""
    tag_shares = shares(shares(answers.float()).sum(0))
    perplexity = torch.special.entr(tag_shares).sum().exp()
    variety = ((perplexity - 1) / (VARIED_TAGS - 1)).clamp(0, 1)
    return (word_count / (word_count + TRUSTED_ANSWERS)) ** 0.5 * variety
