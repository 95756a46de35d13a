"""What every pair of Bibles has in common, from their verse lengths alone, without aligning any."""

from collections.abc import Mapping, Sequence

import torch
from jaxtyping import Bool
from torch import Tensor

from bibletensor.corpus.bible import Bible

LONGEST_COUNTED = 400  # A verse of more tokens is a merged passage, and counts as this many.


class VerseOverlap:
    """Counts of the verses, tokens and cells that two Bibles share.

    With L[language, verse] the verses' lengths and P = (L > 0), they are the matrices P Pᵀ, L Pᵀ and L Lᵀ.
    These are kept on the host, since the plan of a run reads them one entry at a time.
    """

    def __init__(self, bibles: Mapping[str, Bible]) -> None:
        self._rows = {name: row for row, name in enumerate(bibles)}
        every_reference = [bible.references for bible in bibles.values()]
        references, columns = torch.cat(every_reference).unique(return_inverse=True)
        self._columns = dict(zip(bibles, columns.split(list(map(len, every_reference))), strict=True))
        lengths = references.new_zeros(len(bibles), len(references), dtype=torch.float64)
        for name, bible in bibles.items():
            lengths[self._rows[name], self._columns[name]] = bible.text.lengths.clamp(max=LONGEST_COUNTED).double()
        self._has_verse = lengths > 0
        present = self._has_verse.double()
        self._verses = (present @ present.T).cpu().numpy()
        self._tokens = (lengths @ present.T).cpu().numpy()
        self._cells = (lengths @ lengths.T).cpu().numpy()

    def verses(self, first: str, second: str) -> int:
        """Return the number of verses that both have."""
        return int(self._verses[self._rows[first], self._rows[second]])

    def tokens(self, first: str, second: str) -> int:
        """Return the number of the first one's tokens in the verses that both have."""
        return int(self._tokens[self._rows[first], self._rows[second]])

    def cells(self, first: str, second: str) -> int:
        """Return the number of ways to pair a token of each within a verse, which is the work of aligning them."""
        return int(self._cells[self._rows[first], self._rows[second]])

    def covered(self, name: str, others: Sequence[str]) -> Bool[Tensor, " verse"]:
        """Return whether any of the others has each verse of the named Bible."""
        rows = [self._rows[other] for other in others]
        return self._has_verse[rows].any(0)[self._columns[name]]
