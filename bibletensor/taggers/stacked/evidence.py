"""All that a Bible's votes and the sources' treebanks say about a language, as a model keeps it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.pieces import Segmenter
from bibletensor.runtime.records import Stored
from bibletensor.taggers.stacked.hashing import Form, Table
from bibletensor.taggers.stacked.profile import WordCounts
from bibletensor.taggers.stacked.relatives import Borrowed


class Usage(NamedTuple):
    """How the commoner words are used in the Bible."""

    neighbours: Table  # It counts the tags before a word, and then those after it. Each side ends with the edge.
    alike: Table  # It has the tags of the words that are used as this one is.
    attachment: Table  # See `attachment.measure_attachment`.

    def to_stored(self) -> Stored:
        """Return the tables as a model file holds them."""
        return {
            "neighbours": self.neighbours.to_stored(),
            "alike": self.alike.to_stored(),
            "attachment": self.attachment.to_stored(),
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the tables that `to_stored` described."""
        return cls(
            neighbours=Table.from_stored(stored["neighbours"]),
            alike=Table.from_stored(stored["alike"]),
            attachment=Table.from_stored(stored["attachment"]),
        )


@dataclass(frozen=True, eq=False)
class PieceEvidence:
    """What the votes say of stems and affixes, once the Bible's words are cut into them. Keys are exact spellings."""

    segmenter: Segmenter
    clitics: dict[str, str]  # A text that has one of these as a word has split it off. Each leads to its piece.
    votes: Table  # A piece has its votes for each tag, and then its count.
    affixes: Float[Tensor, "bucket tag"]
    usage: Usage

    def to_stored(self) -> Stored:
        """Return the evidence as a model file holds it."""
        return {
            "prefixes": self.segmenter.prefixes,
            "suffixes": self.segmenter.suffixes,
            "words": list(self.segmenter.counts),
            "word_counts": list(self.segmenter.counts.values()),
            "clitics": list(self.clitics.values()),
            "votes": self.votes.to_stored(),
            "affixes": self.affixes,
            "usage": self.usage.to_stored(),
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the evidence that `to_stored` described."""
        counts = dict(zip(stored["words"], stored["word_counts"], strict=True))
        return cls(
            segmenter=Segmenter(tuple(stored["prefixes"]), tuple(stored["suffixes"]), counts),
            clitics={piece.strip(): piece for piece in stored["clitics"]},
            votes=Table.from_stored(stored["votes"]),
            affixes=stored["affixes"],
            usage=Usage.from_stored(stored["usage"]),
        )


@dataclass(frozen=True, eq=False)
class Evidence:
    """The part of a stacked tagger that is particular to its language."""

    keys: Int[Tensor, "word form"]  # These are the Bible's lower-case words.
    votes: Float[Tensor, "word tag"]  # These are for the mean token, so each row sums to 1 at most.
    counts: WordCounts
    affixes: Float[Tensor, "bucket tag"]
    usage: Usage  # Its keys are romanised.
    bigrams: Float[Tensor, "tag+1 tag+1"]  # These sum to 1, and the last tag is the edge of a verse.
    borrowed: Borrowed
    pieces: PieceEvidence | None = None
    capitalised_nouns: float = 0  # This share of the common nouns has a capital inside a sentence.
    worded_symbols: tuple[str, ...] = ()  # The votes show that these symbols write words.

    @cached_property
    def lexicons(self) -> dict[Form, Table]:
        """For each form, the total votes of the words that have it, followed by their `WordCounts`."""
        values = torch.cat([self.votes * self.counts.tokens[:, None], torch.stack(self.counts, 1)], 1)
        return {form: Table.summed(self.keys[:, form], values) for form in Form}

    def to_stored(self) -> Stored:
        """Return the evidence as a model file holds it."""
        return {
            "keys": self.keys,
            "votes": self.votes,
            "counts": torch.stack(self.counts, 1),
            "affixes": self.affixes,
            "usage": self.usage.to_stored(),
            "bigrams": self.bigrams,
            "borrowed_words": self.borrowed.words.to_stored(),
            "borrowed_affixes": self.borrowed.affixes,
            "kinship": self.borrowed.nearest_kinship,
            "pieces": self.pieces and self.pieces.to_stored(),
            "capitalised_nouns": self.capitalised_nouns,
            "worded_symbols": self.worded_symbols,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the evidence that `to_stored` described."""
        borrowed_words = Table.from_stored(stored["borrowed_words"])
        return cls(
            keys=stored["keys"],
            votes=stored["votes"],
            counts=WordCounts(*stored["counts"].unbind(1)),
            affixes=stored["affixes"],
            usage=Usage.from_stored(stored["usage"]),
            bigrams=stored["bigrams"],
            borrowed=Borrowed(borrowed_words, stored["borrowed_affixes"], stored["kinship"]),
            pieces=stored["pieces"] and PieceEvidence.from_stored(stored["pieces"]),
            capitalised_nouns=stored["capitalised_nouns"],
            worded_symbols=tuple(stored["worded_symbols"]),
        )
