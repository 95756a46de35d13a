"""The HMM aligner's passes of IBM-2, in two sweeps: one finds each slot's factor, and the other its links.

The links are never written out. The first pass adds them straight to the table of counts, and skips all padding.
"""

from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from bibletensor.alignment import fixed_point
from bibletensor.alignment.blocks import BlockShape
from bibletensor.alignment.directions import BothSides, BothWays
from bibletensor.alignment.hmm import diagonal
from bibletensor.alignment.hmm.expectation import StepInputs, StepLinks
from bibletensor.alignment.kernels.best_links import (
    better,
    empty_best_links,
    position_bits,
    split_best_links,
    store_best,
)
from bibletensor.alignment.kernels.tables import (
    COLUMNS,
    FIRST_COLUMN,
    LANGUAGE,
    OTHER_FIRST_SLOT,
    OTHER_STRIDE,
    SWEEP_SLOTS,
    locate_slots,
    split_sides,
    sweep_table,
)
from bibletensor.alignment.kernels.trial_blocks import hmm_trial_inputs
from bibletensor.runtime.triton_jit import jit

LEAST_NORMALISER = tl.constexpr(diagonal.LEAST_NORMALISER)
COUNT_UNIT = tl.constexpr(fixed_point.COUNT_UNIT)
TRIAL_SHAPES = [BlockShape(3, 5, 4, 2), BlockShape(9, 4, 35, 35)]


@jit
def _factors_kernel(
    table, row_count, lengths, counts, count_stride, places, scales, inverse_nulls, factors, slot_log_odds, tension
):
    """Write each slot's sqrt(scale share), and its log odds."""
    row, slots, is_slot, _, columns, cells, other_lengths = locate_slots(table, row_count, lengths)
    others = tl.load(row + OTHER_FIRST_SLOT) + columns
    column_count = tl.load(row + COLUMNS)
    other_stride = tl.load(row + OTHER_STRIDE)
    place = tl.load(places + slots, is_slot, 0.0)
    normaliser = tl.zeros([SWEEP_SLOTS], tl.float32)
    total = tl.zeros([SWEEP_SLOTS], tl.float32)
    longest = tl.max(other_lengths, 0)
    other = 0
    while other < longest:
        is_cell = other < other_lengths
        prior = tl.where(is_cell, tl.exp(-tension * tl.abs(place - tl.load(places + others, is_cell, 0.0))), 0.0)
        normaliser += prior
        total += prior * tl.load(scales + others, is_cell, 0.0) * tl.load(counts + cells * count_stride, is_cell, 0.0)
        others += column_count
        cells += other_stride
        other += 1
    share = tl.load(inverse_nulls + slots, is_slot, 0.0) / tl.maximum(normaliser, LEAST_NORMALISER)
    odds = 1 + total * share
    tl.store(factors + slots, tl.sqrt(share / odds * tl.load(scales + slots, is_slot, 0.0)), is_slot)
    tl.store(slot_log_odds + slots, tl.log(odds), is_slot)


@jit
def _links_kernel(
    table, row_count, lengths, counts, count_stride, places, factors, slot_log_odds, pairs, pair_counts,
    linked, best_positions, best_weights, best_pairs, log_odds, tension, counts_all_cells,
):  # fmt: skip
    """Write the sum and the best of each slot's links. A verse's first slot also adds up the other side's log odds."""
    row, slots, is_slot, positions, columns, first_cells, other_lengths = locate_slots(table, row_count, lengths)
    others = tl.load(row + OTHER_FIRST_SLOT) + columns
    column_count = tl.load(row + COLUMNS)
    other_stride = tl.load(row + OTHER_STRIDE)
    is_counting = (counts_all_cells != 0) & (tl.load(row + LANGUAGE) == 0)  # Both languages visit each cell.
    place = tl.load(places + slots, is_slot, 0.0)
    factor = tl.load(factors + slots, is_slot, 0.0)
    low_bits = position_bits(row)
    best = tl.zeros([SWEEP_SLOTS], tl.int32) + low_bits
    total = tl.zeros([SWEEP_SLOTS], tl.float32)
    verse_log_odds = tl.zeros([SWEEP_SLOTS], tl.float32)
    longest = tl.max(other_lengths, 0)
    other = 0
    while other < longest:
        is_cell = other < other_lengths
        cells = first_cells + other * other_stride
        prior = tl.exp(-tension * tl.abs(place - tl.load(places + others, is_cell, 0.0)))
        count = tl.load(counts + cells * count_stride, is_cell, 0.0)
        link = prior * count * factor * tl.load(factors + others, is_cell, 0.0)
        total += link
        best = better(best, link, other, low_bits)
        verse_log_odds += tl.load(slot_log_odds + others, is_cell & (positions == 0), 0.0)
        if is_counting:
            units = (link * COUNT_UNIT).to(tl.int64)
            tl.atomic_add(pair_counts + tl.load(pairs + cells, is_cell, 0), units, is_cell, sem="relaxed")
        others += column_count
        other += 1
    tl.store(linked + slots, total, is_slot)
    tl.store(log_odds + tl.load(row + FIRST_COLUMN) + columns, verse_log_odds, positions == 0)
    partners = store_best(best, low_bits, best_positions, best_weights, slots, is_slot)
    tl.store(best_pairs + slots, tl.load(pairs + first_cells + partners * other_stride, is_slot, 0), is_slot)


def first_step(inputs: StepInputs, tension: float, pair_counts: Tensor) -> StepLinks:
    """Launch the kernels, with one count for all cells."""
    counts = inputs.discounted_counts[0].expand_as(inputs.group.pairs)
    return _sweep(inputs, counts, tension, pair_counts)._replace(best=None)


def ibm2_step(inputs: StepInputs, tension: float) -> StepLinks:
    """Launch the kernels."""
    counts = inputs.cell_counts()
    return _sweep(inputs, counts, tension, pair_counts=counts.new_empty(0, dtype=torch.int64))


def _sweep(inputs: StepInputs, counts: Tensor, tension: float, pair_counts: Tensor) -> StepLinks:
    """Run both sweeps. Every cell is counted in `pair_counts`, unless that is empty."""
    group, _, (source, target) = inputs
    by_slot = [source.places, target.places, source.scales, target.scales, source.inverse_nulls, target.inverse_nulls]
    places, scales, inverse_nulls = torch.cat(by_slot).chunk(3)
    lengths = torch.cat(group.lengths)
    factors, slot_log_odds = counts.new_empty(2, len(places))
    linked = torch.empty_like(places)
    log_odds = counts.new_empty(len(lengths))
    best = empty_best_links(group.pairs, linked)

    table = sweep_table(group)
    shared = (table.rows, table.row_count, lengths, counts, counts.stride(0), places)
    _factors_kernel[table.grid](*shared, scales, inverse_nulls, factors, slot_log_odds, float(tension))
    _links_kernel[table.grid](
        *shared, factors, slot_log_odds, group.pairs, pair_counts,
        linked, *best, log_odds, float(tension), int(len(pair_counts) > 0),
    )  # fmt: skip
    slots = BothSides(source.places, target.places)
    return StepLinks(split_sides(linked, slots), split_best_links(best, slots), BothWays(*log_odds.chunk(2)), None)


def from_fixed_point(counts: Tensor) -> Tensor:
    """Turn the pairs' counts into floats."""
    return counts / fixed_point.COUNT_UNIT


def first_trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which `first_step` must match its twin."""
    inputs = hmm_trial_inputs(device, TRIAL_SHAPES)
    return [(inputs, 1.0, torch.ones_like(inputs.discounted_counts, dtype=torch.int64))]


def trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which `ibm2_step` must match its twin."""
    return [(hmm_trial_inputs(device, TRIAL_SHAPES), 4.0)]
