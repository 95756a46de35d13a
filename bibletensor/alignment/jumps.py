"""Forward-backward for the HMM alignment model (Vogel, Ney and Tillmann 1996), a block of verses to a step.

An emitted token links to given position i with a probability that depends on the jump from the last linked position.
A null link remembers that position. The first jump is from just before the verse, and a last one leaves it.
"""

from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor

from bibletensor.runtime.devices import ordered_sum

FARTHEST_JUMP = 40  # farther ones weigh the same
JUMP_UNIT = 256  # a count of 1


class Jumps(NamedTuple):
    posteriors: Tensor  # [emitted, tile, given, verse]
    counts: Tensor  # [tile, jump] expected between linked tokens, in fixed point
    log_likelihood: Tensor  # [tile]


def _bucket(jumps: Tensor) -> Tensor:
    return jumps.clamp(-FARTHEST_JUMP, FARTHEST_JUMP) + FARTHEST_JUMP


def jump_posteriors(emissions: Tensor, nulls: Tensor, present: Tensor, weights: Tensor) -> Jumps:
    """The verses of a tile share their jump weights [tile, jump]. A verse may be empty on both sides.

    emissions: [emitted, tile, given, verse] (1 - p0) t(f | e), 0 for padding on either side.
    nulls: [emitted, tile, 1, verse] p0 t(f | null), 1 for padding. present: [tile, given, verse] 1 or 0.
    """
    places = torch.arange(emissions.shape[2], device=emissions.device)
    filled, present = present[:, :1], torch.maximum(present, (places == 0)[:, None]).contiguous()
    buckets = _bucket(places[:, None] - places)
    matrix = weights[:, buckets].contiguous()  # [tile, to, from]
    back = matrix.mT
    inverse = back.bmm(present).reciprocal_()
    opening = weights[:, _bucket(places + 1), None] * present
    belief = opening / ordered_sum(opening, 1)
    leaving, linked, sums = torch.empty_like(emissions), torch.empty_like(emissions), []
    rows = zip(emissions.unbind(), nulls.unbind(), leaving.unbind(), linked.unbind(), strict=True)
    for step, (emission, null, left, link) in enumerate(rows):
        torch.mul(belief, inverse, out=left)
        torch.mul(matrix.bmm(left) if step else belief, emission, out=link)
        belief = torch.addcmul(link, belief, null)
        sums.append(ordered_sum(belief, 1))
        belief.div_(sums[-1])

    exits = _bucket(present.sum(1, keepdim=True).long() - places[:, None])
    closing, scales = weights.gather(1, exits.flatten(1)).view_as(exits), torch.stack(sums)
    ending = ordered_sum(belief * closing, 1)
    arriving, staying, future = emissions / scales, nulls / scales, closing / ending
    for arrival, stay, link in zip(arriving.unbind()[::-1], staying.unbind()[::-1], linked.unbind()[::-1], strict=True):
        link.mul_(future)
        future = back.bmm(arrival.mul_(future)).mul_(inverse).addcmul_(future, stay)
    joined = [rearrange(own[1:], "step tile given verse -> tile given (step verse)") for own in (arriving, leaving)]
    uses = joined[0].bmm(joined[1].mT).mul_(matrix).mul_(JUMP_UNIT)
    counts = torch.zeros_like(weights, dtype=torch.int64).index_add_(1, buckets.flatten(), uses.flatten(1).long())
    return Jumps(linked.div_(scales), counts, scales.log().sum((0, 2, 3)) + ending.log_().mul_(filled).sum((1, 2)))
