"""Forward-backward for the HMM alignment model (Vogel, Ney and Tillmann 1996), a block of verses to a step.

An emitted token links to given position i with a probability that depends on the jump from the last linked position.
A null link remembers that position. The first jump is from just before the verse, and a last one leaves it.
"""

from typing import NamedTuple

import torch
from torch import Tensor

FARTHEST_JUMP = 40  # farther ones weigh the same
JUMP_UNIT = 256  # a count of 1


class Jumps(NamedTuple):
    posteriors: Tensor  # [emitted, given, verse]
    counts: Tensor  # [jump] expected between linked tokens, in fixed point
    log_likelihood: Tensor


def _bucket(jumps: Tensor) -> Tensor:
    return jumps.clamp(-FARTHEST_JUMP, FARTHEST_JUMP) + FARTHEST_JUMP


def jump_posteriors(emissions: Tensor, nulls: Tensor, present: Tensor, weights: Tensor) -> Jumps:
    """emissions: [emitted, given, verse] (1 - p0) t(f | e), 0 for padding on either side.

    nulls: [emitted, 1, verse] p0 t(f | null), 1 for padding. present: [given, verse] 1 or 0. weights: [jump].
    """
    steps, width, verses = emissions.shape
    places = torch.arange(width, device=emissions.device)
    buckets = _bucket(places[:, None] - places)
    matrix = weights[buckets]  # [to, from]
    inverse = (matrix.T @ present).reciprocal_()
    opening = weights[_bucket(places + 1)][:, None] * present
    belief = opening / opening.sum(0)
    leaving, linked = torch.empty_like(emissions), torch.empty_like(emissions)
    scales = emissions.new_empty(steps, 1, verses)
    rows = zip(emissions.unbind(), nulls.unbind(), leaving.unbind(), linked.unbind(), scales.unbind(), strict=True)
    for step, (emission, null, left, link, scale) in enumerate(rows):
        torch.mul(belief, inverse, out=left)
        torch.mul(matrix @ left if step else belief, emission, out=link)
        belief = torch.addcmul(link, belief, null)
        belief.div_(torch.sum(belief, 0, keepdim=True, out=scale))

    closing = weights[_bucket(present.sum(0).long() - places[:, None])]
    ending = (belief * closing).sum(0)
    arriving, staying, future = emissions / scales, nulls / scales, closing / ending
    for arrival, stay, link in zip(arriving.unbind()[::-1], staying.unbind()[::-1], linked.unbind()[::-1], strict=True):
        link.mul_(future)
        future = (matrix.T @ arrival.mul_(future)).mul_(inverse).addcmul_(future, stay)
    uses = (arriving[1:] @ leaving[1:].mT).sum(0) * matrix
    counts = torch.zeros_like(weights, dtype=torch.int64).index_add_(
        0, buckets.flatten(), (uses.flatten() * JUMP_UNIT).long()
    )
    return Jumps(linked.div_(scales), counts, scales.log().sum() + ending.log().sum())
