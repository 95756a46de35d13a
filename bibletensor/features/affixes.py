"""Logistic regression from a word's hashed affixes to its tags: P(t | w) ∝ exp Σ_{a ∈ affixes(w)} θ[a, t]."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.features.hashing import BUCKETS, CAPITAL_BUCKET
from bibletensor.features.linear import NO_FEATURE, Adagrad, FeatureBatch, linear_scores

BATCHES = 8
EPOCHS = 3
RATE = 0.3
DAMPING = 0.3
CAPITAL_SLOTS = 3  # The capital fills several slots, so that it is learned faster than any affix.


def affix_batches(affixes: Int[Tensor, "word slot"], is_capitalised: Bool[Tensor, " word"]) -> list[FeatureBatch]:
    """Deal words into batches. A capital is a feature in training only, so that names do not colour their affixes."""
    capitals = torch.where(is_capitalised, CAPITAL_BUCKET, NO_FEATURE).int()
    slots = torch.cat([affixes, capitals[:, None].expand(-1, CAPITAL_SLOTS)], 1)
    dealt = [slots[start::BATCHES] for start in range(min(BATCHES, len(slots)))]
    return FeatureBatch.of_runs(torch.cat(dealt), list(map(len, dealt))) if dealt else []


def fit_affixes(batches: list[FeatureBatch], targets: Float[Tensor, "word tag"]) -> Float[Tensor, "bucket tag"]:
    """Fit the weights to each word's tag distribution. The sum of a word's targets is its weight."""
    optimiser = Adagrad(targets.new_zeros(BUCKETS, targets.shape[1]), RATE, damping=DAMPING)
    word_weights = targets.sum(1, keepdim=True)
    for _ in range(EPOCHS):
        for start, batch in enumerate(batches):
            predicted = linear_scores(batch.slots, optimiser.weights).softmax(1)
            errors = targets[start::BATCHES].addcmul(predicted, word_weights[start::BATCHES], value=-1)
            optimiser.step(batch.gradient(errors), batch.features)
    return optimiser.weights.half()


def predict_from_affixes(
    affixes: Int[Tensor, "word slot"], weights: Float[Tensor, "bucket tag"]
) -> Float[Tensor, "word tag"]:
    """Return each word's tag distribution."""
    return linear_scores(affixes, weights).float().softmax(1)
