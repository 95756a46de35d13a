"""IBM-2's E-step and decoding, on one block.

Every weight of an emitted token is multiplied by Z / (1 - p0), which leaves its posteriors as they are and spares
dividing the cells. So a cell weighs exp(-tension distance) t(f | e), and the null link Z t(f | null) p0 / (1 - p0).
"""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int, Int64
from torch import Tensor

from bibletensor.alignment.argmax import BestPartners, best_partners_
from bibletensor.alignment.directions import DIRECTIONS, BothSides, BothWays
from bibletensor.alignment.ibm2.entries import count_entries, halves
from bibletensor.alignment.sums import ordered_sum

CACHED_ENTRIES = 1 << 19  # A table of fewer entries fits a CPU's cache.


class BlockParameters(NamedTuple):
    """One direction's parameters on one block, shaped to broadcast against its cells."""

    rates: Float[Tensor, "#verse"]  # -tension / log 2, since `exp2` is faster than `exp`.
    nulls: Float[Tensor, "#source #target verse"]  # Per emitted slot, the weight of the null link.
    units: Float[Tensor, "#source #target verse"]  # Per emitted slot, the integer that stands for a count of 1.


class Block(NamedTuple):
    """One block's cells, with the parameters of a pass."""

    pairs: Int[Tensor, "source target verse"]
    places: BothSides[Float[Tensor, "#source #target verse"]]
    entries: Int64[Tensor, "pair"] | None  # Both directions' t(f | e). None stands for all ones.
    parameters: BothWays[BlockParameters]
    has_one_tension: bool  # If the directions have the same tension, they share their prior.


class SlotSums(NamedTuple):
    """What one direction's E-step finds for each emitted slot."""

    totals: Float[Tensor, "#source #target verse"]  # The weight of all its links, with the null link.
    distances: Float[Tensor, "#source #target verse"] | None  # Σ weight * distance, if it was asked for.


class SlotLinks(NamedTuple):
    """What one direction's decoding finds for each emitted slot."""

    totals: Float[Tensor, "#source #target verse"]
    best: BestPartners


def count_block(block: Block, pair_counts: Int64[Tensor, "pair"], measure_distances: bool) -> BothWays[SlotSums]:
    """Run the E-step, and add both directions' posteriors to `pair_counts`."""
    distances = _distances(block)
    both_weights = _link_weights(block, distances)
    half = distances.new_full((), 0.5)  # Adding this makes the counts round to the nearest integer.
    sums = []
    for direction, weights, parameters in zip(DIRECTIONS, both_weights, block.parameters, strict=True):
        totals = ordered_sum(weights, direction.given).add_(parameters.nulls)
        weighted_distances = ordered_sum(distances * weights, direction.given) if measure_distances else None
        sums.append(SlotSums(totals, weighted_distances))
        torch.addcmul(half, weights, parameters.units / totals, out=weights)  # The weights become counts.

    counts = count_entries(both_weights)
    if len(pair_counts) < CACHED_ENTRIES:
        pair_counts.index_add_(0, block.pairs.view(-1), counts)
    else:
        # This overlaps its cache misses better, which repays widening the index.
        pair_counts.scatter_add_(0, block.pairs.view(-1).long(), counts)
    return BothWays(*sums)


def decode_block(block: Block) -> BothWays[SlotLinks]:
    """Find each emitted slot's best partner in both directions."""
    both_weights = _link_weights(block, _distances(block))
    links = []
    for direction, weights, parameters in zip(DIRECTIONS, both_weights, block.parameters, strict=True):
        totals = ordered_sum(weights, direction.given).add_(parameters.nulls)
        links.append(SlotLinks(totals, best_partners_(weights, direction.given)))
    return BothWays(*links)


def _distances(block: Block) -> Float[Tensor, "source target verse"]:
    """Return each cell's distance |i/n - j/m| from the diagonal."""
    return (block.places.source - block.places.target).abs_()


def _link_weights(
    block: Block, distances: Float[Tensor, "source target verse"]
) -> BothWays[Float[Tensor, "source target verse"]]:
    """Return exp(-tension distance) t(f | e), in a new tensor for each direction."""
    forward = (distances * block.parameters.forward.rates).exp2_()
    reverse = forward if block.has_one_tension else (distances * block.parameters.reverse.rates).exp2_()
    if block.entries is None:
        return BothWays(forward.clone(), reverse)
    entries = block.entries.index_select(0, block.pairs.view(-1)).view_as(block.pairs)
    probabilities = halves(entries, torch.float32)
    # A prior that is shared must outlive the first product.
    forward = forward * probabilities.forward if block.has_one_tension else forward.mul_(probabilities.forward)
    return BothWays(forward, reverse.mul_(probabilities.reverse))
