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

from bibletensor.corpus.references import BOOKS, Verse, book_of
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

    def shared_passages(self, other: "Bible") -> tuple[Passages, Passages]:
        """The shortest runs of verses that start and end alike in both: single verses, unless one has a bridge."""
        starts, order = torch.cat([self.references, other.references]).sort(stable=True)
        reach = torch.cat([self.ends, other.ends])[order].cummax(0).values
        opens = starts > torch.nn.functional.pad(reach[:-1], (1, 0))
        first, last = starts[opens], reach[opens.roll(-1)]
        shared = torch.isin(first, self.references) & torch.isin(first, other.references)
        shared &= torch.isin(last, self.ends) & torch.isin(last, other.ends)
        return self._passages(first[shared], last[shared]), other._passages(first[shared], last[shared])

    def _passages(self, first: Tensor, last: Tensor) -> Passages:
        text = self.lower_case
        starts = text.offsets[torch.searchsorted(self.references, first)]
        lengths = text.offsets[torch.searchsorted(self.references, last, right=True)] - starts
        tokens = ragged_range(starts, lengths)
        return Passages(Text(text.words, text.tokens.index_select(0, tokens), offsets_of(lengths)), tokens)

    def to(self, device: torch.device) -> Self:
        return replace(
            self, text=self.text.to(device), references=self.references.to(device), ends=self.ends.to(device)
        )
