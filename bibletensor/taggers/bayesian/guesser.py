"""P(tag | word) from a word's spelling and its relatives: logistic regression over the lexicon's word types."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.records import Stored
from bibletensor.taggers import spelling
from bibletensor.taggers.bayesian.suffixes import longest_suffix
from bibletensor.taggers.linear import FeatureBatch, FeatureIndex, linear_scores, minimise

PARADIGM_SUFFIXES = 12  # the best induced suffixes, each tried on the end of a word
LONGEST_ENDING = 5  # by which relatives may differ
ITERATIONS = 40


@dataclass(frozen=True, eq=False)
class Morphology:
    """What is known of the language's words, tagged or not."""

    tagged: dict[str, int]  # each lexicon word's commonest tag
    vocabulary: list[str]
    suffixes: list[str]  # induced, best first

    @cached_property
    def _sets(self) -> tuple[set[str], set[str]]:
        return set(self.vocabulary), set(self.suffixes)

    @cached_property
    def _stems(self) -> dict[str, Counter[int]]:
        stems: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for word, tag in self.tagged.items():
            for end in range(max(2, len(word) - LONGEST_ENDING), len(word) + 1):
                stems[word[:end]][tag] += 1
        return dict(stems)

    def _relatives(self, word: str) -> list[str]:
        """The commonest tag of the other lexicon words that share the longest stem with this one."""
        own = self.tagged.get(word)
        for end in range(len(word), max(1, len(word) - LONGEST_ENDING - 1), -1):
            if tags := self._stems.get(word[:end]):
                count, tag = max((count - (tag == own), tag) for tag, count in tags.items())
                if count:
                    return [f"stem:{tag}:{min(end, 5)}", f"ending:{tag}:{word[end:]}", f"cut:{tag}:{len(word) - end}"]
        return ["no relative", "", ""]

    def features(self, word: str) -> list[str]:
        (vocabulary, suffixes), lower = self._sets, word.lower()
        return [
            "bias",
            f"length:{min(len(word), 12)}",
            f"shape:{spelling.shape(word)}",
            f"induced:{longest_suffix(word, suffixes)}",
            *spelling.suffixes(lower, 5),
            *spelling.prefixes(lower, 4),
            *self._relatives(word),
            *(f"takes:{suffix}" * (word + suffix in vocabulary) for suffix in self.suffixes[:PARADIGM_SUFFIXES]),
        ]

    def to_stored(self) -> Stored:
        """Describe the morphology as model files hold it."""
        return {"tagged": self.tagged, "vocabulary": self.vocabulary, "suffixes": self.suffixes}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the morphology that `to_stored` described."""
        return cls(tagged=stored["tagged"], vocabulary=stored["vocabulary"], suffixes=stored["suffixes"])


@dataclass(frozen=True, eq=False)
class Guesser:
    morphology: Morphology
    features: FeatureIndex
    weights: Tensor  # [feature, tag]

    @classmethod
    def train(cls, lexicon: TagDictionary, vocabulary: list[str], suffixes: list[str]) -> Self:
        """Every word counts once, since rare words are the ones to be guessed. The lexicon must not be empty."""
        lexicon = lexicon.listed()
        shares = lexicon.weights / lexicon.weights.sum(1, keepdim=True)
        morphology = Morphology(dict(zip(lexicon.words, shares.argmax(1).tolist(), strict=True)), vocabulary, suffixes)
        features, slots = FeatureIndex.build(lexicon.words, morphology.features, torch.ones_like(shares[:, 0]), 1)
        batch = FeatureBatch.of(slots)

        def objective(weights: Tensor) -> tuple[Tensor, Tensor]:
            logs = linear_scores(slots, weights).log_softmax(1)
            gradient = weights.index_add(0, batch.features, batch.gradient(logs.exp() - shares))
            return weights.square().sum() / 2 - (logs * shares).sum(), gradient

        return cls(
            morphology,
            features,
            minimise(objective, shares.new_zeros(len(features.names), len(lexicon.tagset)), ITERATIONS),
        )

    def predict(self, words: Sequence[str]) -> Tensor:
        """[word, tag] log probabilities."""
        slots = self.features.encode(words, self.morphology.features, self.weights.device)
        return linear_scores(slots, self.weights).log_softmax(1)

    def to_stored(self) -> Stored:
        """Describe the guesser as model files hold it."""
        return {
            "morphology": self.morphology.to_stored(),
            "features": self.features.to_stored(),
            "weights": self.weights,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the guesser that `to_stored` described."""
        return cls(
            morphology=Morphology.from_stored(stored["morphology"]),
            features=FeatureIndex.from_stored(stored["features"]),
            weights=stored["weights"],
        )
