"""Sorting verses by their two lengths into padded blocks, a verse to a column.

Several bitexts may share blocks. They are the members of a batch, and each is aligned as if it were alone.
"""

from math import log
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bibletensor.corpus.text import offsets_of, ragged_range
from bibletensor.runtime.devices import batch_elements, is_wide

BAND_GROWTH, BAND_OFFSET = 1.12, 10  # from band to band, source length plus the offset grows by this factor
BLOCK_COST = 20_000  # in cells: padding may grow until it costs about what a further block would
TILE_WIDTHS = (4, 8, 12, 16, 20, 24, 32, 40, 48, 64, 96, 128, 192, 256, 400, 512, 1024, 2048, 4096)
TILE_CELLS = 1 << 14


class BlockShape(NamedTuple):
    source: int
    target: int
    verse: int
    tile: int  # each run of this many columns belongs to one member


class Layout(NamedTuple):
    shapes: list[BlockShape]
    columns: Tensor  # [verse] its place among the columns of all blocks; a column may be left empty
    members: Tensor  # [column]


def tight_blocks(source_lengths: Tensor, target_lengths: Tensor) -> Layout:
    """For one bitext: little padding, in blocks that fit a CPU's cache."""
    budget = batch_elements(source_lengths.device)
    band = ((source_lengths + BAND_OFFSET).double().log() / log(BAND_GROWTH)).long()
    order = (band * (1 << 20) + target_lengths).argsort(stable=True)
    sources, targets = (lengths[order].cpu().numpy() for lengths in (source_lengths, target_lengths))
    shapes, start = [], 0
    for end in band[order].unique_consecutive(return_counts=True)[1].cumsum(0).tolist():
        width = int(sources[start:end].max())
        while start < end:
            lengths = targets[start:end]
            cells = width * lengths * np.arange(1, len(lengths) + 1)  # of a block that ends at each verse
            padding = cells - width * lengths.cumsum()
            verses = max(1, int(min(padding.searchsorted(BLOCK_COST), cells.searchsorted(budget))))
            shapes.append(
                BlockShape(int(sources[start : start + verses].max()), int(lengths[verses - 1]), verses, verses)
            )
            start += verses
    return Layout(shapes, order.argsort(), torch.zeros_like(order))


def tiled_blocks(source_lengths: Tensor, target_lengths: Tensor, members: Tensor) -> Layout:
    """For any number of bitexts. A member's tiles do not depend on the others, or on the size of a block."""
    ladder, budget = source_lengths.new_tensor(TILE_WIDTHS), batch_elements(members.device)
    sources, targets = (ladder[torch.searchsorted(ladder, lengths)] for lengths in (source_lengths, target_lengths))
    keys, order = (sources << 40 | targets << 20 | members).sort(stable=True)
    keys, sizes = keys.unique_consecutive(return_counts=True)
    widths = torch.stack([keys >> 40, keys >> 20 & (1 << 20) - 1])
    tiles = (TILE_CELLS // widths.prod(0)).clamp_(1, 64)
    tiles = torch.where(tiles >= 8, tiles & ~7, tiles)
    padded = (sizes + tiles - 1) // tiles * tiles
    starts, first = offsets_of(padded), offsets_of((keys >> 20).unique_consecutive(return_counts=True)[1])
    classes, shapes = torch.stack([*widths[:, first[:-1]], starts[first].diff(), tiles[first[:-1]]]), []
    for source, target, columns, tile in classes.T.tolist():
        step = max(1, budget // (source * target * tile)) * tile
        shapes += [BlockShape(source, target, min(step, columns - start), tile) for start in range(0, columns, step)]
    places = torch.empty_like(order).scatter_(0, order, ragged_range(starts[:-1], sizes))
    return Layout(shapes, places, (keys & (1 << 20) - 1).repeat_interleave(padded))


def plan_blocks(source_lengths: Tensor, target_lengths: Tensor, verse_counts: list[int]) -> Layout:
    """From the lengths of all members' verses, and how many each member has."""
    if len(verse_counts) == 1 and not is_wide(source_lengths.device):
        return tight_blocks(source_lengths, target_lengths)
    members = torch.repeat_interleave(source_lengths.new_tensor(verse_counts))
    return tiled_blocks(source_lengths, target_lengths, members)
