"""The cells of a batch of bitexts, in padded blocks, each indexed once into a table of word pairs.

The axes of a block are source, target and verse. With the verse innermost, broadcasts and sums along either
language's axis are contiguous vector operations. Both directions, and every pass of EM, use the same index.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import torch
from jaxtyping import Int, Int32, Int64, Shaped
from torch import Tensor

from bibletensor.alignment.blocks import Layout, plan_blocks
from bibletensor.alignment.directions import LANGUAGES, BothSides
from bibletensor.alignment.keys import pack_key, unpack_key
from bibletensor.alignment.sides import PADDING_COUNT, Lexicon, Side, frequency_keys, lay_out_side
from bibletensor.corpus.text import Text, offsets_of
from bibletensor.runtime.devices import parallel_map, shard_count

Result = TypeVar("Result")

FREQUENT_MEETINGS = 0.7  # Two words that would meet this often by chance are a frequent pair.
POOLED_PAIRS = 512  # Pruned pairs share this many numbers, since additions to just one would wait for each other.
MOST_SHARDS = 4  # A shard is a thread that works through blocks, and each needs its own table of counts.


@dataclass(frozen=True)
class Cells:
    """A batch of bitexts, ready for EM."""

    sides: BothSides[Side]
    layout: Layout
    blocks: list[Int32[Tensor, "source target verse"]]  # The number of each cell's word pair.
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
        """How many threads `map_blocks` uses."""
        return shard_count(self.device, min(MOST_SHARDS, len(self.blocks)))

    def by_column(self, values: Shaped[Tensor, "member"]) -> Sequence[Shaped[Tensor, "verse"]]:
        """Give the columns of each block the values of their members."""
        return values.index_select(0, self.layout.members).split([shape.verse for shape in self.layout.shapes])

    def count_tables(self) -> Int64[Tensor, "shard pair"]:
        """Make a table of zeros for each shard to count in."""
        tables = torch.empty(self.shard_count, self.pair_count, dtype=torch.int64, device=self.device)
        list(parallel_map(Tensor.zero_, tables.unbind(), self.device))
        return tables

    def map_blocks(self, function: Callable[[int, int], Result]) -> list[Result]:
        """Call `function(block, shard)` with the number of each block, and of the shard that was free to take it."""
        waiting = iter(range(len(self.blocks)))
        results: dict[int, Result] = {}

        def work(shard: int) -> None:
            for block in waiting:
                results[block] = function(block, shard)

        list(parallel_map(work, range(self.shard_count), self.device))
        return [results[block] for block in range(len(self.blocks))]

    def pruned_(self, kept: Int[Tensor, "kept"]) -> Self:
        """Number the kept pairs from POOLED_PAIRS on, and pool the others below. This overwrites the blocks."""
        numbers = torch.arange(self.pair_count, dtype=torch.int32, device=self.device)
        numbers.bitwise_and_(POOLED_PAIRS - 1)  # This is the remainder, as the pool's size is a power of two.
        kept_numbers = torch.arange(POOLED_PAIRS, POOLED_PAIRS + len(kept), dtype=torch.int32, device=self.device)
        numbers.index_copy_(0, kept, kept_numbers)

        def renumber(block: Tensor) -> None:
            block.view(-1).copy_(numbers.index_select(0, block.view(-1)))

        def kept_words(words: Tensor) -> Tensor:
            return torch.nn.functional.pad(words.index_select(0, kept), (POOLED_PAIRS, 0))

        list(parallel_map(renumber, self.blocks, self.device))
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


class _AddressedBlock(NamedTuple):
    """A block in which only the cells of frequent pairs have their numbers yet."""

    pairs: Int32[Tensor, "source target verse"]
    rare_cells: Int[Tensor, "rare"]  # The other cells' places in the flattened block.
    rare_keys: Int[Tensor, "rare"]  # Their source and target words.


def _address_blocks(sides: BothSides[Side], frequent: _FrequentPairs, target_bits: int) -> list[_AddressedBlock]:
    """Number the cells of frequent pairs, and list the others. A target word's number has `target_bits` bits."""
    source, target = sides
    fits_int32 = len(source.lexicon.counts) << target_bits <= torch.iinfo(torch.int32).max
    key_type = torch.int32 if fits_int32 else torch.int64  # Narrower keys sort faster.
    source_words = source.split(source.words)
    target_words = target.split(target.words)
    row_starts = source.split(source.by_slot(frequent.row_starts))
    row_ends = source.split(source.by_slot(frequent.row_ends))

    def address(block: int) -> _AddressedBlock:
        pairs = (row_starts[block] + target_words[block]).contiguous()
        rare = (target_words[block] >= row_ends[block]).flatten().nonzero().squeeze(1)
        rare_sources = source_words[block].expand_as(pairs).take(rare)
        rare_targets = pairs.view(-1).index_select(0, rare).sub_(frequent.row_starts.index_select(0, rare_sources))
        return _AddressedBlock(pairs, rare, pack_key(rare_sources.to(key_type), rare_targets, bits=target_bits))

    return list(parallel_map(address, range(len(source_words)), source.words.device))


def _number_rare_pairs_(blocks: Sequence[_AddressedBlock], first_number: int) -> Int[Tensor, "pair"]:
    """Write the numbers of the rare pairs into the blocks, and return those pairs' keys."""
    sorted_keys, order = torch.cat([block.rare_keys for block in blocks]).sort()
    pair_keys, sorted_numbers = sorted_keys.unique_consecutive(return_inverse=True)
    numbers = torch.empty_like(order, dtype=torch.int32).scatter_(0, order, (sorted_numbers + first_number).int())
    by_block = numbers.split([len(block.rare_cells) for block in blocks])
    for block, block_numbers in zip(blocks, by_block, strict=True):
        block.pairs.view(-1).scatter_(0, block.rare_cells, block_numbers)
    return pair_keys


def index_cells(sources: Sequence[Text], targets: Sequence[Text]) -> Cells:
    """Lay out and index a batch of bitexts, none of which has an empty sentence.

    Most cells hold two words so frequent that their pair has a fixed address. Only the other cells are sorted.
    """
    texts = BothSides(sources, targets)
    lengths = BothSides(*(torch.cat([text.lengths for text in side]) for side in texts))
    verse_counts = [text.sentence_count for text in sources]
    layout = plan_blocks(lengths.source, lengths.target, verse_counts)

    def lay_out(language: int) -> Side:
        return lay_out_side(texts[language], lengths[language], language, layout)

    sides = BothSides(*parallel_map(lay_out, LANGUAGES, layout.members.device))
    frequent = _frequent_pairs(sides.source.lexicon, sides.target.lexicon, lengths.source.new_tensor(verse_counts))
    target_bits = len(sides.target.lexicon.counts).bit_length()
    blocks = _address_blocks(sides, frequent, target_bits)
    rare_keys = _number_rare_pairs_(blocks, first_number=len(frequent.words.source))
    rare_sources, rare_targets = unpack_key(rare_keys, 2, bits=target_bits)
    pair_words = BothSides(
        source=torch.cat([frequent.words.source, rare_sources.int()]),
        target=torch.cat([frequent.words.target, rare_targets.int()]),
    )
    return Cells(sides, layout, [block.pairs for block in blocks], pair_words)
