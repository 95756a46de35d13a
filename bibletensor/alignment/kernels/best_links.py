"""How a sweep keeps each slot's best link, as `argmax.best_partners_` does: in an integer, with its position."""

import triton
import triton.language as tl
from torch import Tensor

from bibletensor.alignment.directions import BothSides
from bibletensor.alignment.hmm.best_links import BestLinks
from bibletensor.alignment.kernels.tables import OTHER_WIDTH, split_sides


@triton.jit
def position_bits(row):
    """Return a mask of enough low bits to hold any of the other language's positions."""
    bits = tl.load(row + OTHER_WIDTH)
    for doubling in tl.static_range(4):
        bits |= bits >> (1 << doubling)
    return bits


@triton.jit
def better(best, weight, position, low_bits):
    """Return the better of the best link so far, which starts as `low_bits`, and another."""
    return tl.maximum(best, (weight.to(tl.int32, bitcast=True) | low_bits) - position)


@triton.jit
def store_best(best, low_bits, positions, weights, slots, is_slot):
    """Write the best links' positions and weights, and return the positions."""
    position = low_bits - (best & low_bits)
    tl.store(positions + slots, position, is_slot)
    tl.store(weights + slots, (best - (best & low_bits)).to(tl.float32, bitcast=True), is_slot)
    return position


def empty_best_links(pairs: Tensor, weights: Tensor) -> BestLinks:
    """Make room for the best link of each slot of `weights`."""
    return BestLinks(pairs.new_empty(weights.shape), weights.new_empty(weights.shape), pairs.new_empty(weights.shape))


def split_best_links(best: BestLinks, like: BothSides[Tensor]) -> BothSides[BestLinks]:
    """Cut a kernel's best links into each language's."""
    return BothSides(*map(BestLinks, *(split_sides(values, like) for values in best)))
