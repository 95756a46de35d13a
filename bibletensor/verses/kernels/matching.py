"""The best monotone matching in one launch. A program fills one book's table row by row, and then walks back."""

from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from bibletensor.runtime.triton_jit import jit
from bibletensor.verses.scoring import NO_MATCH

LANES = tl.constexpr(512)  # A row is taken this many columns at a time.
UNMATCHED = tl.constexpr(NO_MATCH)
# These are the moves by which a cell gets its best sum.
SKIP_ROW = tl.constexpr(0)
MATCH = tl.constexpr(1)
SKIP_COLUMN = tl.constexpr(2)


@jit
def _greater(first, second):
    return tl.maximum(first, second)


@jit
def _matching_kernel(gains, two_rows, moves, matches, row_count, column_count):
    book = tl.program_id(0).to(tl.int64)
    width = column_count + 1
    gains += book * row_count * column_count
    two_rows += book * 2 * width
    moves += book * row_count * width
    matches += book * row_count

    row = tl.zeros([], tl.int64)
    while row < row_count:
        previous = two_rows + (row % 2) * width
        current = two_rows + (1 - row % 2) * width
        best_so_far = tl.zeros([], tl.float32)  # No sum is below 0, which is that of matching nothing.
        start = 0
        while start < width:
            columns = start + tl.arange(0, LANES)
            is_column = columns < width
            can_match = is_column & (columns > 0)
            without_match = tl.load(previous + columns, is_column, 0.0)
            gain = tl.load(gains + row * column_count + columns - 1, can_match, 0.0)
            with_match = tl.load(previous + columns - 1, can_match, 0.0) + gain
            ending_here = tl.maximum(with_match, without_match)
            best = tl.maximum(tl.associative_scan(ending_here, 0, _greater), best_so_far)
            move = tl.where(ending_here < best, SKIP_COLUMN, tl.where(with_match > without_match, MATCH, SKIP_ROW))
            tl.store(current + columns, best, is_column)
            tl.store(moves + row * width + columns, move.to(tl.int8), is_column)
            best_so_far = tl.max(best, 0)
            start += LANES
        tl.debug_barrier()  # Each lane reads what its neighbour wrote.
        row += 1

    column = tl.zeros([], tl.int64) + column_count
    while row > 0:
        taken = tl.load(moves + (row - 1) * width + column)
        column -= (taken != SKIP_ROW).to(tl.int64)
        tl.store(matches + row - 1, tl.where(taken == MATCH, column, UNMATCHED), taken != SKIP_COLUMN)
        row -= (taken != SKIP_COLUMN).to(tl.int64)


def best_monotone_matching(gains: Tensor) -> Tensor:
    """Launch the kernel."""
    book_count, row_count, column_count = gains.shape
    two_rows = gains.new_zeros(book_count, 2, column_count + 1)
    moves = gains.new_empty(book_count, row_count, column_count + 1, dtype=torch.int8)
    matches = gains.new_empty(book_count, row_count, dtype=torch.int64)
    _matching_kernel[(book_count,)](gains.contiguous(), two_rows, moves, matches, row_count, column_count)
    return matches


def trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which the kernel must match its twin: many ties, and rows of several stretches."""
    generator = torch.Generator().manual_seed(0)
    tied = torch.randint(-1, 3, (2, 5, 4), generator=generator).float()
    wide = torch.randn(1, 3, LANES.value + 8, generator=generator)
    wide[0, -1, -3] = 9
    return [(tied.to(device),), (wide.to(device),)]
