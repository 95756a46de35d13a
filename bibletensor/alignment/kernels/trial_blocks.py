"""Small random blocks, on which the kernels are held to their twins."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from bibletensor.alignment.directions import BothSides
from bibletensor.alignment.sides import PADDING_PLACES


class TrialSide(NamedTuple):
    """One language's slots."""

    places: Float[Tensor, "position column"]
    scales: Float[Tensor, "position column"]
    inverse_nulls: Float[Tensor, "position column"]


def uniform(device: torch.device, *shape: int) -> Float[Tensor, "*shape"]:
    """Draw numbers from 0.01 to 1 that depend only on the shape."""
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.empty(shape).uniform_(0.01, 1, generator=generator).to(device)


def trial_sides(device: torch.device, widths: BothSides[int], columns: int) -> BothSides[TrialSide]:
    """Make verses of unequal lengths. The first column is full, and the last one is empty."""
    sides = []
    for width, padding_place in zip(widths, PADDING_PLACES, strict=True):
        lengths = (uniform(device, columns, 1, width)[:, 0, 0] * width).ceil()
        lengths[0] = width
        lengths[-1] = 0
        positions = torch.arange(1, width + 1, device=device)[:, None]
        is_token = positions <= lengths
        scales, inverse_nulls = uniform(device, 2, width, columns) * is_token
        sides.append(TrialSide(torch.where(is_token, positions / lengths, padding_place), scales, 100 * inverse_nulls))
    return BothSides(*sides)
