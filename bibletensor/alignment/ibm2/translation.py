"""IBM-2's M-step for the table of t(f | e), from the expected counts c(e, f).

With variational Bayes, where ψ is the digamma function and e meets k distinct words,

    t(f | e) = exp ψ(c(e, f) + alpha) / exp ψ(Σ_f' c(e, f') + k alpha)

and without it, t(f | e) = c(e, f) / Σ_f' c(e, f').
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from math import log
from operator import add
from typing import NamedTuple

import torch
from jaxtyping import Float, Int, Int64
from torch import Tensor

from bibletensor.alignment.cells import POOLED_PAIRS, Cells
from bibletensor.alignment.directions import DIRECTIONS, LANGUAGES, BothSides, BothWays
from bibletensor.alignment.fixed_point import COUNT_UNIT
from bibletensor.alignment.ibm2.entries import count_units, halves, write_probabilities_
from bibletensor.alignment.settings import Ibm2Settings
from bibletensor.runtime.devices import batch_elements, parallel_map

LEAST_PROBABILITY = 1e-24  # This keeps products clear of float32's slow subnormal range.
LEAST_EXPONENT = -80  # For the same reason, a power of two below this counts as 0.
DIGAMMA_CORRECTION = 0.009  # The constant c of `exp_digamma`.


def exp_digamma(x: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
    """Return exp ψ(x), to a relative 1e-4 for x > 0.02 and as 0 below, several times as fast as `torch.digamma`.

    ψ(x) = ψ(x + 2) - 1/x - 1/(x + 1), and with y = x + 3/2, exp ψ(x + 2) is close to sqrt(y² + 1/12 - c/y²).
    """
    y_squared = (x + 1.5).square_()
    shifted = y_squared.reciprocal().mul_(-DIGAMMA_CORRECTION).add_(y_squared).add_(1 / 12).sqrt_()
    exponent = (x + 1).reciprocal_().add_(x.reciprocal()).mul_(-1 / log(2))
    return shifted.mul_(torch.threshold_(exponent, LEAST_EXPONENT, -torch.inf).exp2_())


def numerators_(counts: Float[Tensor, "pair"], settings: Ibm2Settings) -> Float[Tensor, "pair"]:
    """Return the numerator of t. This overwrites the counts."""
    return exp_digamma(counts.add_(settings.alpha)) if settings.variational_bayes else counts


def inverse_denominators(
    totals: Int[Tensor, "word"], partner_counts: Int[Tensor, "word"], settings: Ibm2Settings
) -> Float[Tensor, "word"]:
    """Return one over the denominator of t, from a given word's fixed-point total and the words that it meets."""
    denominators = totals.double() / COUNT_UNIT
    if settings.variational_bayes:
        denominators = (denominators + settings.alpha * partner_counts.clamp(min=1)).digamma().exp()
    return denominators.clamp_(min=LEAST_PROBABILITY).reciprocal_().float()


class _Chunk(NamedTuple):
    """Views of a run of pairs that is short enough to stay in a CPU's cache."""

    counts: Int64[Tensor, "shard pair"]
    entries: Int64[Tensor, "pair"]
    words: BothSides[Int[Tensor, "pair"]]

    def numerators(self) -> BothWays[Float[Tensor, "pair"]]:
        """View the entries' memory as one array for each direction. It holds the numerators during an M-step."""
        return BothWays(*self.entries.view(torch.float32).chunk(2))


class _WordSums(NamedTuple):
    """Sums over some of the pairs, for each word as the given word."""

    totals: BothSides[Int[Tensor, "word"]]  # In fixed point.
    partner_counts: BothSides[Int[Tensor, "word"]]


class TranslationTable:
    """Both directions' t(f | e) for every pair, and the tables that the E-step counts in."""

    cells: Cells
    counts: Int64[Tensor, "shard pair"]

    def __init__(self, cells: Cells, settings: Ibm2Settings) -> None:
        self._settings = settings
        self._inverse_units = BothSides(*(1 / count_units(side.lexicon.counts) for side in cells.sides))
        self._partner_counts: BothSides[Int[Tensor, "word"]] | None = None  # The first M-step finds these.
        self._pooled_pairs = 0
        self._lay_out(cells, torch.empty(cells.pair_count, dtype=torch.int64, device=cells.device))

    def _lay_out(self, cells: Cells, entries: Int64[Tensor, "pair"]) -> None:
        self.cells = cells
        self.counts = cells.count_tables()
        self._entries = entries
        size = batch_elements(cells.device) // 2  # An entry holds two elements.
        words = map(BothSides, cells.pair_words.source.split(size), cells.pair_words.target.split(size))
        chunks = list(map(_Chunk, self.counts.split(size, dim=1), entries.split(size), words))
        shard_count = len(self.counts)
        self._chunks_by_shard = [chunks[shard::shard_count] for shard in range(shard_count)]

    @property
    def entries(self) -> Int64[Tensor, "pair"] | None:
        """Each pair's two probabilities. Before the first M-step, None stands for all ones."""
        return None if self._partner_counts is None else self._entries

    def probabilities(self) -> BothWays[Float[Tensor, "pair"]]:
        """Return each direction's t(f | e)."""
        if self.entries is None:
            ones = torch.ones(self.cells.pair_count, device=self.cells.device)
            return BothWays(ones, ones)
        return halves(self.entries, torch.float32)

    def prune(self) -> None:
        """Pool the pairs that have died out in both directions, so that the rest fit a CPU's cache."""
        pool = self._entries.new_empty(POOLED_PAIRS)
        pool.view(torch.float32).fill_(LEAST_PROBABILITY)
        kept = (self._entries != pool[0]).nonzero().squeeze(1)
        self._pooled_pairs = POOLED_PAIRS
        self._lay_out(self.cells.pruned_(kept), torch.cat([pool, self._entries.index_select(0, kept)]))

    def estimate(self) -> None:
        """The M-step: set the probabilities from the counts, and clear the counts."""
        device = self.cells.device
        shard_sums = list(parallel_map(self._find_numerators, self._chunks_by_shard, device))

        def merge_partner_counts(language: int) -> Int[Tensor, "word"]:
            return _total(sums.partner_counts[language] for sums in shard_sums)

        # Small as these steps are, they run on the pool: OpenMP's threads would spin after them, and hold up the next.
        partner_counts = self._partner_counts or BothSides(*parallel_map(merge_partner_counts, LANGUAGES, device))
        self._partner_counts = partner_counts

        def word_scales(language: int) -> Float[Tensor, "word"]:
            totals = _total(sums.totals[language] for sums in shard_sums)
            return inverse_denominators(totals, partner_counts[language], self._settings)

        scales = BothSides(*parallel_map(word_scales, LANGUAGES, device))
        list(parallel_map(lambda chunks: _normalise_(chunks, scales), self._chunks_by_shard, device))
        self._entries[: self._pooled_pairs].view(torch.float32).fill_(LEAST_PROBABILITY)

    def _find_numerators(self, chunks: Sequence[_Chunk]) -> _WordSums:
        """Turn these chunks' counts into numerators, and sum what the denominators need."""
        totals = BothSides(*(torch.zeros_like(units, dtype=torch.int64) for units in self._inverse_units))
        partner_counts = BothSides(*(torch.zeros_like(units, dtype=torch.int32) for units in self._inverse_units))
        for chunk in chunks:
            merged = _total(chunk.counts)
            by_direction = zip(DIRECTIONS, halves(merged, torch.int32), chunk.numerators(), strict=True)
            for (given, emitted), units, numerators in by_direction:
                counts = units.float().mul_(self._inverse_units[emitted].index_select(0, chunk.words[emitted]))
                totals[given].index_add_(0, chunk.words[given], (counts * COUNT_UNIT).long())
                numerators.copy_(numerators_(counts, self._settings))
            if self._partner_counts is None:
                has_met = merged.bool().int()
                for language in LANGUAGES:
                    partner_counts[language].index_add_(0, chunk.words[language], has_met)
            chunk.counts.zero_()
        return _WordSums(totals, partner_counts)


def _total(tensors: Iterable[Tensor]) -> Tensor:
    """Add up the shards' tensors. A single one is returned as it is, where `sum` would copy it."""
    return reduce(add, tensors)


def _normalise_(chunks: Sequence[_Chunk], scales: BothSides[Float[Tensor, "word"]]) -> None:
    """Multiply each numerator by its given word's scale, and write the probabilities over the numerators."""
    for chunk in chunks:
        numerators = chunk.numerators()
        forward = scales.source.index_select(0, chunk.words.source).mul_(numerators.forward)
        reverse = scales.target.index_select(0, chunk.words.target).mul_(numerators.reverse)
        probabilities = BothWays(forward.clamp_(LEAST_PROBABILITY, 1), reverse.clamp_(LEAST_PROBABILITY, 1))
        write_probabilities_(chunk.entries, probabilities)
