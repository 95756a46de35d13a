"""A second-order HMM with logistic-regression emissions, trained by EM (Berg-Kirkpatrick et al. 2010; Li et al. 2012).

P(w | t) = exp(θ_t · f(w)) / Σ_v exp(θ_t · f(v)), over the words v that the dictionary allows for t.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor

from bibletensor.chain.forward import forward_batches, marginals
from bibletensor.corpus.text import Text
from bibletensor.errors import require_range
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.records import Stored
from bibletensor.taggers import spelling
from bibletensor.taggers.linear import FeatureBatch, FeatureIndex, linear_scores
from bibletensor.taggers.protocol import Log, TaggerSettings, no_log
from bibletensor.taggers.supervision import Supervision

LEAST_WORD_TOKENS, LEAST_SUFFIX_TYPES = 11, 21
PRIOR_VARIANCE = 10.0
SMOOTHING = 0.01  # added to each transition's count
M_STEPS = 4


def template(word: str) -> list[str]:
    return [f"w:{word.lower()}", *spelling.suffixes(word.lower(), 3, 2), *spelling.flags(word)]


class Emissions:
    """The emission model of one vocabulary."""

    def __init__(self, slots: Tensor, allowed: Tensor) -> None:
        self.batch, self.allowed = FeatureBatch.of(slots), allowed

    def scores(self, weights: Tensor) -> Tensor:
        return linear_scores(self.batch.slots, weights).masked_fill_(~self.allowed, -torch.inf)

    def logs(self, weights: Tensor) -> Tensor:
        """[word, tag] log P(word | tag)."""
        scores = self.scores(weights)
        return scores - scores.logsumexp(0).nan_to_num(neginf=0)

    def objective(self, weights: Tensor, counts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """[tag] the counts' log probability under the Gaussian prior, its gradient, and its curvature."""
        logs = self.logs(weights)
        expected = counts.sum(0) * logs.exp()
        value = (counts * logs.masked_fill_(~self.allowed, 0)).sum(0, dtype=torch.float64)
        gradient = (-weights / PRIOR_VARIANCE).index_add_(
            0, self.batch.features, self.batch.gradient(counts - expected)
        )
        curvature = torch.full_like(weights, 1 / PRIOR_VARIANCE)
        curvature.index_add_(0, self.batch.features, self.batch.gradient(torch.maximum(counts, expected)))
        return value - weights.square().sum(0) / (2 * PRIOR_VARIANCE), gradient, curvature

    def improve(self, weights: Tensor, counts: Tensor, steps: int) -> Tensor:
        """Diagonal Newton steps. Each tag keeps a step only if it gains, and halves its stride if not."""
        current, stride = self.objective(weights, counts), torch.ones_like(weights[0])
        for _ in range(steps):
            moved = weights + stride * current[1] / current[2]
            trial = self.objective(moved, counts)
            gained = trial[0] >= current[0]
            weights, stride = torch.where(gained, moved, weights), torch.where(gained, stride, stride / 2)
            value, gradient, curvature = (torch.where(gained, *pair) for pair in zip(trial, current, strict=True))
            current = value, gradient, curvature
        return weights


def run_em(
    text: Text, emissions: Emissions, weights: Tensor, transitions: Tensor, iterations: int
) -> Iterator[tuple[float, Tensor, Tensor]]:
    """After each round: the log posterior per token before it, and the new weights and log transitions."""
    batches = forward_batches(text.offsets, len(transitions) ** 2, order=2)
    for _ in range(iterations):
        logs = emissions.logs(weights)
        expected = marginals(logs.index_select(0, text.tokens), transitions, batches)
        prior = SMOOTHING * transitions.sum() - weights.square().sum() / (2 * PRIOR_VARIANCE)
        weights = emissions.improve(weights, torch.zeros_like(logs).index_add_(0, text.tokens, expected.tags), M_STEPS)
        transitions = (expected.steps + SMOOTHING).log().log_softmax(-1)
        yield float(expected.log_partition + prior) / len(text.tokens), weights, transitions


@dataclass(frozen=True, eq=False)
class FeatureHmm:
    kind: ClassVar[str] = "hmm"

    features: FeatureIndex
    weights: Tensor  # [feature, tag]
    normalisers: Tensor  # [tag] log
    transitions: Tensor  # [tag + 1] * 3, log
    constraints: TagDictionary | None
    backoff: bool

    def tag(self, text: Text) -> Tensor:
        """Each token's likeliest tag on its own."""
        logs = linear_scores(self.features.encode(text.words, template, text.device), self.weights) - self.normalisers
        if self.constraints is not None:
            # A word that is not listed belongs to each tag's vocabulary as often as listed words do.
            unlisted = ~self.constraints.rows(text.words, self.backoff).any(1, keepdim=True)
            logs += unlisted * (1 + self.constraints.weights.count_nonzero(0)).log()
            logs.masked_fill_(~self.constraints.allowed(text.words, self.backoff), -torch.inf)
        batches = forward_batches(text.offsets, len(self.transitions) ** 2, order=2)
        return marginals(logs[text.tokens], self.transitions, batches).tags.argmax(1)

    def to_stored(self) -> Stored:
        """Describe the tagger as model files hold it."""
        return {
            "features": self.features.to_stored(),
            "weights": self.weights,
            "normalisers": self.normalisers,
            "transitions": self.transitions,
            "constraints": None if self.constraints is None else self.constraints.to_stored(),
            "backoff": self.backoff,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the tagger that `to_stored` described."""
        return cls(
            features=FeatureIndex.from_stored(stored["features"]),
            weights=stored["weights"],
            normalisers=stored["normalisers"],
            transitions=stored["transitions"],
            constraints=None if stored["constraints"] is None else TagDictionary.from_stored(stored["constraints"]),
            backoff=stored["backoff"],
        )


@dataclass(frozen=True)
class FeatureHmmSettings(TaggerSettings):
    constrained: bool = False  # by the projected dictionary; without it the states are nameless classes
    dictionary_share: float = 0.2
    iterations: int = 50
    sample_tokens: int = 100_000  # all but the last rounds see only a sample of the verses
    whole_iterations: int = 5

    def __post_init__(self) -> None:
        require_range("tagger.dictionary_share", self.dictionary_share, 0, 1)
        require_range("tagger.iterations", self.iterations, 1, 100_000)
        require_range("tagger.sample_tokens", self.sample_tokens, 1, 10**9)
        require_range("tagger.whole_iterations", self.whole_iterations, 0, 100_000)

    @property
    def induces_classes(self) -> bool:
        return not self.constrained

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> FeatureHmm:
        text, tags = supervision.labelled.text, len(supervision.labelled.tagset)
        types, _ = FeatureIndex.build(text.words, template, torch.ones_like(text.word_counts()), LEAST_SUFFIX_TYPES)
        tokens, _ = FeatureIndex.build(text.words, template, text.word_counts(), LEAST_WORD_TOKENS)
        features = FeatureIndex([*types.names, *(name for name in tokens.names if name.startswith("w:"))])
        constraints = supervision.dictionary.with_share(self.dictionary_share) if self.constrained else None
        allowed = torch.ones(len(text.words), tags, dtype=torch.bool, device=text.device)
        allowed = constraints.allowed(text.words, self.backoff) if constraints else allowed
        emissions = Emissions(features.encode(text.words, template, text.device), allowed)

        guess = torch.empty(allowed.shape, device=text.device).uniform_(1, 2, generator=generator) * allowed
        counts = guess / guess.sum(1, keepdim=True) * text.word_counts()[:, None]
        weights = emissions.improve(counts.new_zeros(len(features.names), tags), counts, 5 * M_STEPS)
        transitions = counts.new_empty([tags + 1] * 3).normal_(0, 0.1, generator=generator).log_softmax(-1)
        shuffled = torch.randperm(text.sentence_count, generator=generator, device=text.device)
        early = max(0, self.iterations - self.whole_iterations)
        stages = (text.select(text.within(shuffled, self.sample_tokens)), 0, early), (text, early, self.iterations)
        for part, first, last in stages:
            for iteration, result in enumerate(run_em(part, emissions, weights, transitions, last - first), first + 1):
                objective, weights, transitions = result
                log("em_objective", objective, iteration)
        normalisers = emissions.scores(weights).logsumexp(0).nan_to_num(neginf=50)  # a tag that no word may take
        return FeatureHmm(features, weights, normalisers, transitions, constraints, self.backoff)
