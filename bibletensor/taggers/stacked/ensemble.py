"""What a model keeps of an encoder: its name, a probe, and the gate that joins the probe with the tagger."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.text import Text, offsets_of
from bibletensor.errors import UserError
from bibletensor.features.names import Features
from bibletensor.runtime.records import Stored
from bibletensor.taggers.encoder.frozen import Encoded, frozen_encoder
from bibletensor.taggers.encoder.loading import EncoderName
from bibletensor.taggers.encoder.probe import Probe
from bibletensor.taggers.stacked.gating import SIGNALS, Gate, gate_signals, product_of_experts

ENCODED_TOKENS = 20_000  # About this many are encoded at a time, so that memory does not grow with the text.
WITHOUT_IT = "To tag without the encoder, give tag --no-encoder, or in Python use model.without_encoder()."


class Probed(NamedTuple):
    """What the probes make of some tokens."""

    probabilities: Float[Tensor, "token probe tag"]
    pieces: Int[Tensor, " token"]  # See `Encoded.pieces`.


@dataclass(frozen=True, eq=False)
class Ensemble:
    """An encoder, as fitted to one language."""

    encoder: EncoderName
    centre: Float[Tensor, " feature"]  # This is the mean embedding of the Bible's tokens.
    probes: list[Probe]  # Training gives one. Models of format 2 have two.
    agreement: float
    gate: Gate

    def logits(self, text: Text, features: Features, logits: Float[Tensor, "token tag"]) -> Float[Tensor, "token tag"]:
        """Join a tagger's logits with the probes. The tagger decides alone on a word of which no piece is known."""
        probed = self._read(text)
        experts = torch.cat([logits.softmax(1)[:, None], probed.probabilities], 1)
        signals = gate_signals(self.agreement, probed.pieces, features, text.tokens)
        return torch.where(probed.pieces[:, None] > 0, product_of_experts(experts, signals, self.gate), logits)

    def probe(self, encoded: Encoded) -> Probed:
        """Return the probes' probabilities for tokens that have been encoded."""
        centred = encoded.features - self.centre
        return Probed(torch.stack([probe(centred) for probe in self.probes], 1).softmax(-1), encoded.pieces)

    def _read(self, text: Text) -> Probed:
        try:
            encoder = frozen_encoder(self.encoder, text.device)
        except UserError as error:
            raise type(error)(f"{error} {WITHOUT_IT}") from None
        sentences = text.lengths.nonzero().squeeze(1)
        _, sizes = (offsets_of(text.lengths[sentences])[:-1] // ENCODED_TOKENS).unique_consecutive(return_counts=True)
        parts = [self.probe(encoder.encode(text.select(part).compact())) for part in sentences.split(sizes.tolist())]
        return Probed(*map(torch.cat, zip(*parts, strict=True)))

    def to_stored(self) -> Stored:
        """Return the ensemble as a model file holds it."""
        return {
            "name": self.encoder.name,
            "revision": self.encoder.revision,
            "centre": self.centre,
            "probes": {str(number): probe.to_stored() for number, probe in enumerate(self.probes)},
            "agreement": self.agreement,
            "gate": dict(zip(SIGNALS, self.gate, strict=True)),
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the ensemble that `to_stored` described."""
        return cls(
            encoder=EncoderName(str(stored["name"]), str(stored["revision"])),
            centre=stored["centre"],
            probes=list(map(Probe.from_stored, stored["probes"].values())),
            agreement=stored["agreement"],
            gate=torch.stack([stored["gate"][signal] for signal in SIGNALS]),
        )
