"""One language of a batch of bitexts: its words numbered by frequency, and its tokens laid out in the blocks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int, Shaped
from torch import Tensor

from bibletensor.alignment.blocks import Layout
from bibletensor.alignment.directions import SOURCE, BothSides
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

    @property
    def is_word(self) -> Bool[Tensor, "word"]:
        """Whether each number stands for a word, and not for padding."""
        return self.counts > 0


@dataclass(frozen=True)
class Side:
    """One language's tokens as slots: each block's padded grid of position by verse, flattened and joined."""

    shapes: list[tuple[int, int, int]]  # Each block's grid, shaped to broadcast against its cells.
    words: Int[Tensor, "slot"]
    places: Float[Tensor, "slot"]  # The token's position, counted from 1, over its verse's length.
    token_slots: Int[Tensor, "token"]
    token_offsets: Int[Tensor, "member+1"]
    lengths: Int[Tensor, "verse"]
    lexicon: Lexicon

    def split(self, values: Shaped[Tensor, "slot"]) -> list[Shaped[Tensor, "#source #target verse"]]:
        """View the slots' values as one grid for each block. `join_slots` undoes this."""
        pieces = values.split([prod(shape) for shape in self.shapes])
        return [piece.view(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def grids(self, values: Shaped[Tensor, "slot"]) -> list[Shaped[Tensor, "position verse"]]:
        """Like `split`, but without an axis for the other language."""
        pieces = values.split([prod(shape) for shape in self.shapes])
        return [piece.view(-1, columns) for piece, (_, _, columns) in zip(pieces, self.shapes, strict=True)]

    def by_slot(self, values: Shaped[Tensor, "word"]) -> Shaped[Tensor, "slot"]:
        """Give each slot the value of its word."""
        return values.index_select(0, self.words)

    def in_token_order(self, values: Shaped[Tensor, "slot"]) -> Shaped[Tensor, "token"]:
        """Give each token the value of its slot."""
        return values.index_select(0, self.token_slots)

    def word_sums(self, values: Int[Tensor, "slot"]) -> Int[Tensor, "word"]:
        """Sum the slots' values by word. The sum for padding is 0."""
        sums = torch.zeros_like(self.lexicon.counts).index_add_(0, self.words, values)
        return sums.masked_fill_(~self.lexicon.is_word, 0)

    def verse_sums(self, values: Int[Tensor, "slot"]) -> Int[Tensor, "verse"]:
        """Sum the slots' values by verse."""
        return run_sums(self.in_token_order(values), offsets_of(self.lengths))

    def member_sums(self, values: Int[Tensor, "slot"]) -> Int[Tensor, "member"]:
        """Sum the slots' values by member. They must be 0 for padding."""
        member_count = len(self.token_offsets) - 1
        if member_count == 1:
            return values.sum(0, keepdim=True)
        return run_sums(self.in_token_order(values), self.token_offsets)


def join_slots(grids: Iterable[Shaped[Tensor, "..."]]) -> Shaped[Tensor, "slot"]:
    """Join one language's grids, one for each block, into its slots."""
    return torch.cat([grid.flatten() for grid in grids])


def frequency_keys(members: Int[Tensor, "word"], counts: Int[Tensor, "word"]) -> Int[Tensor, "word"]:
    """Make keys that sort by member, and within a member by falling count, as the words of a lexicon do."""
    return (members << COUNT_BITS) - counts


def _number_words(texts: Sequence[Text]) -> tuple[Lexicon, Int[Tensor, "token"]]:
    """Number the words that the texts use. Return their lexicon, and each token's number in it."""
    # For a start, each text's words follow its padding word in their own order.
    starts = list(accumulate((1 + len(text.words) for text in texts), initial=0))
    tokens = torch.cat([text.tokens + (start + 1) for text, start in zip(texts, starts[:-1], strict=True)])
    counts = tokens.bincount(minlength=starts[-1])
    padding = tokens.new_tensor(starts)
    members = torch.repeat_interleave(padding.diff())

    sorting_counts = counts.index_fill(0, padding[:-1], PADDING_COUNT)
    order = frequency_keys(members, sorting_counts).argsort(stable=True)
    order = order[sorting_counts[order] > 0]
    numbers = torch.empty_like(counts).scatter_(0, order, torch.arange(len(order), device=order.device))
    members = members[order]
    lexicon = Lexicon(counts[order], members, offsets=offsets_of(members.bincount()), ids=order - padding[members] - 1)
    return lexicon, numbers.int().index_select(0, tokens)


def lay_out_side(texts: Sequence[Text], lengths: Int[Tensor, "verse"], language: int, layout: Layout) -> Side:
    """Put the tokens of one language's texts, whose verses have these lengths, into the slots of a layout."""
    lexicon, token_words = _number_words(texts)
    widths = [shape.source if language == SOURCE else shape.target for shape in layout.shapes]
    column_counts = [shape.verse for shape in layout.shapes]

    # A verse's tokens go down its column, so they lie as many slots apart as its block has columns.
    block_columns = lengths.new_tensor(column_counts)
    block_starts = offsets_of(lengths.new_tensor(widths) * block_columns)
    first_slots = ragged_range(block_starts[:-1], block_columns)[layout.columns]
    strides = block_columns.repeat_interleave(block_columns)[layout.columns]
    token_verses = torch.repeat_interleave(lengths)
    positions = ragged_range(torch.zeros_like(lengths), lengths)
    token_slots = strides.index_select(0, token_verses).mul_(positions).add_(first_slots.index_select(0, token_verses))
    token_places = positions.float().add_(1).div_(lengths.float().index_select(0, token_verses))

    # Every slot starts as its member's padding, and the tokens are then written over that.
    padding_rows = lexicon.offsets.int()[layout.members].split(column_counts)
    words = join_slots(row.expand(width, -1) for row, width in zip(padding_rows, widths, strict=True))
    places = torch.full_like(words, PADDING_PLACES[language], dtype=torch.float32)
    grids = zip(widths, column_counts, strict=True)
    return Side(
        shapes=[(width, 1, columns) if language == SOURCE else (1, width, columns) for width, columns in grids],
        words=words.scatter_(0, token_slots, token_words),
        places=places.scatter_(0, token_slots, token_places),
        token_slots=token_slots,
        token_offsets=offsets_of(lengths.new_tensor([len(text.tokens) for text in texts])),
        lengths=lengths,
        lexicon=lexicon,
    )
