"""The tables from which a language's features are looked up. A model keeps them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.features.hashing import Form, HashTable
from bibletensor.features.lexemes import LexemeVotes
from bibletensor.features.treebanks import TreebankSummary
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.runtime.records import Stored


@dataclass(frozen=True, eq=False)
class FeatureTables:
    """All that a Bible's votes and the treebanks of other languages say about a language."""

    tagset: tuple[str, ...]
    hashes: Int[Tensor, "word form"]  # These are the Bible's lower-case words.
    mean_votes: Float[Tensor, "word tag"]  # These are for the mean token, so each row sums to 1 at most.
    counts: Float[Tensor, " word"]
    affixes: Float[Tensor, "bucket tag"]
    contexts: HashTable  # A romanised word has the tags before it, after it and of similar words, and its attachment.
    same_contexts: HashTable  # A romanised word has the tags of the other words that stand where it does.
    bigrams: Float[Tensor, "tag+1 tag+1"]  # These sum to 1, and the last tag is the boundary of a verse.
    clitics: HashTable  # A clitic has the columns of `votes`, and then those of `contexts`.
    lexemes: Lexemes | None  # Its forms are the Bible's words, in the same order.
    treebanks: TreebankSummary
    similarity: Float[Tensor, ""]  # This is the lexical similarity of the nearest treebank.
    capitalised_nouns: float  # This share of the common nouns has a capital inside a sentence.
    worded_symbols: tuple[str, ...]  # The votes show that these symbols write words.

    @cached_property
    def votes(self) -> dict[Form, HashTable]:
        """For each form, the total votes of the words that have it, and then their count."""
        values = torch.cat([self.mean_votes * self.counts[:, None], self.counts[:, None]], 1)
        return {form: HashTable.summed(self.hashes[:, form], values) for form in Form}

    @cached_property
    def lexeme_votes(self) -> LexemeVotes | None:
        """The votes of the Bible's words, by lexeme."""
        return LexemeVotes(self.lexemes, self.mean_votes * self.counts[:, None]) if self.lexemes else None

    def to_stored(self) -> Stored:
        """Return the tables as a model file holds them."""
        return {
            "tagset": self.tagset,
            "hashes": self.hashes,
            "mean_votes": self.mean_votes,
            "counts": self.counts,
            "affixes": self.affixes,
            "contexts": self.contexts.to_stored(),
            "same_contexts": self.same_contexts.to_stored(),
            "bigrams": self.bigrams,
            "clitics": self.clitics.to_stored(),
            "lexemes": self.lexemes and self.lexemes.to_stored(),
            "treebank_words": self.treebanks.words.to_stored(),
            "treebank_affixes": self.treebanks.affixes,
            "similarity": self.similarity,
            "capitalised_nouns": self.capitalised_nouns,
            "worded_symbols": self.worded_symbols,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the tables that `to_stored` described. Those of 0.4.0 lack `same_contexts`, as its networks do."""
        no_words = HashTable.empty(len(stored["tagset"]), stored["counts"].device).to_stored()
        return cls(
            tagset=tuple(stored["tagset"]),
            hashes=stored["hashes"],
            mean_votes=stored["mean_votes"],
            counts=stored["counts"],
            affixes=stored["affixes"],
            contexts=HashTable.from_stored(stored["contexts"]),
            same_contexts=HashTable.from_stored(stored.get("same_contexts", no_words)),
            bigrams=stored["bigrams"],
            clitics=HashTable.from_stored(stored["clitics"]),
            lexemes=stored["lexemes"] and Lexemes.from_stored(stored["lexemes"]),
            treebanks=TreebankSummary(HashTable.from_stored(stored["treebank_words"]), stored["treebank_affixes"]),
            similarity=stored["similarity"],
            capitalised_nouns=stored["capitalised_nouns"],
            worded_symbols=tuple(stored["worded_symbols"]),
        )
