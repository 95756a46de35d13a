"""TnT (Brants 2000): a trigram HMM over (tag, capitalised) states, with a suffix model for unknown words.

Capitalisation is observed, so the search is over tags alone, and the capitals of a step's three words choose
one of eight transition tables. There is no beam, but an unknown word loses its least likely tags.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import ClassVar, Self

import torch
from einops import rearrange
from torch import Tensor

from bibletensor.chain.ngrams import count_trigrams, interpolate, ratio, step_windows
from bibletensor.chain.viterbi import trigram_viterbi
from bibletensor.corpus.text import NO_TAG, Text
from bibletensor.errors import require_range
from bibletensor.projection.dictionary import TagDictionary, force_shapes
from bibletensor.runtime.records import Stored
from bibletensor.taggers.classic.suffix_model import SuffixModel
from bibletensor.taggers.protocol import Log, TaggerSettings, no_log
from bibletensor.taggers.spelling import capitalised
from bibletensor.taggers.supervision import Supervision

LEAST_PROBABILITY = 1e-30
LEAST_GUESS = 1e-3  # of the probability of an unknown word's best tag


@dataclass(frozen=True)
class TntSettings(TaggerSettings):
    constrained: bool = False  # allow a word only the tags of the projected dictionary
    rare_count: int = 10  # words seen at most this often train the suffix model
    suffix_length: int = 10

    def __post_init__(self) -> None:
        require_range("tagger.rare_count", self.rare_count, 1, 10**9)
        require_range("tagger.suffix_length", self.suffix_length, 1, 50)

    def train(self, supervision: Supervision, generator: torch.Generator | None = None, log: Log = no_log) -> "Tnt":
        labelled = supervision.labelled
        text, tags = labelled.text, len(labelled.tagset)
        capitals = capitalised(text.words, text.device)[text.tokens]
        states = torch.where(labelled.tags == NO_TAG, 2 * tags + 1, capitals * tags + labelled.tags)
        probabilities, weights = interpolate(count_trigrams(text, states, 2 * tags + 2, boundary=2 * tags))
        for order, weight in enumerate(weights.tolist(), 1):
            log("interpolation_weight", weight, order)
        return Tnt(
            TagDictionary.from_tagged(labelled).listed(),
            probabilities.clamp(min=LEAST_PROBABILITY).log().float(),
            supervision.dictionary if self.constrained else None,
            self.backoff,
            self.rare_count,
            self.suffix_length,
        )


@dataclass(frozen=True, eq=False)
class Tnt:
    kind: ClassVar[str] = "tnt"

    lexicon: TagDictionary  # counts
    transitions: Tensor  # [state, state, state] log; the tags, the capitalised tags, then the boundary
    constraints: TagDictionary | None
    backoff: bool
    rare_count: int
    suffix_length: int

    @cached_property
    def _suffix_model(self) -> SuffixModel:
        counts = self.lexicon.weights.double()
        rare = counts.sum(1) <= self.rare_count
        words = list(compress(self.lexicon.words, rare.tolist()))
        return SuffixModel(words, counts[rare], counts.sum(0) / counts.sum(), self.suffix_length)

    @cached_property
    def _tables(self) -> Tensor:
        """[capitals, tag + 1, tag + 1, tag + 1] the transitions under each pattern of three capitals."""
        tags = len(self.lexicon.tagset)
        states = torch.arange(2 * tags, device=self.transitions.device).view(2, tags)
        states = torch.nn.functional.pad(states, (0, 1), value=2 * tags).flatten()
        tables = self.transitions[states][:, states][:, :, states]
        return rearrange(tables, "(a first) (b second) (c third) -> (a b c) first second third", a=2, b=2, c=2)

    def emissions(self, words: list[str]) -> Tensor:
        """[word, tag] log P(word | tag), up to a constant for each word."""
        counts, device = self.lexicon.weights.double(), self.transitions.device
        # Given the state, a word competes only with those of its own capitalisation.
        totals = counts.new_zeros(2, counts.shape[1]).index_add_(0, capitalised(self.lexicon.words, device), counts)
        totals = torch.where(totals > 0, totals, totals.sum(0))[capitalised(words, device)]
        seen, suffixes = self.lexicon.rows(words, self.backoff), self._suffix_model
        guessed = suffixes.predict(words)
        guessed = ratio(guessed * (guessed >= LEAST_GUESS * guessed.amax(1, keepdim=True)), suffixes.prior)
        likelihood = torch.where(seen.any(1, keepdim=True), ratio(seen, totals), guessed)
        allowed = likelihood > 0
        if self.constraints is not None:
            licensed = self.constraints.allowed(words, self.backoff)
            allowed = torch.where((allowed & licensed).any(1, keepdim=True), allowed & licensed, licensed)
        if self.backoff:
            allowed = force_shapes(allowed, words, self.lexicon.tagset)
        logs = likelihood.clamp(min=LEAST_PROBABILITY).log().masked_fill_(~allowed, -torch.inf)
        return (logs - logs.amax(1, keepdim=True)).float()

    def tag(self, text: Text) -> Tensor:
        first, second, third = step_windows(text, capitalised(text.words, text.device)[text.tokens], 0)
        emissions = self.emissions(text.words).index_select(0, text.tokens)
        return trigram_viterbi(emissions, self._tables, text.offsets, 4 * first + 2 * second + third)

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
