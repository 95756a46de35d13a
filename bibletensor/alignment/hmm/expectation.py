"""The HMM aligner's E-step and decoding, on one block.

Each direction gives every cell a posterior, and a link counts as far as both believe in it (Liang, Taskar and
Klein 2006):

    agreed(i, j) = q_forward(i, j) q_reverse(i, j)

IBM-2 is too unsure for that product to leave enough, so its passes count the square root. Decoding takes the square
root too, which puts a link's weight on the scale of a probability.

Here a block's columns are cut into tiles, so that its axes are source, target, tile and verse.
"""

from math import log
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.argmax import BestPartners, best_partners_
from bibletensor.alignment.directions import SOURCE, TARGET, BothSides, BothWays, Direction
from bibletensor.alignment.fixed_point import to_fixed_point_
from bibletensor.alignment.hmm.jumps import jump_posteriors
from bibletensor.alignment.sums import ordered_sum

TILE_AXIS = 2
VERSE_AXIS = 3


class BlockParameters(NamedTuple):
    """One direction's parameters on one block's slots, shaped to broadcast against its cells."""

    direction: Direction
    scales: Float[Tensor, "#source #target tile verse"]  # Per given slot, (1 - p0) / total, or 0 for padding.
    nulls: Float[Tensor, "#source #target tile verse"]  # Per emitted slot, p0 t(f | null), or 1 for padding.
    given_mask: Float[Tensor, "#source #target tile verse"]  # This is 1 for a token and 0 for padding.
    emitted_mask: Float[Tensor, "#source #target tile verse"]
    jumps: Float[Tensor, "tile jump"]


class Block(NamedTuple):
    """One block's cells, with the parameters of a pass."""

    pairs: Int[Tensor, "source target tile verse"]
    places: BothSides[Float[Tensor, "#source #target tile verse"]]
    discounted_counts: Float[Tensor, "pair"] | None  # None stands for all ones.
    parameters: BothWays[BlockParameters]


class BlockCounts(NamedTuple):
    """What an E-step finds in one block, besides what it adds to the table of pairs."""

    linked: BothSides[Float[Tensor, "#source #target column"]]  # The sum of each slot's agreed links.
    log_likelihood: BothWays[Float[Tensor, "tile"]]
    jumps: BothWays[Int[Tensor, "tile jump"]] | None  # IBM-2 counts no jumps.


class BlockLinks(NamedTuple):
    """What decoding finds in one block."""

    best: BothSides[BestPartners]
    log_likelihood: BothWays[Float[Tensor, "tile"]]


class _Beliefs(NamedTuple):
    """What one direction believes about a block."""

    posteriors: Float[Tensor, "source target tile verse"]
    log_likelihood: Float[Tensor, "tile"]


class _HmmBeliefs(NamedTuple):
    """What one direction of the HMM believes about a block."""

    posteriors: Float[Tensor, "source target tile verse"]
    log_likelihood: Float[Tensor, "tile"]
    jumps: Int[Tensor, "tile jump"]


def count_ibm2_block(block: Block, tension: float, pair_counts: Int[Tensor, "pair"]) -> BlockCounts:
    """Run IBM-2's E-step with a fixed tension, and add the agreed links to `pair_counts`."""
    distances = (block.places.source - block.places.target).abs_()
    prior = distances.mul_(-tension / log(2)).exp2_()
    cell_counts = _cell_counts(block)
    forward = _ibm2_beliefs(cell_counts, prior, block.parameters.forward)
    reverse = _ibm2_beliefs(cell_counts, prior, block.parameters.reverse)
    agreed = _agreement(forward.posteriors, reverse.posteriors).sqrt_()
    linked = _count_links_(block, agreed, pair_counts)
    return BlockCounts(linked, BothWays(forward.log_likelihood, reverse.log_likelihood), jumps=None)


def count_hmm_block(block: Block, pair_counts: Int[Tensor, "pair"]) -> BlockCounts:
    """Run the HMM's E-step, and add the agreed links to `pair_counts`."""
    forward, reverse = _both_hmm_beliefs(block)
    linked = _count_links_(block, _agreement(forward.posteriors, reverse.posteriors), pair_counts)
    log_likelihood = BothWays(forward.log_likelihood, reverse.log_likelihood)
    return BlockCounts(linked, log_likelihood, BothWays(forward.jumps, reverse.jumps))


def decode_block(block: Block) -> BlockLinks:
    """Find each slot's best partner, by the geometric mean of the two directions' posteriors under the HMM."""
    forward, reverse = _both_hmm_beliefs(block)
    agreed = _agreement(forward.posteriors, reverse.posteriors).sqrt_()
    best = BothSides(source=best_partners_(agreed.clone(), axis=TARGET), target=best_partners_(agreed, axis=SOURCE))
    return BlockLinks(best, BothWays(forward.log_likelihood, reverse.log_likelihood))


def _cell_counts(block: Block) -> Float[Tensor, "*cell"]:
    """Gather each cell's discounted count, once for both directions. Before the first M-step this is a scalar 1."""
    if block.discounted_counts is None:
        return block.pairs.new_ones((), dtype=torch.float32)
    return block.discounted_counts.index_select(0, block.pairs.view(-1)).view_as(block.pairs)


def _ibm2_beliefs(
    cell_counts: Float[Tensor, "*cell"], prior: Float[Tensor, "source target tile verse"], parameters: BlockParameters
) -> _Beliefs:
    """q(i) = (1 - p0) prior(i) t(f | e_i) / (Σ_i' (1 - p0) prior(i') t(f | e_i') + Z p0 t(f | null)).

    The prior is not normalised. Its sum Z multiplies the null link instead, which spares dividing every cell.
    """
    given = parameters.direction.given
    weights = (prior * parameters.scales).mul_(cell_counts)
    normalisers = ordered_sum(prior, given).add_(1 - parameters.emitted_mask)  # Z is 1 for padding.
    totals = ordered_sum(weights, given).addcmul_(parameters.nulls, normalisers)
    log_likelihood = (totals / normalisers).log_().sum((SOURCE, TARGET, VERSE_AXIS))
    return _Beliefs(weights.div_(totals), log_likelihood)


def _both_hmm_beliefs(block: Block) -> BothWays[_HmmBeliefs]:
    cell_counts = _cell_counts(block)
    return BothWays(*(_hmm_beliefs(cell_counts, parameters) for parameters in block.parameters))


def _hmm_beliefs(cell_counts: Float[Tensor, "source target tile verse"], parameters: BlockParameters) -> _HmmBeliefs:
    """Run forward-backward, which steps along the emitted tokens and so wants them on the outermost axis."""
    direction = parameters.direction
    to_steps = (direction.emitted, TILE_AXIS, direction.given, VERSE_AXIS)
    to_cells = [to_steps.index(axis) for axis in range(len(to_steps))]
    emissions = cell_counts.new_empty([cell_counts.shape[axis] for axis in to_steps])
    torch.mul(cell_counts, parameters.scales, out=emissions.permute(to_cells)).mul_(parameters.emitted_mask)
    given_mask = parameters.given_mask.permute(to_steps).squeeze(0)
    found = jump_posteriors(emissions, parameters.nulls.permute(to_steps), given_mask, parameters.jumps)
    return _HmmBeliefs(found.posteriors.permute(to_cells), found.log_likelihood, found.counts)


def _agreement(
    forward: Float[Tensor, "source target tile verse"], reverse: Float[Tensor, "source target tile verse"]
) -> Float[Tensor, "source target column"]:
    """Multiply the posteriors into a contiguous block, and join its tiles again."""
    return torch.mul(forward, reverse, out=forward.new_empty(forward.shape)).flatten(TILE_AXIS)


def _count_links_(
    block: Block, agreed: Float[Tensor, "source target column"], pair_counts: Int[Tensor, "pair"]
) -> BothSides[Float[Tensor, "#source #target column"]]:
    """Add each cell to its pair's count, and return each slot's linked share. This overwrites `agreed`."""
    linked = BothSides(source=ordered_sum(agreed, TARGET), target=ordered_sum(agreed, SOURCE))
    pair_counts.scatter_add_(0, block.pairs.view(-1).long(), to_fixed_point_(agreed).view(-1))
    return linked
