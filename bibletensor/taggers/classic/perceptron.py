"""An averaged perceptron (Collins 2002) under the coupled token and type constraints of Täckström et al. (2013).

It updates in minibatches, with Adagrad's step sizes: summed unit updates would swing the common features.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor

from bibletensor.chain.ngrams import path_bigrams
from bibletensor.chain.viterbi import bigram_viterbi
from bibletensor.corpus.text import Text
from bibletensor.errors import require_range
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import ballots
from bibletensor.runtime.records import Stored
from bibletensor.taggers import spelling
from bibletensor.taggers.classic.windows import Templates, WindowFeatures, shuffled_order, training_batches
from bibletensor.taggers.linear import Adagrad, linear_scores
from bibletensor.taggers.protocol import Log, TaggerSettings, no_log
from bibletensor.taggers.supervision import Supervision

BATCH_TOKENS = 4000
LEAST_FEATURE_COUNT = 40
TEMPLATES = Templates(
    lambda word: [
        "bias",
        f"w:{word.lower()}",
        f"shape:{spelling.shape(word)}",
        *spelling.suffixes(word.lower(), 4),
        *spelling.prefixes(word.lower(), 3),
    ],
    lambda word: [f"w:{word.lower()}", *spelling.suffixes(word.lower(), 2, 2)],
    (-1, 1),
)


def word_or_affixes(slots: Tensor) -> Tensor:
    """A word that has a feature of its own loses its spelling, which is thus learned from rare words alone."""
    slots[:, 2:10] *= slots[:, 1:2] == 0
    return slots


def coupled_lattice(by_type: Tensor, projected: Tensor) -> Tensor:
    """[token, tag] just the projected tag where the dictionary allows it, else whatever the dictionary allows."""
    agreed = by_type & ballots(projected, by_type.shape[1]).bool()
    return torch.where(agreed.any(1, keepdim=True), agreed, by_type)


@dataclass(frozen=True, eq=False)
class Perceptron:
    kind: ClassVar[str] = "perceptron"

    features: WindowFeatures
    weights: Tensor  # [feature, tag]
    transitions: Tensor  # [tag + 1, tag + 1]
    constraints: TagDictionary
    backoff: bool

    def tag(self, text: Text) -> Tensor:
        scores = linear_scores(word_or_affixes(self.features.encode(text, TEMPLATES)), self.weights)
        allowed = self.constraints.allowed(text.words, self.backoff)[text.tokens]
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
    epochs: int = 3
    dictionary_share: float = 0.2  # a word keeps the tags with at least this share of its votes

    def __post_init__(self) -> None:
        require_range("tagger.epochs", self.epochs, 1, 1000)
        require_range("tagger.dictionary_share", self.dictionary_share, 0, 1)

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> Perceptron:
        text, tags = supervision.labelled.text, len(supervision.labelled.tagset)
        constraints = supervision.dictionary.with_share(self.dictionary_share)
        lattice = coupled_lattice(constraints.allowed(text.words, self.backoff)[text.tokens], supervision.labelled.tags)
        features, slots = WindowFeatures.build(text, TEMPLATES, LEAST_FEATURE_COUNT)
        batches = training_batches(text, word_or_affixes(slots), BATCH_TOKENS, generator)
        weights = Adagrad(torch.zeros(features.size(TEMPLATES), tags, device=text.device), rate=1, damping=30)
        transitions = Adagrad(torch.zeros(tags + 1, tags + 1, device=text.device), rate=1, damping=1)
        sums = torch.zeros_like(weights.weights), torch.zeros_like(transitions.weights)
        for epoch in range(1, self.epochs + 1):
            mistakes = text.tokens.new_zeros(())
            for index in shuffled_order(len(batches), generator):
                tokens, offsets, batch = batches[index]
                scores = linear_scores(batch.slots, weights.weights)
                both = torch.cat([scores, scores.masked_fill(~lattice[tokens], -torch.inf)])
                twice = torch.cat([offsets, offsets[1:] + offsets[-1]])
                guessed, wanted = bigram_viterbi(both, transitions.weights, twice).chunk(2)
                weights.step(batch.gradient(ballots(wanted, tags) - ballots(guessed, tags)), batch.features)
                transitions.step(path_bigrams(wanted, offsets, tags) - path_bigrams(guessed, offsets, tags))
                sums[0].add_(weights.weights)
                sums[1].add_(transitions.weights)
                mistakes += (guessed != wanted).sum()
            log("training_error", float(mistakes) / len(text.tokens), epoch)
        steps = self.epochs * len(batches)
        return Perceptron(features, sums[0] / steps, sums[1] / steps, constraints, self.backoff)
