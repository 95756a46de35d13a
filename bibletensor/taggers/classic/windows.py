"""Features of a token and its neighbours, and text cut into training batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from bibletensor.corpus.text import Text, offsets_of
from bibletensor.runtime.records import Stored
from bibletensor.taggers.linear import FeatureBatch, FeatureIndex, Template

EDGE = "\n"  # the word beyond either end of a sentence


class Templates(NamedTuple):
    centre: Template
    neighbour: Template
    distances: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class WindowFeatures:
    """The centre's features come first, then a copy of the neighbour's for each distance."""

    centre: FeatureIndex
    neighbour: FeatureIndex

    @classmethod
    def build(cls, text: Text, templates: Templates, least: int) -> tuple[Self, Tensor]:
        """Keep features seen at least `least` times. Also returns `encode(text)`."""
        counts = text.word_counts()
        centre, own = FeatureIndex.build(text.words, templates.centre, counts, least)
        with_edge = torch.nn.functional.pad(counts, (0, 1), value=least)
        neighbour, others = FeatureIndex.build([*text.words, EDGE], templates.neighbour, with_edge, least)
        features = cls(centre, neighbour)
        return features, features._slots(text, own, others, templates.distances)

    def size(self, templates: Templates) -> int:
        return len(self.centre.names) + len(templates.distances) * len(self.neighbour.names)

    def _slots(self, text: Text, own: Tensor, others: Tensor, distances: Sequence[int]) -> Tensor:
        parts = [own.index_select(0, text.tokens)]
        for copy, distance in enumerate(distances):
            moved = (others + len(self.centre.names) + copy * len(self.neighbour.names)) * (others > 0)
            parts.append(moved.index_select(0, text.shifted(text.tokens, distance, len(text.words))))
        return torch.cat(parts, 1)

    def encode(self, text: Text, templates: Templates) -> Tensor:
        """[token, slot] feature ids."""
        own = self.centre.encode(text.words, templates.centre, text.device)
        others = self.neighbour.encode([*text.words, EDGE], templates.neighbour, text.device)
        return self._slots(text, own, others, templates.distances)

    def to_stored(self) -> Stored:
        """Describe the features as model files hold it."""
        return {"centre": self.centre.to_stored(), "neighbour": self.neighbour.to_stored()}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the features that `to_stored` described."""
        return cls(
            centre=FeatureIndex.from_stored(stored["centre"]), neighbour=FeatureIndex.from_stored(stored["neighbour"])
        )


class TrainingBatch(NamedTuple):
    tokens: Tensor  # [token] indices into the whole text
    offsets: Tensor  # [sentence + 1]
    features: FeatureBatch


def chunks(text: Text, sentences: Tensor, tokens: int) -> tuple[Tensor, ...]:
    """These sentences, in runs of about that many tokens."""
    sizes = (offsets_of(text.lengths[sentences])[:-1] // tokens).unique_consecutive(return_counts=True)[1]
    return sentences.split(sizes.tolist())


def training_batches(text: Text, slots: Tensor, tokens: int, generator: torch.Generator) -> list[TrainingBatch]:
    """Sentences of like length go together, so that a batch takes few steps. A small text gets small batches."""
    shuffled = torch.randperm(text.sentence_count, generator=generator, device=text.device)
    by_length = shuffled[text.lengths[shuffled].argsort(stable=True)]
    batches = []
    for sentences in chunks(text, by_length[text.lengths[by_length] > 0], min(tokens, 1 + len(text.tokens) // 40)):
        own = text.token_ids(sentences)
        batches.append(TrainingBatch(own, offsets_of(text.lengths[sentences]), FeatureBatch.of(slots[own])))
    return batches


def shuffled_order(count: int, generator: torch.Generator) -> Iterator[int]:
    return iter(torch.randperm(count, generator=generator, device=generator.device).tolist())
