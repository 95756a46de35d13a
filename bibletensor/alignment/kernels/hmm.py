"""The HMM's E-step: both directions' scans, and then one sweep that multiplies their posteriors and finds the links.

The cells' counts are gathered beforehand, since the scans read each of them four times.
"""

from collections import defaultdict
from functools import partial
from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from bibletensor.alignment.blocks import BlockShape
from bibletensor.alignment.directions import BothSides, BothWays
from bibletensor.alignment.hmm.expectation import StepInputs, StepLinks
from bibletensor.alignment.kernels.banded_scan import SLOT_VECTORS, banded_kernel
from bibletensor.alignment.kernels.best_links import (
    better,
    empty_best_links,
    position_bits,
    split_best_links,
    store_best,
)
from bibletensor.alignment.kernels.resident_scan import VARIANTS, Variant, resident_kernel
from bibletensor.alignment.kernels.tables import (
    OTHER_STRIDE,
    SWEEP_SLOTS,
    Row,
    list_rows,
    locate_slots,
    make_table,
    split_sides,
    sweep_table,
)
from bibletensor.alignment.kernels.trial_blocks import hmm_trial_inputs
from bibletensor.runtime.triton_jit import jit

TRIAL_JUMP_UNIT = 1 << 30  # The twin and the kernels round at different places, and so fine a unit hides that.


@jit
def _agreement_kernel(
    table, row_count, lengths, posteriors, cell_count, pairs, linked, best_positions, best_weights, best_pairs
):
    """Write the sum and the best of each slot's links."""
    row, slots, is_slot, _, _, first_cells, other_lengths = locate_slots(table, row_count, lengths)
    other_stride = tl.load(row + OTHER_STRIDE)
    low_bits = position_bits(row)
    best = tl.zeros([SWEEP_SLOTS], tl.int32) + low_bits
    total = tl.zeros([SWEEP_SLOTS], tl.float32)
    longest = tl.max(other_lengths, 0)
    other = 0
    while other < longest:
        is_cell = other < other_lengths
        forward = posteriors + first_cells + other * other_stride
        link = tl.sqrt(tl.load(forward, is_cell, 0.0) * tl.load(forward + cell_count, is_cell, 0.0))
        total += link
        best = better(best, link, other, low_bits)
        other += 1
    tl.store(linked + slots, total, is_slot)
    partners = store_best(best, low_bits, best_positions, best_weights, slots, is_slot)
    tl.store(best_pairs + slots, tl.load(pairs + first_cells + partners * other_stride, is_slot, 0), is_slot)


def hmm_step(inputs: StepInputs, jump_unit: int) -> StepLinks:
    """Launch a scan for each variant that the group's widths need, and then the sweep."""
    group, _, (source, target) = inputs
    counts = inputs.cell_counts()
    cell_count = len(counts)
    scales, inverse_nulls = torch.cat([source.scales, target.scales, source.inverse_nulls, target.inverse_nulls]).chunk(
        2
    )
    weights = torch.cat([source.jumps, target.jumps])
    lengths = torch.cat(group.lengths)
    posteriors, departures = counts.new_empty(2, 2 * cell_count)
    jump_counts = torch.zeros_like(weights, dtype=torch.int64)
    log_odds = counts.new_empty(len(lengths))
    arguments = (
        lengths, counts, cell_count, scales, inverse_nulls, weights,
        posteriors, departures, torch.empty_like(scales), jump_counts, log_odds, float(jump_unit),
    )  # fmt: skip

    rows_by_variant: defaultdict[Variant | None, list[Row]] = defaultdict(list)
    for row in list_rows(group.shapes):
        rows_by_variant[next((variant for variant in VARIANTS if row.width <= variant.positions), None)].append(row)
    for variant, rows in rows_by_variant.items():
        table = make_table(rows, partial(_program_count, variant), counts.device)
        if variant is None:
            slot_vectors = counts.new_empty(SLOT_VECTORS.value * len(scales))
            banded_kernel[table.grid](table.rows, table.row_count, *arguments, slot_vectors)
        else:
            sizes = (variant.positions, variant.lanes)
            resident_kernel[table.grid](table.rows, table.row_count, *arguments, *sizes, num_warps=variant.warps)

    linked = torch.empty_like(scales)
    best = empty_best_links(group.pairs, linked)
    table = sweep_table(group)
    _agreement_kernel[table.grid](
        table.rows, table.row_count, lengths, posteriors, cell_count, group.pairs, linked, *best
    )
    slots = BothSides(source.scales, target.scales)
    jumps = BothWays(*jump_counts.chunk(2)) if jump_unit else None
    return StepLinks(split_sides(linked, slots), split_best_links(best, slots), BothWays(*log_odds.chunk(2)), jumps)


def _program_count(variant: Variant | None, row: Row) -> int:
    if variant is None:
        return row.columns
    return row.columns // row.tile * -(-row.tile // variant.lanes)


def from_fixed_point(counts: Tensor) -> Tensor:
    """Turn a trial's counts of jumps into floats."""
    return counts / TRIAL_JUMP_UNIT


def trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which the kernels must match their twin.

    They have each variant, several tiles, a tile of several programs, and a verse that needs several banded products.
    """
    shapes = [BlockShape(7, 18, 6, 3), BlockShape(35, 2, 20, 20), BlockShape(3, 600, 3, 3), BlockShape(70, 2, 2, 2)]
    return [
        (hmm_trial_inputs(device, shapes), TRIAL_JUMP_UNIT),
        (hmm_trial_inputs(device, [BlockShape(1, 1, 2, 1), BlockShape(4, 5, 3, 3)]), 0),
    ]
