"""Type-level tag dictionaries."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, count
from typing import Self

import torch
from torch import Tensor

from bibletensor.corpus.tagsets import shape_tags
from bibletensor.corpus.text import NO_TAG, TaggedText, intern, look_up
from bibletensor.runtime.records import Stored


def find_words(words: Sequence[str], ids: dict[str, int], backoff: bool, device: torch.device) -> Tensor:
    """[word] its id or -1. With `backoff`, a missing word is tried in lower case."""
    return look_up((word.lower() if backoff and word not in ids else word for word in words), ids, device)


def force_shapes(allowed: Tensor, words: Sequence[str], tagset: Sequence[str]) -> Tensor:
    """[word, tag] `allowed`, except that digits, symbols and punctuation have just their own tag."""
    shapes = shape_tags(words, tagset, allowed.device)[:, None]
    return torch.where(shapes == NO_TAG, allowed, shapes == torch.arange(len(tagset), device=allowed.device))


@dataclass(frozen=True, eq=False)
class TagDictionary:
    """A word may take the tags that have weight. A word with none, or not listed, may take any."""

    words: list[str]
    tagset: tuple[str, ...]
    weights: Tensor  # [word, tag] float32 votes or counts

    @classmethod
    def from_tagged(cls, tagged: TaggedText) -> Self:
        return cls(tagged.text.words, tagged.tagset, tagged.word_tag_counts().float())

    @classmethod
    def from_entries(
        cls, entries: Mapping[str, Collection[str]], tagset: tuple[str, ...], device: torch.device
    ) -> Self:
        weights = torch.tensor([[tag in tags for tag in tagset] for tags in entries.values()], device=device)
        return cls(list(entries), tagset, weights.float().view(len(entries), len(tagset)))

    @classmethod
    def join(cls, parts: Sequence["TagDictionary"]) -> Self:
        """Each word's weights, summed."""
        words, ids = intern(chain.from_iterable(part.words for part in parts))
        rows = torch.cat([part.weights for part in parts])
        return cls(
            words, parts[0].tagset, rows.new_zeros(len(words), rows.shape[1]).index_add_(0, ids.to(rows.device), rows)
        )

    def to_stored(self) -> Stored:
        """The dictionary as model files hold it."""
        return {"words": self.words, "tagset": self.tagset, "weights": self.weights}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """The dictionary that `to_stored` described."""
        return cls(stored["words"], tuple(stored["tagset"]), stored["weights"])

    def listed(self) -> Self:
        """Without the words that have no tag."""
        kept = self.weights.any(1)
        return type(self)(list(compress(self.words, kept.tolist())), self.tagset, self.weights[kept])

    @cached_property
    def word_ids(self) -> dict[str, int]:
        return dict(zip(self.words, count()))

    def pruned(self, threshold: float) -> Self:
        """Without the tags that have under `threshold` of the weight of their word's best."""
        kept = self.weights >= threshold * self.weights.amax(1, keepdim=True)
        return type(self)(self.words, self.tagset, self.weights * kept)

    def with_share(self, share: float) -> Self:
        """With only each word's best tag and those that have at least `share` of its weight."""
        least = torch.minimum(share * self.weights.sum(1, keepdim=True), self.weights.amax(1, keepdim=True))
        return type(self)(self.words, self.tagset, self.weights * (self.weights >= least))

    def rows(self, words: Sequence[str], backoff: bool = False) -> Tensor:
        """[word, tag] weights, all 0 for a word that is not listed."""
        ids = find_words(words, self.word_ids, backoff, self.weights.device)
        return torch.nn.functional.pad(self.weights, (0, 0, 0, 1))[ids]

    def allowed(self, words: Sequence[str], backoff: bool = False) -> Tensor:
        """[word, tag] what each word may be. `backoff` adds lower-case look-up and the rule of shapes."""
        listed = self.rows(words, backoff) > 0
        allowed = listed | ~listed.any(1, keepdim=True)
        return force_shapes(allowed, words, self.tagset) if backoff else allowed

    def entries(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for word, tag in self.weights.nonzero().tolist():
            found.setdefault(self.words[word], set()).add(self.tagset[tag])
        return found
