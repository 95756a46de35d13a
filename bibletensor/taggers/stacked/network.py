"""The network from features to logits. It sees distributions over tags and never a word, so it serves any language.

It has two gated layers. Each reads features x and the logarithms ℓ_k of some distributions, and updates the logits:

    h = relu(A x + b),    [c, g] = B h,    update = c + 0.3 Σ_k g_k ℓ_k.

The word layer's distributions are features, and its logits are log(mixture) + update. The context layer's ℓ_k are four
lifts: what the word layer's predictions for the two neighbours imply under the Bible's tag bigrams, and what the Bible
has beside those two words. Its logits are the word layer's + update + 0.25 Σ_k ℓ_k. This is stacked generalisation
(Wolpert 1992), with languages in place of held-out folds.
"""

from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from bibletensor.corpus.text import NO_TAG
from bibletensor.errors import UserError
from bibletensor.features.distributions import normalise
from bibletensor.features.extraction import LIFT_SMOOTHING
from bibletensor.features.names import DISTRIBUTIONS, NEIGHBOURS, SCALARS
from bibletensor.runtime.records import Stored
from bibletensor.taggers.neural import UninitialisedLinear, dropout
from bibletensor.taggers.stacked.inputs import POSITIONAL_FEATURES, REACH, Batch

HIDDEN = 64
CONTEXT_LIFTS = 4
GATE_SCALE = 0.3
BASE_CONTEXT_GATE = 0.25
PROBABILITY_FLOOR = 0.01  # This is added to a probability before its logarithm is taken.
WORD_LIFT_SCALE = 0.3
CONTEXT_LIFT_SCALE = 0.5
WORD_LOSS_WEIGHT = 0.3
LEAST_PROBABILITY = 1e-6

HIDDEN_DROPOUT = 0.2
# The next two drop a position's features as a whole, since the training languages' word order may not be the target's.
WORD_LIFT_DROPOUT = 0.2
NEIGHBOUR_DROPOUT = 0.3


class FeatureNames(NamedTuple):
    """The features that a network reads, in the order of its weights."""

    distributions: tuple[str, ...] = DISTRIBUTIONS  # The logits start from the first of these.
    scalars: tuple[str, ...] = (*SCALARS, *POSITIONAL_FEATURES)


# The networks in 0.4.0's models read one feature fewer.
EARLIER_NAMES = FeatureNames(tuple(name for name in DISTRIBUTIONS if name != "same_contexts"))


class LayerOutput(NamedTuple):
    """What a layer gives. Those of the REACH positions at either end of a window are not valid."""

    logits: Float[Tensor, "window position tag"]
    hidden: Float[Tensor, "window position hidden"]

    def select(self, positions: Int[Tensor, " chosen"]) -> "LayerOutput":
        """Return a copy of some positions of the only window."""
        return LayerOutput(*(values[0].index_select(0, positions)[None] for values in self))


class NetworkOutput(NamedTuple):
    """What both layers give. The context layer's logits are the network's."""

    word: LayerOutput
    context: LayerOutput


class GatedLayer(nn.Module):
    """A hidden layer that gives a bias for the logits, and a gate for each of some distributions."""

    def __init__(self, features: int, hidden: int, distributions: int, tags: int, device: torch.device) -> None:
        super().__init__()
        self.hidden = UninitialisedLinear(features, hidden, device=device)
        self.output = UninitialisedLinear(hidden, tags + distributions, bias=False, device=device)

    def reset(self, generator: torch.Generator) -> None:
        """Draw weights under which the layer changes nothing yet."""
        nn.init.normal_(self.hidden.weight, std=self.hidden.in_features**-0.5, generator=generator)
        nn.init.zeros_(self.hidden.bias)
        nn.init.zeros_(self.output.weight)

    def forward(
        self,
        logits: Float[Tensor, "window position tag"],
        features: list[Tensor],
        logarithms: Float[Tensor, "window position distribution tag"],
        generator: torch.Generator | None,
    ) -> LayerOutput:
        """Update the logits. The features are joined along their last axis."""
        distributions, tags = logarithms.shape[-2:]
        hidden = self.hidden(torch.cat(features, -1)).relu_()
        bias, gates = self.output(dropout(hidden, HIDDEN_DROPOUT, generator)).split([tags, distributions], -1)
        return LayerOutput(logits + bias + (GATE_SCALE * gates[..., None] * logarithms).sum(-2), hidden)


def _context_lifts(predicted: Float[Tensor, "window position tag+1"], batch: Batch) -> Tensor:
    prior = batch.bigrams.sum(1, keepdim=True)
    after_previous_tag = predicted.roll(1, 1) @ normalise(batch.bigrams)
    before_next_tag = predicted.roll(-1, 1) @ normalise(batch.bigrams.mT)
    lifts = [
        (after_previous_tag / prior + LIFT_SMOOTHING).log(),
        (before_next_tag / prior + LIFT_SMOOTHING).log(),
        batch.features["tags_after"].roll(1, 1),
        batch.features["tags_before"].roll(-1, 1),
    ]
    return torch.stack(lifts, -2)[..., :-1]


def _neighbours(predicted: Float[Tensor, "window position tag+1"]) -> Float[Tensor, "window position feature"]:
    """Return the predictions for the two positions on each side, but none from beyond the sentence's boundary."""
    parts = []
    for side in (1, -1):
        nearer = predicted.roll(side, 1)
        is_inside = 1 - nearer[..., -1:]
        parts += [nearer, nearer.roll(side, 1) * is_inside]
    return torch.cat(parts, -1)


def mask_logits(logits: Float[Tensor, "... tag"], allowed: Bool[Tensor, "... tag+1"]) -> Float[Tensor, "... tag+1"]:
    """Add a logit for the boundary's tag, and give -∞ to the tags that are not allowed."""
    return pad(logits, (0, 1)).masked_fill(~allowed, -torch.inf)


class Network(nn.Module):
    """The two layers. Its weights are frozen, except while it is trained."""

    def __init__(self, names: FeatureNames, tags: int, hidden: int, device: torch.device) -> None:
        super().__init__()
        self.names = names
        word_features = len(names.distributions) * tags + len(names.scalars) + len(NEIGHBOURS) * (tags + 1)
        context_features = hidden + tags + CONTEXT_LIFTS * tags + 2 * REACH * (tags + 1)
        self.word = GatedLayer(word_features, hidden, len(names.distributions), tags, device)
        self.context = GatedLayer(context_features, hidden, CONTEXT_LIFTS, tags, device)
        self.requires_grad_(False)

    @classmethod
    def untrained(cls, tags: int, generator: torch.Generator) -> Self:
        """Return a network that gives the mixture, tilted by the context."""
        network = cls(FeatureNames(), tags, HIDDEN, generator.device)
        network.word.reset(generator)
        network.context.reset(generator)
        return network

    def forward(
        self, batch: Batch, lexical_logits: Tensor | float = 0, generator: torch.Generator | None = None
    ) -> NetworkOutput:
        """Return the logits. `lexical_logits` are added to the word layer's, and a `generator` turns dropout on."""
        word = self.word_layer(batch, lexical_logits, generator)
        return NetworkOutput(word, self.context_layer(word, batch, generator))

    def word_layer(
        self, batch: Batch, lexical_logits: Tensor | float = 0, generator: torch.Generator | None = None
    ) -> LayerOutput:
        """Run the first layer, which reads each position by itself."""
        distributions = torch.stack([batch.features[name] for name in self.names.distributions], -2)
        scalars = torch.stack([batch.features[name] for name in self.names.scalars], -1)
        word_lifts = WORD_LIFT_SCALE * torch.cat([batch.features[name] for name in NEIGHBOURS], -1)
        word_lifts = dropout(word_lifts, WORD_LIFT_DROPOUT, generator, whole_vectors=True)
        logarithms = (distributions + PROBABILITY_FLOOR).log()
        features = [distributions.sqrt().flatten(-2), scalars, word_lifts]
        return self.word.forward(logarithms[..., 0, :] + lexical_logits, features, logarithms, generator)

    def context_layer(self, word: LayerOutput, batch: Batch, generator: torch.Generator | None = None) -> LayerOutput:
        """Run the second layer on the output of the first."""
        predicted = mask_logits(word.logits, batch.allowed).softmax(-1)
        lifts = _context_lifts(predicted, batch)
        neighbours = dropout(_neighbours(predicted), NEIGHBOUR_DROPOUT, generator, whole_vectors=True)
        features = [word.hidden, predicted[..., :-1], CONTEXT_LIFT_SCALE * lifts.flatten(-2), neighbours]
        return self.context.forward(word.logits + BASE_CONTEXT_GATE * lifts.sum(-2), features, lifts, generator)

    def _stored_weights(self) -> dict[str, Tensor]:
        return {
            "word_in": self.word.hidden.weight,
            "word_bias": self.word.hidden.bias,
            "word_out": self.word.output.weight,
            "context_in": self.context.hidden.weight,
            "context_bias": self.context.hidden.bias,
            "context_out": self.context.output.weight,
        }

    def to_stored(self) -> Stored:
        """Return the names of the features and the weights, as a model file holds them."""
        weights = {name: values.detach() for name, values in self._stored_weights().items()}
        return {"distributions": self.names.distributions, "scalars": self.names.scalars, "weights": weights}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return a copy of the network that `to_stored` described, if its features are those that are extracted."""
        names = FeatureNames(tuple(stored["distributions"]), tuple(stored["scalars"]))
        if names not in (FeatureNames(), EARLIER_NAMES):
            raise UserError(
                f"The network was trained on the features {', '.join(names.distributions + names.scalars)}. "
                "This bibletensor has others, or has them in another order. Upgrade, or train it again."
            )
        return cls.with_weights(names, stored["weights"])

    @classmethod
    def with_weights(cls, names: FeatureNames, weights: dict[str, Tensor]) -> Self:
        """Return a network with a copy of some weights."""
        outputs, hidden = weights["context_out"].shape
        network = cls(names, outputs - CONTEXT_LIFTS, hidden, weights["context_out"].device)
        for name, values in network._stored_weights().items():
            values.copy_(weights[name])
        return network


def draw_windows(lengths: Int[Tensor, " window"], width: int, generator: torch.Generator) -> Tensor:
    """Draw a window from each of some sequences, with a margin at both ends. It may go round a sequence's end."""
    starts = (torch.rand(len(lengths), generator=generator, device=lengths.device) * lengths).long()
    return (starts[:, None] + torch.arange(width + 2 * REACH, device=lengths.device)) % lengths[:, None]


def tagging_loss(
    word_logits: Tensor, logits: Tensor, tags: Int[Tensor, "window position"], smoothing: float = 0
) -> Float[Tensor, ""]:
    """Return the mean cross-entropy inside the margins. The word layer is also held to the tags by itself."""
    targets = tags[:, REACH:-REACH].flatten()

    def loss(values: Float[Tensor, "window position tag"]) -> Tensor:
        inside = values[:, REACH:-REACH].flatten(0, 1)
        return cross_entropy(inside, targets, ignore_index=NO_TAG, reduction="sum", label_smoothing=smoothing)

    return (WORD_LOSS_WEIGHT * loss(word_logits) + loss(logits)) / len(targets)


def group_loss(
    logits: Float[Tensor, "window position tag"],
    tags: Int[Tensor, "window position"],
    groups: Float[Tensor, "tag group"],
) -> Float[Tensor, ""]:
    """Return the mean cross-entropy of the tags' groups inside the margins."""
    targets = tags[:, REACH:-REACH].flatten()
    probabilities = logits[:, REACH:-REACH].flatten(0, 1).softmax(1) @ groups
    of_gold_group = (probabilities * groups[targets]).sum(1)
    return -(of_gold_group + LEAST_PROBABILITY).log().masked_fill(targets == NO_TAG, 0).mean()
