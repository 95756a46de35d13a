"""The table from which each program of a launch reads where its block lies.

A kernel sees a group's source and target values as one array, the source's first. A row of the table is one language
of one block, and its *other* language is the one across the cells.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from bibletensor.alignment.blocks import MOST_GROUP_BLOCKS, BlockShape
from bibletensor.alignment.directions import LANGUAGES, SOURCE, BothSides
from bibletensor.alignment.groups import BlockGroup
from bibletensor.runtime.triton_jit import upload


class Row(NamedTuple):
    """One language of one block."""

    language: int
    width: int
    other_width: int
    columns: int
    tile: int
    first_cell: int
    stride: int  # From one position to the next, the cells lie this far apart.
    other_stride: int
    first_slot: int
    other_first_slot: int
    first_column: int
    other_first_column: int
    first_tile: int


# In the table, a row ends with the number of its first program.
(
    LANGUAGE, WIDTH, OTHER_WIDTH, COLUMNS, TILE, FIRST_CELL, STRIDE, OTHER_STRIDE, FIRST_SLOT, OTHER_FIRST_SLOT,
    FIRST_COLUMN, OTHER_FIRST_COLUMN, FIRST_TILE, FIRST_PROGRAM, ROW_SIZE,
) = map(tl.constexpr, range(len(Row._fields) + 2))  # fmt: skip
MOST_ROWS = tl.constexpr(len(LANGUAGES) * MOST_GROUP_BLOCKS)
SWEEP_SLOTS = tl.constexpr(256)  # A program of a sweep takes this many neighbouring slots.


class Table(NamedTuple):
    """A launch's rows on the device, and how many programs they need."""

    rows: Tensor
    row_count: int
    grid: tuple[int]


def list_rows(shapes: Sequence[BlockShape]) -> list[Row]:
    """List both languages of each block. Those whose programs run longest come first, so that they start first."""
    rows = []
    cell = 0
    slots = [0, sum(shape.slot_count(SOURCE) for shape in shapes)]
    columns = [0, sum(shape.verse for shape in shapes)]
    tiles = [0, sum(shape.tile_count for shape in shapes)]
    for shape in shapes:
        strides = (shape.target * shape.verse, shape.verse)
        for own, other in (LANGUAGES, LANGUAGES[::-1]):
            sizes = (shape[own], shape[other], shape.verse, shape.tile)
            starts = (slots[own], slots[other], columns[own], columns[other], tiles[own])
            rows.append(Row(own, *sizes, cell, strides[own], strides[other], *starts))
        cell += shape.cell_count
        for language in LANGUAGES:
            slots[language] += shape.slot_count(language)
            columns[language] += shape.verse
            tiles[language] += shape.tile_count
    return sorted(rows, key=lambda row: -row.other_width)


def make_table(rows: Iterable[Row], program_count: Callable[[Row], int], device: torch.device) -> Table:
    """Number the programs of these rows, given how many a row needs."""
    numbered = []
    programs = 0
    for row in rows:
        numbered.append((*row, programs))
        programs += program_count(row)
    return Table(upload(numbered, device), len(numbered), (programs,))


def sweep_table(group: BlockGroup) -> Table:
    """Return the table of a kernel that starts with `locate_slots`."""

    def program_count(row: Row) -> int:
        return -(-row.width * row.columns // SWEEP_SLOTS.value)

    return make_table(list_rows(group.shapes), program_count, group.pairs.device)


def split_sides(values: Tensor, like: Iterable[Tensor]) -> BothSides[Tensor]:
    """Cut a kernel's array into the source's and the target's part, which are as long as two other tensors."""
    return BothSides(*values.split([len(part) for part in like]))


@triton.jit
def locate(table, row_count):
    """Return a pointer to this program's row, and the program's number among those of the row."""
    numbers = tl.arange(0, MOST_ROWS)
    first_programs = tl.load(table + numbers * ROW_SIZE + FIRST_PROGRAM, numbers < row_count, 0)
    has_begun = (numbers < row_count) & (first_programs <= tl.program_id(0))
    row = table + (tl.sum(has_begun.to(tl.int32), 0) - 1) * ROW_SIZE
    return row, tl.program_id(0) - tl.load(row + FIRST_PROGRAM)


@triton.jit
def locate_slots(table, row_count, lengths):
    """Find the slots of a program that sweeps over the other language's positions.

    Returns:
        The row. Then for each slot: its number, whether it exists, its position, its column in the block, its first
        cell, and how many tokens the other language has there, which is 0 if the slot is padding.
    """
    row, program = locate(table, row_count)
    column_count = tl.load(row + COLUMNS)
    in_block = program * SWEEP_SLOTS + tl.arange(0, SWEEP_SLOTS)
    positions = in_block // column_count
    columns = in_block % column_count
    is_slot = positions < tl.load(row + WIDTH)
    is_token = positions < tl.load(lengths + tl.load(row + FIRST_COLUMN) + columns)
    other_lengths = tl.load(lengths + tl.load(row + OTHER_FIRST_COLUMN) + columns, is_token, 0)
    first_cells = tl.load(row + FIRST_CELL) + positions * tl.load(row + STRIDE) + columns
    return row, tl.load(row + FIRST_SLOT) + in_block, is_slot, positions, columns, first_cells, other_lengths
