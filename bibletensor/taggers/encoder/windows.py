"""Cutting sentences of word pieces into windows that an encoder can read, and padding those into batches."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from bibletensor.corpus.text import ragged_range

MARGIN_SHARE = 8  # A window of a long sentence reads one part in this many for context alone, at each of its ends.


class Windows(NamedTuple):
    """Runs of pieces. Each piece is in the core of exactly one, and is given the features that it has there."""

    starts: Int[Tensor, " window"]
    ends: Int[Tensor, " window"]
    core_starts: Int[Tensor, " window"]
    core_ends: Int[Tensor, " window"]


class Batch(NamedTuple):
    """Some windows, padded on the right."""

    pieces: Int[Tensor, "window place"]  # Each is a piece's index in the whole text, or 0 for padding.
    is_piece: Bool[Tensor, "window place"]
    is_core: Bool[Tensor, "window place"]


def cut_windows(sentence_offsets: Int[Tensor, " sentence+1"], longest: int) -> Windows:
    """Give a sentence of up to `longest` pieces one window, and a longer one several that overlap."""
    margin = longest // MARGIN_SHARE
    lengths = sentence_offsets.diff()
    strides = torch.where(lengths <= longest, longest, longest - 2 * margin)
    counts = (lengths + strides - 1) // strides
    sentences = torch.repeat_interleave(counts)
    sentence_starts = sentence_offsets[sentences]
    sentence_ends = sentence_offsets[sentences + 1]
    core_starts = sentence_starts + strides[sentences] * ragged_range(torch.zeros_like(counts), counts)
    core_ends = torch.minimum(core_starts + strides[sentences], sentence_ends)
    starts = torch.maximum(core_starts - margin, sentence_starts)
    return Windows(starts, torch.minimum(core_ends + margin, sentence_ends), core_starts, core_ends)


def batch_windows(windows: Windows, most_pieces: int) -> Iterator[Batch]:
    """Group windows of like length, with about `most_pieces` places to a batch. The lengths are read only once."""
    lengths, order = (windows.ends - windows.starts).sort(descending=True, stable=True)
    widths = lengths.tolist()
    first = 0
    while first < len(widths):
        chosen = order[first : first + max(1, most_pieces // widths[first])]
        starts, ends, core_starts, core_ends = (bounds[chosen, None] for bounds in windows)
        pieces = starts + torch.arange(widths[first], device=starts.device)
        is_piece = pieces < ends
        yield Batch(pieces.masked_fill(~is_piece, 0), is_piece, (core_starts <= pieces) & (pieces < core_ends))
        first += len(chosen)
