"""A tokenised translation, and the passages that two translations share."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Int, Int64
from torch import Tensor

from bibletensor.corpus.cleaning import CleanedVerses, clean_verses
from bibletensor.corpus.orthography import tokenise_verses
from bibletensor.corpus.problems import Problem
from bibletensor.corpus.references import Verse, format_reference
from bibletensor.corpus.spacing import is_unsplit
from bibletensor.corpus.spans import Spans, Verses, shared_spans
from bibletensor.corpus.stems import number_beginnings
from bibletensor.corpus.text import Text, offsets_of, ragged_range
from bibletensor.corpus.tokeniser import Tokeniser

UNSPLIT = "verses in a script without spaces that cannot be split into words; put spaces or U+200B between them"


class Passages(NamedTuple):
    """The part of one Bible that it shares with another."""

    text: Text  # It is in lower case, with a sentence for each passage.
    tokens: Int64[Tensor, "token"]  # This is the index of each token in the whole Bible.


@dataclass(frozen=True, eq=False)
class Bible:
    """One translation's verses as tokens, with the tokeniser that was learned from them."""

    # These take work on strings, so the cache keeps them, and the process that feeds a GPU does none.
    stored_properties: ClassVar[tuple[str, ...]] = ("digest", "word_keys", "beginnings")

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
        references = torch.from_numpy(np.array([verse.reference for verse in chosen], dtype=np.int64))
        ends = torch.from_numpy(np.array([verse.reference + verse.spans - 1 for verse in chosen], dtype=np.int64))
        problems = cleaned.problems + _unsplit_verses(text, chosen, file)
        return cls(text, references, ends, tokeniser, cleaned.skipped, problems=problems, file=file)

    @classmethod
    def from_verses(cls, verses: Iterable[Verse], books: Collection[int]) -> Self:
        """Clean and tokenise verses that a program made. A user's files are loaded by `BibleFiles.read`."""
        return cls.from_cleaned(clean_verses(verses, books))

    @cached_property
    def digest(self) -> str:
        """Hash the content alone, so that saving a file in another way keeps its alignments."""
        digest = hashlib.sha256("\n".join(self.text.words).encode())
        if self.text.casing == "turkic":
            digest.update(self.text.casing.encode())
        for values in (self.text.tokens, self.text.offsets, self.references, self.ends[self.ends > self.references]):
            digest.update(values.cpu().numpy().tobytes())
        return digest.hexdigest()

    @cached_property
    def word_keys(self) -> Text:
        """Return a text of one sentence, which has the key of each word in turn."""
        return Text.from_sentences([list(map(self.text.key, self.text.words))]).to(self.text.device)

    @cached_property
    def lower_case(self) -> Text:
        """Return the text with each word as its key, as it is aligned."""
        keys = self.word_keys
        return replace(self.text, words=keys.words, tokens=keys.tokens.index_select(0, self.text.tokens))

    @cached_property
    def beginnings(self) -> Int[Tensor, "cut word"]:
        """Number the beginnings of the lower-case words, which serve as their stems."""
        return number_beginnings(self.lower_case.words, self.text.device)

    @property
    def verses(self) -> Verses:
        """Where each verse lies, among the references and among the tokens."""
        return Verses(self.references, self.ends, self.text.offsets[:-1], self.text.offsets[1:])

    def shared_passages(self, other: "Bible") -> tuple[Passages, Passages]:
        """Return the text of the runs of verses that both have, in this Bible and in the other."""
        (passages,) = shared_passages([(self, other)])
        return passages

    def to(self, device: torch.device) -> Self:
        """Return this Bible with its tensors on a device."""
        if self.text.device == device:
            return self
        return replace(
            self, text=self.text.to(device), references=self.references.to(device), ends=self.ends.to(device)
        )


def _unsplit_verses(text: Text, verses: Sequence[Verse], file: str) -> list[Problem]:
    """Report the verses that have a whole phrase as one token."""
    is_phrase = list(map(is_unsplit, text.words))
    if not any(is_phrase):
        return []
    found = text.sentence_ids()[torch.tensor(is_phrase)[text.tokens]].unique().tolist()
    references = [format_reference(verses[verse].reference, verses[verse].spans) for verse in found]
    return [Problem(reason=UNSPLIT, file=file, references=references)]


def spans_of_pairs(pairs: Sequence[tuple[Bible, Bible]]) -> tuple[Spans, Spans]:
    """Return the `shared_spans` of each pair in turn: one for each verse of its first Bible."""
    firsts, seconds = zip(*pairs, strict=True)
    return shared_spans(
        Verses.join([bible.verses for bible in firsts]), Verses.join([bible.verses for bible in seconds])
    )


def shared_passages(pairs: Sequence[tuple[Bible, Bible]]) -> list[tuple[Passages, Passages]]:
    """Return the text of each pair's shared spans that are not empty, in its first Bible and in its second."""
    if not pairs:
        return []
    here, there = spans_of_pairs(pairs)
    shared = here.lengths.nonzero().squeeze(1)
    first_verses = offsets_of(shared.new_tensor([len(first.references) for first, _ in pairs]))
    first_passages = torch.searchsorted(shared, first_verses)
    bounds = list(pairwise(first_passages.tolist()))

    def side(spans: Spans, bibles: Sequence[Bible]) -> list[Passages]:
        lengths = spans.lengths[shared]
        offsets = offsets_of(lengths)
        sizes = offsets[first_passages].diff().tolist()
        tokens = ragged_range(spans.starts[shared], lengths, sum(sizes)).split(sizes)
        found = []
        for bible, chosen, (start, end) in zip(bibles, tokens, bounds, strict=True):
            words = bible.lower_case
            text = replace(words, tokens=words.tokens.index_select(0, chosen))
            found.append(Passages(replace(text, offsets=offsets[start : end + 1] - offsets[start]), chosen))
        return found

    firsts, seconds = zip(*pairs, strict=True)
    return list(zip(side(here, firsts), side(there, seconds), strict=True))
