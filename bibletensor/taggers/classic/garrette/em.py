"""EM for a bigram HMM on raw text, under a dictionary, with the labelled counts added in every round."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from bibletensor.chain.forward import forward_batches, marginals
from bibletensor.chain.ngrams import tag_trigrams
from bibletensor.corpus.text import TaggedText
from bibletensor.runtime.sums import ordered_index_add_
from bibletensor.taggers.protocol import Log

FIRST_SMOOTHING = 0.1  # This is added to the starting counts. Later rounds are not smoothed.


class HmmTables(NamedTuple):
    """A bigram HMM's counts, or its log probabilities."""

    emissions: Float[Tensor, "word tag"]
    transitions: Float[Tensor, "tag+1 tag+1"]


def _count(tagged: TaggedText, dtype: torch.dtype) -> HmmTables:
    bigrams_without_gaps = tag_trigrams(tagged).sum(0)[:-1, :-1]
    return HmmTables(tagged.word_tag_counts().to(dtype), bigrams_without_gaps.to(dtype))


def _log_frequencies(counts: Float[Tensor, "row column"], axis: int) -> Float[Tensor, "row column"]:
    tiny = torch.finfo(counts.dtype).tiny ** 0.5
    return (counts / counts.sum(axis, keepdim=True).clamp(min=tiny)).clamp_(min=tiny).log_()


def fit_hmm(
    start: TaggedText,
    labelled: TaggedText,
    allowed: Bool[Tensor, "word tag"],
    iterations: int,
    tolerance: float,
    log: Log,
    dtype: torch.dtype = torch.float32,
) -> HmmTables:
    """Find the log probabilities that maximise log P(raw words) + log P(labelled words and tags).

    Args:
        start: The raw text, with a first guess at its tags.
        labelled: Text with fixed tags, under the same vocabulary.
        allowed: The tags that each word may take in the raw text.
        iterations: The most rounds to run.
        tolerance: EM stops once the objective gains less than this for each raw token.
        log: Takes the objective after each round.
        dtype: The precision to work in.
    """
    raw = start.text
    fixed = _count(labelled, dtype)
    first = _count(start, dtype)
    counts = HmmTables(
        emissions=torch.where(allowed, first.emissions + FIRST_SMOOTHING, first.emissions),
        transitions=first.transitions + FIRST_SMOOTHING,
    )
    batches = forward_batches(raw.offsets, states=allowed.shape[1] + 1, order=1)
    previous_objective = -torch.inf
    for iteration in range(iterations + 1):
        emissions = _log_frequencies(counts.emissions + fixed.emissions, axis=0)
        transitions = _log_frequencies(counts.transitions + fixed.transitions, axis=1)
        labelled_likelihood = (fixed.emissions * emissions).sum(dtype=torch.float64)
        labelled_likelihood += (fixed.transitions * transitions).sum(dtype=torch.float64)
        emissions.masked_fill_(~allowed, -torch.inf)
        if iteration == iterations:
            break

        expected = marginals(emissions.index_select(0, raw.tokens), transitions, batches)
        counts = HmmTables(ordered_index_add_(torch.zeros_like(emissions), raw.tokens, expected.tags), expected.steps)
        objective = float(expected.log_partition + labelled_likelihood) / len(raw.tokens)
        log("em_objective", objective, iteration + 1)
        if objective - previous_objective < tolerance:
            break
        previous_objective = objective
    return HmmTables(emissions, transitions)
