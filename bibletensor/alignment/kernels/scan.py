"""Forward-backward for one direction of the HMM, with all its steps in one kernel.

A program takes some columns of one tile. It works through the positions in chunks, so one compiled kernel serves
verses of any length, and the beliefs lie in memory between steps. A barrier stands wherever threads go on to read
what others wrote. Unlike the twin, the kernel rescales at every step.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from bibletensor.alignment.directions import BothSides
from bibletensor.alignment.hmm import jumps
from bibletensor.alignment.hmm.scan import JumpPosteriors
from bibletensor.alignment.kernels.trial_blocks import trial_sides, uniform
from bibletensor.runtime.triton_jit import jit

LANES = tl.constexpr(16)
CHUNK = tl.constexpr(32)
FARTHEST = tl.constexpr(jumps.FARTHEST_JUMP)
JUMP_UNIT = tl.constexpr(jumps.JUMP_UNIT)
# Every jump to a chunk that starts farther off than this is a farthest one.
REACH = tl.constexpr(-(-jumps.FARTHEST_JUMP // CHUNK.value) * CHUNK.value)
INTEGER_TOLERANCE = 24  # The twin rounds each move's count down once for a tile, and the kernel once for a program.


@triton.jit
def _chunk(start, width, lanes, is_lane, columns):
    """Return a chunk's positions, the offsets of its slots, and which of them exist."""
    positions = start + tl.arange(0, CHUNK)[:, None]
    return positions, positions * columns + lanes, (positions < width) & is_lane


@triton.jit
def _weight(weights, jump):
    """`weights` points at the weight of the jump 0."""
    return tl.load(weights + tl.minimum(tl.maximum(jump, -FARTHEST), FARTHEST))


@triton.jit
def _jump_product(weights, sign, values, total, before, start, width, lanes, is_lane, columns):
    """Return Σ_k w(sign (i - k)) values(k) for the chunk of positions i, and the next chunk's `before`.

    `total` is the sum of all the values, and `before` the sum of those that are too far before the chunk to reach.
    """
    product = tl.zeros([CHUNK, LANES], tl.float32)
    after = total - before
    next_before = before
    other = tl.maximum(start - REACH, 0)
    while other < tl.minimum(start + REACH + CHUNK, width):
        _, slots, is_slot = _chunk(other, width, lanes, is_lane, columns)
        near = tl.load(values + slots, is_slot, 0.0)
        distances = start - other + tl.arange(0, CHUNK)[:, None] - tl.arange(0, CHUNK)[None, :]
        product += tl.dot(_weight(weights, sign * distances), near, input_precision="ieee")
        near_sum = tl.sum(near, 0)[None, :]
        after -= near_sum
        next_before += tl.where(other == start - REACH, near_sum, 0.0)
        other += CHUNK
    after = tl.where(other < width, tl.maximum(after, 0.0), 0.0)
    product += before * tl.load(weights + sign * FARTHEST) + after * tl.load(weights - sign * FARTHEST)
    return product, next_before


@triton.jit
def _prepare(scales, weights, totals, betas, width, lanes, is_lane, columns):
    """Write each position's Z. Return the verses' lengths, and the sum of the weights of their opening jumps."""
    lengths = tl.zeros([1, LANES], tl.int32)
    opening = tl.zeros([1, LANES], tl.float32)
    start = 0
    while start < width:
        positions, slots, is_slot = _chunk(start, width, lanes, is_lane, columns)
        is_token = (tl.load(scales + slots, is_slot, 0.0) > 0) | (positions == 0)  # An empty column gets a position.
        tl.store(betas + slots, is_token.to(tl.float32), is_slot)  # The betas are not needed yet.
        lengths += tl.sum(is_token.to(tl.int32), 0)[None, :]
        opening += tl.sum(tl.where(is_token, _weight(weights, positions + 1), 0.0), 0)[None, :]
        start += CHUNK
    tl.debug_barrier()
    before = tl.zeros([1, LANES], tl.float32)
    start = 0
    while start < width:
        _, slots, is_slot = _chunk(start, width, lanes, is_lane, columns)
        total = lengths.to(tl.float32)
        product, before = _jump_product(weights, -1, betas, total, before, start, width, lanes, is_lane, columns)
        tl.store(totals + slots, product, is_slot)
        start += CHUNK
    tl.debug_barrier()
    return lengths, opening


@triton.jit
def _longest(inverse_nulls, steps, lanes, is_lane, columns):
    """Return the length of the longest emitted verse, or 1 if all the lanes are empty."""
    lengths = tl.zeros([1, LANES], tl.int32)
    start = 0
    while start < steps:
        _, slots, is_slot = _chunk(start, steps, lanes, is_lane, columns)
        lengths += tl.sum((tl.load(inverse_nulls + slots, is_slot, 0.0) > 0).to(tl.int32), 0)[None, :]
        start += CHUNK
    return tl.maximum(tl.max(lengths), 1)


@triton.jit
def _count_jumps(weights, jump_counts, departures, odds, step_slots, width, steps, lanes, is_lane, columns):
    """Add up each move over the steps and the lanes. By now the odds have been multiplied by the betas."""
    start = 0
    while start < width:
        _, slots, is_slot = _chunk(start, width, lanes, is_lane, columns)
        other = tl.maximum(start - REACH, 0)
        while other < tl.minimum(start + REACH + CHUNK, width):
            _, other_slots, is_other_slot = _chunk(other, width, lanes, is_lane, columns)
            moves = tl.zeros([CHUNK, CHUNK], tl.float32)
            step = 1
            while step < steps:
                arrival = tl.load(odds + step * step_slots + slots, is_slot, 0.0)
                departure = tl.load(departures + (step - 1) * step_slots + other_slots, is_other_slot, 0.0)
                moves += tl.dot(arrival, tl.trans(departure), input_precision="ieee")
                step += 1
            distances = start - other + tl.arange(0, CHUNK)[:, None] - tl.arange(0, CHUNK)[None, :]
            units = (moves * _weight(weights, distances) * JUMP_UNIT).to(tl.int64)
            tl.atomic_add(jump_counts + distances, units, (tl.abs(distances) < FARTHEST) & (units > 0), sem="relaxed")
            other += CHUNK
        start += CHUNK


@jit
def _scan_kernel(
    counts, given_stride, emitted_stride, column_stride, scales, inverse_nulls, all_weights,
    arrivals, departures, odds, totals, betas, sums, all_jump_counts, log_odds,
    width, steps, columns, tile, count_jumps,
):  # fmt: skip
    in_tile = tl.program_id(1) * LANES + tl.arange(0, LANES)[None, :]
    lanes = tl.program_id(0) * tile + in_tile
    is_lane = in_tile < tile
    middle = tl.program_id(0) * (2 * FARTHEST + 1) + FARTHEST
    weights = all_weights + middle
    step_slots = width * columns
    lengths, opening_sum = _prepare(scales, weights, totals, betas, width, lanes, is_lane, columns)
    # Past the longest of these verses there is only padding, whose posteriors stay 0.
    width = tl.max(lengths)
    steps = _longest(inverse_nulls, steps, lanes, is_lane, columns)

    # The forward pass. A step's departures are stored as they come, and are divided by their sum when they are used.
    log_sums = tl.zeros([1, LANES], tl.float32)
    ending = tl.zeros([1, LANES], tl.float32)
    last_sum = tl.full([1, LANES], 1.0, tl.float32)
    step = 0
    while step < steps:
        inverse_null = tl.load(inverse_nulls + step * columns + lanes, is_lane, 0.0)
        earlier = departures + (step - 1) * step_slots
        step_sum = tl.zeros([1, LANES], tl.float32)
        before = tl.zeros([1, LANES], tl.float32)
        ending = tl.zeros([1, LANES], tl.float32)
        start = 0
        while start < width:
            positions, slots, is_slot = _chunk(start, width, lanes, is_lane, columns)
            total = tl.load(totals + slots, is_slot, 1.0)
            if step == 0:
                arrival = tl.where(positions < lengths, _weight(weights, positions + 1) / opening_sum, 0.0)
                stay = arrival / total
            else:
                arrival, before = _jump_product(
                    weights, 1, earlier, last_sum, before, start, width, lanes, is_lane, columns
                )
                arrival = arrival / last_sum
                stay = tl.load(earlier + slots, is_slot, 0.0) / last_sum
            cells = positions * given_stride + step * emitted_stride + lanes * column_stride
            step_odds = tl.load(counts + cells, is_slot, 0.0) * tl.load(scales + slots, is_slot, 0.0)
            step_odds = step_odds * inverse_null / total
            departure = stay + arrival * step_odds
            tl.store(odds + step * step_slots + slots, step_odds, is_slot)
            tl.store(arrivals + step * step_slots + slots, arrival, is_slot)
            tl.store(departures + step * step_slots + slots, departure, is_slot)
            step_sum += tl.sum(departure, 0)[None, :]
            ending += tl.sum(departure * total * _weight(weights, lengths - positions), 0)[None, :]
            start += CHUNK
        tl.store(sums + step * columns + lanes, last_sum, is_lane)
        log_sums += tl.log(last_sum)
        last_sum = tl.where(is_lane, step_sum, 1.0)
        tl.debug_barrier()
        step += 1
    has_verse = tl.load(scales + lanes, is_lane, 0.0) > 0
    ending = tl.where(is_lane, ending, 1.0)
    tl.store(log_odds + lanes, tl.where(has_verse, log_sums + tl.log(ending), 0.0), is_lane)

    # The backward pass. It turns the arrivals into posteriors, and the odds into the factor that a move arrives with.
    step = steps - 1
    while step >= 0:
        earlier_sum = tl.load(sums + step * columns + lanes, is_lane, 1.0)
        step_sum = tl.zeros([1, LANES], tl.float32)
        start = 0
        while start < width:
            positions, slots, is_slot = _chunk(start, width, lanes, is_lane, columns)
            if step == steps - 1:
                beta = tl.load(totals + slots, is_slot, 0.0) * _weight(weights, lengths - positions) / ending
            else:
                beta = tl.load(betas + slots, is_slot, 0.0)
            cells = step * step_slots + slots
            onward = tl.load(odds + cells, is_slot, 0.0) * beta
            posterior = tl.load(arrivals + cells, is_slot, 0.0) * onward
            tl.debug_barrier()
            tl.store(arrivals + cells, posterior, is_slot)
            tl.store(odds + cells, onward / earlier_sum, is_slot)
            tl.store(betas + slots, beta / earlier_sum, is_slot)
            step_sum += tl.sum(onward / earlier_sum, 0)[None, :]
            start += CHUNK
        tl.debug_barrier()
        before = tl.zeros([1, LANES], tl.float32)
        start = 0
        while start < width:
            _, slots, is_slot = _chunk(start, width, lanes, is_lane, columns)
            returns, before = _jump_product(
                weights, -1, odds + step * step_slots, step_sum, before, start, width, lanes, is_lane, columns
            )
            beta = tl.load(betas + slots, is_slot, 0.0) + returns
            tl.debug_barrier()
            tl.store(betas + slots, beta, is_slot)
            start += CHUNK
        tl.debug_barrier()
        step -= 1

    if count_jumps != 0:
        _count_jumps(
            weights, all_jump_counts + middle, departures, odds, step_slots, width, steps, lanes, is_lane, columns
        )


def jump_posteriors(
    counts: Tensor, scales: Tensor, inverse_nulls: Tensor, weights: Tensor, count_jumps: bool
) -> JumpPosteriors:
    """Launch the kernel."""
    width, steps, columns = counts.shape
    tile = columns // len(weights)
    posteriors = counts.new_zeros(steps, width, columns)
    departures, odds = counts.new_empty(2, steps, width, columns)
    totals, betas = counts.new_empty(2, width, columns)
    sums = counts.new_empty(steps, columns)
    jump_counts = weights.new_zeros(weights.shape, dtype=torch.int64)
    log_odds = counts.new_empty(columns)
    _scan_kernel[len(weights), triton.cdiv(tile, LANES.value)](
        counts, *counts.stride(), scales.contiguous(), inverse_nulls.contiguous(), weights.contiguous(),
        posteriors, departures, odds, totals, betas, sums, jump_counts, log_odds,
        width, steps, columns, tile, int(count_jumps),
    )  # fmt: skip
    return JumpPosteriors(posteriors.transpose(0, 1), jump_counts, log_odds)


def trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which the kernel must match its twin: several tiles, several chunks, and a single step."""

    def trial(width: int, steps: int, tiles: int, tile: int, count_jumps: bool) -> tuple[Any, ...]:
        given, emitted = trial_sides(device, BothSides(width, steps), tiles * tile)
        counts = uniform(device, steps, width, tiles * tile).transpose(0, 1) ** 8
        weights = uniform(device, tiles, 2 * jumps.FARTHEST_JUMP + 1)
        return counts, given.scales, emitted.inverse_nulls, weights, count_jumps

    return [trial(7, 6, 2, 20, True), trial(135, 3, 1, 3, True), trial(1, 1, 2, 1, False)]
