"""What every tagger takes, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import torch
from torch import Tensor

from bibletensor.corpus.text import Text
from bibletensor.taggers.supervision import Supervision

Log = Callable[[str, float, int], None]  # a curve's name, a value, the step


def no_log(name: str, value: float, step: int) -> None:
    """Keep no curves."""


class Tagger(Protocol):
    """A frozen dataclass of tensors and plain values. Its fields are its file format."""

    kind: ClassVar[str]

    def tag(self, text: Text) -> Tensor:
        """[token] tag ids, for normalised words on the tagger's device."""
        ...


@dataclass(frozen=True)
class TaggerSettings:
    """Each tagger's settings derive from these, and train it."""

    backoff: bool = True  # look an unknown word up in lower case; tag digits and punctuation by rule

    @property
    def induces_classes(self) -> bool:
        """Whether the tagger's classes are nameless, where others' are tags."""
        return False

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> Tagger:
        raise NotImplementedError
