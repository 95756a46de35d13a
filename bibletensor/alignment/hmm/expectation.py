"""The HMM aligner's E-step, on one block.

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
from bibletensor.alignment.hmm.best_links import BestLinks, best_links
from bibletensor.alignment.hmm.diagonal import Agreement, diagonal_agreement
from bibletensor.alignment.hmm.scan import jump_posteriors
from bibletensor.alignment.sums import ordered_sum


class BlockSide(NamedTuple):
    """One language's slots in a block, with their words' parameters."""

    places: Float[Tensor, "position column"]
    scales: Float[Tensor, "position column"]  # For a given token, (1 - p0) / total. It is 0 for padding.
    inverse_nulls: Float[Tensor, "position column"]  # For an emitted token, 1 / (p0 t(f | null)). It is 0 for padding.
    jumps: Float[Tensor, "tile jump"]  # The weights of jumps among this language's positions.


class Block(NamedTuple):
    """One block's cells, with the parameters of a pass."""

    pairs: Int32[Tensor, "source target column"]
    discounted_counts: Float[Tensor, "pair"]
    source: BlockSide
    target: BlockSide


class BlockLinks(NamedTuple):
    """What an E-step finds in one block."""

    linked: BothSides[Float[Tensor, "*slot"]]  # The sum of each slot's links.
    best: BothSides[BestLinks] | None  # The first pass needs none.
    log_odds: BothWays[Float[Tensor, "column"]]  # The log likelihood, less that of the null word's emitting everything.
    jumps: BothWays[Int[Tensor, "tile jump"]] | None  # Only the HMM's passes of training count these.


def first_step(block: Block, tension: float, pair_counts: Int[Tensor, "pair"]) -> BlockLinks:
    """Run IBM-2 with all words alike, and add every cell's link to `pair_counts`."""
    agreement = _diagonal_agreement(block, block.discounted_counts[0].expand_as(block.pairs), tension)
    linked = BothSides(source=ordered_sum(agreement.links, TARGET), target=ordered_sum(agreement.links, SOURCE))
    pair_counts.scatter_add_(0, block.pairs.view(-1).long(), to_fixed_point_(agreement.links).view(-1))
    return BlockLinks(linked, None, BothWays(agreement.forward_log_odds, agreement.reverse_log_odds), jumps=None)


def ibm2_step(block: Block, tension: float) -> BlockLinks:
    """Find the links when word order is IBM-2's diagonal prior."""
    return _block_links(block, _diagonal_agreement(block, _cell_counts(block), tension), jumps=None)


def hmm_step(block: Block, count_jumps: bool) -> BlockLinks:
    """Find the links when word order is the HMM's jumps."""
    counts = _cell_counts(block)
    source = block.source
    target = block.target
    forward = jump_posteriors(counts, source.scales, target.inverse_nulls, source.jumps, count_jumps)
    reverse = jump_posteriors(
        counts.transpose(SOURCE, TARGET), target.scales, source.inverse_nulls, target.jumps, count_jumps
    )
    links = torch.mul(forward.posteriors, reverse.posteriors.transpose(SOURCE, TARGET), out=counts).sqrt_()
    agreement = Agreement(links, forward.log_odds, reverse.log_odds)
    return _block_links(block, agreement, BothWays(forward.counts, reverse.counts) if count_jumps else None)


def _cell_counts(block: Block) -> Float[Tensor, "source target column"]:
    """Gather each cell's discounted count, once for both directions."""
    return block.discounted_counts.index_select(0, block.pairs.view(-1)).view_as(block.pairs)


def _diagonal_agreement(block: Block, counts: Float[Tensor, "source target column"], tension: float) -> Agreement:
    source = block.source
    target = block.target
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


def _block_links(block: Block, agreement: Agreement, jumps: BothWays[Int[Tensor, "tile jump"]] | None) -> BlockLinks:
    best = BothSides(*(best_links(agreement.links, block.pairs, language) for language in LANGUAGES))
    linked = BothSides(best.source.linked, best.target.linked)
    return BlockLinks(linked, best, BothWays(agreement.forward_log_odds, agreement.reverse_log_odds), jumps)
