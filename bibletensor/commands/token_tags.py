"""A model's tags as the exports show them. Those of a whole Bible are cached, as they take half of an export's time."""

import hashlib
from dataclasses import dataclass
from typing import Self

import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import Text
from bibletensor.runtime.cache import Cache, stage_key
from bibletensor.taggers.model import Model

NONE = -1  # This stands for a tag without a model, and for a confidence that the model does not give.


@dataclass(frozen=True, eq=False)
class TokenTags:
    """Each token's tag, its UPOS and its confidence."""

    tags: Int[Tensor, " token"]
    upos: Int[Tensor, " token"]
    percentages: Int[Tensor, " token"]

    @classmethod
    def of_text(cls, model: Model | None, text: Text) -> Self:
        """Tag any text."""
        nothing = torch.full_like(text.tokens, NONE)
        if model is None:
            return cls(nothing, nothing, nothing)
        tags, upos, probabilities = model.predict(text)
        return cls(tags, upos, nothing if probabilities is None else probabilities.amax(dim=1).mul(100).round().long())

    @classmethod
    def of_bible(cls, model: Model | None, bible: Bible, cache: Cache) -> Self:
        """Tag a whole Bible, or find its tags in the cache."""
        if model is None:
            return cls.of_text(model, bible.text)
        key = stage_key("tags", hashlib.sha256(model.to_bytes()).hexdigest(), bible.digest, model.device.type)
        found = cache.get(key, cls, lambda: cls.of_text(model, bible.text)._on_host(torch.int8))
        return found._on_host(torch.int64)

    def _on_host(self, dtype: torch.dtype) -> Self:
        return type(self)(*(column.to("cpu", dtype) for column in (self.tags, self.upos, self.percentages)))
