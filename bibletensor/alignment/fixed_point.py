"""Expected counts as integers, so that their sums do not depend on the order in which threads or a GPU add them."""

from jaxtyping import Float, Int64
from torch import Tensor

COUNT_UNIT = float(1 << 32)  # An expected count of 1 is held as this integer.
LOG_UNIT = float(1 << 20)  # A log likelihood of 1 is summed as this integer.


def to_fixed_point_(counts: Float[Tensor, "*shape"]) -> Int64[Tensor, "*shape"]:
    """Turn expected counts into whole multiples of 1 / COUNT_UNIT, rounding down. This overwrites its argument."""
    return counts.mul_(COUNT_UNIT).long()


def fixed_point_log(values: Float[Tensor, "*shape"]) -> Int64[Tensor, "*shape"]:
    """Return logarithms as whole multiples of 1 / LOG_UNIT."""
    return values.log().mul_(LOG_UNIT).long()
