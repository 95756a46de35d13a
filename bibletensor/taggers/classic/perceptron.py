"""An averaged perceptron (Collins 2002) under the coupled token and type constraints of Täckström et al. (2013).

A path y scores θ · Φ(x, y), a sum over its tokens' features and its tag bigrams. The projected labels leave each
sentence a lattice of paths, and an update moves θ along

    Φ(x, best path in the lattice) - Φ(x, best path of all).

The model is the mean of θ over all updates. Unlike Collins's, the updates come in minibatches and take Adagrad's step
sizes, since summed unit updates would swing the common features.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.chain.ngrams import path_bigrams
from bibletensor.chain.viterbi import bigram_viterbi
from bibletensor.corpus.text import Text
from bibletensor.errors import require_range
from bibletensor.features import spelling
from bibletensor.features.linear import NO_FEATURE, Adagrad, linear_scores
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import ballots
from bibletensor.runtime.records import Stored
from bibletensor.taggers.classic.windows import Templates, WindowFeatures, shuffled_order, training_batches
from bibletensor.taggers.curves import log_held_out
from bibletensor.taggers.protocol import Log, TaggerSettings, no_log
from bibletensor.taggers.supervision import Supervision

BATCH_TOKENS = 4000
LEAST_FEATURE_COUNT = 40
FEATURE_DAMPING = 30  # Adagrad's sums start here, which keeps a rare feature's first steps small.
TRANSITION_DAMPING = 1
LONGEST_SUFFIX = 4
LONGEST_PREFIX = 3


def _centre_features(text: Text, word: str) -> list[str]:
    key = text.key(word)
    affixes = spelling.suffixes(key, LONGEST_SUFFIX) + spelling.prefixes(key, LONGEST_PREFIX)
    return ["bias", f"w:{key}", f"shape:{spelling.shape(word)}", *affixes]


def _neighbour_features(text: Text, word: str) -> list[str]:
    key = text.key(word)
    return [f"w:{key}", *spelling.suffixes(key, longest=2, shortest=2)]


def _templates(text: Text) -> Templates:
    return Templates(partial(_centre_features, text), partial(_neighbour_features, text), distances=(-1, 1))


# These are places in the list of `_centre_features`, where the shape and the affixes follow the word.
WORD_SLOT = 1
SPELLING_SLOTS = slice(WORD_SLOT + 1, WORD_SLOT + 2 + LONGEST_SUFFIX + LONGEST_PREFIX)


def word_or_spelling(slots: Int[Tensor, "token slot"]) -> Int[Tensor, "token slot"]:
    """Empty the spelling slots of each word that is itself a feature, so that only rare words teach spelling."""
    is_frequent = slots[:, WORD_SLOT, None] != NO_FEATURE
    slots[:, SPELLING_SLOTS].masked_fill_(is_frequent, NO_FEATURE)
    return slots


def coupled_lattice(by_type: Bool[Tensor, "token tag"], projected: Int[Tensor, "token"]) -> Bool[Tensor, "token tag"]:
    """Allow a token just its projected tag if the dictionary allows that, and otherwise all that it allows."""
    agreed = by_type & ballots(projected, by_type.shape[1]).bool()
    return torch.where(agreed.any(1, keepdim=True), agreed, by_type)


class _Paths(NamedTuple):
    """The best paths of all, and the best paths in the lattice."""

    guessed: Int[Tensor, "token"]
    wanted: Int[Tensor, "token"]


def _decode_twice(
    scores: Float[Tensor, "token tag"],
    lattice: Bool[Tensor, "token tag"],
    transitions: Float[Tensor, "tag+1 tag+1"],
    offsets: Int[Tensor, "sentence+1"],
) -> _Paths:
    """Decode a batch with and without its lattice. The two copies go side by side, which halves the steps."""
    both_scores = torch.cat([scores, scores.masked_fill(~lattice, -torch.inf)])
    both_offsets = torch.cat([offsets, offsets[1:] + offsets[-1]])
    return _Paths(*bigram_viterbi(both_scores, transitions, both_offsets).chunk(2))


@dataclass(frozen=True, eq=False)
class Perceptron:
    """A trained perceptron, which gives a word only the tags that `constraints` allows."""

    kind: ClassVar[str] = "perceptron"

    features: WindowFeatures
    weights: Float[Tensor, "feature tag"]
    transitions: Float[Tensor, "tag+1 tag+1"]
    constraints: TagDictionary
    backoff: bool

    def tag(self, text: Text) -> Int[Tensor, "token"]:
        """Find each sentence's best allowed path."""
        scores = linear_scores(word_or_spelling(self.features.encode(text, _templates(text))), self.weights)
        allowed = self.constraints.allowed(text.words, self.backoff, text.casing)[text.tokens]
        return bigram_viterbi(scores.masked_fill_(~allowed, -torch.inf), self.transitions, text.offsets)

    def to_stored(self) -> Stored:
        """Describe the tagger as model files hold it."""
        return {
            "features": self.features.to_stored(),
            "weights": self.weights,
            "transitions": self.transitions,
            "constraints": self.constraints.to_stored(),
            "backoff": self.backoff,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the tagger that `to_stored` described."""
        return cls(
            features=WindowFeatures.from_stored(stored["features"]),
            weights=stored["weights"],
            transitions=stored["transitions"],
            constraints=TagDictionary.from_stored(stored["constraints"]),
            backoff=stored["backoff"],
        )


@dataclass(frozen=True)
class PerceptronSettings(TaggerSettings):
    """The settings of `tagger=perceptron`.

    Attributes:
        epochs: The number of passes over the text.
        dictionary_share: A word keeps the tags that have at least this share of its votes.
    """

    epochs: int = 3
    dictionary_share: float = 0.2

    def __post_init__(self) -> None:
        require_range("tagger.epochs", self.epochs, 1, 1000)
        require_range("tagger.dictionary_share", self.dictionary_share, 0, 1)

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> Perceptron:
        """Learn from the lattices of the projected labels and dictionary."""
        text = supervision.labelled.text
        tag_count = len(supervision.labelled.tagset)
        constraints = supervision.dictionary.with_share(self.dictionary_share)
        lattice = coupled_lattice(
            constraints.allowed(text.words, self.backoff, text.casing)[text.tokens], supervision.labelled.tags
        )
        features, slots = WindowFeatures.build(text, _templates(text), LEAST_FEATURE_COUNT)
        batches = training_batches(text, word_or_spelling(slots), BATCH_TOKENS, generator)

        # The optimisers change these two in place.
        weights = torch.zeros(features.size(_templates(text)), tag_count, device=text.device)
        transitions = torch.zeros(tag_count + 1, tag_count + 1, device=text.device)
        weight_optimiser = Adagrad(weights, rate=1, damping=FEATURE_DAMPING)
        transition_optimiser = Adagrad(transitions, rate=1, damping=TRANSITION_DAMPING)
        weight_sum = torch.zeros_like(weights)
        transition_sum = torch.zeros_like(transitions)

        def averaged(epochs: int) -> Perceptron:
            updates = epochs * len(batches)
            return Perceptron(features, weight_sum / updates, transition_sum / updates, constraints, self.backoff)

        for epoch in range(1, self.epochs + 1):
            mistakes = text.tokens.new_zeros(())
            for number in shuffled_order(len(batches), generator):
                batch = batches[number]
                scores = linear_scores(batch.features.slots, weights)
                paths = _decode_twice(scores, lattice[batch.tokens], transitions, batch.offsets)
                by_token = ballots(paths.wanted, tag_count) - ballots(paths.guessed, tag_count)
                weight_optimiser.step(batch.features.gradient(by_token), batch.features.features)
                wanted_bigrams = path_bigrams(paths.wanted, batch.offsets, tag_count)
                guessed_bigrams = path_bigrams(paths.guessed, batch.offsets, tag_count)
                transition_optimiser.step(wanted_bigrams - guessed_bigrams)
                weight_sum += weights
                transition_sum += transitions
                mistakes += (paths.guessed != paths.wanted).sum()
            log("training_error", float(mistakes) / len(text.tokens), epoch)
            log_held_out(log, partial(averaged, epoch), epoch)
        return averaged(self.epochs)
