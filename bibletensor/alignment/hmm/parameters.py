"""The HMM aligner's parameters, and its M-step.

Both directions count the same agreed links, so they share one table of expected counts c(e, f). Each divides it by
the total of its own given word e:

    t(f | e) = d(e, f) / (1 + Σ_f' c(e, f'))        d = max(c² / (c + 1), LEAST_COUNT)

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
from bibletensor.alignment.fixed_point import COUNT_UNIT, to_fixed_point_
from bibletensor.alignment.hmm.jumps import estimate_jump_weights, first_jump_weights
from bibletensor.alignment.results import ParameterTables
from bibletensor.alignment.sides import Side
from bibletensor.corpus.text import run_sums

LEAST_COUNT = 1e-6
NULL_SMOOTHING = 0.001
LEAST_UNLINKED = 200  # In a tiny text, the null word would otherwise explain the common words best.


class HmmParameters(NamedTuple):
    """The parameters of both directions, for every member of a batch."""

    counts: Float[Tensor, "pair"] | None  # The discounted counts d. Before the first pass, None stands for all ones.
    totals: BothSides[Float[Tensor, "word"]]  # The denominator of t, for a word that is given.
    nulls: BothSides[Float[Tensor, "word"]]  # t(word | null)
    jumps: BothWays[Float[Tensor, "member jump"]]

    def to_tables(self) -> ParameterTables:
        """A pair has its discounted count, a word its total and its null probability, and a direction its jumps."""
        assert self.counts is not None, "Training has at least one pass of IBM-2."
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

    pairs: Int[Tensor, "pair"]  # The counts c, in fixed point.
    linked: BothSides[Float[Tensor, "slot"]]  # The sum of each token's agreed links.
    jumps: BothWays[Int[Tensor, "member jump"]] | None  # A pass of IBM-2 counts no jumps.


def first_parameters(cells: Cells) -> HmmParameters:
    """Return uniform translation probabilities, and jumps that favour the next position."""
    source = cells.sides.source.lexicon
    target = cells.sides.target.lexicon
    source_sizes = source.offsets.diff().float()
    target_sizes = target.offsets.diff().float()
    jumps = first_jump_weights(cells.device).expand(cells.member_count, -1)
    return HmmParameters(
        counts=None,
        totals=BothSides(source=target_sizes[source.members], target=source_sizes[target.members]),
        nulls=BothSides(source=1 / source_sizes[source.members], target=1 / target_sizes[target.members]),
        jumps=BothWays(jumps, jumps),
    )


def estimate_parameters(cells: Cells, expected: ExpectedCounts, previous: HmmParameters) -> HmmParameters:
    """The M-step. Where no jumps were counted, the previous ones stay."""
    counts = expected.pairs.float().mul_(1 / COUNT_UNIT)
    discounted = counts.mul_(counts / (counts + 1)).clamp_(min=LEAST_COUNT)

    def word_totals(side: Side, pair_words: Int[Tensor, "pair"]) -> Float[Tensor, "word"]:
        return torch.zeros_like(side.lexicon.counts).index_add_(0, pair_words, expected.pairs) / COUNT_UNIT + 1

    return HmmParameters(
        counts=discounted,
        totals=BothSides(*map(word_totals, cells.sides, cells.pair_words)),
        nulls=BothSides(*map(_null_probabilities, cells.sides, expected.linked)),
        jumps=previous.jumps if expected.jumps is None else BothWays(*map(estimate_jump_weights, expected.jumps)),
    )


def _null_probabilities(side: Side, linked: Float[Tensor, "slot"]) -> Float[Tensor, "word"]:
    lexicon = side.lexicon
    unlinked = side.word_sums(to_fixed_point_((1 - linked).clamp_(min=0)))
    smoothing = NULL_SMOOTHING * COUNT_UNIT
    totals = run_sums(unlinked, lexicon.offsets).clamp(min=LEAST_UNLINKED * COUNT_UNIT)
    totals = totals + lexicon.offsets.diff() * smoothing
    return (unlinked + smoothing) / totals[lexicon.members]
