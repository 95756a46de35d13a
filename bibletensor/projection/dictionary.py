"""Tag dictionaries: the tags that each word may take."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, count
from typing import Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.corpus.casing import Casing, lower_case
from bibletensor.corpus.tagsets import shape_tags
from bibletensor.corpus.text import NO_TAG, TaggedText, intern, look_up
from bibletensor.runtime.records import Stored
from bibletensor.runtime.sums import ordered_index_add_


def find_words(
    words: Sequence[str], ids: dict[str, int], backoff: bool, device: torch.device, casing: Casing = "default"
) -> Int[Tensor, " word"]:
    """Return each word's id, or -1. With `backoff`, a missing word is tried in lower case."""
    if backoff:
        words = [word if word in ids else lower_case(word, casing) for word in words]
    return look_up(words, ids, device)


def force_shapes(
    allowed: Bool[Tensor, "word tag"], words: Sequence[str], tagset: Sequence[str]
) -> Bool[Tensor, "word tag"]:
    """Return `allowed`, except that digits, symbols and punctuation have just the tag of their shape."""
    shapes = shape_tags(words, tagset, allowed.device)[:, None]
    return torch.where(shapes == NO_TAG, allowed, shapes == torch.arange(len(tagset), device=allowed.device))


@dataclass(frozen=True, eq=False)
class TagDictionary:
    """A word may take the tags that have weight. A word that has none, or is not listed, may take any."""

    words: list[str]
    tagset: tuple[str, ...]
    weights: Float[Tensor, "word tag"]  # These are votes or counts.

    @classmethod
    def from_tagged(cls, tagged: TaggedText) -> Self:
        """Count the tags of each word of a text."""
        return cls(tagged.text.words, tagged.tagset, tagged.word_tag_counts().float())

    @classmethod
    def from_entries(
        cls, entries: Mapping[str, Collection[str]], tagset: tuple[str, ...], device: torch.device
    ) -> Self:
        """Give each word a weight of 1 for each of its tags."""
        weights = torch.tensor([[tag in tags for tag in tagset] for tags in entries.values()], device=device)
        return cls(list(entries), tagset, weights.float().view(len(entries), len(tagset)))

    @classmethod
    def join(cls, parts: Sequence["TagDictionary"]) -> Self:
        """Sum each word's weights over dictionaries of one tagset."""
        words, ids = intern(chain.from_iterable(part.words for part in parts))
        rows = torch.cat([part.weights for part in parts])
        weights = ordered_index_add_(rows.new_zeros(len(words), rows.shape[1]), ids.to(rows.device), rows)
        return cls(words, parts[0].tagset, weights)

    def to_stored(self) -> Stored:
        """Return the dictionary as model files hold it."""
        return {"words": self.words, "tagset": self.tagset, "weights": self.weights}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the dictionary that `to_stored` described."""
        return cls(stored["words"], tuple(stored["tagset"]), stored["weights"])

    @cached_property
    def word_ids(self) -> dict[str, int]:
        """Each word's row."""
        return dict(zip(self.words, count()))

    def listed(self) -> Self:
        """Return the dictionary without the words that have no tag."""
        has_tag = self.weights.any(1)
        return replace(self, words=list(compress(self.words, has_tag.tolist())), weights=self.weights[has_tag])

    def pruned(self, threshold: float) -> Self:
        """Drop the tags that have under `threshold` of the weight of their word's best tag."""
        return self._at_least(threshold * self.weights.amax(1, keepdim=True))

    def with_share(self, share: float) -> Self:
        """Keep each word's best tag, and those that have at least `share` of its total weight."""
        best = self.weights.amax(1, keepdim=True)
        return self._at_least(torch.minimum(share * self.weights.sum(1, keepdim=True), best))

    def _at_least(self, least: Float[Tensor, "word 1"]) -> Self:
        return replace(self, weights=torch.where(self.weights >= least, self.weights, 0))

    def rows(
        self, words: Sequence[str], backoff: bool = False, casing: Casing = "default"
    ) -> Float[Tensor, "word tag"]:
        """Return the weights of these words. They are all 0 for a word that is not listed."""
        with_empty_last_row = pad(self.weights, (0, 0, 0, 1))
        return with_empty_last_row[find_words(words, self.word_ids, backoff, self.weights.device, casing)]

    def allowed(
        self, words: Sequence[str], backoff: bool = False, casing: Casing = "default"
    ) -> Bool[Tensor, "word tag"]:
        """Return the tags that each word may take. `backoff` adds look-up in lower case, and the rule of shapes."""
        listed = self.rows(words, backoff, casing) > 0
        allowed = listed | ~listed.any(1, keepdim=True)
        return force_shapes(allowed, words, self.tagset) if backoff else allowed

    def entries(self) -> dict[str, set[str]]:
        """Return the tags of each word that has any."""
        found: dict[str, set[str]] = {}
        for word, tag in self.weights.nonzero().tolist():
            found.setdefault(self.words[word], set()).add(self.tagset[tag])
        return found
