"""A probe: one hidden layer from a frozen encoder's features to tags."""

from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from bibletensor.runtime.devices import with_gradients
from bibletensor.runtime.records import Stored
from bibletensor.taggers.encoder.frozen import precision
from bibletensor.taggers.protocol import Log
from bibletensor.taggers.stacked.descent import descend
from bibletensor.taggers.stacked.network import BlankLinear, dropout

HIDDEN = 256
HIDDEN_DROPOUT = 0.3
LABEL_SMOOTHING = 0.05
BATCH_TOKENS = 512
LEAST_STEPS = 40
HELD_OUT_PARTS = 50  # The last of this many parts of the tokens is only scored, for a held-out curve.


class Schedule(NamedTuple):
    """How far a probe is trained."""

    epochs: float
    rate: float
    weight_decay: float


class Probe(nn.Module):
    """It reads features less their language's mean. Its weights are frozen, except while it is trained."""

    spread: Float[Tensor, " feature"]  # This is each feature's standard deviation in the sources.

    def __init__(self, spread: Float[Tensor, " feature"], tags: int) -> None:
        super().__init__()
        self.register_buffer("spread", spread)
        self.inward = BlankLinear(len(spread), HIDDEN, device=spread.device)
        self.outward = BlankLinear(HIDDEN, tags, device=spread.device)
        self.requires_grad_(False)

    @classmethod
    def untaught(cls, spread: Float[Tensor, " feature"], tags: int, generator: torch.Generator) -> Self:
        """Return a probe that finds every tag as likely as any other."""
        probe = cls(spread, tags)
        nn.init.normal_(probe.inward.weight, std=(3 * len(spread)) ** -0.5, generator=generator)
        for values in (probe.inward.bias, probe.outward.weight, probe.outward.bias):
            nn.init.zeros_(values)
        return probe

    def forward(
        self, centred: Float[Tensor, "token feature"], noise: torch.Generator | None = None
    ) -> Float[Tensor, "token tag"]:
        """Score the tags. `noise` turns dropout on."""
        return self.outward(dropout(self.inward(centred / self.spread).relu(), HIDDEN_DROPOUT, noise))

    def to_stored(self) -> Stored:
        """Return the weights as a model file holds them."""
        return {name: values.detach().half() for name, values in self._stored_weights().items()}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return a probe with a copy of the weights that `to_stored` described."""
        probe = cls(stored["spread"].float(), len(stored["out"]))
        for name, values in probe._stored_weights().items():
            values.copy_(stored[name])
        return probe

    def _stored_weights(self) -> dict[str, Tensor]:
        return {
            "spread": self.spread,
            "in": self.inward.weight,
            "in_bias": self.inward.bias,
            "out": self.outward.weight,
            "out_bias": self.outward.bias,
        }


@with_gradients()
def trained(
    start: Probe,
    centred: Float[Tensor, "token feature"],
    labels: Float[Tensor, "token tag"],
    schedule: Schedule,
    generator: torch.Generator,
    log: Log,
) -> Probe:
    """Train a copy of a probe on each token's distribution over the tags. The result is rounded as it is stored."""
    probe = Probe.from_stored(start.to_stored())
    device = centred.device
    order = torch.randperm(len(labels), generator=generator, device=device)
    taught, held_out = order.tensor_split([len(order) - len(order) // HELD_OUT_PARTS])

    def loss(tokens: Tensor, noise: torch.Generator | None) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=precision(device) == torch.bfloat16):
            scores = probe(centred[tokens], noise)
        return cross_entropy(scores.float(), labels[tokens], label_smoothing=LABEL_SMOOTHING)

    def next_loss() -> Tensor:
        return loss(taught[torch.randint(len(taught), (BATCH_TOKENS,), generator=generator, device=device)], generator)

    def log_held_out(step: int) -> None:
        log("held_out_loss", float(loss(held_out, None)), step)

    check: Callable[[int], None] | None = log_held_out if len(held_out) else None
    groups = [{"params": probe.parameters(), "lr": schedule.rate, "weight_decay": schedule.weight_decay}]
    descend(groups, next_loss, LEAST_STEPS + round(schedule.epochs * len(taught) / BATCH_TOKENS), log, check)
    return Probe.from_stored(probe.to_stored())
