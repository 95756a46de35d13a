"""Logistic regression from a word's hashed affixes to its tags."""

import torch
from torch import Tensor

from bibletensor.taggers.linear import Adagrad, FeatureBatch, linear_scores
from bibletensor.taggers.stacked.hashing import BUCKETS

BATCHES, EPOCHS, RATE, DAMPING = 8, 3, 0.3, 0.3


def affix_batches(affixes: Tensor, capitals: Tensor) -> list[FeatureBatch]:
    """Words with a capital get one more feature, in training only, so that names do not colour their affixes."""
    affixes = torch.cat([affixes, capitals[:, None].int().expand(-1, 3)], 1)
    return [FeatureBatch.of(affixes[start::BATCHES].contiguous()) for start in range(min(BATCHES, len(affixes)))]


def fit_affixes(batches: list[FeatureBatch], targets: Tensor) -> Tensor:
    """[bucket, tag] weights, for targets [word, tag] whose sum is the word's weight."""
    optimiser = Adagrad(targets.new_zeros(BUCKETS, targets.shape[1]), RATE, damping=DAMPING)
    for _ in range(EPOCHS):
        for start, batch in enumerate(batches):
            wanted, guessed = targets[start::BATCHES], linear_scores(batch.slots, optimiser.weights).softmax(1)
            optimiser.step(batch.gradient(wanted - guessed * wanted.sum(1, keepdim=True)), batch.features)
    return optimiser.weights.to(torch.float16)


def guess(affixes: Tensor, weights: Tensor) -> Tensor:
    """[word, tag] probabilities."""
    return linear_scores(affixes, weights).float().softmax(1)
