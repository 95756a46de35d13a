"""The network that weighs the evidence. It sees shares of tags and never a word, so it serves any language.

It has two gated layers. Each reads features x and some log-opinions ℓ_k, and gives scores over the tags:

    h = relu(A x + b),    [c, g] = B h,    change = c + 0.3 Σ_k g_k ℓ_k.

The word layer's opinions are those of the evidence, and its scores are log(blend) + change. The context layer's are
four lifts: what the first guesses for the two neighbours imply under the Bible's tag bigrams, and what the Bible has
beside those two words. Its scores are the word layer's + change + 0.25 Σ_k ℓ_k. This is stacked generalisation
(Wolpert 1992), with languages in place of held-out folds.
"""

from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import pad

from bibletensor.runtime.records import Stored
from bibletensor.taggers.stacked.attachment import ATTACHMENT_COLUMNS
from bibletensor.taggers.stacked.inputs import LIFT_SMOOTHING, TRAITS, Inputs
from bibletensor.taggers.stacked.opinions import Opinions
from bibletensor.taggers.stacked.shares import shares

HIDDEN = 128
REACH = 2  # The context layer looks this many places to either side.
CONTEXT_OPINIONS = 4
GATE_SCALE = 0.3
UNTAUGHT_CONTEXT_GATE = 0.25
OPINION_FLOOR = 0.01  # This is added to a share before its logarithm is taken.
WORD_LIFT_SCALE = 0.3
CONTEXT_LIFT_SCALE = 0.5

HIDDEN_DROPOUT = 0.2
# The next two drop a place's features as a whole, since the teachers' word order may not be the target's.
WORD_LIFT_DROPOUT = 0.2
WINDOW_DROPOUT = 0.3

BEFORE = 0
AFTER = 1


class LayerOutput(NamedTuple):
    """What a gated layer gives."""

    hidden: Float[Tensor, "run place hidden"]
    change: Float[Tensor, "run place tag"]


class Scores(NamedTuple):
    """The network's scores. Those of the REACH places at either end of a run are not valid."""

    word: Float[Tensor, "run place tag"]
    context: Float[Tensor, "run place tag"]
    word_units: Float[Tensor, "run place hidden"]
    context_units: Float[Tensor, "run place hidden"]


def dropout(values: Tensor, rate: float, noise: torch.Generator | None, whole_places: bool = False) -> Tensor:
    """Draw from a generator of the caller's, since `nn.Dropout`'s is shared by the languages that train at once."""
    if noise is None:
        return values
    shape = (*values.shape[:-1], 1) if whole_places else values.shape
    is_kept = torch.rand(shape, generator=noise, device=values.device) > rate
    return values * is_kept / (1 - rate)


def restrict(scores: Float[Tensor, "... tag"], allowed: Bool[Tensor, "... tag+1"]) -> Float[Tensor, "... tag+1"]:
    """Return the probabilities of the allowed tags, the last of which is the edge's."""
    return pad(scores, (0, 1)).masked_fill(~allowed, -torch.inf).softmax(-1)


class BlankLinear(nn.Linear):
    """A layer whose weights are left for its owner to fill, so that making one draws no shared random numbers."""

    def reset_parameters(self) -> None:
        """Leave the weights as they are."""


class GatedLayer(nn.Module):
    """A hidden layer that gives a correction to the scores, and a gate for each opinion."""

    def __init__(self, features: int, opinions: int, tags: int, device: torch.device) -> None:
        super().__init__()
        self.inward = BlankLinear(features, HIDDEN, device=device)
        self.outward = BlankLinear(HIDDEN, tags + opinions, bias=False, device=device)

    def reset(self, generator: torch.Generator) -> None:
        """Draw weights under which the layer changes nothing yet."""
        nn.init.normal_(self.inward.weight, std=self.inward.in_features**-0.5, generator=generator)
        nn.init.zeros_(self.inward.bias)
        nn.init.zeros_(self.outward.weight)

    def forward(
        self,
        features: list[Tensor],
        log_opinions: Float[Tensor, "run place opinion tag"],
        noise: torch.Generator | None,
    ) -> LayerOutput:
        """Weigh the opinions by the features, which are joined along their last axis."""
        opinions, tags = log_opinions.shape[-2:]
        hidden = self.inward(torch.cat(features, -1)).relu()
        correction, gates = self.outward(dropout(hidden, HIDDEN_DROPOUT, noise)).split([tags, opinions], -1)
        return LayerOutput(hidden, correction + (GATE_SCALE * gates[..., None] * log_opinions).sum(-2))


def _context_lifts(guessed: Float[Tensor, "run place tag+1"], inputs: Inputs) -> Float[Tensor, "run place opinion tag"]:
    prior = inputs.bigrams.sum(1, keepdim=True)
    after_previous_tag = guessed.roll(1, 1) @ shares(inputs.bigrams)
    before_next_tag = guessed.roll(-1, 1) @ shares(inputs.bigrams.mT)
    lifts = [
        (after_previous_tag / prior + LIFT_SMOOTHING).log(),
        (before_next_tag / prior + LIFT_SMOOTHING).log(),
        inputs.lifts[:, :, AFTER].roll(1, 1),
        inputs.lifts[:, :, BEFORE].roll(-1, 1),
    ]
    return torch.stack(lifts, -2)[..., :-1]


def _window(guessed: Float[Tensor, "run place tag+1"]) -> Float[Tensor, "run place feature"]:
    """Return the first guesses for the two places on each side, but none from beyond the edge of the sentence."""
    parts = []
    for side in (1, -1):
        nearer = guessed.roll(side, 1)
        is_inside = 1 - nearer[..., -1:]
        parts += [nearer, nearer.roll(side, 1) * is_inside]
    return torch.cat(parts, -1)


class Network(nn.Module):
    """The two layers. Its weights are frozen, except while it is trained."""

    def __init__(self, tags: int, device: torch.device) -> None:
        super().__init__()
        opinions = len(Opinions._fields)
        word_features = opinions * tags + len(TRAITS) + ATTACHMENT_COLUMNS + 2 * (tags + 1)
        context_features = HIDDEN + tags + CONTEXT_OPINIONS * tags + 2 * REACH * (tags + 1)
        self.word = GatedLayer(word_features, opinions, tags, device)
        self.context = GatedLayer(context_features, CONTEXT_OPINIONS, tags, device)
        self.requires_grad_(False)

    @classmethod
    def untaught(cls, tags: int, generator: torch.Generator) -> Self:
        """Return a network that gives the blend of the opinions, tilted by the context."""
        network = cls(tags, generator.device)
        network.word.reset(generator)
        network.context.reset(generator)
        return network

    def forward(self, inputs: Inputs, lexical: Tensor | float = 0, noise: torch.Generator | None = None) -> Scores:
        """Score every place. `lexical` is added to the word layer's scores, and `noise` turns dropout on."""
        log_opinions = (inputs.opinions + OPINION_FLOOR).log()
        word_lifts = dropout(WORD_LIFT_SCALE * inputs.lifts.flatten(-2), WORD_LIFT_DROPOUT, noise, whole_places=True)
        features = [inputs.opinions.sqrt().flatten(-2), inputs.traits, inputs.attachment, word_lifts]
        word = self.word(features, log_opinions, noise)
        word_scores = log_opinions[..., Opinions._fields.index("blend"), :] + word.change + lexical

        guessed = restrict(word_scores, inputs.allowed)
        lifts = _context_lifts(guessed, inputs)
        window = dropout(_window(guessed), WINDOW_DROPOUT, noise, whole_places=True)
        features = [word.hidden, guessed[..., :-1], CONTEXT_LIFT_SCALE * lifts.flatten(-2), window]
        context = self.context(features, lifts, noise)
        context_scores = word_scores + context.change + UNTAUGHT_CONTEXT_GATE * lifts.sum(-2)
        return Scores(word_scores, context_scores, word.hidden, context.hidden)

    def _stored_weights(self) -> dict[str, Tensor]:
        return {
            "word_in": self.word.inward.weight,
            "word_bias": self.word.inward.bias,
            "word_out": self.word.outward.weight,
            "context_in": self.context.inward.weight,
            "context_bias": self.context.inward.bias,
            "context_out": self.context.outward.weight,
        }

    def to_stored(self) -> Stored:
        """Return the weights as a model file holds them."""
        return {name: weights.detach() for name, weights in self._stored_weights().items()}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return a network with a copy of the weights that `to_stored` described."""
        network = cls(len(stored["context_out"]) - CONTEXT_OPINIONS, stored["context_out"].device)
        for name, weights in network._stored_weights().items():
            weights.copy_(stored[name])
        return network
