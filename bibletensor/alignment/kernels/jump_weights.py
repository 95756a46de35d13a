"""What the two scans share: reading a tile's weights of jumps, and adding to its counts of them."""

import triton
import triton.language as tl

from bibletensor.alignment.hmm.jumps import FARTHEST_JUMP
from bibletensor.alignment.kernels.tables import FIRST_TILE

FARTHEST = tl.constexpr(FARTHEST_JUMP)
# Three products of TF32 on the tensor cores are as exact as float32. A single one is off by 1e-3.
PRECISION = tl.constexpr("tf32x3")


@triton.jit
def jump_zero(row, tile_number):
    """Return where the jump 0 of one of a block's tiles lies, among the weights and among the counts."""
    return (tl.load(row + FIRST_TILE) + tile_number) * (2 * FARTHEST + 1) + FARTHEST


@triton.jit
def weight_of(weights, jumps):
    """Return w(jumps), given a pointer to w(0)."""
    return tl.load(weights + tl.minimum(tl.maximum(jumps, -FARTHEST), FARTHEST))


@triton.jit
def count_jumps(jump_counts, weights, jumps, moves, jump_unit):
    """Add the moves, each times its weight, to the counts of their jumps. The farthest jumps are not counted."""
    units = (moves * weight_of(weights, jumps) * jump_unit).to(tl.int64)
    tl.atomic_add(jump_counts + jumps, units, (tl.abs(jumps) < FARTHEST) & (units > 0), sem="relaxed")
