"""Forward-backward for verses of ordinary length, whose beliefs and jump matrix never leave the chip.

A program takes one direction of LANES neighbouring columns of a tile, so a step is one matrix product. The row's own
language is the given one. `hmm.scan` has the equations, but unlike the twin this rescales at every step.
"""

from typing import NamedTuple

import triton.language as tl

from bibletensor.alignment.kernels.jump_weights import PRECISION, count_jumps, jump_zero, weight_of
from bibletensor.alignment.kernels.tables import (
    COLUMNS,
    FIRST_CELL,
    FIRST_COLUMN,
    FIRST_SLOT,
    LANGUAGE,
    OTHER_FIRST_COLUMN,
    OTHER_FIRST_SLOT,
    OTHER_STRIDE,
    STRIDE,
    TILE,
    locate,
)
from bibletensor.runtime.triton_jit import jit


class Variant(NamedTuple):
    """The sizes that the kernel is compiled for."""

    positions: int
    lanes: int
    warps: int


# These were the fastest on an H100.
VARIANTS = (Variant(16, 32, 1), Variant(32, 32, 2), Variant(64, 16, 4), Variant(128, 16, 8))


@jit
def resident_kernel(  # type: ignore[no-untyped-def]
    table, row_count, lengths, counts, cell_count, scales, inverse_nulls, all_weights,
    posteriors, departures, rescalings, jump_counts, log_odds, jump_unit,
    POSITIONS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """Write the posteriors of the cells that are not padding, and the verses' log odds, and count the jumps."""
    row, program = locate(table, row_count)
    tile = tl.load(row + TILE)
    tile_number = program // tl.cdiv(tile, LANES)
    in_tile = program % tl.cdiv(tile, LANES) * LANES + tl.arange(0, LANES)[None, :]
    columns = tile_number * tile + in_tile
    is_column = in_tile < tile
    column_count = tl.load(row + COLUMNS)
    given_lengths = tl.load(lengths + tl.load(row + FIRST_COLUMN) + columns, is_column, 0)
    step_count = tl.max(tl.load(lengths + tl.load(row + OTHER_FIRST_COLUMN) + columns, is_column, 0))

    positions = tl.arange(0, POSITIONS)[:, None]
    is_token = positions < given_lengths
    first_cells = tl.load(row + FIRST_CELL) + positions * tl.load(row + STRIDE) + columns
    step_stride = tl.load(row + OTHER_STRIDE)
    first_emitted = tl.load(row + OTHER_FIRST_SLOT) + columns
    posteriors += tl.load(row + LANGUAGE) * cell_count
    departures += tl.load(row + LANGUAGE) * cell_count
    weights = all_weights + jump_zero(row, tile_number)
    jumps = positions - tl.arange(0, POSITIONS)[None, :]  # From the position of the column to that of the row.

    ends = tl.maximum(given_lengths, 1)  # An empty column gets a position, so that nothing is divided by 0.
    totals = tl.dot(weight_of(weights, -jumps), (positions < ends).to(tl.float32), input_precision=PRECISION)
    factors = tl.load(scales + tl.load(row + FIRST_SLOT) + positions * column_count + columns, is_token, 0.0) / totals
    arrival = tl.where(positions < ends, weight_of(weights, positions + 1), 0.0)
    arrival /= tl.sum(arrival, 0)[None, :]
    departure = arrival / totals

    # The forward pass leaves each cell's odds times its arrival, which only lacks beta to be its posterior.
    matrix = weight_of(weights, jumps)
    verse_log_odds = tl.zeros([1, LANES], tl.float32)
    step = 0
    while step < step_count:
        cells = first_cells + step * step_stride
        emitted = first_emitted + step * column_count
        odds = tl.load(counts + cells, is_token, 0.0) * factors * tl.load(inverse_nulls + emitted, is_column, 0.0)
        linked = arrival * odds
        tl.store(posteriors + cells, linked, is_token)
        departure += linked
        total = tl.sum(departure, 0)[None, :]
        verse_log_odds += tl.log(total)
        departure *= 1 / total
        tl.store(rescalings + emitted, 1 / total, is_column)
        if jump_unit > 0:
            tl.store(departures + cells, departure, is_token)
        arrival = tl.dot(matrix, departure, input_precision=PRECISION)
        step += 1

    beta = weight_of(weights, ends - positions) * totals
    ending = tl.sum(departure * beta, 0)[None, :]
    verse_log_odds = tl.where(given_lengths > 0, verse_log_odds + tl.log(ending), 0.0)
    tl.store(log_odds + tl.load(row + FIRST_COLUMN) + columns, verse_log_odds, is_column)
    beta /= ending
    tl.debug_barrier()  # Other threads wrote some of what is read next.

    transposed = weight_of(weights, -jumps)
    moves = tl.zeros([POSITIONS, POSITIONS], tl.float32)
    step = step_count - 1
    while step >= 0:
        cells = first_cells + step * step_stride
        emitted = first_emitted + step * column_count
        beta *= tl.load(rescalings + emitted, is_column, 0.0)
        tl.store(posteriors + cells, tl.load(posteriors + cells, is_token, 0.0) * beta, is_token)
        odds = tl.load(counts + cells, is_token, 0.0) * factors * tl.load(inverse_nulls + emitted, is_column, 0.0)
        onward = odds * beta
        if jump_unit > 0:
            earlier = tl.load(departures + cells - step_stride, tl.where(step > 0, is_token, False), 0.0)
            moves = tl.dot(onward, tl.trans(earlier), moves, input_precision=PRECISION)
        beta += tl.dot(transposed, onward, input_precision=PRECISION)
        step -= 1
    if jump_unit > 0:
        count_jumps(jump_counts + jump_zero(row, tile_number), weights, jumps, moves, jump_unit)
