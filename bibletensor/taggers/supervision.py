"""Labelled text with gaps, and a tag dictionary: what the published taggers learn from."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.projection.dictionary import TagDictionary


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
