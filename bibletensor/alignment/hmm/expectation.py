"""The HMM aligner's E-step, on a group of blocks.

Each direction gives every cell a posterior, and a link weighs as much as both believe in it (after Liang, Taskar and
Klein 2006):

    link(i, j) = sqrt(q_forward(i, j) q_reverse(i, j))

The first pass knows no words, and counts every cell. Later passes count only each token's best link, by half of its
weight, so that a link which both its tokens choose counts in full. That is more accurate than counting all cells,
and it spares a scatter of them all, which is a pass's slowest step.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int, Int32
from torch import Tensor

from bibletensor.alignment.directions import LANGUAGES, SOURCE, TARGET, BothSides, BothWays
from bibletensor.alignment.fixed_point import to_fixed_point_
from bibletensor.alignment.groups import BlockGroup, cell_grids, join_results, position_grids
from bibletensor.alignment.hmm.best_links import BestLinks, best_links
from bibletensor.alignment.hmm.diagonal import Agreement, diagonal_agreement
from bibletensor.alignment.hmm.scan import jump_posteriors
from bibletensor.alignment.sums import ordered_sum
from bibletensor.runtime.kernels import fused


class SlotParameters(NamedTuple):
    """One language's slots, with their words' parameters. A group's are flat, and a block's are position by column."""

    places: Float[Tensor, "*slot"]
    scales: Float[Tensor, "*slot"]  # For a given token, (1 - p0) / total. It is 0 for padding.
    inverse_nulls: Float[Tensor, "*slot"]  # For an emitted token, 1 / (p0 t(f | null)). It is 0 for padding.
    jumps: Float[Tensor, "tile jump"]  # The weights of jumps among this language's positions.


class StepInputs(NamedTuple):
    """A group's cells, with the parameters of a pass."""

    group: BlockGroup
    discounted_counts: Float[Tensor, "pair"]
    sides: BothSides[SlotParameters]

    def cell_counts(self) -> Float[Tensor, "cell"]:
        """Gather each cell's discounted count, once for both directions."""
        return self.discounted_counts.index_select(0, self.group.pairs)


class StepLinks(NamedTuple):
    """What an E-step finds."""

    linked: BothSides[Float[Tensor, "slot"]]  # The sum of each slot's links.
    best: BothSides[BestLinks] | None  # The first pass needs none.
    log_odds: BothWays[Float[Tensor, "column"]]  # The log likelihood, less that of the null word's emitting everything.
    jumps: BothWays[Int[Tensor, "tile jump"]] | None  # Only the HMM's passes of training count these.


class _Block(NamedTuple):
    pairs: Int32[Tensor, "source target column"]
    counts: Float[Tensor, "source target column"]
    source: SlotParameters
    target: SlotParameters


@fused("bibletensor.alignment.kernels.diagonal", trials="first_trials")
def first_step(inputs: StepInputs, tension: float, pair_counts: Int[Tensor, "pair"]) -> StepLinks:
    """Run IBM-2 with all words alike, and add every cell's link to `pair_counts`."""
    results = []
    for block in _blocks(inputs, inputs.discounted_counts[0].expand_as(inputs.group.pairs)):
        links, *log_odds = _diagonal_agreement(block, tension)
        linked = _linked(links)
        pair_counts.scatter_add_(0, block.pairs.view(-1).long(), to_fixed_point_(links).view(-1))
        results.append(StepLinks(linked, best=None, log_odds=BothWays(*log_odds), jumps=None))
    return join_results(results)


@fused("bibletensor.alignment.kernels.diagonal")
def ibm2_step(inputs: StepInputs, tension: float) -> StepLinks:
    """Find the links when word order is IBM-2's diagonal prior."""
    blocks = _blocks(inputs, inputs.cell_counts())
    return join_results([_block_links(block, _diagonal_agreement(block, tension), jumps=None) for block in blocks])


@fused("bibletensor.alignment.kernels.hmm")
def hmm_step(inputs: StepInputs, jump_unit: int) -> StepLinks:
    """Find the links when word order is the HMM's jumps. An expected jump counts `jump_unit`, which may be 0."""
    results = []
    for block in _blocks(inputs, inputs.cell_counts()):
        _, counts, source, target = block
        forward = jump_posteriors(counts, source.scales, target.inverse_nulls, source.jumps, jump_unit)
        transposed = counts.transpose(SOURCE, TARGET)
        reverse = jump_posteriors(transposed, target.scales, source.inverse_nulls, target.jumps, jump_unit)
        links = torch.mul(forward.posteriors, reverse.posteriors.transpose(SOURCE, TARGET), out=counts).sqrt_()
        agreement = Agreement(links, forward.log_odds, reverse.log_odds)
        results.append(_block_links(block, agreement, BothWays(forward.counts, reverse.counts) if jump_unit else None))
    return join_results(results)


def _blocks(inputs: StepInputs, counts: Float[Tensor, "cell"]) -> list[_Block]:
    shapes = inputs.group.shapes

    def by_block(language: int) -> list[SlotParameters]:
        *by_slot, jumps = inputs.sides[language]
        grids = (position_grids(values, shapes, language) for values in by_slot)
        return list(map(SlotParameters, *grids, jumps.split([shape.tile_count for shape in shapes])))

    cells = (cell_grids(values, shapes) for values in (inputs.group.pairs, counts))
    return list(map(_Block, *cells, by_block(SOURCE), by_block(TARGET)))


def _diagonal_agreement(block: _Block, tension: float) -> Agreement:
    _, counts, source, target = block
    return diagonal_agreement(
        counts,
        source.places,
        target.places,
        source.scales,
        target.scales,
        source.inverse_nulls,
        target.inverse_nulls,
        tension,
    )


def _block_links(block: _Block, agreement: Agreement, jumps: BothWays[Int[Tensor, "tile jump"]] | None) -> StepLinks:
    links, *log_odds = agreement
    best = BothSides(*(best_links(links, block.pairs, language) for language in LANGUAGES))
    return StepLinks(_linked(links), best, BothWays(*log_odds), jumps)


def _linked(links: Float[Tensor, "source target column"]) -> BothSides[Float[Tensor, "slot"]]:
    return BothSides(source=ordered_sum(links, TARGET).flatten(), target=ordered_sum(links, SOURCE).flatten())
