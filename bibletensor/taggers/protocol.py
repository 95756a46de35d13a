"""What every tagger takes, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import torch
from torch import Tensor

from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.projection.dictionary import TagDictionary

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
class Supervision:
    labelled: TaggedText  # may have gaps
    dictionary: TagDictionary  # over `labelled`'s words
    confidence: Tensor  # [token] from 0 to 1
    raw: Text | None = None  # more text, with no tags
    is_gold: bool = False

    @classmethod
    def from_gold(cls, labelled: TaggedText, raw: Text | None = None) -> Self:
        return cls(labelled, TagDictionary.from_tagged(labelled), (labelled.tags != NO_TAG).float(), raw, is_gold=True)

    def corrected(self, gold: TaggedText) -> "Supervision":
        """With `gold` appended. Its words keep only the tags that it gives them, in the projected verses too."""
        text, size = Text.join([self.labelled.text, gold.text]), len(self.labelled.tags)
        counts, projected = TagDictionary.from_tagged(gold).rows(text.words), self.dictionary.rows(text.words)
        weights = torch.where(counts.any(1, keepdim=True), counts, projected)
        tokens, tags = text.tokens[:size], self.labelled.tags
        refuted = counts.any(1)[tokens] & (counts[tokens, tags] == 0)
        tags = torch.cat([torch.where(refuted, counts.argmax(1)[tokens], tags), gold.tags])
        confidence = torch.cat([self.confidence, (gold.tags != NO_TAG).float()])
        return Supervision(
            TaggedText(text, tags, gold.tagset), TagDictionary(text.words, gold.tagset, weights), confidence, self.raw
        )

    def ranked_sentences(self) -> Tensor:
        """By falling mean confidence."""
        return self.labelled.text.ranked(self.confidence)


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
