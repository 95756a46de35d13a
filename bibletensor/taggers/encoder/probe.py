"""A probe: one hidden layer from a frozen encoder's embeddings to tags."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.runtime.devices import with_gradients
from bibletensor.runtime.records import Stored
from bibletensor.taggers.encoder.frozen import Encoded, precision
from bibletensor.taggers.encoder.loading import EncoderName
from bibletensor.taggers.neural import UninitialisedLinear, dropout, optimise
from bibletensor.taggers.protocol import Log

HIDDEN = 256
HIDDEN_DROPOUT = 0.3
LABEL_SMOOTHING = 0.05
BATCH_TOKENS = 512
EPOCHS = 3.5
LEAST_STEPS = 40
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 2.5
LEAST_SPREAD = 1e-3
HELD_OUT_PARTS = 50  # The last of this many parts of the tokens is only scored, for a held-out curve.


class Probe(nn.Module):
    """It reads embeddings less their language's mean. Its weights are frozen, except while it is trained."""

    spread: Float[Tensor, " feature"]  # This is each feature's standard deviation in the sources.

    def __init__(self, spread: Float[Tensor, " feature"], tags: int) -> None:
        super().__init__()
        self.register_buffer("spread", spread)
        self.hidden = UninitialisedLinear(len(spread), HIDDEN, device=spread.device)
        self.output = UninitialisedLinear(HIDDEN, tags, device=spread.device)
        self.requires_grad_(False)

    def reset(self, generator: torch.Generator) -> None:
        """Draw weights under which every tag is as likely as any other."""
        nn.init.normal_(self.hidden.weight, std=(3 * len(self.spread)) ** -0.5, generator=generator)
        for values in (self.hidden.bias, self.output.weight, self.output.bias):
            nn.init.zeros_(values)

    def forward(
        self, centred: Float[Tensor, "token feature"], generator: torch.Generator | None = None
    ) -> Float[Tensor, "token tag"]:
        """Return the logits. A `generator` turns dropout on."""
        return self.output(dropout(self.hidden(centred / self.spread).relu(), HIDDEN_DROPOUT, generator))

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
            "in": self.hidden.weight,
            "in_bias": self.hidden.bias,
            "out": self.output.weight,
            "out_bias": self.output.bias,
        }


class EncodedBible(NamedTuple):
    """What a learner is given of an encoder."""

    encoder: EncoderName
    probe: Probe  # The treebanks of other languages trained it.
    sample: Text  # These are verses from all over the Bible.
    encoded: Encoded


@with_gradients()
def train_probe(
    treebanks: Sequence[TaggedText],
    embeddings: Sequence[Float[Tensor, "token feature"]],
    generator: torch.Generator,
    log: Log,
) -> Probe:
    """Train a probe. Each treebank's embeddings are centred on their mean, which is most of what marks a language."""
    device = generator.device
    tags = torch.cat([treebank.tags for treebank in treebanks])
    centred = torch.cat([values - values.mean(0) for values in embeddings])[tags != NO_TAG]
    tags = tags[tags != NO_TAG]
    probe = Probe(centred.std(0, correction=0).float().clamp(min=LEAST_SPREAD), len(treebanks[0].tagset))
    probe.reset(generator)
    order = torch.randperm(len(tags), generator=generator, device=device)
    training, held_out = order.tensor_split([len(order) - len(order) // HELD_OUT_PARTS])

    def loss(tokens: Tensor, noise: torch.Generator | None) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=precision(device) == torch.bfloat16):
            logits = probe(centred[tokens], noise)
        return cross_entropy(logits.float(), tags[tokens], label_smoothing=LABEL_SMOOTHING)

    def next_loss() -> Tensor:
        batch = torch.randint(len(training), (BATCH_TOKENS,), generator=generator, device=device)
        return loss(training[batch], generator)

    def validate(step: int) -> None:
        log("held_out_loss", float(loss(held_out, None)), step)

    groups = [{"params": probe.parameters(), "lr": LEARNING_RATE, "weight_decay": WEIGHT_DECAY}]
    steps = LEAST_STEPS + round(EPOCHS * len(training) / BATCH_TOKENS)
    optimise(groups, next_loss, steps, log, validate if len(held_out) else None)
    return probe
