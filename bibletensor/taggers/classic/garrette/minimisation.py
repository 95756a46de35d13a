"""Weighted model minimisation: few tag bigrams that leave a path through every sentence.

Bigrams are chosen one at a time, as in the literal greedy algorithm. Only the scoring of all candidates over all
tokens is batched, as matrix products. A sentence takes its heaviest legal path, where the released code returns an
arbitrary one.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.chain.packing import with_boundary
from bibletensor.chain.viterbi import bigram_viterbi
from bibletensor.corpus.text import Text


class Minimised(NamedTuple):
    bigrams: Tensor  # [tag + 1, tag + 1] bool, the boundary last
    paths: Tensor  # [token]


def _edges(text: Text, tokens: Tensor, boundary: int) -> tuple[Tensor, Tensor]:
    """[edge] the rows on its left and right: an edge into each token, then one out of each sentence."""
    closing = tokens[text.offsets[1:] - 1]
    return torch.cat([text.shifted(tokens, -1, boundary), closing]), torch.cat(
        [tokens, torch.full_like(closing, boundary)]
    )


def _choose(scores: Tensor, bigrams: Tensor) -> tuple[int, int]:
    first, second = divmod(int(scores.masked_fill(bigrams, -1).argmax()), len(bigrams))
    bigrams[first, second] = True
    return first, second


def cover(text: Text, weights: Tensor) -> Tensor:
    """Until a chosen bigram fits beside every token, choose the one that brings uncovered tokens most weight."""
    left, right = _edges(text, torch.arange(len(text.tokens), device=text.device), len(text.tokens))
    bigrams = torch.zeros(weights.shape[1], weights.shape[1], dtype=torch.bool, device=text.device)
    uncovered = torch.ones_like(weights[:, 0])
    uncovered[-1] = 0
    while len(left):
        before, after = weights.index_select(0, left), weights.index_select(0, right)
        scores = (before * uncovered[left, None]).T @ after.sign() + before.sign().T @ (after * uncovered[right, None])
        first, second = _choose(scores, bigrams)
        fits = (before[:, first] > 0) & (after[:, second] > 0)
        uncovered[left[fits]] = uncovered[right[fits]] = 0
        still_open = uncovered[left] + uncovered[right] > 0
        left, right = left[still_open], right[still_open]
    return bigrams


def _hole_scores(text: Text, own: Tensor, bigrams: Tensor) -> Tensor:
    """[tag, tag] over edges whose left tag has a chosen edge in and whose right tag has one out."""
    tokens, chosen = torch.arange(len(text.tokens), device=text.device), bigrams.to(own.dtype)
    left, right = _edges(text, tokens, len(tokens))
    sides = []
    for distance, rows, matrix in ((-1, left, chosen), (1, right, chosen.T)):
        beside = torch.nn.functional.pad(own[text.shifted(tokens, distance, len(tokens))] @ matrix, (0, 0, 0, 1))
        connected = (own > 0) & (beside > 0)
        connected[-1, -1] = True
        sides.append((connected[rows].to(own.dtype), ((own + beside) * connected)[rows]))
    (into, into_weight), (out, out_weight) = sides
    holes = (into_weight.T @ out + into.T @ out_weight).masked_fill_(bigrams, 0)
    # Two missing edges in a row leave no hole. Then any bigram that fits is a step towards a path.
    return holes if holes.any() else own[left].T @ own[right]


def minimise_model(text: Text, token_weights: Tensor) -> Minimised:
    """For a text with no empty sentence, and weights [token, tag] with at least one above 0 in each row."""
    weights, boundary = with_boundary(token_weights, 1, 0), token_weights.shape[1]
    bigrams, paths = cover(text, weights), torch.zeros_like(text.tokens)
    pending = torch.arange(text.sentence_count, device=text.device)
    while True:
        part, tokens = text.select(pending), text.token_ids(pending)
        own = token_weights[tokens]
        paths[tokens] = path = bigram_viterbi(own.log(), bigrams.to(own.dtype).log(), part.offsets)
        path = path.clamp(max=boundary - 1)  # a sentence with no path gets an arbitrary one
        legal = bigrams[part.shifted(path, -1, boundary), path] & bigrams[path, part.shifted(path, 1, boundary)]
        broken = ~legal | (own.gather(1, path[:, None])[:, 0] == 0) | (path != paths[tokens])
        pending = pending[part.sentence_ids()[broken].unique_consecutive()]
        if len(pending) == 0:
            return Minimised(bigrams, paths)
        own = with_boundary(token_weights[text.token_ids(pending)], 1, 0)
        _choose(_hole_scores(text.select(pending), own, bigrams), bigrams)
