"""The Metropolis-Hastings test of all groups in one launch, with a program for each chain."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from bibletensor.runtime.kernels import uniform
from bibletensor.runtime.triton_jit import jit
from bibletensor.taggers.bayesian import acceptance

TAGS = tl.constexpr(128)  # A program looks at this many tags at a time.
LEAST_MASS = tl.constexpr(acceptance.LEAST_MASS)
STIRLING_SHIFT = tl.constexpr(8)  # From this argument on, Stirling's series below is within 1e-11.


@triton.jit
def _log_gamma(x):
    """Return ln Γ(x) less a constant, by Γ(x) = Γ(x + n) / (x (x + 1) ... (x + n - 1)). Triton's own needs a GPU."""
    product = x
    for shift in tl.static_range(1, STIRLING_SHIFT):
        product *= x + shift
    y = x + STIRLING_SHIFT
    inverse_square = 1 / (y * y)
    series = (420 + inverse_square * (-14 + inverse_square * (4 - 3 * inverse_square))) / (5040 * y)
    return (y - 0.5) * tl.log(y) - y + series - tl.log(product)


@jit
def _acceptance_kernel(shapes, changes, least_gains, acceptances, group_count, tag_count):
    shapes += tl.program_id(0) * 2 * tag_count  # One half has the present shapes, and the other gets the moved ones.
    present = 0
    group = tl.program_id(0) * group_count
    while group < (tl.program_id(0) + 1) * group_count:
        gain = tl.zeros([], tl.float64)
        start = 0
        while start < tag_count:
            tags = start + tl.arange(0, TAGS)
            is_tag = tags < tag_count
            shape = tl.load(shapes + present * tag_count + tags, is_tag, 1.0)
            moved = tl.maximum(shape + tl.load(changes + group * tag_count + tags, is_tag, 0.0), LEAST_MASS)
            tl.store(shapes + (1 - present) * tag_count + tags, moved, is_tag)
            gain += tl.sum(_log_gamma(shape) - _log_gamma(moved), 0)
            start += TAGS
        is_accepted = (gain >= tl.load(least_gains + group)).to(tl.int32)
        tl.store(acceptances + group, is_accepted)
        present ^= is_accepted
        tl.debug_barrier()
        group += 1


def accept_in_turn(shapes: Tensor, changes: Tensor, least_gains: Tensor) -> Tensor:
    """Launch the kernel."""
    chains, group_count, tag_count = changes.shape
    acceptances = changes.new_empty(chains, group_count, dtype=torch.int8)
    arguments = (values.double().contiguous() for values in (shapes.repeat(1, 2), changes, least_gains))
    _acceptance_kernel[(chains,)](*arguments, acceptances, group_count, tag_count)
    return acceptances.view(torch.bool)


def trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which the kernel must match its twin: shapes small and large, and many tags."""

    def trial(chains: int, groups: int, tag_count: int) -> tuple[Any, ...]:
        shapes = (20 * uniform(device, chains, tag_count).double() - 10).exp()
        changes = (4 * uniform(device, chains, groups, tag_count).double() - 2).round()
        return shapes, changes, 10 * uniform(device, chains, groups).double() - 5

    return [trial(2, 8, 3), trial(1, 4, TAGS.value + 9)]
