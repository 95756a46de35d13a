"""Finding each token's best partner in a block of link weights."""

from typing import NamedTuple

import torch
from jaxtyping import Float32, Int32
from torch import Tensor

from bibletensor.alignment.directions import SOURCE


class BestPartners(NamedTuple):
    """For each slot of one language, the best position in the other language, and that link's weight."""

    positions: Int32[Tensor, "*slot"]
    weights: Float32[Tensor, "*slot"]


def position_bits(width: int) -> int:
    """Return a mask of enough low bits to hold any position."""
    return (1 << width.bit_length()) - 1


def best_partners_(weights: Float32[Tensor, "source target verse"], axis: int) -> BestPartners:
    """Find the argmax and the maximum of non-negative weights along a language's axis. This overwrites the weights.

    Non-negative floats order as their bits do. Each weight's lowest bits are replaced by a number that falls with
    its position, which turns the slow argmax into a vectorised maximum and gives ties to the leftmost word.
    """
    width = weights.shape[axis]
    low_bits = position_bits(width)
    positions = torch.arange(width, dtype=torch.int32, device=weights.device)
    positions = positions.view(-1, 1, 1) if axis == SOURCE else positions.view(1, -1, 1)
    marked = weights.view(torch.int32).bitwise_or_(low_bits).sub_(positions)
    best = marked.amax(axis, keepdim=True)
    return BestPartners(positions=low_bits - (best & low_bits), weights=(best & ~low_bits).view(torch.float32))
