"""What the HMM emits for a word, and which tags may emit it."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from bibletensor.corpus.text import intern
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.records import Stored
from bibletensor.taggers.bayesian.guesser import Guesser
from bibletensor.taggers.bayesian.suffixes import longest_suffix

LEAST_GUESS = 1e-3  # a tag that is guessed less likely is not considered


def suffix_symbol(word: str, suffixes: Container[str]) -> str:
    """The word's longest listed suffix, marked by a tab, which no word holds. Without one, the word itself."""
    suffix = longest_suffix(word, suffixes)
    return word if suffix is None else f"\t{suffix}"


@dataclass(frozen=True, eq=False)
class Emitter:
    """Hasan and Ng's hybrid emits a lexicon word itself, and any other word's suffix.

    A suffix may have the tags of the lexicon words that end in it. With a guesser, words are always emitted,
    and their spelling weights the prior instead.
    """

    lexicon: TagDictionary  # hard constraints; lists only words that have a tag
    suffixes: list[str]  # those to emit
    suffix_only: bool
    guesser: Guesser | None
    backoff: bool

    @cached_property
    def _suffix_set(self) -> set[str]:
        return set(self.suffixes)

    @cached_property
    def _symbol_lexicon(self) -> TagDictionary:
        words, weights = self.lexicon.words, self.lexicon.weights
        symbols, ids = intern([*words, *(suffix_symbol(word, self._suffix_set) for word in words)])
        merged = weights.new_zeros(len(symbols), weights.shape[1])
        return TagDictionary(
            symbols, self.lexicon.tagset, merged.index_add_(0, ids.to(weights.device), weights.repeat(2, 1))
        )

    def symbol(self, word: str) -> str:
        listed = word in self.lexicon.word_ids or (self.backoff and word.lower() in self.lexicon.word_ids)
        return word if listed and not self.suffix_only else suffix_symbol(word, self._suffix_set)

    def base(self, symbols: Sequence[str]) -> Tensor:
        """[symbol, tag] the shape of the emission prior: 0 for a forbidden tag."""
        allowed = self._symbol_lexicon.allowed(symbols, self.backoff)
        if self.guesser is None:
            return allowed.float()
        guess = self.guesser.predict(symbols).masked_fill_(~allowed, -torch.inf).softmax(1)
        return guess * (guess >= LEAST_GUESS)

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
