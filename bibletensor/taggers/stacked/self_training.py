"""Self-training: the network labels the Bible, and a logistic regression on the language's own words learns from that.

The network was trained in other languages, so it leans on their habits: that an unknown word is a noun, for one. The
regression knows only the language's own words, affixes and neighbours. Token i is labelled with

    q_i(g) ∝ (P_network(g | i) (votes_i(g) + 0.03))²,

over the groups g of the 12 universal tags. A token of a rarer word weighs more, as it is more like an unknown word.
In tagging, each tag's probability is multiplied by

    (P_Bible(g | i) + 0.03) ^ (1 / (1 + κ / 0.02)) / (P_Bible(g) + 0.03) ^ 0.3

for its group, and by the square of that if the word has no votes. A close relative, of lexical similarity κ, knows
modern words better than the Bible does. The divisor takes out part of the Bible's mix of tags, which has fewer
adjectives and more pronouns than modern text. Within a group the network decides, as the Bible is a poor guide to
names and auxiliaries.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.tagsets import tag_groups
from bibletensor.features.distributions import sharpen
from bibletensor.features.hashing import BUCKETS
from bibletensor.features.linear import NO_FEATURE, Adagrad, FeatureBatch, linear_scores
from bibletensor.taggers.protocol import Log, no_log
from bibletensor.taggers.stacked.inputs import NEIGHBOUR_SLOTS, Batch

TRAINING_TOKENS = 60_000
BATCH_TOKENS = 1000
MOST_EPOCHS = 2
LEARNING_RATE = 0.08
DAMPING = 4
FEATURE_DROPOUT = 0.5  # This is for a word's own features, of which an unknown word has few, and not its neighbours'.
VOTE_SMOOTHING = 0.03
RARE_COUNT = 3  # Rarer words weigh no more than those that are seen this often.
RARITY_POWER = 0.3
FLOOR = 0.03
LOGGED_STEPS = 5


class Blend(NamedTuple):
    """How far the regression counts against the network. A model keeps its own."""

    halving_similarity: float = 0.02
    prior_power: float = 0.3
    unknown_word_power: float = 2
    # The two models' errors are alike, so their product is too sure until its logits are divided by these.
    temperature: float = 1.1
    unknown_word_temperature: float = 1.4


EARLIER_BLEND = Blend(0.06, 0.45, 1, 1, 1)  # The models of 0.4.0 and earlier have this, and do not store it.


def soft_labels(
    probabilities: Float[Tensor, "token tag"], votes: Float[Tensor, "token tag"], tagset: tuple[str, ...]
) -> Float[Tensor, "token group"]:
    """Return q, from the network's probabilities and the mean voter's votes."""
    groups = tag_groups(tagset, votes.device)
    return sharpen((probabilities @ groups) * (votes @ groups + VOTE_SMOOTHING))


def rarity_weights(word_counts: Float[Tensor, " token"]) -> Float[Tensor, " token"]:
    """Weigh tokens by how often the Bible has their words. The mean weight is 1."""
    weights = word_counts.clamp(min=RARE_COUNT) ** -RARITY_POWER
    return weights / weights.mean()


def self_train(
    slots: Int[Tensor, "token slot"],
    labels: Float[Tensor, "token group"],
    generator: torch.Generator,
    log: Log = no_log,
) -> Float[Tensor, "bucket group"]:
    """Fit the weights by Adagrad. The sum of a token's labels is its weight. A short Bible is read twice.

    In the first epoch each batch is scored before it is learned from, so its loss is that of held-out text.
    """
    optimiser = Adagrad(labels.new_zeros(BUCKETS, labels.shape[1]), LEARNING_RATE, damping=DAMPING)
    epochs = min(MOST_EPOCHS, max(1, TRAINING_TOKENS // len(slots))) if len(slots) else 0
    losses = []
    for epoch in range(epochs):
        order = torch.randperm(len(slots), generator=generator, device=slots.device)
        is_dropped = torch.rand(slots.shape, generator=generator, device=slots.device) < FEATURE_DROPOUT
        is_dropped[:, -NEIGHBOUR_SLOTS:] = False
        batch_labels = labels[order].split(BATCH_TOKENS)
        batches = FeatureBatch.of_runs(slots.masked_fill(is_dropped, NO_FEATURE)[order], list(map(len, batch_labels)))
        for step, (batch, targets) in enumerate(zip(batches, batch_labels, strict=True)):
            predicted = linear_scores(batch.slots, optimiser.weights).softmax(1)
            optimiser.step(batch.gradient(targets - predicted * targets.sum(1, keepdim=True)), batch.features)
            if epoch == 0 and step % LOGGED_STEPS == 0:
                losses.append(-targets.xlogy(predicted).sum() / len(targets))
    for number, loss in enumerate(torch.stack(losses).tolist() if losses else []):
        log("self_training_held_out_loss", loss, number * LOGGED_STEPS)
    return optimiser.weights.half()


def is_unknown(batch: Batch) -> Bool[Tensor, "position 1"]:
    """Say which words of one window have no votes."""
    return batch.features["vote_mass"][0, :, None] == 0


def self_trained_logits(
    weights: Float[Tensor, "bucket group"],
    slots: Int[Tensor, "position slot"],
    batch: Batch,
    similarity: Float[Tensor, ""],
    tagset: tuple[str, ...],
    blend: Blend,
) -> Float[Tensor, "position tag"]:
    """Return what to add to one window's logits. It is 0 for a split-off clitic, which the Bible never has alone."""
    groups = tag_groups(tagset, slots.device)
    strength = 1 / (1 + similarity / blend.halving_similarity)
    prior = batch.bigrams[0].sum(0)[:-1] @ groups
    by_group = strength * (linear_scores(slots, weights).float().softmax(1) + FLOOR).log()
    by_group -= blend.prior_power * (prior + FLOOR).log()
    by_group *= torch.where(is_unknown(batch), blend.unknown_word_power, 1)
    return (by_group @ groups.T).masked_fill_(batch.features["is_clitic"][0, :, None] > 0, 0)
