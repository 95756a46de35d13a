"""A second-order HMM with logistic-regression emissions, trained by EM (Berg-Kirkpatrick et al. 2010; Li et al. 2012).

    P(w | t) = exp(θ_t · f(w)) / Σ_v exp(θ_t · f(v)),

where f(w) are a word's features, and v runs over the words that the dictionary allows for the tag t. The weights θ have
a Gaussian prior. The features, the prior and decoding by marginals are those of Li et al.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.chain.forward import forward_batches, marginals
from bibletensor.corpus.text import Text
from bibletensor.errors import require_range
from bibletensor.features import spelling
from bibletensor.features.linear import FeatureBatch, FeatureIndex, linear_scores
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.records import Stored
from bibletensor.runtime.sums import ordered_index_add_
from bibletensor.taggers.curves import log_held_out
from bibletensor.taggers.protocol import Log, Need, TaggerSettings, no_log
from bibletensor.taggers.supervision import Supervision

LEAST_WORD_TOKENS = 11  # A word is a feature if it occurs this often.
LEAST_FEATURE_TYPES = 21  # Any other feature needs this many distinct words.
PRIOR_VARIANCE = 10.0
TRANSITION_SMOOTHING = 0.01  # This is added to each transition's expected count.
M_STEPS = 4  # An M-step takes this many Newton steps.
STARTING_STEPS = 20  # The fit to the random starting counts takes this many.
CHECKED_ROUNDS = 5  # The held-out curve gets a point after this many rounds.
STARTING_NOISE = 0.1  # This is the standard deviation of the starting log transitions.
UNUSED_TAG_NORMALISER = 50  # This log normaliser rules out a tag that no training word may take.


def word_features(text: Text, word: str) -> list[str]:
    """Name the features of a text's word: its key, the last two and three letters of that, and its flags."""
    key = text.key(word)
    return [f"w:{key}", *spelling.suffixes(key, longest=3, shortest=2), *spelling.flags(word)]


def _choose_features(text: Text) -> FeatureIndex:
    counts = text.word_counts()
    template = partial(word_features, text)
    in_many_types = FeatureIndex.build(text.words, template, torch.ones_like(counts), LEAST_FEATURE_TYPES).features
    in_many_tokens = FeatureIndex.build(text.words, template, counts, LEAST_WORD_TOKENS).features
    frequent_words = [name for name in in_many_tokens.names if name.startswith("w:")]
    return FeatureIndex(in_many_types.names + frequent_words)


class Fit(NamedTuple):
    """The M-step's objective for each tag, its gradient, and a positive estimate of its diagonal curvature."""

    value: Float[Tensor, "tag"]
    gradient: Float[Tensor, "feature tag"]
    curvature: Float[Tensor, "feature tag"]


class Emissions:
    """The emission model over one vocabulary."""

    def __init__(self, slots: Int[Tensor, "word slot"], allowed: Bool[Tensor, "word tag"]) -> None:
        self.batch = FeatureBatch.of(slots)
        self.allowed = allowed

    def scores(self, weights: Float[Tensor, "feature tag"]) -> Float[Tensor, "word tag"]:
        """Find θ_t · f(w), with -inf for a pair that is not allowed."""
        return linear_scores(self.batch.slots, weights).masked_fill_(~self.allowed, -torch.inf)

    def logs(self, weights: Float[Tensor, "feature tag"]) -> Float[Tensor, "word tag"]:
        """Find log P(word | tag)."""
        scores = self.scores(weights)
        return scores - scores.logsumexp(0).nan_to_num(neginf=0)

    def objective(self, weights: Float[Tensor, "feature tag"], counts: Float[Tensor, "word tag"]) -> Fit:
        """Evaluate Q_t = Σ_w n(w, t) log P(w | t) - |θ_t|² / 2σ² for the expected counts n.

        Its gradient is Σ_w (n(w, t) - n(t) P(w | t)) f(w) - θ_t / σ².
        """
        logs = self.logs(weights)
        predicted = counts.sum(0) * logs.exp()
        likelihood = (counts * logs.masked_fill_(~self.allowed, 0)).sum(0, dtype=torch.float64)
        gradient = -weights / PRIOR_VARIANCE
        gradient.index_add_(0, self.batch.features, self.batch.gradient(counts - predicted))
        curvature = torch.full_like(weights, 1 / PRIOR_VARIANCE)
        curvature.index_add_(0, self.batch.features, self.batch.gradient(torch.maximum(counts, predicted)))
        return Fit(likelihood - weights.square().sum(0) / (2 * PRIOR_VARIANCE), gradient, curvature)

    def improve(
        self, weights: Float[Tensor, "feature tag"], counts: Float[Tensor, "word tag"], steps: int
    ) -> Float[Tensor, "feature tag"]:
        """Take diagonal Newton steps. Each tag keeps a step only if it gains by it, and halves its stride if not."""
        current = self.objective(weights, counts)
        strides = torch.ones_like(weights[0])
        for _ in range(steps):
            moved = weights + strides * current.gradient / current.curvature
            trial = self.objective(moved, counts)
            gained = trial.value >= current.value
            weights = torch.where(gained, moved, weights)
            strides = torch.where(gained, strides, strides / 2)
            current = Fit(
                value=torch.where(gained, trial.value, current.value),
                gradient=torch.where(gained, trial.gradient, current.gradient),
                curvature=torch.where(gained, trial.curvature, current.curvature),
            )
        return weights


class Parameters(NamedTuple):
    """The emission weights θ and the log transitions."""

    weights: Float[Tensor, "feature tag"]
    transitions: Float[Tensor, "tag+1 tag+1 tag+1"]


class Round(NamedTuple):
    """The log posterior per token before a round of EM, and the parameters after it."""

    objective: float
    parameters: Parameters


def run_em(text: Text, emissions: Emissions, start: Parameters, iterations: int) -> Iterator[Round]:
    """Run rounds of EM. The M-step only improves the weights, which is enough for the posterior never to fall."""
    weights = start.weights
    transitions = start.transitions
    batches = forward_batches(text.offsets, states=len(transitions) ** 2, order=2)
    for _ in range(iterations):
        logs = emissions.logs(weights)
        expected = marginals(logs.index_select(0, text.tokens), transitions, batches)
        log_prior = TRANSITION_SMOOTHING * transitions.sum() - weights.square().sum() / (2 * PRIOR_VARIANCE)
        counts = ordered_index_add_(torch.zeros_like(logs), text.tokens, expected.tags)
        weights = emissions.improve(weights, counts, M_STEPS)
        transitions = (expected.steps + TRANSITION_SMOOTHING).log().log_softmax(-1)
        yield Round(float(expected.log_partition + log_prior) / len(text.tokens), Parameters(weights, transitions))


def _random_start(text: Text, emissions: Emissions, feature_count: int, generator: torch.Generator) -> Parameters:
    """Share each word's tokens almost evenly among its allowed tags, and fit the weights to those counts."""
    tag_count = emissions.allowed.shape[1]
    shares = torch.empty(emissions.allowed.shape, device=text.device).uniform_(1, 2, generator=generator)
    shares.masked_fill_(~emissions.allowed, 0)
    counts = shares / shares.sum(1, keepdim=True) * text.word_counts()[:, None]
    weights = emissions.improve(counts.new_zeros(feature_count, tag_count), counts, STARTING_STEPS)
    noise = counts.new_empty([tag_count + 1] * 3).normal_(0, STARTING_NOISE, generator=generator)
    return Parameters(weights, noise.log_softmax(-1))


@dataclass(frozen=True, eq=False)
class FeatureHmm:
    """A trained feature HMM.

    Attributes:
        features: The names of the rows of `weights`.
        weights: θ.
        normalisers: log Σ_v exp(θ_t · f(v)) over the training words.
        transitions: Log probabilities.
        constraints: The tags that each word may take. Without them the states are nameless classes.
        backoff: Whether `constraints` is read with its back-off rules.
    """

    kind: ClassVar[str] = "hmm"

    features: FeatureIndex
    weights: Float[Tensor, "feature tag"]
    normalisers: Float[Tensor, "tag"]
    transitions: Float[Tensor, "tag+1 tag+1 tag+1"]
    constraints: TagDictionary | None
    backoff: bool

    def tag(self, text: Text) -> Int[Tensor, "token"]:
        """Give each token the tag with the highest marginal probability."""
        slots = self.features.encode(text.words, partial(word_features, text), text.device)
        logs = linear_scores(slots, self.weights) - self.normalisers
        if self.constraints is not None:
            # A word that is not listed belongs to each tag's vocabulary as often as the listed words do.
            is_listed = self.constraints.rows(text.words, self.backoff, text.casing).any(1, keepdim=True)
            vocabulary_sizes = 1 + self.constraints.weights.count_nonzero(0)
            logs = torch.where(is_listed, logs, logs + vocabulary_sizes.log())
            logs.masked_fill_(~self.constraints.allowed(text.words, self.backoff, text.casing), -torch.inf)
        batches = forward_batches(text.offsets, states=len(self.transitions) ** 2, order=2)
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
    """The settings of `tagger=hmm`.

    Attributes:
        constrained: Allow a word only the tags of the projected dictionary. Otherwise the states are nameless classes.
        dictionary_share: In that dictionary, a word keeps the tags that have at least this share of its votes.
        iterations: The number of rounds of EM.
        sample_tokens: The early rounds see a random sample of the verses, with this many tokens.
        whole_iterations: This many rounds at the end see the whole text.
    """

    needs: ClassVar[Need] = Need.DICTIONARY

    constrained: bool = False
    dictionary_share: float = 0.2
    iterations: int = 50
    sample_tokens: int = 100_000
    whole_iterations: int = 5

    def __post_init__(self) -> None:
        require_range("tagger.dictionary_share", self.dictionary_share, 0, 1)
        require_range("tagger.iterations", self.iterations, 1, 100_000)
        require_range("tagger.sample_tokens", self.sample_tokens, 1, 10**9)
        require_range("tagger.whole_iterations", self.whole_iterations, 0, 100_000)

    def idle_settings(self) -> dict[str, str]:
        """Name the settings that have no effect under the others, each with what it would need to have one."""
        needs = {}
        if not self.constrained:
            needs["dictionary_share"] = "constrained=true"
        if self.whole_iterations >= self.iterations:
            needs["sample_tokens"] = "iterations above whole_iterations"
        return needs

    @property
    def induces_classes(self) -> bool:
        """Only a dictionary ties the states to tags."""
        return not self.constrained

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> FeatureHmm:
        """Run EM from a random start. The tokens' labels are not used."""
        text = supervision.labelled.text
        features = _choose_features(text)
        if self.constrained:
            constraints = supervision.dictionary.with_share(self.dictionary_share)
            allowed = constraints.allowed(text.words, self.backoff, text.casing)
        else:
            constraints = None
            allowed = text.tokens.new_ones(len(text.words), len(supervision.labelled.tagset), dtype=torch.bool)
        emissions = Emissions(features.encode(text.words, partial(word_features, text), text.device), allowed)
        parameters = _random_start(text, emissions, len(features.names), generator)

        shuffled = torch.randperm(text.sentence_count, generator=generator, device=text.device)
        sample = text.select(text.within(shuffled, self.sample_tokens))
        whole_rounds = min(self.whole_iterations, self.iterations)

        def so_far() -> FeatureHmm:
            weights, transitions = parameters
            normalisers = emissions.scores(weights).logsumexp(0).nan_to_num(neginf=UNUSED_TAG_NORMALISER)
            return FeatureHmm(features, weights, normalisers, transitions, constraints, self.backoff)

        rounds_done = 0
        for part, rounds in ((sample, self.iterations - whole_rounds), (text, whole_rounds)):
            for result in run_em(part, emissions, parameters, rounds):
                parameters = result.parameters
                rounds_done += 1
                log("em_objective", result.objective, rounds_done)
                if rounds_done % CHECKED_ROUNDS == 0:
                    log_held_out(log, so_far, rounds_done)
        return so_far()
