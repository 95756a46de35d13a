"""What every pair of Bibles has in common, from their verse lengths alone, without aligning any."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from bibletensor.corpus.bible import Bible

LONGEST_COUNTED = 400  # tokens; a longer verse is a merged passage


class Census:
    """Its matrices are [language, language], on the host."""

    def __init__(self, bibles: Mapping[str, Bible]) -> None:
        self._rows = {name: row for row, name in enumerate(bibles)}
        references, columns = torch.cat([bible.references for bible in bibles.values()]).unique(return_inverse=True)
        self._columns = dict(zip(bibles, columns.split([len(own.references) for own in bibles.values()]), strict=True))
        lengths = references.new_zeros(len(bibles), len(references), dtype=torch.float64)
        for row, (name, bible) in enumerate(bibles.items()):
            lengths[row, self._columns[name]] = bible.text.lengths.clamp(max=LONGEST_COUNTED).double()
        self._present, ones = lengths > 0, lengths.sign()
        self._verses, self._tokens, squares = ((own @ ones.T).cpu().numpy() for own in (ones, lengths, lengths**2))
        self._cells = (lengths @ lengths.T).cpu().numpy()
        spread = self._verses * squares - self._tokens**2
        correlation = (self._verses * self._cells - self._tokens * self._tokens.T) / np.sqrt(spread * spread.T).clip(1)
        self._closeness = self._tokens * (1 + correlation)

    def verses(self, first: str, second: str) -> int:
        return int(self._verses[self._rows[first], self._rows[second]])

    def tokens(self, first: str, second: str) -> int:
        """The first's, in the verses that both have."""
        return int(self._tokens[self._rows[first], self._rows[second]])

    def cells(self, first: str, second: str) -> int:
        return int(self._cells[self._rows[first], self._rows[second]])

    def covered(self, name: str, others: Sequence[str]) -> Tensor:
        """[verse of `name`] whether any of the others has it."""
        return self._present[[self._rows[other] for other in others]].any(0)[self._columns[name]]

    def closest(self, name: str, others: Sequence[str]) -> list[str]:
        """First those that cover most of its text, and whose verse lengths follow its own, as a literal kin's do."""
        return sorted(others, key=lambda other: -self._closeness[self._rows[name], self._rows[other]])
