"""Counts and votes as distributions over tags."""

from jaxtyping import Float
from torch import Tensor


def normalise(values: Float[Tensor, "... column"], smoothing: float = 1e-9) -> Float[Tensor, "... column"]:
    """Return x / (Σ x + smoothing) for each row. It sums to 1, or to less where the row's total is small."""
    return values / (values.sum(-1, keepdim=True) + smoothing)


def sharpen(values: Float[Tensor, "... column"]) -> Float[Tensor, "... column"]:
    """Return x² / Σ x² for each row. Stray votes, which come from wrong links, then count for little."""
    return normalise(values.square())


def saturate(amounts: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
    """Return x / (x + 1), which says from 0 to 1 whether there is enough of something."""
    return amounts / (amounts + 1)
