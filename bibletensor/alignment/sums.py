"""Sums of floats whose last bits do not depend on what else is in a batch."""

from torch import Tensor

from bibletensor.runtime.devices import is_wide


def ordered_sum(values: Tensor, axis: int) -> Tensor:
    """Sum along an axis, which is kept, into a new tensor.

    CUDA's `sum` and `cumsum` pick their order of adding by the tensor's whole shape. So a wide device adds in an
    order that only the axis's length decides. On a CPU the shapes are fixed.
    """
    if not is_wide(values.device):
        return values.sum(axis, keepdim=True)
    return _folded_sum(values, axis)


def _folded_sum(values: Tensor, axis: int) -> Tensor:
    """Add the second half of an axis to its first half, and so on, with elementwise additions alone."""
    length = values.shape[axis]
    sums = values.narrow(axis, 0, (length + 1) // 2).clone()
    while length > 1:
        kept = (length + 1) // 2
        sums.narrow(axis, 0, length - kept).add_(values.narrow(axis, kept, length - kept))
        values = sums
        length = kept
    return sums.narrow(axis, 0, 1).clone()
