"""The cells of a batch of bitexts, in padded blocks, each indexed once into a table of word pairs.

A cell is one (source token, target token) of a verse. Blocks are `[source, target, verse]`: with the
verse innermost, broadcasts and sums along either sentence axis are contiguous vector operations.
Each member of the batch has its own run of word numbers: one for padding, then its words by falling frequency.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple, Self, TypeVar

import torch
from torch import Tensor

from bibletensor.alignment.blocks import Layout, plan_blocks
from bibletensor.corpus.text import Text, offsets_of, ragged_range, run_sums
from bibletensor.runtime.devices import parallel_map, shard_count

Result = TypeVar("Result")

ONE = float(1 << 32)  # an expected count of 1, in fixed point
PADDING_PLACES = (1e4, -1e4)  # so far off the diagonal that a padded cell's prior is exactly 0
DIRECT_MEETINGS = 0.7  # a word pair expected to meet this often gets a slot without a sort
POOL = 512  # numbers for pruned pairs: additions to just one would wait for each other
MOST_SHARDS = 4  # each has a table of counts


class Lexicon(NamedTuple):
    counts: Tensor  # [word] 0 for padding
    members: Tensor  # [word]
    offsets: Tensor  # [member + 1] each member's padding word, then the end
    ids: Tensor  # [word] its id in its text, -1 for padding


@dataclass(frozen=True)
class Side:
    """One language's tokens as slots: each block's padded `[position, verse]` grid, flattened and joined."""

    shapes: list[tuple[int, ...]]  # each block's grid, shaped to broadcast against its cells
    words: Tensor  # [slot]
    places: Tensor  # [slot] (position + 1) / length
    token_slots: Tensor  # [token]
    token_offsets: Tensor  # [member + 1]
    lengths: Tensor  # [verse]
    lexicon: Lexicon

    def split(self, values: Tensor) -> list[Tensor]:
        """Per-slot values as one view for each block."""
        pieces = values.split([source * target * verse for source, target, verse in self.shapes])
        return [piece.view(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def in_token_order(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.token_slots)

    def member_sums(self, values: Tensor) -> Tensor:
        """[member] the sum of its per-slot integers, which are 0 for padding."""
        if len(self.token_offsets) == 2:
            return values.sum(0, keepdim=True)
        return run_sums(self.in_token_order(values), self.token_offsets)


@dataclass(frozen=True)
class Cells:
    sides: tuple[Side, Side]
    layout: Layout
    blocks: list[Tensor]  # [source, target, verse] int32 index of each cell's word pair
    pair_words: tuple[Tensor, Tensor]  # [pair] its source and target word; some pairs never meet

    @property
    def device(self) -> torch.device:
        return self.layout.members.device

    @property
    def member_count(self) -> int:
        return len(self.sides[0].token_offsets) - 1

    def by_column(self, values: Tensor) -> Sequence[Tensor]:
        """Per-member values as [verse, ...] for each block."""
        return values.index_select(0, self.layout.members).split([shape.verse for shape in self.layout.shapes])

    def count_tables(self) -> Tensor:
        """[shard, pair] zeros."""
        shards = shard_count(self.device, min(MOST_SHARDS, len(self.blocks)))
        tables = torch.empty(shards, len(self.pair_words[0]), dtype=torch.int64, device=self.device)
        list(parallel_map(Tensor.zero_, tables.unbind(), self.device))
        return tables

    def pruned(self, kept: Tensor) -> Self:
        """With only these pairs, numbered from POOL; the others share the numbers below. Overwrites the blocks."""
        numbers = torch.arange(len(self.pair_words[0]), dtype=torch.int32, device=self.device).bitwise_and_(POOL - 1)
        numbers.index_copy_(0, kept, torch.arange(POOL, POOL + len(kept), dtype=torch.int32, device=self.device))

        def renumber(block: Tensor) -> None:
            block.view(-1).copy_(numbers.index_select(0, block.view(-1)))

        left, right = (torch.nn.functional.pad(words.index_select(0, kept), (POOL, 0)) for words in self.pair_words)
        list(parallel_map(renumber, self.blocks, self.device))
        return replace(self, pair_words=(left, right))

    def map_blocks(self, function: Callable[[int, Tensor], Result], tables: Tensor) -> list[Result]:
        """Call it with each block's number and its shard's row of `tables`. Shards run side by side."""
        waiting, results = iter(range(len(self.blocks))), dict[int, Result]()

        def work(table: Tensor) -> None:
            results.update({number: function(number, table) for number in waiting})

        list(parallel_map(work, tables.unbind(), self.device))
        return [results[number] for number in range(len(results))]


def join_slots(pieces: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(map(Tensor.flatten, pieces)))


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


def _number_words(texts: Sequence[Text]) -> tuple[Lexicon, Tensor]:
    """Also [token] each token's word."""
    starts = list(accumulate((len(text.words) + 1 for text in texts), initial=0))
    tokens = torch.cat([text.tokens + (start + 1) for text, start in zip(texts, starts, strict=False)])
    counts, padding = tokens.bincount(minlength=starts[-1]), tokens.new_tensor(starts)
    members, ranks = torch.repeat_interleave(padding.diff()), counts.index_fill(0, padding[:-1], len(tokens) + 1)
    order = ((members << 40) - ranks).argsort(stable=True)
    order = order[ranks[order] > 0]
    numbers = torch.empty_like(counts).scatter_(0, order, torch.arange(len(order), device=order.device)).int()
    members = members[order]
    lexicon = Lexicon(counts[order], members, offsets_of(members.bincount()), order - padding[members] - 1)
    return lexicon, numbers.index_select(0, tokens)


def _lay_out(texts: Sequence[Text], lengths: Tensor, axis: int, layout: Layout) -> Side:
    lexicon, token_words = _number_words(texts)
    widths, verses = lengths.new_tensor([(shape[axis], shape.verse) for shape in layout.shapes]).T
    block_starts = offsets_of(widths * verses)
    first_slots = ragged_range(block_starts[:-1], verses)[layout.columns]
    strides = verses.repeat_interleave(verses)[layout.columns]

    verse, positions = torch.repeat_interleave(lengths), ragged_range(torch.zeros_like(lengths), lengths)
    token_slots = strides.index_select(0, verse).mul_(positions).add_(first_slots.index_select(0, verse))
    padding = lexicon.offsets.int()[layout.members].split([shape.verse for shape in layout.shapes])
    words = torch.cat(
        [own.expand(shape[axis], -1).flatten() for own, shape in zip(padding, layout.shapes, strict=True)]
    )
    places = torch.full_like(words, PADDING_PLACES[axis], dtype=torch.float32)
    return Side(
        [(shape.source, 1, shape.verse) if axis == 0 else (1, shape.target, shape.verse) for shape in layout.shapes],
        words.scatter_(0, token_slots, token_words),
        places.scatter_(0, token_slots, positions.float().add_(1).div_(lengths.float().index_select(0, verse))),
        token_slots,
        offsets_of(lengths.new_tensor([len(text.tokens) for text in texts])),
        lengths,
        lexicon,
    )


def _direct_ends(source: Lexicon, target: Lexicon, verse_counts: Tensor) -> Tensor:
    """[source word] the first target word that it has no direct slot for: a staircase."""
    least = (DIRECT_MEETINGS * verse_counts[source.members] / source.counts).nan_to_num_(posinf=0).ceil_().long()
    ranks = (target.members << 40) - target.counts.index_fill(0, target.offsets[:-1], 1 << 39)
    return torch.searchsorted(ranks, (source.members << 40) - least, right=True)


def index_cells(sources: Sequence[Text], targets: Sequence[Text]) -> Cells:
    """Index bitexts that have no empty sentence.

    Most cells pair two words frequent enough to be addressed as `row start + target word`.
    Only the rest are sorted.
    """
    device, texts, verse_counts = sources[0].device, (sources, targets), [text.sentence_count for text in sources]
    lengths = [torch.cat([text.lengths for text in side]) for side in texts]
    layout = plan_blocks(lengths[0], lengths[1], verse_counts)
    left, right = parallel_map(lambda axis: _lay_out(texts[axis], lengths[axis], axis, layout), (0, 1), device)
    ends = _direct_ends(left.lexicon, right.lexicon, lengths[0].new_tensor(verse_counts))
    firsts = right.lexicon.offsets[left.lexicon.members]
    row_offsets = offsets_of(ends - firsts)
    row_starts, direct_count = (row_offsets[:-1] - firsts).int(), int(row_offsets[-1])
    column_bits = len(right.lexicon.counts).bit_length()
    key_type = torch.int32 if len(left.lexicon.counts) << column_bits < 1 << 31 else torch.int64  # sorts faster
    per_block = zip(
        left.split(left.words),
        left.split(row_starts.index_select(0, left.words)),
        left.split(ends.int().index_select(0, left.words)),
        right.split(right.words),
        strict=True,
    )

    def address(block: tuple[Tensor, Tensor, Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        rows, starts, limits, columns = block
        cells = (starts + columns).contiguous()
        rare = (columns >= limits).flatten().nonzero().squeeze(1)
        row = rows.expand_as(cells).take(rare)
        column = cells.view(-1).index_select(0, rare).sub_(row_starts.index_select(0, row))
        return cells, rare, row.to(key_type) << column_bits | column

    blocks, rare_cells, rare_keys = zip(*parallel_map(address, list(per_block), device), strict=True)
    keys, by_key = torch.cat(rare_keys).sort()
    pairs, sorted_ids = keys.unique_consecutive(return_inverse=True)
    ids = torch.empty_like(by_key, dtype=torch.int32).scatter_(0, by_key, (sorted_ids + direct_count).int())
    for cells, rare, block_ids in zip(blocks, rare_cells, ids.split(list(map(len, rare_cells))), strict=True):
        cells.view(-1).scatter_(0, rare, block_ids)

    direct_rows = torch.repeat_interleave((ends - firsts).int(), output_size=direct_count)
    direct_columns = torch.arange(direct_count, dtype=torch.int32, device=device)
    direct_columns -= row_starts.index_select(0, direct_rows)
    pair_source = torch.cat([direct_rows, (pairs >> column_bits).int()])
    pair_target = torch.cat([direct_columns, (pairs & (1 << column_bits) - 1).int()])
    return Cells((left, right), layout, list(blocks), (pair_source, pair_target))
