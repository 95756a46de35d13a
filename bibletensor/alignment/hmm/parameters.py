"""The HMM aligner's parameters, and its M-step.

Both directions count the same agreed links, so they share one table of counts c(e, f). Each divides it by l(e), the
sum of all the links of its own given word:

    t(f | e) = d(e, f) / (1 + l(e))        d = max(c² / (c + 1), LEAST_COUNT)

The discount d departs from Liang, Taskar and Klein (2006). It takes nearly 1 from a large count and nearly all of a
small one, which starves the pairs that met by chance, as variational Bayes does. The null word explains the share
u(f) of a word's tokens that was left unlinked, in a vocabulary of V words:

    t(f | null) = (u(f) + NULL_SMOOTHING) / (max(Σ_f' u(f'), LEAST_UNLINKED) + (V + 1) NULL_SMOOTHING)
"""

from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.cells import Cells
from bibletensor.alignment.directions import BothSides, BothWays
from bibletensor.alignment.fixed_point import COUNT_UNIT
from bibletensor.alignment.hmm.jumps import estimate_jump_weights, first_jump_weights
from bibletensor.alignment.results import ParameterTables, Shares
from bibletensor.alignment.sides import Lexicon
from bibletensor.corpus.text import run_sums

LEAST_COUNT = 1e-6
NULL_SMOOTHING = 0.001
LEAST_UNLINKED = 200  # In a tiny text, the null word would otherwise explain the common words best.


class HmmParameters(NamedTuple):
    """The parameters of both directions, for every member of a batch."""

    counts: Float[Tensor, "pair"]  # The discounted counts d.
    totals: BothSides[Float[Tensor, "word"]]  # The denominator of t, for a word that is given.
    nulls: BothSides[Float[Tensor, "word"]]  # t(word | null)
    jumps: BothWays[Float[Tensor, "member jump"]]

    def to_tables(self) -> ParameterTables:
        """A pair has its discounted count, a word its total and its null probability, and a direction its jumps."""
        by_word = (torch.stack([totals, nulls]) for totals, nulls in zip(self.totals, self.nulls, strict=True))
        return ParameterTables(self.counts[None], BothSides(*by_word), torch.cat(self.jumps))

    @classmethod
    def from_tables(cls, tables: ParameterTables) -> Self:
        """Undo `to_tables`."""
        source_totals, source_nulls = tables.by_word.source
        target_totals, target_nulls = tables.by_word.target
        return cls(
            counts=tables.by_pair.squeeze(0),
            totals=BothSides(source_totals, target_totals),
            nulls=BothSides(source_nulls, target_nulls),
            jumps=BothWays(*tables.by_direction.split(1)),
        )


class ExpectedCounts(NamedTuple):
    """What an E-step hands to the M-step."""

    pairs: Int[Tensor, "pair"]  # The counts c. These and the next two are in fixed point.
    linked: BothSides[Int[Tensor, "word"]]  # l
    unlinked: BothSides[Int[Tensor, "word"]]  # u
    jumps: BothWays[Int[Tensor, "member jump"]] | None  # A pass of IBM-2 counts no jumps.


def first_parameters(cells: Cells) -> HmmParameters:
    """Return uniform translation probabilities, and jumps that favour the next position."""
    source = cells.sides.source.lexicon
    target = cells.sides.target.lexicon
    source_sizes = source.offsets.diff().float()
    target_sizes = target.offsets.diff().float()
    jumps = first_jump_weights(cells.device).expand(cells.member_count, -1)
    return HmmParameters(
        counts=source_sizes.new_ones(()).expand(cells.pair_count),
        totals=BothSides(source=target_sizes[source.members], target=source_sizes[target.members]),
        nulls=BothSides(source=1 / source_sizes[source.members], target=1 / target_sizes[target.members]),
        jumps=BothWays(jumps, jumps),
    )


def estimate_parameters(cells: Cells, expected: ExpectedCounts, previous: HmmParameters) -> HmmParameters:
    """The M-step. Where no jumps were counted, the previous ones stay."""
    counts = expected.pairs.float().mul_(1 / COUNT_UNIT)
    lexicons = (side.lexicon for side in cells.sides)
    return HmmParameters(
        counts=_discount_(counts),
        totals=BothSides(*(linked / COUNT_UNIT + 1 for linked in expected.linked)),
        nulls=BothSides(*map(_null_probabilities, lexicons, expected.unlinked)),
        jumps=previous.jumps if expected.jumps is None else BothWays(*map(estimate_jump_weights, expected.jumps)),
    )


def _discount_(counts: Float[Tensor, "pair"]) -> Float[Tensor, "pair"]:
    return counts.mul_(counts / (counts + 1)).clamp_(min=LEAST_COUNT)


def _undiscount(discounted: Float[Tensor, "pair"]) -> Float[Tensor, "pair"]:
    """Solve d = c² / (c + 1) for c. The floor stands for a count of 0."""
    counts = (discounted + (discounted * (discounted + 4)).sqrt_()) / 2
    return counts.masked_fill_(discounted <= LEAST_COUNT, 0)


def combine_hmm(earlier_tables: ParameterTables, later_tables: ParameterTables, shares: Shares) -> ParameterTables:
    """Join the parameters of two texts. Counts add up, and distributions are averaged by the texts' sizes."""
    earlier = HmmParameters.from_tables(earlier_tables)
    later = HmmParameters.from_tables(later_tables)

    def average(first: Tensor, second: Tensor) -> Tensor:
        return first.lerp(second, shares.overall)

    return HmmParameters(
        counts=_discount_(_undiscount(earlier.counts) + _undiscount(later.counts)),
        totals=BothSides(*(first + second - 1 for first, second in zip(earlier.totals, later.totals, strict=True))),
        nulls=BothSides(*map(average, earlier.nulls, later.nulls)),
        jumps=BothWays(*map(average, earlier.jumps, later.jumps)),
    ).to_tables()


def hmm_translations(tables: ParameterTables, pair_words: BothSides[Int[Tensor, "pair"]]) -> BothWays[Tensor]:
    """Return each pair's t(target | source) and t(source | target)."""
    parameters = HmmParameters.from_tables(tables)
    by_language = zip(parameters.totals, pair_words, strict=True)
    return BothWays(*(parameters.counts / totals[words] for totals, words in by_language))


def _null_probabilities(lexicon: Lexicon, unlinked: Int[Tensor, "word"]) -> Float[Tensor, "word"]:
    smoothing = NULL_SMOOTHING * COUNT_UNIT
    totals = run_sums(unlinked, lexicon.offsets).clamp(min=LEAST_UNLINKED * COUNT_UNIT)
    totals = totals + lexicon.offsets.diff() * smoothing
    return (unlinked + smoothing) / totals[lexicon.members]
