"""The loss that a correction minimises, and its gradient.

    L(w, b) = Σ_labelled -log P_b(answer_i | i)  +  λ Σ_unlabelled KL(q_i ‖ P(· | i))  +  |w / scale|² / 2

People choose which words to answer, so the mix of their tags says nothing of the language's. As in a case-control
study, P_b has an intercept b for each tag, which absorbs that mix and is nearly all thrown away. Answers that are
all of one tag so teach nothing about other words. Running text is a fair sample, and gets no intercept.
The second sum holds the tagger to its own tags q on unanswered words of the Bible.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import normalize, one_hot, pad

from bibletensor.features.linear import FeatureBatch, Objective, linear_scores, minimise
from bibletensor.taggers.correction.examples import Origin

ITERATIONS = 30
INTERCEPT_STEPS = 20
CURVATURE = 0.1  # This is about what one example adds to the second derivative by a logit.
LARGEST_SHIFT = 1.2
SHIFT_PRIOR_WORDS = 3
FAIR_SHORTFALL = 2.5  # A tag is fairly sampled if it is up to this many times rarer in the answers than in other words.
SPAN_POWER = 3
TINY = 1e-6


class Batch(NamedTuple):
    """The labelled examples, followed by the unlabelled ones."""

    slots: Int[Tensor, "example slot"]  # Some example has each feature from 1 up to the last.
    dense: Float[Tensor, "example dense"]
    priors: Float[Tensor, "example tag"]
    weights: Float[Tensor, "example 1"]
    is_right: Bool[Tensor, "labelled tag"]
    origins: Int[Tensor, " labelled"]


class FittedWeights(NamedTuple):
    """The weights that minimise the loss."""

    sparse: Float[Tensor, "feature tag"]
    dense: Float[Tensor, "dense tag"]
    shift: Float[Tensor, " tag"]
    is_learned: Bool[Tensor, " tag"]


class Loss:
    """The loss as a function of one matrix, which holds the weights over their scales, and then the intercepts."""

    def __init__(self, batch: Batch, scales: Float[Tensor, " feature"], word_weight: float = 1) -> None:
        self.word_weight = word_weight  # The examples of an answered word weigh this much together.
        self.batch = batch
        self.by_feature = FeatureBatch.of(batch.slots)
        self.scales = scales[:, None]
        self.labelled = len(batch.origins)
        self.biased_origins = one_hot(batch.origins, len(Origin))[:, : Origin.UNBIASED].float()
        self.wrong_logits = torch.where(batch.is_right, 0, -torch.inf)
        self.sizes = [len(scales), batch.dense.shape[1], Origin.UNBIASED]
        self.offsets = batch.priors.log()
        self.intercepts = self._match_tag_counts()
        self.steps = self._step_sizes()

    def _match_tag_counts(self) -> Float[Tensor, "origin tag"]:
        """Start from the best intercepts for w = 0, by iterative scaling. A tag that no answer has gets -∞."""
        origins = self.biased_origins
        logits = self.offsets[: self.labelled]
        weights = self.batch.weights[: self.labelled]
        is_absent = origins.T @ self.batch.is_right.float() == 0
        logits.masked_fill_(origins @ is_absent.float() > 0, -torch.inf)
        intercepts = torch.zeros_like(is_absent, dtype=logits.dtype)
        for _ in range(INTERCEPT_STEPS):
            observed = origins.T @ (weights * (logits + self.wrong_logits).softmax(1))
            expected = origins.T @ (weights * logits.softmax(1))
            step = ((observed + TINY) / (expected + TINY)).log()
            logits += origins @ step
            intercepts += step
        return intercepts

    def _kept_shift(self) -> Float[Tensor, " tag"]:
        """Return the small part of the answered words' intercepts that is put down to the language, not the choice.

        It grows with each tag's answers, and with the share of the unanswered tokens whose tags are fairly sampled.
        """
        batch = self.batch
        is_word = self.biased_origins[:, Origin.WORD] * batch.weights[: self.labelled, 0] / self.word_weight
        counts = is_word @ normalize(batch.is_right.float(), p=1)
        intercepts = self.intercepts[Origin.WORD]
        shares = normalize(counts, p=1, dim=0)
        centred = intercepts - intercepts @ shares
        shrunk = (centred * counts / (counts + SHIFT_PRIOR_WORDS)).clamp(-LARGEST_SHIFT, LARGEST_SHIFT)
        unanswered = normalize(batch.priors[self.labelled :].sum(0), p=1, dim=0)
        span = unanswered.minimum(FAIR_SHORTFALL * shares).sum()
        return shrunk * span**SPAN_POWER

    def _step_sizes(self) -> Float[Tensor, "parameter 1"]:
        """Precondition the search by the root of each parameter's rough curvature, as common features have far more."""
        weights = self.batch.weights
        of_sparse = pad(self.by_feature.gradient(weights), (0, 0, 1, 0)) * self.scales.square()
        of_intercepts = self.biased_origins.T @ weights[: self.labelled]
        masses = torch.cat([of_sparse, self.batch.dense.square().T @ weights, of_intercepts])
        return (1 + CURVATURE * masses).rsqrt()

    def __call__(self, parameters: Float[Tensor, "parameter tag"]) -> Objective:
        """Return the loss and its gradient."""
        batch = self.batch
        sparse, dense, intercepts = (parameters * self.steps).split(self.sizes)
        logits = (linear_scores(batch.slots, sparse * self.scales) + self.offsets).addmm_(batch.dense, dense)
        logits[: self.labelled].addmm_(self.biased_origins, intercepts)
        log_probabilities = logits.log_softmax(1)
        of_answers = log_probabilities[: self.labelled] + self.wrong_logits
        priors = batch.priors[self.labelled :]
        likelihoods = torch.cat([of_answers.logsumexp(1), (priors * log_probabilities[self.labelled :]).sum(1)])
        loss = (sparse.square().sum() + dense.square().sum()) / 2 - likelihoods @ batch.weights[:, 0]

        errors = (logits.softmax(1) - torch.cat([of_answers.softmax(1), priors])) * batch.weights
        gradients = [
            pad(self.by_feature.gradient(errors), (0, 0, 1, 0)) * self.scales + sparse,
            batch.dense.T @ errors + dense,
            self.biased_origins.T @ errors[: self.labelled],
        ]
        return Objective(loss, torch.cat(gradients) * self.steps)

    def minimised(self) -> FittedWeights:
        """Find the weights by L-BFGS, from 0."""
        start = self.scales.new_zeros(sum(self.sizes), self.offsets.shape[1])
        sparse, dense, _ = (minimise(self, start, ITERATIONS) * self.steps).split(self.sizes)
        is_learned = self.offsets[: self.labelled].isfinite().any(0)
        return FittedWeights(sparse * self.scales, dense.clone(), self._kept_shift(), is_learned)
