"""The cells of a batch of bitexts, in padded blocks, each indexed once into a table of word pairs.

The axes of a block are source, target and verse. With the verse innermost, broadcasts and sums along either
language's axis are contiguous vector operations. Both directions, and every pass of EM, use the same index.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import torch
from jaxtyping import Int, Int32, Int64
from torch import Tensor

from bibletensor.alignment.blocks import Layout, plan_blocks
from bibletensor.alignment.directions import LANGUAGES, SOURCE, TARGET, BothSides
from bibletensor.alignment.groups import BlockGroup, cell_grids, join_results, slot_grids
from bibletensor.alignment.sides import PADDING_COUNT, Lexicon, Side, frequency_keys, joined_lengths, lay_out_side
from bibletensor.corpus.text import Text, offsets_of
from bibletensor.runtime.devices import parallel_map, shard_count
from bibletensor.runtime.keys import pack_key, unpack_key

Result = TypeVar("Result")

FREQUENT_MEETINGS = 0.7  # Two words that would meet this often by chance are a frequent pair.
POOLED_PAIRS = 512  # Pruned pairs share this many numbers, since additions to just one would wait for each other.
MOST_SHARDS = 4  # A shard is a thread that works through groups, and each needs its own table of counts.


@dataclass(frozen=True)
class Cells:
    """A batch of bitexts, ready for EM."""

    sides: BothSides[Side]
    layout: Layout
    groups: list[BlockGroup]
    pair_words: BothSides[Int32[Tensor, "pair"]]  # Some of the pairs never meet in a verse.

    @property
    def device(self) -> torch.device:
        """The device that holds the cells."""
        return self.layout.members.device

    @property
    def member_count(self) -> int:
        """How many bitexts the batch has."""
        return len(self.sides.source.token_offsets) - 1

    @property
    def pair_count(self) -> int:
        """How many word pairs have a number."""
        return len(self.pair_words.source)

    @property
    def shard_count(self) -> int:
        """How many threads `map_groups` uses."""
        return shard_count(self.device, min(MOST_SHARDS, len(self.groups)))

    def count_tables(self) -> Int64[Tensor, "shard pair"]:
        """Make a table of zeros for each shard to count in."""
        tables = torch.empty(self.shard_count, self.pair_count, dtype=torch.int64, device=self.device)
        list(parallel_map(Tensor.zero_, tables.unbind(), self.device))
        return tables

    def map_groups(self, function: Callable[[int, int], Result]) -> Result:
        """Join the results of `function(group, shard)`, given each group's number and the shard that took it."""
        waiting = iter(range(len(self.groups)))
        results: dict[int, Result] = {}

        def work(shard: int) -> None:
            for group in waiting:
                results[group] = function(group, shard)

        list(parallel_map(work, range(self.shard_count), self.device))
        return join_results([results[group] for group in range(len(self.groups))])

    def pruned_(self, kept: Int[Tensor, "kept"]) -> Self:
        """Number the kept pairs from POOLED_PAIRS on, and pool the others below. This overwrites the blocks."""
        numbers = torch.arange(self.pair_count, dtype=torch.int32, device=self.device)
        numbers.bitwise_and_(POOLED_PAIRS - 1)  # This is the remainder, as the pool's size is a power of two.
        kept_numbers = torch.arange(POOLED_PAIRS, POOLED_PAIRS + len(kept), dtype=torch.int32, device=self.device)
        numbers.index_copy_(0, kept, kept_numbers)

        def renumber(group: BlockGroup) -> None:
            group.pairs.copy_(numbers.index_select(0, group.pairs))

        def kept_words(words: Tensor) -> Tensor:
            return torch.nn.functional.pad(words.index_select(0, kept), (POOLED_PAIRS, 0))

        list(parallel_map(renumber, self.groups, self.device))
        return replace(self, pair_words=BothSides(*map(kept_words, self.pair_words)))


class _FrequentPairs(NamedTuple):
    """The pairs whose number is found without a sort, as `row_starts[source word] + target word`.

    A source word's row holds its member's target words up to `row_ends`. Words are in order of falling count,
    so the rows form a staircase.
    """

    row_starts: Int32[Tensor, "source_word"]
    row_ends: Int32[Tensor, "source_word"]
    words: BothSides[Int32[Tensor, "pair"]]


def _frequent_pairs(source: Lexicon, target: Lexicon, verse_counts: Int[Tensor, "member"]) -> _FrequentPairs:
    """Words seen a and b times in n verses meet about a b / n times by chance, which sets each row's length."""
    least_counts = FREQUENT_MEETINGS * verse_counts[source.members] / source.counts
    least_counts = least_counts.nan_to_num_(posinf=0).ceil_().long()  # Padding meets every word.
    target_keys = frequency_keys(target.members, target.counts.index_fill(0, target.offsets[:-1], PADDING_COUNT))
    row_ends = torch.searchsorted(target_keys, frequency_keys(source.members, least_counts), right=True)

    first_words = target.offsets[source.members]
    row_lengths = row_ends - first_words
    row_offsets = offsets_of(row_lengths)
    row_starts = (row_offsets[:-1] - first_words).int()
    pair_count = int(row_offsets[-1])
    source_words = torch.repeat_interleave(row_lengths.int(), output_size=pair_count)
    target_words = torch.arange(pair_count, dtype=torch.int32, device=row_starts.device)
    target_words -= row_starts.index_select(0, source_words)
    return _FrequentPairs(row_starts, row_ends.int(), BothSides(source_words, target_words))


class _AddressedGroup(NamedTuple):
    """A group in which only the cells of frequent pairs have their numbers yet."""

    pairs: Int32[Tensor, "cell"]
    rare_cells: Int[Tensor, "rare"]  # The other cells.
    rare_keys: Int[Tensor, "rare"]  # Their source and target words.


def _address_groups(
    sides: BothSides[Side], layout: Layout, frequent: _FrequentPairs, target_bits: int
) -> list[_AddressedGroup]:
    """Number the cells of frequent pairs, and list the others. A target word's number has `target_bits` bits."""
    source, target = sides
    fits_int32 = len(source.lexicon.counts) << target_bits <= torch.iinfo(torch.int32).max
    key_type = torch.int32 if fits_int32 else torch.int64  # Narrower keys sort faster.
    source_words = source.split(source.words)
    target_words = target.split(target.words)
    row_starts = source.split(source.by_slot(frequent.row_starts))
    row_ends = source.split(source.by_slot(frequent.row_ends))

    def address(group: int) -> _AddressedGroup:
        shapes = layout.groups[group]
        pairs = source.words.new_empty(sum(shape.cell_count for shape in shapes))
        cell_sources = torch.empty_like(pairs)
        is_rare = torch.empty_like(pairs, dtype=torch.bool)
        by_block = zip(
            *(slot_grids(values[group], shapes, SOURCE) for values in (source_words, row_starts, row_ends)),
            slot_grids(target_words[group], shapes, TARGET),
            *(cell_grids(values, shapes) for values in (pairs, cell_sources, is_rare)),
            strict=True,
        )
        for sources, starts, ends, targets, block_pairs, block_sources, block_is_rare in by_block:
            torch.add(starts, targets, out=block_pairs)
            torch.ge(targets, ends, out=block_is_rare)
            block_sources.copy_(sources)
        rare = is_rare.nonzero().squeeze(1)
        rare_sources = cell_sources.index_select(0, rare)
        rare_targets = pairs.index_select(0, rare).sub_(frequent.row_starts.index_select(0, rare_sources))
        return _AddressedGroup(pairs, rare, pack_key(rare_sources.to(key_type), rare_targets, bits=target_bits))

    return list(parallel_map(address, range(len(layout.groups)), source.words.device))


def _number_rare_pairs_(groups: Sequence[_AddressedGroup], first_number: int) -> Int[Tensor, "pair"]:
    """Write the numbers of the rare pairs into the groups, and return those pairs' keys."""
    sorted_keys, order = torch.cat([group.rare_keys for group in groups]).sort()
    pair_keys, sorted_numbers = sorted_keys.unique_consecutive(return_inverse=True)
    numbers = torch.empty_like(order, dtype=torch.int32).scatter_(0, order, (sorted_numbers + first_number).int())
    by_group = numbers.split([len(group.rare_cells) for group in groups])
    for group, group_numbers in zip(groups, by_group, strict=True):
        group.pairs.scatter_(0, group.rare_cells, group_numbers)
    return pair_keys


def index_cells(sources: Sequence[Text], targets: Sequence[Text]) -> Cells:
    """Lay out and index a batch of bitexts, none of which has an empty sentence.

    Most cells hold two words so frequent that their pair has a fixed address. Only the other cells are sorted.
    """
    texts = BothSides(sources, targets)
    lengths = BothSides(*map(joined_lengths, texts))
    verse_counts = [text.sentence_count for text in sources]
    layout = plan_blocks(lengths.source, lengths.target, verse_counts)

    def lay_out(language: int) -> Side:
        return lay_out_side(texts[language], lengths[language], language, layout)

    sides = BothSides(*parallel_map(lay_out, LANGUAGES, layout.members.device))
    frequent = _frequent_pairs(sides.source.lexicon, sides.target.lexicon, lengths.source.new_tensor(verse_counts))
    target_bits = len(sides.target.lexicon.counts).bit_length()
    addressed = _address_groups(sides, layout, frequent, target_bits)
    rare_keys = _number_rare_pairs_(addressed, first_number=len(frequent.words.source))
    rare_sources, rare_targets = unpack_key(rare_keys, 2, bits=target_bits)
    pair_words = BothSides(
        source=torch.cat([frequent.words.source, rare_sources.int()]),
        target=torch.cat([frequent.words.target, rare_targets.int()]),
    )
    column_lengths = layout.members.new_zeros(len(LANGUAGES), len(layout.members), dtype=torch.int32)
    column_lengths[:, layout.columns] = torch.stack(lengths).int()
    group_lengths = map(BothSides, *map(layout.split_columns, column_lengths))
    groups = list(map(BlockGroup, [group.pairs for group in addressed], layout.groups, group_lengths))
    return Cells(sides, layout, groups, pair_words)
