"""Sorting verses by their two lengths into padded blocks, with a verse to a column."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import log
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Int, Shaped
from torch import Tensor

from bibletensor.corpus.text import offsets_of, ragged_range
from bibletensor.runtime.devices import batch_elements, is_wide
from bibletensor.runtime.keys import pack_key, unpack_key

# Tight blocks. From one band of verses to the next, the source length plus BAND_OFFSET grows by BAND_GROWTH.
BAND_GROWTH = 1.12
BAND_OFFSET = 10
BLOCK_COST = 20_000  # A further block costs about as much time as this many cells of padding.

# Tiled blocks. Each side of a verse is padded to the next of these widths. More widths would mean more launches.
TILE_WIDTHS = (8, 16, 24, 32, 48, 64, 128, 400, 1024, 2048, 4096)
TILE_CELLS = 1 << 17  # A tile has about this many cells at most, unless one verse has more.
MOST_TILE_COLUMNS = 32
VECTOR_COLUMNS = 16  # A tile that is at least this wide is a multiple of it, and so fills a kernel's lanes.
WIDTH_BITS = TILE_WIDTHS[-1].bit_length()
MOST_GROUP_BLOCKS = 128
GROUP_FACTOR = 2  # A group has up to this many times the cells of the largest block.


class BlockShape(NamedTuple):
    """The sizes of a block's three axes, and of its tiles."""

    source: int
    target: int
    verse: int
    tile: int  # Each run of this many columns is a tile, and belongs to one member of the batch.

    @property
    def cell_count(self) -> int:
        """How many cells the block has, with its padding."""
        return self.source * self.target * self.verse

    @property
    def tile_count(self) -> int:
        """How many tiles the block has."""
        return self.verse // self.tile

    def slot_count(self, language: int) -> int:
        """Return how many slots one language has in the block."""
        return self[language] * self.verse


class Layout(NamedTuple):
    """Where the verses of a batch lie. Columns are numbered through all the blocks, and some may be empty."""

    groups: list[list[BlockShape]]
    columns: Int[Tensor, "verse"]  # Each verse's column.
    members: Int[Tensor, "column"]  # The member that each column belongs to.

    @property
    def shapes(self) -> list[BlockShape]:
        """The blocks of all the groups."""
        return [shape for group in self.groups for shape in group]

    def split(self, values: Shaped[Tensor, "item ..."], size: Callable[[BlockShape], int]) -> Sequence[Tensor]:
        """Cut values into those of each group, given how many of them a block has."""
        return values.split([sum(map(size, group)) for group in self.groups])

    def split_columns(self, values: Shaped[Tensor, "column"]) -> Sequence[Shaped[Tensor, "group_column"]]:
        """Cut the columns' values into those of each group."""
        return self.split(values, lambda shape: shape.verse)


def plan_blocks(
    source_lengths: Int[Tensor, "verse"], target_lengths: Int[Tensor, "verse"], verse_counts: list[int]
) -> Layout:
    """Lay out a batch, given the lengths of all its verses and how many verses each member has."""
    if len(verse_counts) == 1 and not is_wide(source_lengths.device):
        return _tight_blocks(source_lengths, target_lengths)
    members = torch.repeat_interleave(source_lengths.new_tensor(verse_counts), output_size=len(source_lengths))
    return _tiled_blocks(source_lengths, target_lengths, members)


def _tight_blocks(source_lengths: Int[Tensor, "verse"], target_lengths: Int[Tensor, "verse"]) -> Layout:
    """Lay out one bitext with little padding, in blocks that fit a CPU's cache. Each block is a single tile."""
    most_cells = batch_elements(source_lengths.device)
    bands = ((source_lengths + BAND_OFFSET).double().log() / log(BAND_GROWTH)).long()
    order = pack_key(bands, target_lengths).argsort(stable=True)
    _, band_sizes = bands[order].unique_consecutive(return_counts=True)
    band_starts = band_sizes.cumsum(0).tolist()[:-1]
    source_bands = np.split(source_lengths[order].cpu().numpy(), band_starts)
    target_bands = np.split(target_lengths[order].cpu().numpy(), band_starts)
    shapes = []
    for sources, targets in zip(source_bands, target_bands, strict=True):
        shapes += _cut_band(sources, targets, most_cells)
    groups = _group_blocks(shapes, GROUP_FACTOR * most_cells)
    return Layout(groups, columns=order.argsort(), members=torch.zeros_like(order))


def _cut_band(
    sources: Int[np.ndarray, "verse"], targets: Int[np.ndarray, "verse"], most_cells: int
) -> list[BlockShape]:
    """Cut verses of like source length, in rising order of target length, into blocks."""
    width = int(sources.max())
    shapes = []
    while len(targets):
        # These are the cells, and the padding among them, of a block that ends at each verse.
        cells = width * targets * np.arange(1, len(targets) + 1)
        padding = cells - width * targets.cumsum()
        size = max(1, int(min(padding.searchsorted(BLOCK_COST), cells.searchsorted(most_cells))))
        shapes.append(
            BlockShape(source=int(sources[:size].max()), target=int(targets[size - 1]), verse=size, tile=size)
        )
        sources = sources[size:]
        targets = targets[size:]
    return shapes


def _tiled_blocks(
    source_lengths: Int[Tensor, "verse"], target_lengths: Int[Tensor, "verse"], members: Int[Tensor, "verse"]
) -> Layout:
    """Lay out any number of bitexts in few large blocks.

    A bucket is the verses of one member that have the same padded widths, and it fills whole tiles. So a member's
    tiles, and with them its rounding, depend neither on the other members nor on the size of a block. Blocks are in
    order of their longer side, so that the few long verses share a group, and wait for each other only once.
    """
    widths = source_lengths.new_tensor(TILE_WIDTHS)
    padded_sources = widths[torch.searchsorted(widths, source_lengths)]
    padded_targets = widths[torch.searchsorted(widths, target_lengths)]
    block_keys = pack_key(padded_sources.maximum(padded_targets), padded_sources, padded_targets, bits=WIDTH_BITS)
    sorted_keys, order = pack_key(block_keys, members).sort(stable=True)

    bucket_keys, bucket_sizes = sorted_keys.unique_consecutive(return_counts=True)
    bucket_blocks, bucket_members = unpack_key(bucket_keys, 2)
    _, bucket_sources, bucket_targets = unpack_key(bucket_blocks, 3, bits=WIDTH_BITS)
    tiles = (TILE_CELLS // (bucket_sources * bucket_targets)).clamp_(1, MOST_TILE_COLUMNS)
    tiles = torch.where(tiles >= VECTOR_COLUMNS, tiles - tiles % VECTOR_COLUMNS, tiles)
    bucket_columns = (bucket_sizes + tiles - 1) // tiles * tiles

    # The buckets of equal widths make one block, which is cut up if it is too large.
    block_columns: Counter[tuple[int, int, int]] = Counter()
    for source, target, tile, count in torch.stack([bucket_sources, bucket_targets, tiles, bucket_columns], 1).tolist():
        block_columns[source, target, tile] += count
    most_cells = batch_elements(members.device)
    shapes = []
    for (source, target, tile), count in block_columns.items():
        shapes += _cut_block(BlockShape(source, target, count, tile), most_cells)

    sorted_columns = ragged_range(offsets_of(bucket_columns)[:-1], bucket_sizes, len(order))
    return Layout(
        groups=_group_blocks(shapes, GROUP_FACTOR * most_cells),
        columns=torch.empty_like(order).scatter_(0, order, sorted_columns),
        members=bucket_members.repeat_interleave(bucket_columns, output_size=block_columns.total()),
    )


def _group_blocks(shapes: list[BlockShape], most_cells: int) -> list[list[BlockShape]]:
    """Group blocks from the last one back, into at most `most_cells` cells or a single block."""
    groups: list[list[BlockShape]] = []
    filled = 0
    for shape in reversed(shapes):
        if not groups or filled + shape.cell_count > most_cells or len(groups[0]) == MOST_GROUP_BLOCKS:
            groups.insert(0, [])
            filled = 0
        groups[0].insert(0, shape)
        filled += shape.cell_count
    return groups


def _cut_block(shape: BlockShape, most_cells: int) -> list[BlockShape]:
    """Cut a block between its tiles, into parts of at most `most_cells` cells or of a single tile."""
    step = max(1, most_cells // (shape.source * shape.target * shape.tile)) * shape.tile
    return [shape._replace(verse=min(step, shape.verse - start)) for start in range(0, shape.verse, step)]
