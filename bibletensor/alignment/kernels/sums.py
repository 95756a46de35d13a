"""A sum along one axis, which each thread adds up in order."""

from math import prod
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from bibletensor.alignment.kernels.trial_blocks import uniform
from bibletensor.runtime.triton_jit import jit

LANES = tl.constexpr(256)


@jit
def _sum_kernel(values, sums, sum_count, length, stride):
    lanes = tl.program_id(0) * LANES + tl.arange(0, LANES)
    is_lane = lanes < sum_count
    firsts = values + (lanes // stride) * length * stride + lanes % stride
    total = tl.zeros([LANES], tl.float32)
    position = 0
    while position < length:
        total += tl.load(firsts + position * stride, is_lane, 0.0)
        position += 1
    tl.store(sums + lanes, total, is_lane)


def folded_sum(values: Tensor, axis: int) -> Tensor:
    """Launch the kernel."""
    sums = values.new_empty(values.narrow(axis, 0, 1).shape)
    stride = prod(values.shape[axis:][1:])
    grid = (triton.cdiv(sums.numel(), LANES.value),)
    _sum_kernel[grid](values.contiguous(), sums, sums.numel(), values.shape[axis], stride)
    return sums


def trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which the kernel must match its twin."""
    return [(uniform(device, 7, 5, 70), 0), (uniform(device, 7, 5, 70), 1), (uniform(device, 1, 96, 1), 1)]
