"""The languages that vote, and the ballots that their tokens cast."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from jaxtyping import Int, UInt8
from torch import Tensor

from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.tagsets import conversion, shape_tags
from bibletensor.corpus.text import NO_TAG, TaggedText, Text, look_up
from bibletensor.errors import UserError
from bibletensor.projection.dictionary import TagDictionary

FULL_RELIABILITY = 10  # Reliabilities are whole tenths, so that votes add up exactly.
GUESSED_RELIABILITY = 3  # This is for a word that the source's treebank lacks, so that its tagger had to guess.

# These are a label, or None, for each word of each verse, or a function that gives them for one verse.
VerseLabels = Sequence[Sequence[str | None]] | Callable[[list[str]], Sequence[str | None]]


class OneHot(NamedTuple):
    """A [voter token, column] matrix with one entry in each row, held as the columns of those entries."""

    columns: Int[Tensor, " voter_token"]
    width: int
    values: UInt8[Tensor, " voter_token"] | None = None  # Without these every entry is 1. A 0 abstains.
    full_value: int = 1  # An entry of this size is one whole ballot.


def label_verses(voter: str, text: Text, labels: VerseLabels) -> Text:
    """Return a text whose words are the labels of a voter's tokens, with "" for None."""
    verses = list(map(labels, text.sentences())) if callable(labels) else labels
    if len(verses) != text.sentence_count:
        raise UserError(f"project: {voter} has {text.sentence_count} verses, but labels for {len(verses)}.")
    for number, (verse, length) in enumerate(zip(verses, text.lengths.tolist(), strict=True), 1):
        if isinstance(verse, str) or len(verse) != length:
            raise UserError(f"project: verse {number} of {voter} needs a list of {length} labels, one for each token.")
    labelled = Text.from_sentences(["" if label is None else label for label in verse] for verse in verses)
    if others := [label for label in labelled.words if not isinstance(label, str)]:
        raise UserError(f"project: {voter} has the label {others[0]!r}. A label must be a string, or None.")
    return labelled.to(text.device)


def cast_ballots(voter: str, labels: Text, tagset: tuple[str, ...]) -> OneHot:
    """Return a ballot for each label that `label_verses` gave."""
    if unknown := sorted(set(labels.words) - {"", *tagset}):
        raise UserError(f"project: {voter} has the label '{unknown[0]}', which is not in the tagset.")
    columns = look_up(labels.words, {tag: column for column, tag in enumerate(tagset)}, labels.device)[labels.tokens]
    return OneHot(columns.clamp(min=0), len(tagset), values=(columns != NO_TAG).byte())


@dataclass(frozen=True, eq=False)
class Voter:
    """A language whose Bible has a tag on every token."""

    tags: Int[Tensor, " token"]
    tagset: tuple[str, ...]

    def reliability(self) -> UInt8[Tensor, " token"]:
        """Return how far each token's tag can be trusted, out of FULL_RELIABILITY."""
        return torch.full_like(self.tags, FULL_RELIABILITY, dtype=torch.uint8)

    def ballots(self, screened: bool) -> OneHot:
        """Return a ballot for each token's tag.

        A `screened` ballot weighs as much as it is reliable. It is never cast for punctuation, which is known by its
        shape in any language, so that a word that is linked to a comma takes nothing from it.
        """
        return self._screened_ballots if screened else OneHot(self.tags, len(self.tagset))

    @cached_property
    def _screened_ballots(self) -> OneHot:
        punctuation = self.tagset.index(conversion(self.tagset)["PUNCT"])
        values = self.reliability().masked_fill(self.tags == punctuation, 0)
        return OneHot(self.tags, len(self.tagset), values, FULL_RELIABILITY)


@dataclass(frozen=True, eq=False)
class Source(Voter):
    """A voter with a treebank, on which the tagger of its Bible was trained."""

    treebank: TaggedText
    reliabilities: UInt8[Tensor, " token"]  # See `word_reliability`.
    key: str  # This digest stands for the treebank, the Bible and the tagger.

    def reliability(self) -> UInt8[Tensor, " token"]:
        """Return how far each token's tag can be trusted, out of FULL_RELIABILITY."""
        return self.reliabilities


def word_reliability(text: Text, treebank: TagDictionary) -> UInt8[Tensor, " word"]:
    """Return a lower reliability where a treebank's tagger has to guess, as it must for archaic words."""
    is_listed = treebank.rows(text.words, backoff=True, casing=text.casing).any(1)
    has_shape = shape_tags(text.words, treebank.tagset, is_listed.device) != NO_TAG
    return torch.where(is_listed | has_shape, FULL_RELIABILITY, GUESSED_RELIABILITY).byte()


def eligible_voters(
    target: str, candidates: Iterable[str], languages: Mapping[str, str], tensor: AlignmentTensor
) -> list[str]:
    """Return the candidates that are linked to the target and are in another language.

    `languages` gives each Bible's language. Two translations into one language never vote for each other.
    """
    return [name for name in candidates if languages[name] != languages[target] and tensor.are_linked(target, name)]
