"""One language of a batch of bitexts: its words numbered by frequency, and its tokens laid out in the blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int, Shaped
from torch import Tensor

from bibletensor.alignment.blocks import Layout
from bibletensor.alignment.directions import BothSides
from bibletensor.corpus.text import Text, offsets_of, ragged_range, run_sums

# Padding lies so far off the diagonal that the diagonal prior of a padded cell is exactly 0.
PADDING_PLACES = BothSides(source=1e4, target=-1e4)
COUNT_BITS = 40  # No word is seen 2 ** COUNT_BITS times.
PADDING_COUNT = 1 << (COUNT_BITS - 1)  # Padding sorts as if it were seen this often, and so comes first.


class Lexicon(NamedTuple):
    """The words of all members. Each member has a run of numbers: one for padding, then its words by falling count."""

    counts: Int[Tensor, "word"]  # This is 0 for padding.
    members: Int[Tensor, "word"]
    offsets: Int[Tensor, "member+1"]  # Each member's padding word, and then the end.
    ids: Int[Tensor, "word"]  # The word's id in its own text, or -1 for padding.
    is_word: Bool[Tensor, "word"]  # Whether the number stands for a word, and not for padding.


@dataclass(frozen=True)
class Side:
    """One language's tokens as slots: each block's padded grid of position by verse, flattened and joined."""

    group_sizes: list[int]  # How many slots each group of blocks has.
    words: Int[Tensor, "slot"]
    places: Float[Tensor, "slot"]  # The token's position, counted from 1, over its verse's length.
    token_slots: Int[Tensor, "token"]
    token_offsets: Int[Tensor, "member+1"]
    lengths: Int[Tensor, "verse"]
    lexicon: Lexicon

    def split(self, values: Shaped[Tensor, "slot"]) -> Sequence[Shaped[Tensor, "group_slot"]]:
        """Cut the slots' values into those of each group."""
        return values.split(self.group_sizes)

    def by_slot(self, values: Shaped[Tensor, "word"]) -> Shaped[Tensor, "slot"]:
        """Give each slot the value of its word."""
        return values.index_select(0, self.words)

    def in_token_order(self, values: Shaped[Tensor, "slot"]) -> Shaped[Tensor, "token"]:
        """Give each token the value of its slot."""
        return values.index_select(0, self.token_slots)

    def word_sums(self, values: Int[Tensor, "slot"]) -> Int[Tensor, "word"]:
        """Sum the slots' values by word. The sum for padding is 0."""
        sums = torch.zeros_like(self.lexicon.counts).index_add_(0, self.words, values)
        return sums.mul_(self.lexicon.is_word)

    def verse_sums(self, values: Int[Tensor, "slot"]) -> Int[Tensor, "verse"]:
        """Sum the slots' values by verse."""
        return run_sums(self.in_token_order(values), offsets_of(self.lengths))

    def member_sums(self, values: Int[Tensor, "slot"]) -> Int[Tensor, "member"]:
        """Sum the slots' values by member. They must be 0 for padding."""
        member_count = len(self.token_offsets) - 1
        if member_count == 1:
            return values.sum(0, keepdim=True)
        return run_sums(self.in_token_order(values), self.token_offsets)


def joined_lengths(texts: Sequence[Text]) -> Int[Tensor, "verse"]:
    """Return the lengths of all the texts' verses, with the operations that one text takes."""
    return torch.cat([text.offsets[1:] for text in texts]).sub_(torch.cat([text.offsets[:-1] for text in texts]))


def frequency_keys(members: Int[Tensor, "word"], counts: Int[Tensor, "word"]) -> Int[Tensor, "word"]:
    """Make keys that sort by member, and within a member by falling count, as the words of a lexicon do."""
    return (members << COUNT_BITS) - counts


def _number_words(texts: Sequence[Text]) -> tuple[Lexicon, Int[Tensor, "token"]]:
    """Number the words that the texts use. Return their lexicon, and each token's number in it."""
    # For a start, each text's words follow its padding word in their own order.
    starts = list(accumulate((1 + len(text.words) for text in texts), initial=0))
    tokens = torch.cat([text.tokens for text in texts])
    padding = tokens.new_tensor(starts)
    sizes = tokens.new_tensor([len(text.tokens) for text in texts])
    tokens += 1 if len(texts) == 1 else (padding[:-1] + 1).repeat_interleave(sizes, output_size=len(tokens))
    counts = tokens.new_zeros(starts[-1]).scatter_add_(0, tokens, tokens.new_ones(()).expand_as(tokens))
    members = torch.repeat_interleave(padding.diff(), output_size=len(counts))

    sorting_counts = counts.index_fill(0, padding[:-1], PADDING_COUNT)
    order = frequency_keys(members, sorting_counts).argsort(stable=True)
    order = order[sorting_counts[order] > 0]
    numbers = torch.empty_like(counts).scatter_(0, order, torch.arange(len(order), device=order.device))
    members = members[order]
    every_member = torch.arange(len(starts), device=order.device)
    ids = order - padding[members] - 1
    lexicon = Lexicon(counts[order], members, torch.searchsorted(members, every_member), ids, is_word=ids >= 0)
    return lexicon, numbers.int().index_select(0, tokens)


def lay_out_side(texts: Sequence[Text], lengths: Int[Tensor, "verse"], language: int, layout: Layout) -> Side:
    """Put the tokens of one language's texts, whose verses have these lengths, into the slots of a layout."""
    lexicon, token_words = _number_words(texts)
    token_count = len(token_words)
    column_count = len(layout.members)
    widths, block_columns = lengths.new_tensor([(shape[language], shape.verse) for shape in layout.shapes]).T

    # A verse's tokens go down its column, so they lie as many slots apart as its block has columns.
    block_starts = offsets_of(widths * block_columns)
    first_slots = ragged_range(block_starts[:-1], block_columns, column_count)[layout.columns]
    strides = block_columns.repeat_interleave(block_columns, output_size=column_count)[layout.columns]
    token_verses = torch.repeat_interleave(lengths, output_size=token_count)
    positions = torch.arange(token_count, device=lengths.device).sub_(offsets_of(lengths).index_select(0, token_verses))
    token_slots = strides.index_select(0, token_verses).mul_(positions).add_(first_slots.index_select(0, token_verses))
    token_places = positions.float().add_(1).div_(lengths.float().index_select(0, token_verses))

    # Every slot starts as its member's padding, and the tokens are then written over that.
    group_sizes = [sum(shape.slot_count(language) for shape in group) for group in layout.groups]
    row_blocks = torch.repeat_interleave(widths, output_size=sum(shape[language] for shape in layout.shapes))
    slot_columns = ragged_range(offsets_of(block_columns)[row_blocks], block_columns[row_blocks], sum(group_sizes))
    words = lexicon.offsets.int()[layout.members].index_select(0, slot_columns)
    places = torch.full_like(words, PADDING_PLACES[language], dtype=torch.float32)
    return Side(
        group_sizes=group_sizes,
        words=words.scatter_(0, token_slots, token_words),
        places=places.scatter_(0, token_slots, token_places),
        token_slots=token_slots,
        token_offsets=offsets_of(lengths.new_tensor([len(text.tokens) for text in texts])),
        lengths=lengths,
        lexicon=lexicon,
    )
