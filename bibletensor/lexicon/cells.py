"""Pairing tokens with the words of their verses' translations."""

from collections.abc import Iterator
from typing import NamedTuple

from jaxtyping import Bool, Int
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import offsets_of, ragged_range
from bibletensor.lexicon.tables import pick
from bibletensor.runtime.devices import batch_elements

LONGEST_PASSAGE = 400  # A translation of more words is many verses merged, and is not searched.


class Cells(NamedTuple):
    """Some tokens, each with several tokens of its translation."""

    tokens: Int[Tensor, " cell"]  # These rise.
    partners: Int[Tensor, " cell"]


def verse_cells(
    bible: Bible, other: Bible, is_wanted: Bool[Tensor, " token"], is_choice: Bool[Tensor, " other_token"]
) -> Iterator[Cells]:
    """Pair each wanted token with every choice in its passage, in batches of bounded size that split no token."""
    passages, other_passages = bible.shared_passages(other)
    is_kept = pick(is_choice, other_passages.tokens)
    choices = other_passages.tokens[is_kept]
    offsets = pick(offsets_of(is_kept), other_passages.text.offsets)
    wanted = pick(is_wanted, passages.tokens).nonzero().squeeze(1)
    passage_ids = pick(passages.text.sentence_ids(), wanted)
    counts = pick(offsets.diff() * (other_passages.text.lengths <= LONGEST_PASSAGE), passage_ids)

    batch_ids = offsets_of(counts)[:-1] // batch_elements(counts.device)
    sizes = batch_ids.unique_consecutive(return_counts=True)[1].tolist()
    columns = (column.split(sizes) for column in (pick(passages.tokens, wanted), pick(offsets, passage_ids), counts))
    for tokens, starts, lengths in zip(*columns, strict=True):
        yield Cells(tokens.repeat_interleave(lengths), choices.index_select(0, ragged_range(starts, lengths)))
