"""IBM-2's E-step and its decoding, as one kernel in which each emitted slot sweeps over the given positions.

The row's own language is the emitted one. A direction reads and counts in its own half of each entry. Most counts
round to 0, as those of padding are, and these are not added.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from bibletensor.alignment.argmax import BestPartners
from bibletensor.alignment.blocks import BlockShape
from bibletensor.alignment.directions import BothWays
from bibletensor.alignment.ibm2.expectation import SlotLinks, SlotParameters, SlotSums, StepInputs
from bibletensor.alignment.kernels.best_links import better, position_bits, store_best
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
from bibletensor.alignment.kernels.trial_blocks import TRIAL_PAIRS, trial_group
from bibletensor.runtime.kernels import uniform
from bibletensor.runtime.triton_jit import jit

TRIAL_UNIT = 1 << 22


class _Sweep(NamedTuple):
    """What the kernel finds for each emitted slot of one direction."""

    totals: Tensor
    distances: Tensor
    positions: Tensor
    weights: Tensor


@triton.jit
def _link(places, others, place, rate, pairs, cells, probabilities, has_entries, is_cell):
    """Return the cells' distances from the diagonal, their weights, and where their entries start."""
    distance = tl.abs(place - tl.load(places + others, is_cell, 0.0))
    entries = 2 * tl.load(pairs + cells, is_cell, 0).to(tl.int64)
    probability = tl.load(probabilities + entries, tl.where(has_entries != 0, is_cell, False), 1.0)
    return distance, tl.where(is_cell, tl.exp2(distance * rate) * probability, 0.0), entries


@jit
def _ibm2_kernel(
    table, row_count, lengths, pairs, places, rates, nulls, units, probabilities, has_entries, counts, is_counting,
    totals, distances, best_positions, best_weights,
):  # fmt: skip
    row, slots, is_slot, _, columns, first_cells, given_lengths = locate_slots(table, row_count, lengths)
    first_given = tl.load(row + OTHER_FIRST_SLOT) + columns
    column_count = tl.load(row + COLUMNS)
    given_stride = tl.load(row + OTHER_STRIDE)
    way = 1 - tl.load(row + LANGUAGE)
    probabilities += way
    place = tl.load(places + slots, is_slot, 0.0)
    rate = tl.load(rates + tl.load(row + FIRST_COLUMN) + columns)
    longest = tl.max(given_lengths, 0)

    low_bits = position_bits(row)
    best = tl.zeros([SWEEP_SLOTS], tl.int32) + low_bits
    total = tl.zeros([SWEEP_SLOTS], tl.float32)
    total_distance = tl.zeros([SWEEP_SLOTS], tl.float32)
    given = 0
    while given < longest:
        others = first_given + given * column_count
        cells = first_cells + given * given_stride
        is_cell = given < given_lengths
        distance, weight, _entries = _link(
            places, others, place, rate, pairs, cells, probabilities, has_entries, is_cell
        )
        total += weight
        total_distance += weight * distance
        best = better(best, weight, given, low_bits)
        given += 1
    total += tl.load(nulls + slots, is_slot, 1.0)
    tl.store(totals + slots, total, is_slot)
    tl.store(distances + slots, total_distance, is_slot)
    store_best(best, low_bits, best_positions, best_weights, slots, is_slot)

    unit = tl.load(units + slots, is_slot, 0.0) / total
    given = 0
    while given < longest * is_counting:
        others = first_given + given * column_count
        cells = first_cells + given * given_stride
        is_cell = given < given_lengths
        _distance, weight, entries = _link(
            places, others, place, rate, pairs, cells, probabilities, has_entries, is_cell
        )
        count = (weight * unit + 0.5).to(tl.int32)
        tl.atomic_add(counts + entries + way, count, count > 0, sem="relaxed")
        given += 1


def count_group(inputs: StepInputs, pair_counts: Tensor, measure_distances: bool) -> BothWays[SlotSums]:
    """Launch the kernel."""
    sweeps = _sweep(inputs, pair_counts.view(torch.int32))
    return BothWays(*(SlotSums(sweep.totals, sweep.distances if measure_distances else None) for sweep in sweeps))


def decode_group(inputs: StepInputs) -> BothWays[SlotLinks]:
    """Launch the kernel, with no table to count in."""
    sweeps = _sweep(inputs, counts=inputs.group.pairs.new_empty(0))
    return BothWays(*(SlotLinks(sweep.totals, BestPartners(sweep.positions, sweep.weights)) for sweep in sweeps))


def _sweep(inputs: StepInputs, counts: Tensor) -> BothWays[_Sweep]:
    group = inputs.group
    forward, reverse = inputs.parameters  # The reverse direction emits the source.
    lengths = torch.cat(group.lengths)
    rates = torch.cat([reverse.rates.expand_as(group.lengths.source), forward.rates.expand_as(group.lengths.target)])
    places, nulls, units = torch.cat(
        [*inputs.places, reverse.nulls, forward.nulls, reverse.units, forward.units]
    ).chunk(3)
    probabilities = places if inputs.entries is None else inputs.entries.view(torch.float32)
    found = _Sweep(*(torch.empty_like(like) for like in (places, places, group.pairs.new_empty(len(places)), places)))
    table = sweep_table(group)
    _ibm2_kernel[table.grid](
        table.rows, table.row_count, lengths, group.pairs, places, rates, nulls, units,
        probabilities, int(inputs.entries is not None), counts, int(len(counts) > 0), *found,
    )  # fmt: skip
    source, target = map(_Sweep, *(split_sides(values, inputs.places) for values in found))
    return BothWays(forward=target, reverse=source)


def from_fixed_point(entries: Tensor) -> Tensor:
    """Turn both halves of a trial's counts into floats."""
    return entries.view(torch.int32) / TRIAL_UNIT


def decoding_trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which `decode_group` must match its twin: a first pass, and a later one."""
    group, places = trial_group(device, [BlockShape(3, 5, 4, 2), BlockShape(9, 4, 35, 35)])
    forward, reverse = (
        SlotParameters(rate * uniform(device, 39), uniform(device, len(slots)), torch.full_like(slots, TRIAL_UNIT))
        for rate, slots in ((-6, places.target), (-9, places.source))
    )
    entries = uniform(device, 2 * TRIAL_PAIRS).view(torch.int64)
    later = StepInputs(group, places, entries, BothWays(forward, reverse), has_one_tension=False)
    rates = places.source.new_full((1,), -5)
    first_parameters = BothWays(forward._replace(rates=rates), reverse._replace(rates=rates))
    return [(StepInputs(group, places, None, first_parameters, has_one_tension=True),), (later,)]


def trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which `count_group` must match its twin."""
    return [
        (inputs, torch.zeros(TRIAL_PAIRS, dtype=torch.int64, device=device), inputs.entries is not None)
        for (inputs,) in decoding_trials(device)
    ]
