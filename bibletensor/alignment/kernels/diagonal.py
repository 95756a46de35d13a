"""Both directions of IBM-2 in one kernel: a sweep for each language's factors, and one that writes the links."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from bibletensor.alignment.directions import BothSides
from bibletensor.alignment.hmm import diagonal
from bibletensor.alignment.kernels.trial_blocks import trial_sides, uniform
from bibletensor.runtime.triton_jit import jit

LANES = tl.constexpr(32)
CHUNK = tl.constexpr(16)
LEAST_NORMALISER = tl.constexpr(diagonal.LEAST_NORMALISER)


@triton.jit
def _write_factors(
    counts, stride, other_stride, places, scales, inverse_nulls, factors, width, other_places, other_scales, others,
    lanes, columns, tension,
):  # fmt: skip
    """Write sqrt(scale share) for one language's slots, and return the sum of their log odds."""
    is_lane = lanes < columns
    log_odds = tl.zeros([LANES], tl.float32)
    start = 0
    while start < width:
        positions = start + tl.arange(0, CHUNK)[:, None]
        slots = positions * columns + lanes[None, :]
        is_slot = (positions < width) & is_lane[None, :]
        place = tl.load(places + slots, is_slot, 0.0)
        normaliser = tl.zeros([CHUNK, LANES], tl.float32)
        total = tl.zeros([CHUNK, LANES], tl.float32)
        other = 0
        while other < others:
            other_place = tl.load(other_places + other * columns + lanes, is_lane, 0.0)[None, :]
            other_scale = tl.load(other_scales + other * columns + lanes, is_lane, 0.0)[None, :]
            prior = tl.exp(-tension * tl.abs(place - other_place))
            normaliser += prior
            total += prior * other_scale * tl.load(counts + positions * stride + other * other_stride, is_slot, 0.0)
            other += 1
        share = tl.load(inverse_nulls + slots, is_slot, 0.0) / tl.maximum(normaliser, LEAST_NORMALISER)
        odds = 1 + total * share
        tl.store(factors + slots, tl.sqrt(share / odds * tl.load(scales + slots, is_slot, 0.0)), is_slot)
        log_odds += tl.sum(tl.log(odds), 0)
        start += CHUNK
    return log_odds


@jit
def _diagonal_kernel(
    counts, source_stride, target_stride, column_stride,
    source_places, source_scales, source_inverse_nulls, source_factors, source_width,
    target_places, target_scales, target_inverse_nulls, target_factors, target_width,
    links, forward_log_odds, reverse_log_odds, columns, tension,
):  # fmt: skip
    lanes = tl.program_id(0) * LANES + tl.arange(0, LANES)
    is_lane = lanes < columns
    lane_counts = counts + lanes[None, :] * column_stride
    reverse = _write_factors(
        lane_counts, source_stride, target_stride, source_places, source_scales, source_inverse_nulls, source_factors,
        source_width, target_places, target_scales, target_width, lanes, columns, tension,
    )  # fmt: skip
    forward = _write_factors(
        lane_counts, target_stride, source_stride, target_places, target_scales, target_inverse_nulls, target_factors,
        target_width, source_places, source_scales, source_width, lanes, columns, tension,
    )  # fmt: skip
    tl.store(forward_log_odds + lanes, forward, is_lane)
    tl.store(reverse_log_odds + lanes, reverse, is_lane)
    tl.debug_barrier()  # Other threads wrote the factors that are read next.

    start = 0
    while start < source_width:
        sources = start + tl.arange(0, CHUNK)[:, None]
        is_slot = (sources < source_width) & is_lane[None, :]
        place = tl.load(source_places + sources * columns + lanes[None, :], is_slot, 0.0)
        factor = tl.load(source_factors + sources * columns + lanes[None, :], is_slot, 0.0)
        target = 0
        while target < target_width:
            target_place = tl.load(target_places + target * columns + lanes, is_lane, 0.0)[None, :]
            target_factor = tl.load(target_factors + target * columns + lanes, is_lane, 0.0)[None, :]
            count = tl.load(lane_counts + sources * source_stride + target * target_stride, is_slot, 0.0)
            link = tl.exp(-tension * tl.abs(place - target_place)) * count * factor * target_factor
            tl.store(links + (sources * target_width + target) * columns + lanes[None, :], link, is_slot)
            target += 1
        start += CHUNK


def diagonal_agreement(
    counts: Tensor,
    source_places: Tensor,
    target_places: Tensor,
    source_scales: Tensor,
    target_scales: Tensor,
    source_inverse_nulls: Tensor,
    target_inverse_nulls: Tensor,
    tension: float,
) -> diagonal.Agreement:
    """Launch the kernel."""

    def side(*slots: Tensor) -> tuple[Tensor | int, ...]:
        factors = counts.new_empty(slots[0].shape)
        return (*(values.contiguous() for values in slots), factors, len(factors))

    columns = counts.shape[-1]
    source = side(source_places, source_scales, source_inverse_nulls)
    target = side(target_places, target_scales, target_inverse_nulls)
    found = diagonal.Agreement(counts.new_empty(counts.shape), counts.new_empty(columns), counts.new_empty(columns))
    grid = (triton.cdiv(columns, LANES.value),)
    _diagonal_kernel[grid](counts, *counts.stride(), *source, *target, *found, columns, float(tension))
    return found


def trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which the kernel must match its twin. The second has the first pass's equal counts."""
    source, target = trial_sides(device, BothSides(19, 4), columns=35)
    slots = [values for both in zip(source, target, strict=True) for values in both]
    counts = uniform(device, 19, 4, 35)
    return [(counts**4, *slots, 4.0), (counts.new_ones(()).expand_as(counts), *slots, 1.0)]
