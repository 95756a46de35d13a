"""Weighted model minimisation (Garrette and Baldridge 2013): few tag bigrams that leave a path through every sentence.

Each token has a weight for each tag that it may take. The first phase chooses bigrams until one fits beside every
token. The second fills the holes between them until every sentence has a whole path.

Bigrams are chosen one at a time, as in the literal greedy algorithm. Only the scoring of all candidates over all tokens
is batched, as matrix products. A sentence takes its heaviest legal path, where the authors' code returns an arbitrary
one.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.chain.packing import with_boundary
from bibletensor.chain.viterbi import bigram_viterbi
from bibletensor.corpus.text import Text

Bigrams = Bool[Tensor, "tag+1 tag+1"]  # These mark the chosen bigrams. The boundary comes last.
BoundedWeights = Float[Tensor, "token+1 tag+1"]  # The last row stands for the edge of any sentence.


class Minimised(NamedTuple):
    """The chosen bigrams, and a path of tags through each sentence that uses only those."""

    bigrams: Bigrams
    paths: Int[Tensor, "token"]


class _Edges(NamedTuple):
    """The rows of the weights on either side of each place where a bigram goes."""

    left: Int[Tensor, "edge"]
    right: Int[Tensor, "edge"]


class _Side(NamedTuple):
    """For one side of each edge: 1 for each tag that a chosen bigram joins to the token beyond, and its weight."""

    connected: Float[Tensor, "edge tag+1"]
    weights: Float[Tensor, "edge tag+1"]


def _edges(text: Text) -> _Edges:
    """List an edge into each token, and then one out of each sentence."""
    outside = len(text.tokens)
    tokens = torch.arange(outside, device=text.device)
    last_tokens = text.offsets[1:] - 1
    return _Edges(
        left=torch.cat([text.shifted(tokens, -1, outside), last_tokens]),
        right=torch.cat([tokens, torch.full_like(last_tokens, outside)]),
    )


def _choose(scores: Float[Tensor, "tag+1 tag+1"], bigrams: Bigrams) -> tuple[int, int]:
    """Mark the best bigram that is not chosen yet, and return its two tags."""
    first, second = divmod(int(scores.masked_fill(bigrams, -1).argmax()), len(bigrams))
    bigrams[first, second] = True
    return first, second


def cover(text: Text, weights: BoundedWeights) -> Bigrams:
    """Choose bigrams until one fits beside every token. Each is the one that brings uncovered tokens most weight."""
    left, right = _edges(text)
    bigrams = torch.zeros(weights.shape[1], weights.shape[1], dtype=torch.bool, device=text.device)
    uncovered = torch.ones_like(weights[:, 0])
    uncovered[-1] = 0
    while len(left):
        before = weights.index_select(0, left)
        after = weights.index_select(0, right)
        left_gains = (before * uncovered[left, None]).T @ after.sign()
        right_gains = before.sign().T @ (after * uncovered[right, None])
        first, second = _choose(left_gains + right_gains, bigrams)
        fits = (before[:, first] > 0) & (after[:, second] > 0)
        uncovered[left[fits]] = 0
        uncovered[right[fits]] = 0
        is_open = uncovered[left] + uncovered[right] > 0
        left = left[is_open]
        right = right[is_open]
    return bigrams


def _side(text: Text, weights: BoundedWeights, bigrams: Bigrams, rows: Int[Tensor, "edge"], direction: int) -> _Side:
    """Look from the tokens in `rows` to those beyond them. The `bigrams` lead from the far tag to the near one."""
    outside = len(text.tokens)
    beyond = text.shifted(torch.arange(outside, device=text.device), direction, outside)
    support = torch.nn.functional.pad(weights[beyond] @ bigrams.to(weights.dtype), (0, 0, 0, 1))
    connected = (weights > 0) & (support > 0)
    connected[-1, -1] = True
    return _Side(connected[rows].to(weights.dtype), torch.where(connected, weights + support, 0)[rows])


def _hole_scores(text: Text, weights: BoundedWeights, bigrams: Bigrams) -> Float[Tensor, "tag+1 tag+1"]:
    """Score each bigram by the holes that it fills.

    A hole is a place for a→b where a has a chosen bigram in and b has one out. It scores the weights of a and b, and
    of the tags that those bigrams join them to.
    """
    edges = _edges(text)
    left = _side(text, weights, bigrams, edges.left, direction=-1)
    right = _side(text, weights, bigrams.T, edges.right, direction=1)
    holes = (left.weights.T @ right.connected + left.connected.T @ right.weights).masked_fill_(bigrams, 0)
    if holes.any():
        return holes
    # Two missing bigrams in a row leave no hole. Then any bigram that fits is a step towards a path.
    return weights[edges.left].T @ weights[edges.right]


def _illegal_tokens(
    text: Text, path: Int[Tensor, "token"], weights: Float[Tensor, "token tag"], bigrams: Bigrams
) -> Bool[Tensor, "token"]:
    """Mark where a path goes wrong, as Viterbi's does somewhere in a sentence that has no legal one."""
    boundary = weights.shape[1]
    tags = path.clamp(max=boundary - 1)
    is_joined = bigrams[text.shifted(tags, -1, boundary), tags] & bigrams[tags, text.shifted(tags, 1, boundary)]
    has_weight = weights.gather(1, tags[:, None])[:, 0] > 0
    return ~(is_joined & has_weight) | (path == boundary)


def minimise_model(text: Text, token_weights: Float[Tensor, "token tag"]) -> Minimised:
    """Run both phases. The text must have no empty sentence, and each token needs a weight above 0."""
    bigrams = cover(text, with_boundary(token_weights, possible=1, impossible=0))
    paths = torch.zeros_like(text.tokens)
    pending = torch.arange(text.sentence_count, device=text.device)
    while True:
        part = text.select(pending)
        tokens = text.token_ids(pending)
        weights = token_weights[tokens]
        path = bigram_viterbi(weights.log(), bigrams.to(weights.dtype).log(), part.offsets)
        paths[tokens] = path
        without_path = part.sentence_ids()[_illegal_tokens(part, path, weights, bigrams)].unique_consecutive()
        pending = pending[without_path]
        if len(pending) == 0:
            return Minimised(bigrams, paths)
        weights = with_boundary(token_weights[text.token_ids(pending)], possible=1, impossible=0)
        _choose(_hole_scores(text.select(pending), weights, bigrams), bigrams)
