"""The trigrams along given paths, and their smoothing."""

import torch
from torch import Tensor

from bibletensor.corpus.text import NO_TAG, TaggedText, Text


def step_windows(text: Text, values: Tensor, outside: int) -> tuple[Tensor, Tensor, Tensor]:
    """[token + sentence] the three values of the step into each token, then into each sentence's end."""
    previous = text.shifted(values, -1, outside)
    last = torch.where(text.lengths > 0, text.offsets[1:] - 1, -1)
    closing = [torch.nn.functional.pad(part, (0, 1), value=outside)[last] for part in (previous, values)]
    return (
        torch.cat([text.shifted(values, -2, outside), closing[0]]),
        torch.cat([previous, closing[1]]),
        torch.cat([values, torch.full_like(last, outside)]),
    )


def count_trigrams(text: Text, states: Tensor, size: int, boundary: int) -> Tensor:
    """[size, size, size] counts of the steps of every sentence that is not empty."""
    first, second, third = step_windows(text, states, boundary)
    counts = ((first * size + second) * size + third).bincount(minlength=size**3).view(size, size, size)
    counts[boundary, boundary, boundary] = 0
    return counts


def tag_trigrams(tagged: TaggedText) -> Tensor:
    """[tag + 2] * 3 counts, over the tags, the boundary and the gap."""
    tags = len(tagged.tagset)
    states = torch.where(tagged.tags == NO_TAG, tags + 1, tagged.tags)
    return count_trigrams(tagged.text, states, tags + 2, boundary=tags)


def ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    return torch.where(denominator > 0, numerator / denominator, 0)


def interpolate(counts: Tensor) -> tuple[Tensor, Tensor]:
    """P(t3 | t1, t2) by deleted interpolation, and the weights of unigrams, bigrams and trigrams.

    The last state of `counts` is the gap. An n-gram is counted only if it holds none. A tie between orders
    is shared.
    """
    counts = counts.double()
    orders = counts.sum((0, 1))[:-1], counts.sum(0)[:-1, :-1], counts[:-1, :-1, :-1]
    held_out = [ratio(order - 1, order.sum(-1, keepdim=True) - 1).expand_as(orders[2]) for order in orders]
    best = torch.stack(held_out) == torch.stack(held_out).amax(0)
    weights = (best / best.sum(0) * orders[2]).sum((1, 2, 3)) + 1e-3  # no order vanishes on tiny data
    weights /= weights.sum()
    unigram, bigram, trigram = (ratio(order, order.sum(-1, keepdim=True)) for order in orders)
    return weights[0] * unigram + weights[1] * bigram + weights[2] * trigram, weights


def path_bigrams(path: Tensor, offsets: Tensor, tags: int) -> Tensor:
    """[tag + 1, tag + 1] float counts along paths with no gap and no empty sentence, the boundary last."""
    previous = path.roll(1).index_fill_(0, offsets[:-1], tags)
    steps = torch.cat([previous * (tags + 1) + path, path[offsets[1:] - 1] * (tags + 1) + tags])
    counts = torch.zeros((tags + 1) ** 2, device=path.device)
    return counts.index_add_(0, steps, counts.new_ones(len(steps))).view(tags + 1, tags + 1)
