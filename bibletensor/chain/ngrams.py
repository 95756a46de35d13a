"""The n-grams along given paths of tags, and their smoothing."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.text import NO_TAG, TaggedText, Text

LEAST_ORDER_COUNT = 1e-3  # This is added to each order's count, so that none vanishes on tiny data.


class StepWindows(NamedTuple):
    """The three values that each step sees. The steps into the tokens come first, then those into sentence ends."""

    oldest: Int[Tensor, "token+sentence"]
    middle: Int[Tensor, "token+sentence"]
    new: Int[Tensor, "token+sentence"]


class Interpolated(NamedTuple):
    """Smoothed transitions, and the weights of the unigrams, bigrams and trigrams in them."""

    probabilities: Float[Tensor, "oldest middle new"]
    weights: Float[Tensor, "order"]


def step_windows(text: Text, values: Int[Tensor, "token"], outside: int) -> StepWindows:
    """Lay a window of three over the tokens' values. Places beyond a sentence's edge have the value `outside`."""
    previous = text.shifted(values, -1, outside)
    last_tokens = torch.where(text.lengths > 0, text.offsets[1:] - 1, -1)

    def at_last_token(part: Int[Tensor, "token"]) -> Int[Tensor, "sentence"]:
        return torch.nn.functional.pad(part, (0, 1), value=outside)[last_tokens]

    return StepWindows(
        oldest=torch.cat([text.shifted(values, -2, outside), at_last_token(previous)]),
        middle=torch.cat([previous, at_last_token(values)]),
        new=torch.cat([values, torch.full_like(last_tokens, outside)]),
    )


def count_trigrams(text: Text, states: Int[Tensor, "token"], size: int, boundary: int) -> Int[Tensor, "size size size"]:
    """Count the steps of every sentence that is not empty."""
    steps = step_windows(text, states, boundary)
    cells = (steps.oldest * size + steps.middle) * size + steps.new
    counts = cells.bincount(minlength=size**3).view(size, size, size)
    counts[boundary, boundary, boundary] = 0
    return counts


def tag_trigrams(tagged: TaggedText) -> Int[Tensor, "tag+2 tag+2 tag+2"]:
    """Count the trigrams of tags. Each axis has the tags, then the boundary, then the gap of an unlabelled token."""
    boundary = len(tagged.tagset)
    gap = boundary + 1
    states = torch.where(tagged.tags == NO_TAG, gap, tagged.tags)
    return count_trigrams(tagged.text, states, size=gap + 1, boundary=boundary)


def path_bigrams(
    path: Int[Tensor, "token"], offsets: Int[Tensor, "sentence+1"], tag_count: int
) -> Float[Tensor, "tag+1 tag+1"]:
    """Count the bigrams, boundaries included, along paths that have no gap and no empty sentence."""
    boundary = tag_count
    size = tag_count + 1
    previous = path.roll(1).index_fill_(0, offsets[:-1], boundary)
    last_tags = path[offsets[1:] - 1]
    cells = torch.cat([previous * size + path, last_tags * size + boundary])
    return cells.new_zeros(size * size).index_add_(0, cells, torch.ones_like(cells)).view(size, size).float()


def ratio(numerator: Float[Tensor, "..."], denominator: Float[Tensor, "..."]) -> Float[Tensor, "..."]:
    """Divide, with 0 as the result wherever the denominator is not positive."""
    return torch.where(denominator > 0, numerator / denominator, 0)


def interpolate(counts: Int[Tensor, "state+1 state+1 state+1"]) -> Interpolated:
    """Smooth trigram counts by deleted interpolation (Brants 2000).

        P(c | a, b) = λ1 f(c) + λ2 f(c | b) + λ3 f(c | a, b),

    where f is a relative frequency. Each trigram gives its count to the λ of the order that predicts it best when one
    of its occurrences is held out, and a tie is shared. The last state is the gap: an n-gram that holds one is not
    counted.
    """
    counts = counts.double()
    unigrams = counts.sum((0, 1))[:-1]
    bigrams = counts.sum(0)[:-1, :-1]
    trigrams = counts[:-1, :-1, :-1]

    def frequency(ngrams: Float[Tensor, "*history new"], held_out: int = 0) -> Float[Tensor, "*history new"]:
        return ratio(ngrams - held_out, ngrams.sum(-1, keepdim=True) - held_out)

    predictions = torch.stack([frequency(order, 1).expand_as(trigrams) for order in (unigrams, bigrams, trigrams)])
    is_best = predictions == predictions.amax(0)
    weights = (is_best / is_best.sum(0) * trigrams).sum((1, 2, 3)) + LEAST_ORDER_COUNT
    weights /= weights.sum()
    mixed = weights[0] * frequency(unigrams) + weights[1] * frequency(bigrams) + weights[2] * frequency(trigrams)
    return Interpolated(mixed, weights)
