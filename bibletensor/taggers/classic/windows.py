"""Features of a token and its neighbours, and text cut into training batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.corpus.text import Text, offsets_of
from bibletensor.features.linear import NO_FEATURE, FeatureBatch, FeatureIndex, Template
from bibletensor.runtime.records import Stored

EDGE = "\n"  # This stands for the word beyond either end of a sentence.
LEAST_BATCHES = 40  # A small text gets smaller batches, so that an epoch still makes about this many updates.


class Templates(NamedTuple):
    """The features of a token's own word, those of a neighbour's word, and the distances of its neighbours."""

    centre: Template
    neighbour: Template
    distances: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class WindowFeatures:
    """The features of a window. The centre's ids come first, then a copy of the neighbour's for each distance."""

    centre: FeatureIndex
    neighbour: FeatureIndex

    @classmethod
    def build(cls, text: Text, templates: Templates, least: int) -> "IndexedTokens":
        """Index the features that the text has at least `least` times. Those of its edges are always kept."""
        counts = text.word_counts()
        centre = FeatureIndex.build(text.words, templates.centre, counts, least)
        counts_with_edge = torch.nn.functional.pad(counts, (0, 1), value=least)
        neighbour = FeatureIndex.build([*text.words, EDGE], templates.neighbour, counts_with_edge, least)
        features = cls(centre.features, neighbour.features)
        return IndexedTokens(features, features._by_token(text, centre.slots, neighbour.slots, templates.distances))

    def size(self, templates: Templates) -> int:
        """Count the feature ids."""
        return len(self.centre.names) + len(templates.distances) * len(self.neighbour.names)

    def encode(self, text: Text, templates: Templates) -> Int[Tensor, "token slot"]:
        """Look up each token's features. The centre's slots come first."""
        as_centre = self.centre.encode(text.words, templates.centre, text.device)
        as_neighbour = self.neighbour.encode([*text.words, EDGE], templates.neighbour, text.device)
        return self._by_token(text, as_centre, as_neighbour, templates.distances)

    def _by_token(
        self,
        text: Text,
        as_centre: Int[Tensor, "word centre_slot"],
        as_neighbour: Int[Tensor, "word+1 neighbour_slot"],
        distances: Sequence[int],
    ) -> Int[Tensor, "token slot"]:
        parts = [as_centre.index_select(0, text.tokens)]
        for copy, distance in enumerate(distances):
            first_id = len(self.centre.names) + copy * len(self.neighbour.names)
            renumbered = torch.where(as_neighbour == NO_FEATURE, NO_FEATURE, as_neighbour + first_id)
            neighbours = text.shifted(text.tokens, distance, len(text.words))
            parts.append(renumbered.index_select(0, neighbours))
        return torch.cat(parts, 1)

    def to_stored(self) -> Stored:
        """Describe the features as model files hold them."""
        return {"centre": self.centre.to_stored(), "neighbour": self.neighbour.to_stored()}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the features that `to_stored` described."""
        return cls(FeatureIndex.from_stored(stored["centre"]), FeatureIndex.from_stored(stored["neighbour"]))


class IndexedTokens(NamedTuple):
    """New window features, and their ids for the tokens that they were built from."""

    features: WindowFeatures
    slots: Int[Tensor, "token slot"]


class TrainingBatch(NamedTuple):
    """Some sentences: their tokens' places in the whole text, their offsets in the batch, and their features."""

    tokens: Int[Tensor, "token"]
    offsets: Int[Tensor, "sentence+1"]
    features: FeatureBatch


def batch_size(token_count: int, most: int) -> int:
    """Choose how many of a text's tokens go in a training batch."""
    return min(most, 1 + token_count // LEAST_BATCHES)


def chunks(text: Text, sentences: Int[Tensor, "sentence"], tokens: int) -> Sequence[Int[Tensor, "chunk"]]:
    """Cut these sentences into runs of about that many tokens."""
    chunk_of_sentence = offsets_of(text.lengths[sentences])[:-1] // tokens
    _, sizes = chunk_of_sentence.unique_consecutive(return_counts=True)
    return sentences.split(sizes.tolist())


def training_batches(
    text: Text, slots: Int[Tensor, "token slot"], most_tokens: int, generator: torch.Generator
) -> list[TrainingBatch]:
    """Batch sentences of like length together, so that decoding a batch takes few steps."""
    shuffled = torch.randperm(text.sentence_count, generator=generator, device=text.device)
    by_length = shuffled[text.lengths[shuffled].argsort(stable=True)]
    not_empty = by_length[text.lengths[by_length] > 0]
    batches = []
    for sentences in chunks(text, not_empty, batch_size(len(text.tokens), most_tokens)):
        tokens = text.token_ids(sentences)
        batches.append(TrainingBatch(tokens, offsets_of(text.lengths[sentences]), FeatureBatch.of(slots[tokens])))
    return batches


def shuffled_order(count: int, generator: torch.Generator) -> list[int]:
    """List the numbers below `count` in a random order."""
    return torch.randperm(count, generator=generator, device=generator.device).tolist()
