"""P(tag | word) from a word's spelling and its relatives, by logistic regression over the lexicon's word types."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

from jaxtyping import Float
from torch import Tensor

from bibletensor.corpus.affixes import longest_suffix
from bibletensor.corpus.casing import Casing, lower_case
from bibletensor.features import spelling
from bibletensor.features.linear import FeatureBatch, FeatureIndex, Objective, linear_scores, minimise
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.records import Stored

PARADIGM_SUFFIXES = 12  # This many of the best induced suffixes are tried on the end of each word.
SHORTEST_STEM = 2  # Relatives share at least this many first letters.
LONGEST_ENDING = 5  # Each has at most this many letters after those.
LONG_STEM = 5  # Stems of this length and more share their features.
LONG_WORD = 12  # Words of this length and more share their feature of length.
LONGEST_SUFFIX = 5
LONGEST_PREFIX = 4
ITERATIONS = 40


def _stem_lengths(word: str) -> range:
    return range(max(SHORTEST_STEM, len(word) - LONGEST_ENDING), len(word) + 1)


@dataclass(frozen=True, eq=False)
class Morphology:
    """What is known of the language's words.

    Attributes:
        tagged: Each lexicon word's commonest tag.
        vocabulary: All the words that were seen, with a tag or without.
        suffixes: The induced suffixes, best first.
    """

    tagged: dict[str, int]
    vocabulary: list[str]
    suffixes: list[str]

    @cached_property
    def _vocabulary_set(self) -> set[str]:
        return set(self.vocabulary)

    @cached_property
    def _suffix_set(self) -> set[str]:
        return set(self.suffixes)

    @cached_property
    def _tags_by_stem(self) -> dict[str, Counter[int]]:
        tags_by_stem: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for word, tag in self.tagged.items():
            for length in _stem_lengths(word):
                tags_by_stem[word[:length]][tag] += 1
        return dict(tags_by_stem)

    def _relative_features(self, word: str) -> list[str]:
        """Name the commonest tag of the other lexicon words that share the longest stem with this one."""
        word_tag = self.tagged.get(word)
        for length in reversed(_stem_lengths(word)):
            tag_counts = self._tags_by_stem.get(word[:length])
            if not tag_counts:
                continue
            # A lexicon word is no relative of itself, or training would read its tag off this feature.
            relatives, tag = max((count - 1 if tag == word_tag else count, tag) for tag, count in tag_counts.items())
            if relatives:
                ending = word[length:]
                return [f"stem:{tag}:{min(length, LONG_STEM)}", f"ending:{tag}:{ending}", f"cut:{tag}:{len(ending)}"]
        return ["no relative", "", ""]

    def features(self, word: str, casing: Casing) -> list[str]:
        """Name a word's features: its spelling, its relatives' tag, and the suffixes that it is seen to take."""
        lower = lower_case(word, casing)
        paradigm = self.suffixes[:PARADIGM_SUFFIXES]
        return [
            "bias",
            f"length:{min(len(word), LONG_WORD)}",
            f"shape:{spelling.shape(word)}",
            f"induced:{longest_suffix(word, self._suffix_set)}",
            *spelling.suffixes(lower, LONGEST_SUFFIX),
            *spelling.prefixes(lower, LONGEST_PREFIX),
            *self._relative_features(word),
            *(f"takes:{suffix}" if word + suffix in self._vocabulary_set else "" for suffix in paradigm),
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
    """The model P(t | w) ∝ exp(θ_t · f(w)), where f(w) are the features that `morphology` names."""

    morphology: Morphology
    features: FeatureIndex
    weights: Float[Tensor, "feature tag"]

    @classmethod
    def train(cls, lexicon: TagDictionary, vocabulary: list[str], suffixes: list[str], casing: Casing) -> Self:
        """Minimise |θ|² / 2 - Σ_w Σ_t q(t | w) log P(t | w), where q is a tag's share of the word's lexicon entry.

        Every word counts once, since rare words are the ones to be guessed. The lexicon must not be empty.
        """
        lexicon = lexicon.listed()
        shares = lexicon.weights / lexicon.weights.sum(1, keepdim=True)
        commonest_tags = dict(zip(lexicon.words, shares.argmax(1).tolist(), strict=True))
        morphology = Morphology(commonest_tags, vocabulary, suffixes)
        template = partial(morphology.features, casing=casing)
        features, slots = FeatureIndex.build(lexicon.words, template, shares.new_ones(len(shares)), least=1)
        batch = FeatureBatch.of(slots)

        def loss(weights: Float[Tensor, "feature tag"]) -> Objective:
            logs = linear_scores(slots, weights).log_softmax(1)
            gradient = weights.index_add(0, batch.features, batch.gradient(logs.exp() - shares))
            return Objective(weights.square().sum() / 2 - (logs * shares).sum(), gradient)

        start = shares.new_zeros(len(features.names), len(lexicon.tagset))
        return cls(morphology, features, minimise(loss, start, ITERATIONS))

    def predict(self, words: Sequence[str], casing: Casing) -> Float[Tensor, "word tag"]:
        """Find log P(tag | word)."""
        slots = self.features.encode(words, partial(self.morphology.features, casing=casing), self.weights.device)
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
