"""The cells of a bitext, in padded blocks, each indexed once into a table of word pairs.

A cell is one (source token, target token) of a verse. Blocks are `[source, target, verse]`: with the
verse innermost, broadcasts and sums along either sentence axis are contiguous vector operations.
Words are renumbered by falling frequency from 1, and word 0 is padding.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt, log
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.corpus.text import Text, offsets_of, ragged_range
from bibletensor.devices import batch_elements, parallel_map

ONE = float(1 << 32)  # an expected count of 1, in fixed point
BAND_GROWTH = 1.15  # a band's longest sentence over its shortest
PADDING_PLACES = (1e4, -1e4)  # so far off the diagonal that a padded cell's prior is exactly 0
DIRECT_MEETINGS = 0.4  # a word pair expected to meet this often gets a slot without a sort


@dataclass(frozen=True)
class Side:
    """One language's tokens as slots: each block's padded `[position, verse]` grid, flattened and joined."""

    axis: int  # of a block: 0 for the source, 1 for the target
    shapes: list[tuple[int, ...]]  # each block's grid, shaped to broadcast against its cells
    words: Tensor  # [slot]
    places: Tensor  # [slot] (position + 1) / length
    token_slots: Tensor  # [token]
    word_counts: Tensor  # [word] falling, after the padding's entry
    vocabulary: Tensor  # [word - 1] its id in the text

    def split(self, values: Tensor) -> list[Tensor]:
        """Per-slot values as one view for each block."""
        pieces = values.split([source * target * verse for source, target, verse in self.shapes])
        return [piece.view(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def join(self, pieces: Sequence[Tensor]) -> Tensor:
        """Per-block slot values, in token order."""
        return torch.cat([piece.reshape(-1) for piece in pieces]).index_select(0, self.token_slots)


@dataclass(frozen=True)
class Cells:
    sides: tuple[Side, Side]
    blocks: list[Tensor]  # [source, target, verse] int32 index of each cell's word pair
    pair_words: tuple[Tensor, Tensor]  # [pair] its source and target word; some pairs never meet


class BlockShape(NamedTuple):
    source: int
    target: int
    verse: int


def best_positions(weights: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """The argmax and maximum of a block's non-negative weights along an axis. Overwrites the weights.

    Such floats order as their bits do. Writing the position into the lowest bits turns the slow argmax into a
    vectorised maximum, and gives ties to the leftmost word.
    """
    width = weights.shape[axis]
    mask = (1 << width.bit_length()) - 1
    positions = torch.arange(width, dtype=torch.int32, device=weights.device).view(-1, *[1] * (2 - axis))
    best = weights.view(torch.int32).bitwise_or_(mask).sub_(positions).amax(axis, keepdim=True)
    return mask - (best & mask), (best & ~mask).view(torch.float32)


def plan_blocks(source_lengths: Tensor, target_lengths: Tensor) -> tuple[Tensor, list[BlockShape]]:
    """An order of the verses, and the blocks that take them in turn with little padding."""
    budget = batch_elements(source_lengths.device)
    band = (source_lengths.double().log() / log(BAND_GROWTH)).long()
    order = (band * (1 << 20) + target_lengths).argsort(stable=True)
    sources, targets = (lengths[order].cpu().numpy() for lengths in (source_lengths, target_lengths))
    shapes, start = [], 0
    for end in band[order].unique_consecutive(return_counts=True)[1].cumsum(0).tolist():
        width = int(sources[start:end].max())
        while start < end:
            shortest = int(targets[start])
            # Padding is allowed to grow until it costs about what a further block would.
            longest = shortest + max(shortest // 6, isqrt(budget // width) // 8)
            fitting = int(targets[start:end].searchsorted(longest, side="right"))
            verses = min(fitting, max(1, budget // (width * shortest)))
            shapes.append(BlockShape(width, int(targets[start + verses - 1]), verses))
            start += verses
    return order, shapes


def _lay_out(text: Text, axis: int, order: Tensor, shapes: list[BlockShape]) -> Side:
    device = text.device
    widths = torch.tensor([shape[axis] for shape in shapes], device=device)
    verses = torch.tensor([shape.verse for shape in shapes], device=device)
    block_starts = offsets_of(widths * verses)
    rank = order.argsort()
    first_slots = ragged_range(block_starts[:-1], verses)[rank]
    strides = verses.repeat_interleave(verses)[rank]

    verse, positions = text.sentence_ids(), text.positions()
    token_slots = first_slots.index_select(0, verse) + positions * strides.index_select(0, verse)
    counts, by_frequency = text.word_counts().sort(descending=True, stable=True)
    renumbering = (by_frequency.argsort() + 1).int()
    words = torch.zeros(int(block_starts[-1]), dtype=torch.int32, device=device)
    places = torch.full_like(words, PADDING_PLACES[axis], dtype=torch.float32)
    return Side(
        axis,
        [(shape.source, 1, shape.verse) if axis == 0 else (1, shape.target, shape.verse) for shape in shapes],
        words.scatter_(0, token_slots, renumbering.index_select(0, text.tokens)),
        places.scatter_(0, token_slots, (positions + 1) / text.lengths.index_select(0, verse)),
        token_slots,
        torch.nn.functional.pad(counts[counts > 0], (1, 0)),
        by_frequency[counts > 0],
    )


def _direct_widths(source: Side, target: Side, verse_count: int) -> Tensor:
    """[source word] how many of the first target words it has direct slots for: a staircase."""
    least_count = DIRECT_MEETINGS * verse_count / source.word_counts
    widths = 1 + torch.searchsorted(-target.word_counts[1:].float(), -least_count, right=True)
    widths[0] = len(target.word_counts)
    return widths


def index_cells(source: Text, target: Text) -> Cells:
    """Index a bitext with no empty sentence.

    Most cells pair two words frequent enough to be addressed as `row start + target word`.
    Only the rest are sorted.
    """
    device = source.device
    order, shapes = plan_blocks(source.lengths, target.lengths)
    left, right = parallel_map(lambda axis: _lay_out((source, target)[axis], axis, order, shapes), (0, 1), device)
    widths = _direct_widths(left, right, source.sentence_count)
    row_starts = offsets_of(widths)
    direct_count, column_bits = int(row_starts[-1]), len(right.word_counts).bit_length()
    per_block = zip(
        left.split(left.words),
        left.split(row_starts.int().index_select(0, left.words)),
        left.split(widths.int().index_select(0, left.words)),
        right.split(right.words),
        strict=True,
    )

    def address(block: tuple[Tensor, Tensor, Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        rows, starts, limits, columns = block
        cells = (starts + columns).contiguous()
        rare = (columns >= limits).flatten().nonzero().squeeze(1)
        row = rows.expand_as(cells).take(rare)
        column = columns.expand_as(cells).take(rare)
        return cells, rare, row.long() << column_bits | column

    blocks, rare_cells, rare_keys = zip(*parallel_map(address, list(per_block), device), strict=True)
    keys, by_key = torch.cat(rare_keys).sort()
    pairs, sorted_ids = keys.unique_consecutive(return_inverse=True)
    ids = torch.empty_like(by_key, dtype=torch.int32).scatter_(0, by_key, (sorted_ids + direct_count).int())
    for cells, rare, block_ids in zip(blocks, rare_cells, ids.split(list(map(len, rare_cells))), strict=True):
        cells.view(-1).scatter_(0, rare, block_ids)

    direct_rows = torch.repeat_interleave(widths.int())
    direct_columns = torch.arange(direct_count, dtype=torch.int32, device=device)
    direct_columns -= row_starts.int().index_select(0, direct_rows)
    pair_source = torch.cat([direct_rows, (pairs >> column_bits).int()])
    pair_target = torch.cat([direct_columns, (pairs & (1 << column_bits) - 1).int()])
    return Cells((left, right), list(blocks), (pair_source, pair_target))
