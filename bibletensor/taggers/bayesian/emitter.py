"""The symbol that the HMM emits for a word, and the tags that may emit it."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor

from bibletensor.corpus.affixes import longest_suffix
from bibletensor.corpus.casing import Casing, lower_case
from bibletensor.corpus.text import intern
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.records import Stored
from bibletensor.runtime.sums import ordered_index_add_
from bibletensor.taggers.bayesian.guesser import Guesser

LEAST_GUESS = 1e-3  # A tag that is guessed less likely than this is not considered.
SUFFIX_MARK = "\t"  # No word holds a tab, so no suffix is taken for a word.


def suffix_symbol(word: str, suffixes: Container[str]) -> str:
    """Give the symbol of the word's longest listed suffix, or the word itself if it has none."""
    suffix = longest_suffix(word, suffixes)
    return word if suffix is None else SUFFIX_MARK + suffix


@dataclass(frozen=True, eq=False)
class Emitter:
    """The hybrid of Hasan and Ng (2009), which emits a lexicon word itself and any other word's suffix.

    A suffix may take the tags of the lexicon words that end in it. With a guesser there are no suffixes to emit, and a
    word's spelling weights its prior instead.

    Attributes:
        lexicon: The hard constraints. It lists only words that have a tag.
        suffixes: The suffixes that can be emitted.
        suffix_only: Whether lexicon words emit their suffixes too.
        guesser: The model of spelling, if the lexicon is soft.
        backoff: Whether the lexicon is read with its back-off rules.
    """

    lexicon: TagDictionary
    suffixes: list[str]
    suffix_only: bool
    guesser: Guesser | None
    backoff: bool

    @cached_property
    def _suffix_set(self) -> set[str]:
        return set(self.suffixes)

    @cached_property
    def _symbol_lexicon(self) -> TagDictionary:
        """List each lexicon word's tags under the word, and again under its suffix."""
        words = self.lexicon.words
        weights = self.lexicon.weights
        symbols, ids = intern([*words, *(suffix_symbol(word, self._suffix_set) for word in words)])
        merged = weights.new_zeros(len(symbols), weights.shape[1])
        ordered_index_add_(merged, ids.to(weights.device), weights.repeat(2, 1))
        return TagDictionary(symbols, self.lexicon.tagset, merged)

    def symbol(self, word: str, casing: Casing = "default") -> str:
        """Give the symbol that is emitted for a word."""
        listed = self.lexicon.word_ids
        is_listed = word in listed or (self.backoff and lower_case(word, casing) in listed)
        return word if is_listed and not self.suffix_only else suffix_symbol(word, self._suffix_set)

    def base(self, symbols: Sequence[str], casing: Casing = "default") -> Float[Tensor, "symbol tag"]:
        """Give the base of the emission prior: 0 for a forbidden tag, and otherwise 1 or the guessed probability."""
        allowed = self._symbol_lexicon.allowed(symbols, self.backoff, casing)
        if self.guesser is None:
            return allowed.float()
        guesses = self.guesser.predict(symbols, casing).masked_fill_(~allowed, -torch.inf).softmax(1)
        return guesses.masked_fill_(guesses < LEAST_GUESS, 0)

    def to_stored(self) -> Stored:
        """Describe the emitter as model files hold it."""
        return {
            "lexicon": self.lexicon.to_stored(),
            "suffixes": self.suffixes,
            "suffix_only": self.suffix_only,
            "guesser": None if self.guesser is None else self.guesser.to_stored(),
            "backoff": self.backoff,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the emitter that `to_stored` described."""
        return cls(
            lexicon=TagDictionary.from_stored(stored["lexicon"]),
            suffixes=stored["suffixes"],
            suffix_only=stored["suffix_only"],
            guesser=None if stored["guesser"] is None else Guesser.from_stored(stored["guesser"]),
            backoff=stored["backoff"],
        )
