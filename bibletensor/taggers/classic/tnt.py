"""TnT (Brants 2000): a trigram HMM with a suffix model for unknown words.

A state s_i is a tag together with whether its word is capitalised. The tagger maximises

    Π_i P(s_i | s_{i-2}, s_{i-1}) P(w_i | s_i) × P(end | s_{n-1}, s_n).

Transitions are smoothed by deleted interpolation. A known word's emission is its relative frequency, and an unknown
word's is proportional to P(tag | ending) / P(tag).

Capitalisation is observed, so the search is over tags alone, and the capitals of a step's three words choose one of
eight transition tables. Unlike Brants's, the search has no beam, but an unknown word loses its least likely tags.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import ClassVar, Self

import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.chain.ngrams import count_trigrams, interpolate, ratio, step_windows
from bibletensor.chain.viterbi import trigram_viterbi
from bibletensor.corpus.casing import Casing
from bibletensor.corpus.text import NO_TAG, Text
from bibletensor.errors import require_range
from bibletensor.features.spelling import capitalised
from bibletensor.projection.dictionary import TagDictionary, force_shapes
from bibletensor.runtime.records import Stored
from bibletensor.runtime.sums import ordered_index_add_
from bibletensor.taggers.classic.suffix_model import SuffixModel
from bibletensor.taggers.protocol import Log, TaggerSettings, no_log
from bibletensor.taggers.supervision import Supervision

LEAST_PROBABILITY = 1e-30  # An unseen event keeps this much, so that every sentence has a path.
LEAST_GUESS = 1e-3  # An unknown word loses the tags that have under this share of its best tag's probability.


@dataclass(frozen=True, eq=False)
class Tnt:
    """A trained TnT tagger.

    Attributes:
        lexicon: How often each word had each tag.
        transitions: Log probabilities over the states: the tags, then the capitalised tags, then the boundary.
        constraints: The tags that each word may take, if a dictionary binds the tagger.
        backoff, rare_count, suffix_length: See `TntSettings`.
    """

    kind: ClassVar[str] = "tnt"

    lexicon: TagDictionary
    transitions: Float[Tensor, "state state state"]
    constraints: TagDictionary | None
    backoff: bool
    rare_count: int
    suffix_length: int

    @cached_property
    def _suffix_model(self) -> SuffixModel:
        counts = self.lexicon.weights.double()
        is_rare = counts.sum(1) <= self.rare_count
        rare_words = list(compress(self.lexicon.words, is_rare.tolist()))
        return SuffixModel(rare_words, counts[is_rare], counts.sum(0) / counts.sum(), self.suffix_length)

    @cached_property
    def _tables(self) -> Float[Tensor, "capitals tag+1 tag+1 tag+1"]:
        """Split the transitions by the capitals of a step's three words, read as a binary number."""
        boundary = 2 * len(self.lexicon.tagset)
        by_capital = torch.arange(boundary, device=self.transitions.device).view(2, -1)
        states = torch.nn.functional.pad(by_capital, (0, 1), value=boundary).flatten()
        tables = self.transitions[states][:, states][:, :, states]
        return rearrange(tables, "(a oldest) (b middle) (c new) -> (a b c) oldest middle new", a=2, b=2, c=2)

    def _likelihoods(self, words: list[str], casing: Casing) -> Float[Tensor, "word tag"]:
        """Find P(word | state), up to a factor for each word."""
        counts = self.lexicon.weights.double()
        # Given the state, a word competes only with the words of its own capitalisation.
        totals = counts.new_zeros(2, counts.shape[1])
        ordered_index_add_(totals, capitalised(self.lexicon.words, counts.device), counts)
        totals = torch.where(totals > 0, totals, totals.sum(0))
        seen = self.lexicon.rows(words, self.backoff, casing)
        if_known = ratio(seen, totals[capitalised(words, counts.device)])

        guesses = self._suffix_model.predict(words)
        guesses = guesses.masked_fill(guesses < LEAST_GUESS * guesses.amax(1, keepdim=True), 0)
        if_unknown = ratio(guesses, self._suffix_model.prior)
        return torch.where(seen.any(1, keepdim=True), if_known, if_unknown)

    def emissions(self, words: list[str], casing: Casing = "default") -> Float[Tensor, "word tag"]:
        """Score each word's tags in logs, with 0 for its best and -inf for those that it may not take."""
        likelihoods = self._likelihoods(words, casing)
        allowed = likelihoods > 0
        if self.constraints is not None:
            listed = self.constraints.allowed(words, self.backoff, casing)
            agreed = allowed & listed
            allowed = torch.where(agreed.any(1, keepdim=True), agreed, listed)
        if self.backoff:
            allowed = force_shapes(allowed, words, self.lexicon.tagset)
        logs = likelihoods.clamp(min=LEAST_PROBABILITY).log().masked_fill_(~allowed, -torch.inf)
        return (logs - logs.amax(1, keepdim=True)).float()

    def tag(self, text: Text) -> Int[Tensor, "token"]:
        """Find each sentence's likeliest tags."""
        capitals = step_windows(text, capitalised(text.words, text.device)[text.tokens], outside=0)
        variants = 4 * capitals.oldest + 2 * capitals.middle + capitals.new
        emissions = self.emissions(text.words, text.casing).index_select(0, text.tokens)
        return trigram_viterbi(emissions, self._tables, text.offsets, variants)

    def to_stored(self) -> Stored:
        """Describe the tagger as model files hold it."""
        return {
            "lexicon": self.lexicon.to_stored(),
            "transitions": self.transitions,
            "constraints": None if self.constraints is None else self.constraints.to_stored(),
            "backoff": self.backoff,
            "rare_count": self.rare_count,
            "suffix_length": self.suffix_length,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the tagger that `to_stored` described."""
        return cls(
            lexicon=TagDictionary.from_stored(stored["lexicon"]),
            transitions=stored["transitions"],
            constraints=None if stored["constraints"] is None else TagDictionary.from_stored(stored["constraints"]),
            backoff=stored["backoff"],
            rare_count=stored["rare_count"],
            suffix_length=stored["suffix_length"],
        )


@dataclass(frozen=True)
class TntSettings(TaggerSettings):
    """The settings of `tagger=tnt`.

    Attributes:
        constrained: Allow a word only the tags of the projected dictionary.
        rare_count: Words that are seen at most this often train the suffix model.
        suffix_length: The suffix model looks at up to this many letters.
    """

    gains_from_gpu: ClassVar[bool] = False

    constrained: bool = False
    rare_count: int = 10
    suffix_length: int = 10

    def __post_init__(self) -> None:
        require_range("tagger.rare_count", self.rare_count, 1, 10**9)
        require_range("tagger.suffix_length", self.suffix_length, 1, 50)

    def train(self, supervision: Supervision, generator: torch.Generator | None = None, log: Log = no_log) -> Tnt:
        """Count the labelled tokens. Nothing is random, and no n-gram is counted across an unlabelled token."""
        labelled = supervision.labelled
        text = labelled.text
        tag_count = len(labelled.tagset)
        boundary = 2 * tag_count
        gap = boundary + 1
        capitals = capitalised(text.words, text.device)[text.tokens]
        states = torch.where(labelled.tags == NO_TAG, gap, capitals * tag_count + labelled.tags)
        transitions = interpolate(count_trigrams(text, states, size=gap + 1, boundary=boundary))
        return Tnt(
            lexicon=supervision.label_counts().listed(),
            transitions=transitions.probabilities.clamp(min=LEAST_PROBABILITY).log().float(),
            constraints=supervision.dictionary if self.constrained else None,
            backoff=self.backoff,
            rare_count=self.rare_count,
            suffix_length=self.suffix_length,
        )
