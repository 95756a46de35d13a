"""The runs of verses that pairs of Bibles share. Any number of pairs take the operations of one."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Int64
from torch import Tensor

from bibletensor.corpus.text import offsets_of

PAIR_STEP = 1 << 40  # Each pair's references are raised by this much over the last pair's, so that they never meet.


class Spans(NamedTuple):
    """Runs of tokens, each in one Bible."""

    starts: Int64[Tensor, "span"]  # This is the index of each one's first token.
    lengths: Int64[Tensor, "span"]


class Verses(NamedTuple):
    """Where the verses of a Bible lie, or those of several Bibles in turn."""

    references: Int64[Tensor, "verse"]  # These rise.
    ends: Int64[Tensor, "verse"]
    first_tokens: Int64[Tensor, "verse"]  # Each Bible counts its own tokens.
    token_ends: Int64[Tensor, "verse"]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put several Bibles' verses one after another."""
        if len(parts) == 1:
            return parts[0]
        references, ends, first_tokens, token_ends = map(torch.cat, zip(*parts, strict=True))
        sizes = references.new_tensor([len(part.references) for part in parts])
        rise = torch.repeat_interleave(sizes, output_size=len(references)).mul_(PAIR_STEP)
        return cls(references.add_(rise), ends.add_(rise), first_tokens, token_ends)


class _Lookup(NamedTuple):
    places: Int64[Tensor, "value"]
    is_found: Bool[Tensor, "value"]


def _look_up(rising: Int64[Tensor, "verse"], values: Int64[Tensor, "value"]) -> _Lookup:
    """Find where each value is among some in rising order. One that is missing gets a place too, which is valid."""
    places = torch.searchsorted(rising, values).clamp_(max=len(rising) - 1)
    return _Lookup(places, rising[places] == values)


def shared_spans(these: Verses, those: Verses) -> tuple[Spans, Spans]:
    """Find the shortest runs of verses that start and end alike on both sides, as tokens of either.

    They are single verses, unless one side has a bridge. There is a span for each of these verses, so that no size has
    to be read from the device. It is empty unless such a run starts there.
    """
    if not (len(these.references) and len(those.references)):
        nothing = torch.zeros_like(these.references)
        return Spans(nothing, nothing), Spans(nothing, nothing)
    first = _look_up(those.references, these.references)
    last = _look_up(those.ends, these.ends)
    # A verse is in one run with the next if a verse of the other side overlaps both.
    covering = last.places[:-1]
    is_parted = (those.references[covering] > these.ends[:-1]) | (those.ends[covering] < these.references[1:])
    runs = offsets_of(is_parted)
    last_verses = torch.searchsorted(runs, runs, right=True).sub_(1)
    is_shared = first.is_found & last.is_found[last_verses]

    def spans(starts: Int64[Tensor, "verse"], ends: Int64[Tensor, "verse"]) -> Spans:
        return Spans(starts, (ends - starts).mul_(is_shared))

    here = spans(these.first_tokens, these.token_ends[last_verses])
    there = spans(those.first_tokens[first.places], those.token_ends[last.places[last_verses]])
    return here, there
