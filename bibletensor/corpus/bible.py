"""A tokenised translation, and the passages that two translations share."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Int64
from torch import Tensor

from bibletensor.corpus.cleaning import CleanedVerses, clean_verses
from bibletensor.corpus.orthography import tokenise_verses
from bibletensor.corpus.problems import Problem
from bibletensor.corpus.references import Verse
from bibletensor.corpus.stems import number_beginnings
from bibletensor.corpus.text import Text, offsets_of, ragged_range
from bibletensor.corpus.tokeniser import Tokeniser


class Spans(NamedTuple):
    """Runs of tokens in one Bible."""

    starts: Int64[Tensor, "span"]  # This is the index of each one's first token.
    lengths: Int64[Tensor, "span"]


class Passages(NamedTuple):
    """The part of one Bible that it shares with another."""

    text: Text  # It is in lower case, with a sentence for each passage.
    tokens: Int64[Tensor, "token"]  # This is the index of each token in the whole Bible.


class _Lookup(NamedTuple):
    places: Int64[Tensor, "value"]
    is_found: Bool[Tensor, "value"]


def _look_up(rising: Int64[Tensor, "verse"], values: Int64[Tensor, "value"]) -> _Lookup:
    """Find where each value is among some in rising order. One that is missing gets a place too, which is valid."""
    places = torch.searchsorted(rising, values).clamp_(max=len(rising) - 1)
    return _Lookup(places, rising[places] == values)


@dataclass(frozen=True, eq=False)
class Bible:
    """One translation's verses as tokens, with the tokeniser that was learned from them."""

    text: Text  # It has a sentence for each verse, and none is empty.
    references: Int64[Tensor, "verse"]  # These rise.
    ends: Int64[Tensor, "verse"]  # This is the last reference that a verse covers, which differs only for a bridge.
    tokeniser: Tokeniser
    skipped: dict[str, int]  # This counts the verses that were left out whole, by reason.
    renumbering: dict[str, int] = field(default_factory=dict)  # This counts what verse matching changed.
    problems: list[Problem] = field(default_factory=list)
    file: str = ""  # This is the file or folder that it was read from, for later stages to name in their problems.

    @classmethod
    def from_cleaned(cls, cleaned: CleanedVerses, file: str = "") -> Self:
        """Learn a tokeniser from cleaned verses, and tokenise them."""
        chosen = cleaned.verses
        text, tokeniser = tokenise_verses([verse.text for verse in chosen])
        references = torch.tensor([verse.reference for verse in chosen], dtype=torch.int64)
        ends = torch.tensor([verse.reference + verse.spans - 1 for verse in chosen], dtype=torch.int64)
        return cls(text, references, ends, tokeniser, cleaned.skipped, problems=cleaned.problems, file=file)

    @classmethod
    def from_verses(cls, verses: Iterable[Verse], books: Collection[int]) -> Self:
        """Clean and tokenise verses that a program made. A user's files are loaded by `BibleFiles.read`."""
        return cls.from_cleaned(clean_verses(verses, books))

    @cached_property
    def digest(self) -> str:
        """Hash the content alone, so that saving a file in another way keeps its alignments."""
        digest = hashlib.sha256("\n".join(self.text.words).encode())
        for values in (self.text.tokens, self.text.offsets, self.references, self.ends[self.ends > self.references]):
            digest.update(values.cpu().numpy().tobytes())
        return digest.hexdigest()

    @cached_property
    def lower_case(self) -> Text:
        """Return the text in lower case, as it is aligned."""
        return self.text.map_words(str.lower)

    @cached_property
    def beginnings(self) -> Tensor:
        """Number the beginnings of the lower-case words, which serve as their stems."""
        return number_beginnings(self.lower_case.words, self.text.device)

    def shared_spans(self, other: "Bible") -> tuple[Spans, Spans]:
        """Find the shortest runs of verses that start and end alike in this Bible and in the other.

        They are single verses, unless one Bible has a bridge. Empty spans stand among them, so that no size has to be
        read from the device.
        """
        if not (len(self.references) and len(other.references)):
            nothing = Spans(self.references[:0], self.references[:0])
            return nothing, nothing
        first = _look_up(other.references, self.references)
        last = _look_up(other.ends, self.ends)
        # A verse is in one passage with the next if a verse of the other Bible overlaps both.
        covering = last.places[:-1]
        is_parted = (other.references[covering] > self.ends[:-1]) | (other.ends[covering] < self.references[1:])
        passages = offsets_of(is_parted)
        last_verses = torch.searchsorted(passages, passages, right=True).sub_(1)
        is_shared = first.is_found & last.is_found[last_verses]

        def spans(starts: Int64[Tensor, "verse"], ends: Int64[Tensor, "verse"]) -> Spans:
            return Spans(starts, (ends - starts).mul_(is_shared))

        here = spans(self.text.offsets[:-1], self.text.offsets[1:][last_verses])
        there = spans(other.text.offsets[first.places], other.text.offsets[1:][last.places[last_verses]])
        return here, there

    def shared_passages(self, other: "Bible") -> tuple[Passages, Passages]:
        """Return the text of the shared spans that are not empty, in this Bible and in the other."""
        here, there = self.shared_spans(other)
        shared = here.lengths.nonzero().squeeze(1)
        return self._passages(here, shared), other._passages(there, shared)

    def _passages(self, spans: Spans, chosen: Int64[Tensor, "passage"]) -> Passages:
        lengths = spans.lengths[chosen]
        tokens = ragged_range(spans.starts[chosen], lengths)
        text = Text(self.lower_case.words, self.lower_case.tokens.index_select(0, tokens), offsets_of(lengths))
        return Passages(text, tokens)

    def to(self, device: torch.device) -> Self:
        """Return this Bible with its tensors on a device."""
        return replace(
            self, text=self.text.to(device), references=self.references.to(device), ends=self.ends.to(device)
        )
