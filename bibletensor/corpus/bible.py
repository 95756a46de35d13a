"""A tokenised translation."""

import hashlib
import html
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from sys import maxsize
from typing import NamedTuple, Self

import regex
import torch
from torch import Tensor

from bibletensor.corpus.problems import Problem
from bibletensor.corpus.references import BOOKS, Verse, book_of
from bibletensor.corpus.stems import number_beginnings
from bibletensor.corpus.text import Text, offsets_of, ragged_range
from bibletensor.corpus.tokeniser import Tokeniser, normalise

# Escaped HTML tags, notes typed in as `/ <* a note>` with their asterisks, and paragraph signs.
_MARKUP = regex.compile(r"</?[a-zA-Z][a-zA-Z0-9]*(?:\s+[\w-]+=[^<>]*)?\s*/?>|(?:/\s*)?<\*[^<>]*>|[*¶]")
_TYPED_NUMBER = regex.compile(r"\(\d+:\d+\)|\[\d+:\d+\]")
_LETTER = regex.compile(r"[\p{L}\p{N}]")


RANGE = "<range>"  # eBible's text for a verse that is part of the one before
_HAN_GAP = regex.compile(r"(?<=\p{Han})\s+(?=\p{Han})")
_HAN_PAIR = regex.compile(r"\p{Han}\p{Han}")


def clean(text: str) -> str:
    """A verse without what is not its text."""
    return _TYPED_NUMBER.sub(" ", _MARKUP.sub("", html.unescape(text)))


def choose_verses(verses: Iterable[Verse], books: Collection[int]) -> tuple[list[Verse], Counter[str]]:
    """Cleaned verses in rising order that do not overlap, and counts of what was left out, by reason.

    A reference repeated at once continues its verse. Repeated further on, the later text wins: in the files
    seen, the earlier run is a book under the wrong number.
    """
    found: dict[int, Verse] = {}
    skipped: Counter[str] = Counter()
    empty, previous = Counter[int](), None
    for reference, raw, spans in verses:
        if not 1 <= book_of(reference) <= len(BOOKS):
            skipped["verses outside the 66 books"] += bool(raw)
        elif book_of(reference) not in books:
            continue
        elif raw == RANGE:
            if previous is not None and book_of(previous) == book_of(reference):
                found[previous] = found[previous]._replace(spans=max(1, reference - previous + 1))
        elif not _LETTER.search(text := clean(raw)):
            empty[book_of(reference)] += 1
        elif (
            previous is not None and 0 <= reference - previous < found[previous].spans and text != found[previous].text
        ):
            _, start, covered = found[previous]
            found[previous] = Verse(previous, f"{start} {text}", max(covered, reference - previous + spans))
        else:
            skipped["verses whose id comes again"] += reference in found
            found[reference], previous = Verse(reference, text, spans), reference
    skipped["empty verses"] = sum(empty[book] for book in set(map(book_of, found)))
    bounds = pairwise([*sorted(found), maxsize])
    chosen = [found[own]._replace(spans=min(found[own].spans, following - own)) for own, following in bounds]
    return _close_han_gaps(chosen), +skipped


def _close_han_gaps(verses: list[Verse]) -> list[Verse]:
    """Some Chinese Bibles have a space after every character, which then says nothing about words."""
    sample = " ".join(verse.text for verse in verses[:: 1 + len(verses) // 200])
    is_spaced = len(_HAN_GAP.findall(sample)) > 9 * len(_HAN_PAIR.findall(sample))
    return [verse._replace(text=_HAN_GAP.sub("", verse.text)) for verse in verses] if is_spaced else verses


def _find(rising: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Where each value is, and whether it is there."""
    places = torch.searchsorted(rising, values).clamp_(max=len(rising) - 1)
    return places, rising[places] == values


class Spans(NamedTuple):
    starts: Tensor  # [span] its first token
    lengths: Tensor  # [span]


class Passages(NamedTuple):
    text: Text  # in lower case, a sentence per passage
    tokens: Tensor  # [token] its index in the whole Bible


@dataclass(frozen=True, eq=False)
class Bible:
    text: Text  # a sentence per verse, none empty
    references: Tensor  # [verse] rising
    ends: Tensor  # [verse] the last reference that it covers: its own, unless it is a bridge
    tokeniser: Tokeniser
    skipped: dict[str, int]  # counts, by reason
    renumbering: dict[str, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def from_verses(cls, verses: Iterable[Verse], books: Collection[int]) -> Self:
        chosen, skipped = choose_verses(verses, books)
        chunks = Text.from_sentences([verse.text.split() for verse in chosen])
        tokeniser = Tokeniser.learn(chunks.words)
        text = chunks.split_words(tokeniser.tokenise).map_words(normalise)
        references = torch.tensor([verse.reference for verse in chosen], dtype=torch.int64)
        ends = torch.tensor([verse.reference + verse.spans - 1 for verse in chosen], dtype=torch.int64)
        return cls(text, references, ends, tokeniser, dict(skipped))

    @cached_property
    def digest(self) -> str:
        """Of the content alone, so that saving a file in another way keeps its alignments."""
        digest = hashlib.sha256("\n".join(self.text.words).encode())
        for values in (self.text.tokens, self.text.offsets, self.references, self.ends[self.ends > self.references]):
            digest.update(values.cpu().numpy().tobytes())
        return digest.hexdigest()

    @cached_property
    def lower_case(self) -> Text:
        return self.text.map_words(str.lower)

    @cached_property
    def beginnings(self) -> Tensor:
        return number_beginnings(self.lower_case.words, self.text.device)

    @cached_property
    def _has_bridges(self) -> bool:
        return bool((self.ends > self.references).any())

    def shared_spans(self, other: "Bible") -> tuple[Spans, Spans]:
        """The shortest runs of verses that start and end alike in both: single verses, unless one has a bridge.

        Empty spans stand among them, so that no size has to be read from the device.
        """
        if not (len(self.references) and len(other.references)):
            return (Spans(self.references[:0], self.references[:0]),) * 2
        if not (self._has_bridges or other._has_bridges):
            verses, shared = _find(other.references, self.references)
            own = Spans(self.text.offsets[:-1], self.text.lengths * shared)
            return own, Spans(other.text.offsets[verses], other.text.lengths[verses] * shared)
        starts, order = torch.cat([self.references, other.references]).sort(stable=True)
        reach = torch.cat([self.ends, other.ends])[order].cummax(0).values
        shared = starts > torch.nn.functional.pad(reach[:-1], (1, 0))
        passages = shared.cumsum(0)
        ends = reach[torch.searchsorted(passages, passages, right=True) - 1]
        bounds = []
        for bible in (self, other):
            (first, opens), (last, closes) = _find(bible.references, starts), _find(bible.ends, ends)
            bounds.append((bible.text.offsets[first], bible.text.offsets[last + 1]))
            shared &= opens & closes
        own, theirs = (Spans(start, (end - start) * shared) for start, end in bounds)
        return own, theirs

    def shared_passages(self, other: "Bible") -> tuple[Passages, Passages]:
        own, theirs = self.shared_spans(other)
        shared = own.lengths.nonzero().squeeze(1)
        return self._passages(own, shared), other._passages(theirs, shared)

    def _passages(self, spans: Spans, chosen: Tensor) -> Passages:
        text, lengths = self.lower_case, spans.lengths[chosen]
        tokens = ragged_range(spans.starts[chosen], lengths)
        return Passages(Text(text.words, text.tokens.index_select(0, tokens), offsets_of(lengths)), tokens)

    def to(self, device: torch.device) -> Self:
        return replace(
            self, text=self.text.to(device), references=self.references.to(device), ends=self.ends.to(device)
        )
