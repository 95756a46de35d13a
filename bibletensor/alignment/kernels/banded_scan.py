"""Forward-backward for long verses, with a program for each verse and direction.

A verse's positions are cut into chunks, which take the lanes that other verses would have. Every chunk has the same
weights from the *window* around it, and every jump from outside its window is a farthest one. So one matrix product
moves the beliefs of CHUNK * LANES positions. Between steps they lie in memory, behind a barrier.
"""

import triton
import triton.language as tl

from bibletensor.alignment.kernels.jump_weights import FARTHEST, PRECISION, count_jumps, jump_zero, weight_of
from bibletensor.alignment.kernels.tables import (
    COLUMNS,
    FIRST_CELL,
    FIRST_COLUMN,
    FIRST_SLOT,
    LANGUAGE,
    OTHER_FIRST_COLUMN,
    OTHER_FIRST_SLOT,
    OTHER_STRIDE,
    OTHER_WIDTH,
    STRIDE,
    TILE,
    WIDTH,
    locate,
)
from bibletensor.runtime.triton_jit import jit

CHUNK = tl.constexpr(32)
LANES = tl.constexpr(16)
WINDOW = tl.constexpr(128)
MARGIN = tl.constexpr((WINDOW.value - CHUNK.value) // 2)  # This must reach FARTHEST.
SLOT_VECTORS = tl.constexpr(5)  # A verse keeps Z, and two steps' betas and onward weights, for each position.


@triton.jit
def _multiply(band, window, total, before, before_weight, after_weight):
    """Multiply by the jump matrix, given the values' total and the sum of those before the first chunk's window.

    Returns:
        The product, and the `before` of the next LANES chunks.
    """
    left_behind = tl.sum(tl.where(tl.arange(0, WINDOW)[:, None] < CHUNK, window, 0.0), 0)
    befores = before + tl.cumsum(left_behind, 0) - left_behind
    afters = tl.maximum(total - befores - tl.sum(window, 0), 0.0)
    from_afar = befores * before_weight + afters * after_weight
    return tl.dot(band, window, input_precision=PRECISION) + from_afar[None, :], before + tl.sum(left_behind, 0)


@triton.jit
def _load_window(values, places, length):
    return tl.load(values + places, (places >= 0) & (places < length), 0.0)


@jit
def banded_kernel(
    table, row_count, lengths, counts, cell_count, scales, inverse_nulls, all_weights,
    posteriors, departures, rescalings, jump_counts, log_odds, jump_unit, slot_vectors,
):  # fmt: skip
    """Do for one verse what `resident_kernel` does for a tile."""
    row, column = locate(table, row_count)
    length = tl.load(lengths + tl.load(row + FIRST_COLUMN) + column)
    step_count = tl.load(lengths + tl.load(row + OTHER_FIRST_COLUMN) + column)
    width = tl.load(row + WIDTH)
    column_count = tl.load(row + COLUMNS)
    stride = tl.load(row + STRIDE)
    step_stride = tl.load(row + OTHER_STRIDE)
    first_emitted = tl.load(row + OTHER_FIRST_SLOT) + column
    own_cells = tl.load(row + LANGUAGE) * cell_count + tl.load(row + FIRST_CELL)
    counts += tl.load(row + FIRST_CELL) + column
    scales += tl.load(row + FIRST_SLOT) + column
    posteriors += own_cells + column
    # In these, a verse's positions are neighbours.
    departures += own_cells + column * width * tl.load(row + OTHER_WIDTH)
    totals = slot_vectors + (tl.load(row + FIRST_SLOT) + column * width) * SLOT_VECTORS
    betas = totals + width
    onwards = betas + 2 * width

    middle = jump_zero(row, column // tl.load(row + TILE))
    weights = all_weights + middle
    far_ahead = tl.load(weights + FARTHEST)
    far_back = tl.load(weights - FARTHEST)
    chunk_starts = CHUNK * tl.arange(0, LANES)[None, :]
    first_positions = chunk_starts + tl.arange(0, CHUNK)[:, None]
    first_places = chunk_starts + tl.arange(0, WINDOW)[:, None] - MARGIN
    jumps = tl.arange(0, CHUNK)[:, None] - tl.arange(0, WINDOW)[None, :] + MARGIN  # From the window to the chunk.

    band = weight_of(weights, -jumps)
    opening_total = 0.0
    before = 0.0
    start = 0
    while start < length:
        positions = start + first_positions
        ones = ((start + first_places >= 0) & (start + first_places < length)).to(tl.float32)
        total, before = _multiply(band, ones, length.to(tl.float32), before, far_back, far_ahead)
        tl.store(totals + positions, total, positions < length)
        opening_total += tl.sum(tl.where(positions < length, weight_of(weights, positions + 1), 0.0))
        start += CHUNK * LANES
    tl.debug_barrier()

    # Departures are stored as they come, and are rescaled when they are read.
    band = weight_of(weights, jumps)
    verse_log_odds = 0.0
    last_total = 1.0
    step = 0
    while step < step_count:
        earlier = departures + (step - 1) * width
        earlier_length = tl.where(step > 0, length, 0)
        inverse_null = tl.load(inverse_nulls + first_emitted + step * column_count)
        step_total = 0.0
        before = 0.0
        start = 0
        while start < length:
            positions = start + first_positions
            is_token = positions < length
            cells = positions * stride + step * step_stride
            total = tl.load(totals + positions, is_token, 1.0)
            window = _load_window(earlier, start + first_places, earlier_length)
            arrival, before = _multiply(band, window, last_total, before, far_ahead, far_back)
            opening = tl.where(is_token, weight_of(weights, positions + 1), 0.0) / opening_total
            arrival = tl.where(step > 0, arrival / last_total, opening)
            stay = tl.where(step > 0, _load_window(earlier, positions, earlier_length) / last_total, opening / total)
            emission = tl.load(counts + cells, is_token, 0.0) * tl.load(
                scales + positions * column_count, is_token, 0.0
            )
            linked = arrival * (emission * inverse_null / total)
            tl.store(posteriors + cells, linked, is_token)
            tl.store(earlier + width + positions, stay + linked, is_token)
            step_total += tl.sum(stay + linked)
            start += CHUNK * LANES
        tl.store(rescalings + first_emitted + step * column_count, 1 / step_total)
        verse_log_odds += tl.log(step_total)
        last_total = step_total
        tl.debug_barrier()
        step += 1

    ending = 0.0
    start = 0
    while start < length:
        positions = start + first_positions
        closing = _load_window(totals, positions, length) * weight_of(weights, length - positions)
        tl.store(betas + step_count % 2 * width + positions, closing, positions < length)
        ending += tl.sum(_load_window(departures + (step_count - 1) * width, positions, length) * closing)
        start += CHUNK * LANES
    ending = tl.where(length > 0, ending / last_total, 1.0)
    tl.store(log_odds + tl.load(row + FIRST_COLUMN) + column, verse_log_odds + tl.log(ending))
    tl.debug_barrier()

    # A step reads the betas and onward weights of the step after it, and writes its own in the other half.
    band = weight_of(weights, -jumps)
    moves = tl.zeros([CHUNK, WINDOW], tl.float32)
    last_total = 0.0
    step = step_count - 1
    while step >= 0:
        is_last = step == step_count - 1
        later = (step + 1) % 2 * width
        emitted = first_emitted + step * column_count
        rescaling = tl.load(rescalings + emitted) / tl.where(is_last, ending, 1.0)
        earlier_rescaling = tl.load(rescalings + emitted - column_count, step > 0, 0.0)
        inverse_null = tl.load(inverse_nulls + emitted)
        step_total = 0.0
        before = 0.0
        start = 0
        while start < length:
            positions = start + first_positions
            is_token = positions < length
            cells = positions * stride + step * step_stride
            window = _load_window(onwards + later, start + first_places, tl.where(is_last, 0, length))
            returns, before = _multiply(band, window, last_total, before, far_back, far_ahead)
            beta = (tl.load(betas + later + positions, is_token, 0.0) + returns) * rescaling
            emission = tl.load(counts + cells, is_token, 0.0) * tl.load(
                scales + positions * column_count, is_token, 0.0
            )
            onward = emission * inverse_null / tl.load(totals + positions, is_token, 1.0) * beta
            tl.store(posteriors + cells, tl.load(posteriors + cells, is_token, 0.0) * beta, is_token)
            tl.store(betas + width - later + positions, beta, is_token)
            tl.store(onwards + width - later + positions, onward, is_token)
            step_total += tl.sum(onward)
            if (jump_unit > 0) & (step > 0):
                window = _load_window(departures + (step - 1) * width, start + first_places, length)
                moves = tl.dot(onward, tl.trans(window * earlier_rescaling), moves, input_precision=PRECISION)
            start += CHUNK * LANES
        last_total = step_total
        tl.debug_barrier()
        step -= 1
    if jump_unit > 0:
        count_jumps(jump_counts + middle, weights, jumps, moves, jump_unit)
