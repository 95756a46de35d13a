"""What a model keeps of an encoder: its name, two probes, and how far to trust them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.text import Text, offsets_of
from bibletensor.errors import UserError
from bibletensor.runtime.records import Stored
from bibletensor.taggers.encoder.frozen import Encoded, frozen_encoder
from bibletensor.taggers.encoder.loading import EncoderName
from bibletensor.taggers.stacked.probing.probe import Probe
from bibletensor.taggers.stacked.probing.trust import Trust, trust_signals, weigh_opinions

ENCODED_TOKENS = 20_000  # About this many are encoded at a time, so that memory does not grow with the text.
WITHOUT_IT = "To tag without the encoder, give tag --no-encoder, or in Python use model.without_encoder()."


class Probed(NamedTuple):
    """What the probes make of some tokens."""

    probabilities: Float[Tensor, "token probe tag"]
    pieces: Int[Tensor, " token"]  # See `Encoded.pieces`.


@dataclass(frozen=True, eq=False)
class EncoderOpinion:
    """An encoder, as fitted to one language."""

    encoder: EncoderName
    centre: Float[Tensor, " feature"]  # These are the mean features of the Bible's tokens.
    source_probe: Probe  # The sources' treebanks trained this one.
    bible_probe: Probe  # This is a copy of it that the language's Bible trained further.
    agreement: float
    trust: Trust

    def read(self, text: Text) -> Probed:
        """Encode a text that has at least one token, and probe it."""
        try:
            encoder = frozen_encoder(self.encoder, text.device)
        except UserError as error:
            raise type(error)(f"{error} {WITHOUT_IT}") from None
        sentences = text.lengths.nonzero().squeeze(1)
        _, sizes = (offsets_of(text.lengths[sentences])[:-1] // ENCODED_TOKENS).unique_consecutive(return_counts=True)
        parts = [self.probe(encoder.encode(text.select(part).compact())) for part in sentences.split(sizes.tolist())]
        return Probed(*map(torch.cat, zip(*parts, strict=True)))

    def probe(self, encoded: Encoded) -> Probed:
        """Return the probes' probabilities for tokens that have been encoded."""
        centred = encoded.features - self.centre
        scores = torch.stack([self.source_probe(centred), self.bible_probe(centred)], 1)
        return Probed(scores.softmax(-1), encoded.pieces)

    def join(
        self, scores: Float[Tensor, "token tag"], probed: Probed, traits: Float[Tensor, "token trait"]
    ) -> Float[Tensor, "token tag"]:
        """Join the light tagger's scores with the probes. It decides alone on a word of which no piece is known."""
        opinions = torch.cat([scores.softmax(1)[:, None], probed.probabilities], 1)
        joined = weigh_opinions(opinions, trust_signals(self.agreement, probed.pieces, traits), self.trust)
        return torch.where(probed.pieces[:, None] > 0, joined, scores)

    def to_stored(self) -> Stored:
        """Return the opinion as a model file holds it."""
        return {
            "name": self.encoder.name,
            "revision": self.encoder.revision,
            "centre": self.centre,
            "source_probe": self.source_probe.to_stored(),
            "bible_probe": self.bible_probe.to_stored(),
            "agreement": self.agreement,
            "trust": self.trust,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the opinion that `to_stored` described."""
        return cls(
            encoder=EncoderName(str(stored["name"]), str(stored["revision"])),
            centre=stored["centre"],
            source_probe=Probe.from_stored(stored["source_probe"]),
            bible_probe=Probe.from_stored(stored["bible_probe"]),
            agreement=stored["agreement"],
            trust=stored["trust"],
        )
