"""What two Bibles have in common, from their verse lengths alone, without reading or aligning their text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
import torch
from jaxtyping import Bool, Int
from torch import Tensor

from bibletensor.corpus.bible import Bible

LONGEST_COUNTED = 400  # A verse of more tokens is a merged passage, and counts as this many.


@dataclass(frozen=True, eq=False)
class Outline:
    """The size and shape of a Bible, on the host. A run is planned from these, so that it need not hold every text."""

    digest: str
    tokens: int
    words: int
    references: Int[Tensor, " verse"]  # These rise.
    lengths: Int[Tensor, " verse"]

    @classmethod
    def of(cls, bible: Bible) -> Self:
        """Outline a Bible."""
        text = bible.text
        return cls(
            bible.digest, len(text.tokens), len(text.words), bible.references.int().cpu(), text.lengths.int().cpu()
        )


@runtime_checkable
class Outlined(Protocol):
    """Bibles whose outlines are known without loading them."""

    @property
    def outlines(self) -> Mapping[str, Outline]:
        """Each language's outline."""
        ...


class _Shared(NamedTuple):
    verses: int
    first_tokens: int
    second_tokens: int
    cells: int


class VerseOverlap:
    """Counts of the verses, tokens and cells that two Bibles share. A pair is counted when it is first asked for."""

    def __init__(self, bibles: Mapping[str, Bible]) -> None:
        self._bibles = bibles
        self._stored_outlines = bibles.outlines if isinstance(bibles, Outlined) else {}
        self._outlines: dict[str, Outline] = {}
        self._counted: dict[tuple[str, str], _Shared] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process counts the few pairs that it needs."""
        return VerseOverlap, (self._bibles,)

    def outline(self, name: str) -> Outline:
        """Return a language's outline."""
        if name not in self._outlines:
            self._outlines[name] = self._stored_outlines.get(name) or Outline.of(self._bibles[name])
        return self._outlines[name]

    def verses(self, first: str, second: str) -> int:
        """Return the number of verses that both have."""
        return self._shared(first, second).verses

    def tokens(self, first: str, second: str) -> int:
        """Return the number of the first one's tokens in the verses that both have."""
        shared = self._shared(first, second)
        return shared.first_tokens if first <= second else shared.second_tokens

    def cells(self, first: str, second: str) -> int:
        """Return the number of ways to pair a token of each within a verse, which is the work of aligning them."""
        return self._shared(first, second).cells

    def covered(self, name: str, others: Sequence[str]) -> Bool[Tensor, " verse"]:
        """Return whether any of the others has each verse of the named Bible, on that Bible's device."""
        is_covered = np.zeros(len(self.outline(name).references), dtype=bool)
        for other in others:
            is_covered |= self._lengths_in(name, other) > 0
        return torch.from_numpy(is_covered).to(self._bibles[name].text.device)

    def _shared(self, first: str, second: str) -> _Shared:
        """Return the counts of two Bibles, taken in order of name."""
        pair = (min(first, second), max(first, second))
        if pair not in self._counted:
            there = self._lengths_in(*pair)
            here = self.outline(pair[0]).lengths.numpy().clip(max=LONGEST_COUNTED) * (there > 0)
            counts = (np.count_nonzero(there), here.sum(), there.sum(), (here * there).sum())
            self._counted[pair] = _Shared(*map(int, counts))
        return self._counted[pair]

    def _lengths_in(self, name: str, other: str) -> np.ndarray[Any, Any]:
        """Return the length in another Bible of each of one's verses, which is 0 if the other lacks it."""
        wanted = self.outline(name).references.numpy()
        references = self.outline(other).references.numpy()
        if len(references) == 0:
            return np.zeros_like(wanted)
        places = references.searchsorted(wanted).clip(max=len(references) - 1)
        lengths = self.outline(other).lengths.numpy().clip(max=LONGEST_COUNTED)
        return lengths[places] * (references[places] == wanted)
