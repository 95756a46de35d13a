"""IBM-2's M-step: the table of t(f | e), from expected counts.

A gather or scatter costs a cache miss whatever it moves, so an entry of 8 bytes serves both directions: two
float32 probabilities, or two 32-bit counts. An emitted word seen n times counts in units of about 2³⁰ / n,
so no count overflows, and a rare word keeps its precision.
"""

from collections.abc import Sequence
from functools import reduce
from math import log
from operator import add

import torch
from torch import Tensor

from bibletensor.alignment.cells import ONE, POOL, Cells
from bibletensor.alignment.settings import Ibm2Settings
from bibletensor.runtime.devices import batch_elements, parallel_map

LEAST_PROBABILITY = 1e-24  # keeps products clear of float32's slow subnormal range


def count_units(word_counts: Tensor) -> Tensor:
    """[word] what a count of 1 is stored as: a power of two."""
    return (1 << 30 - torch.frexp(word_counts.float()).exponent.clamp(max=30)).float()


def halves(entries: Tensor, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """Each direction's view of int64 entries."""
    return entries[..., None].view(dtype).unbind(-1)


def interleaved(forward: Tensor, reverse: Tensor) -> Tensor:
    """[..., direction] as `torch.stack` gives it, but faster."""
    return torch.view_as_real(torch.complex(forward, reverse))


def exp_digamma(value: Tensor) -> Tensor:
    """exp(ψ(x)) to a relative 1e-4 for x > 0.02 and 0 below, several times as fast as `torch.digamma`.

    ψ(x) = ψ(x + 2) - 1/x - 1/(x + 1), and exp(ψ(y + 1/2)) is close to sqrt(y² + 1/12 - c/y²).
    """
    square = (value + 1.5).square_()
    head = square.reciprocal().mul_(-0.009).add_(square).add_(1 / 12).sqrt_()
    exponent = (value + 1).reciprocal_().add_(value.reciprocal()).mul_(-1 / log(2))
    return head.mul_(torch.threshold_(exponent, -80, -torch.inf).exp2_())


def numerators(counts: Tensor, settings: Ibm2Settings) -> Tensor:
    """Overwrites the counts."""
    return exp_digamma(counts.add_(settings.alpha)) if settings.variational_bayes else counts


def scales(totals: Tensor, partners: Tensor, settings: Ibm2Settings) -> Tensor:
    """One over the denominator of a given word, from its fixed-point total and how many words it meets."""
    totals = totals.double() / ONE
    if settings.variational_bayes:
        totals = (totals + settings.alpha * partners.clamp(min=1)).digamma().exp()
    return totals.clamp_(min=LEAST_PROBABILITY).reciprocal_().float()


class TranslationTable:
    def __init__(self, cells: Cells, settings: Ibm2Settings) -> None:
        self.settings, self._inverse_units = settings, [1 / count_units(side.lexicon.counts) for side in cells.sides]
        self._partners: Sequence[Tensor] = ()
        self._pooled = 0
        self._adopt(cells, torch.empty_like(cells.pair_words[0], dtype=torch.int64))

    def _adopt(self, cells: Cells, entries: Tensor) -> None:
        self.cells, self.entries, self.counts = cells, entries, cells.count_tables()
        size, shards = batch_elements(cells.device) // 2, len(self.counts)
        pieces = list(zip(*(own.split(size, -1) for own in (self.counts, entries, *cells.pair_words)), strict=True))
        self._shares = [pieces[first::shards] for first in range(shards)]

    def prune(self) -> None:
        """Pool the pairs that have died out in both directions, so that the rest fit a CPU's cache."""
        least = self.entries.new_full((2 * POOL,), LEAST_PROBABILITY, dtype=torch.float32).view(torch.int64)
        kept = (self.entries != least[0]).nonzero().squeeze(1)
        self._pooled = POOL
        self._adopt(self.cells.pruned(kept), torch.cat([least, self.entries.index_select(0, kept)]))

    def _collect(self, pieces: Sequence[Sequence[Tensor]]) -> list[Tensor]:
        """Turn counts into numerators, kept in `entries` direction by direction. Returns totals and partners."""
        totals = [torch.zeros_like(own, dtype=torch.int64) for own in self._inverse_units]
        partners = [torch.zeros_like(own, dtype=torch.int32) for own in self._inverse_units]
        for shards, entries, *words in pieces:
            merged = reduce(add, shards)
            met = None if self._partners else merged.bool().int()
            for axis, (count, kept) in enumerate(
                zip(halves(merged, torch.int32), entries.view(torch.float32).chunk(2), strict=True)
            ):
                mass = count.float().mul_(self._inverse_units[1 - axis].index_select(0, words[1 - axis]))
                totals[axis].index_add_(0, words[axis], (mass * ONE).long())
                kept.copy_(numerators(mass, self.settings))
                if met is not None:
                    partners[axis].index_add_(0, words[axis], met)
            shards.zero_()
        return [*totals, *partners]

    def estimate(self) -> None:
        """Set `entries` from `counts`, and clear those."""
        found = list(zip(*parallel_map(self._collect, self._shares, self.counts.device), strict=True))

        # Small as this is, it runs on the pool: OpenMP's threads would spin after it, and hold up the next step.
        def by_given_word(axis: int) -> tuple[Tensor, Tensor]:
            partners = self._partners[axis] if self._partners else reduce(add, found[2 + axis])
            return scales(reduce(add, found[axis]), partners, self.settings), partners

        by_word, self._partners = zip(*parallel_map(by_given_word, (0, 1), self.counts.device), strict=True)

        def normalise(pieces: Sequence[Sequence[Tensor]]) -> None:
            for _, entries, *words in pieces:
                both = [
                    scale.index_select(0, own).mul_(kept).clamp_(LEAST_PROBABILITY, 1)
                    for scale, own, kept in zip(by_word, words, entries.view(torch.float32).chunk(2), strict=True)
                ]
                torch.complex(both[0], both[1], out=entries.view(torch.complex64))

        list(parallel_map(normalise, self._shares, self.counts.device))
        self.entries[: self._pooled].view(torch.float32).fill_(LEAST_PROBABILITY)
