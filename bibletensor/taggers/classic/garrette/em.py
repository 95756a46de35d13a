"""EM for a bigram HMM on raw text, under a dictionary, with labelled counts added in every round."""

import torch
from torch import Tensor

from bibletensor.chain.forward import forward_batches, marginals
from bibletensor.chain.ngrams import tag_trigrams
from bibletensor.corpus.text import TaggedText
from bibletensor.taggers.protocol import Log

FIRST_SMOOTHING = 0.1


def _counts(tagged: TaggedText, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    return tagged.word_tag_counts().to(dtype), tag_trigrams(tagged).sum(0)[:-1, :-1].to(dtype)


def _logs(counts: Tensor, axis: int) -> Tensor:
    tiny = torch.finfo(counts.dtype).tiny ** 0.5
    return (counts / counts.sum(axis, keepdim=True).clamp(min=tiny)).clamp_(min=tiny).log_()


def fit_hmm(
    start: TaggedText,
    labelled: TaggedText,
    allowed: Tensor,
    iterations: int,
    tolerance: float,
    log: Log,
    dtype: torch.dtype = torch.float32,
) -> tuple[Tensor, Tensor]:
    """Log emissions [word, tag] and transitions, from the raw text with its first tags. One vocabulary serves all.

    The objective is the raw text's log likelihood plus the labelled counts' log probability, per raw token.
    """
    raw, fixed, first = start.text, _counts(labelled, dtype), _counts(start, dtype)
    counts = first[0] + FIRST_SMOOTHING * allowed, first[1] + FIRST_SMOOTHING
    batches, previous = forward_batches(raw.offsets, allowed.shape[1] + 1, order=1), -torch.inf
    for iteration in range(iterations + 1):
        emissions, transitions = _logs(counts[0] + fixed[0], 0), _logs(counts[1] + fixed[1], 1)
        known = (fixed[0] * emissions).sum(dtype=torch.float64) + (fixed[1] * transitions).sum(dtype=torch.float64)
        emissions.masked_fill_(~allowed, -torch.inf)
        if iteration == iterations:
            break
        expected = marginals(emissions.index_select(0, raw.tokens), transitions, batches)
        counts = torch.zeros_like(emissions).index_add_(0, raw.tokens, expected.tags), expected.steps
        objective = float(expected.log_partition + known) / len(raw.tokens)
        log("em_objective", objective, iteration + 1)
        if objective - previous < tolerance:
            break
        previous = objective
    return emissions, transitions
