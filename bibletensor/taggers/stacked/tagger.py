"""The stacked tagger."""

from dataclasses import dataclass, fields
from typing import ClassVar, Self

import torch
from torch import Tensor

from bibletensor.corpus.text import Text
from bibletensor.runtime.devices import batch_elements
from bibletensor.runtime.records import Stored
from bibletensor.taggers.linear import linear_scores
from bibletensor.taggers.stacked.adaptation import own_slots
from bibletensor.taggers.stacked.evidence import Evidence
from bibletensor.taggers.stacked.hashing import Table
from bibletensor.taggers.stacked.inputs import lay_out, read_row
from bibletensor.taggers.stacked.network import REACH, Network


@dataclass(frozen=True, eq=False)
class Stacked:
    kind: ClassVar[str] = "stacked"

    tagset: tuple[str, ...]
    evidence: Evidence
    network: Network
    own: Tensor | None = None  # [bucket, tag] from text in the language itself

    def probabilities(self, text: Text) -> Tensor:
        """[token, tag]"""
        row, step, parts = lay_out(text, self.tagset), batch_elements(text.device) // 64, []
        known = self.evidence.about(row.hashed)
        for start in range(0, len(row.words), step):
            first, end = max(0, start - REACH - 1), start + step + REACH + 1
            inputs = read_row(row, self.evidence, known, first, end)
            own = 0 if self.own is None else linear_scores(own_slots(row, first, end), self.own).float()
            guessed, ruled = self.network.scores(inputs, own)[1][0].softmax(-1), inputs.ruled[0, :, :-1]
            parts.append(torch.where(ruled.any(1, keepdim=True), ruled, guessed)[start - first :][:step])
        return torch.cat(parts).index_select(0, row.places)

    def tag(self, text: Text) -> Tensor:
        return self.probabilities(text).argmax(1)

    def to_stored(self) -> Stored:
        """Return the tagger as a model file holds it."""
        evidence = {field.name: getattr(self.evidence, field.name) for field in fields(self.evidence)}
        return {"tagset": self.tagset, "evidence": evidence, "network": vars(self.network), "own": self.own}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the tagger that `to_stored` described."""
        tables = {name: Table(**stored["evidence"][name]) for name in ("neighbours", "alike", "borrowed_words")}
        evidence = Evidence(**stored["evidence"] | tables)
        return cls(tuple(stored["tagset"]), evidence, Network(**stored["network"]), stored["own"])
