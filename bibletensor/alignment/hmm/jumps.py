"""The HMM's model of word order (Vogel, Ney and Tillmann 1996), and forward-backward on a block of verses.

The state at emitted token j is a given position. Token j either jumps from position k to position i and is
emitted there, or it is emitted by the null word and stays at k:

    alpha_j(i) = emission_j(i) Σ_k a(i | k) alpha_{j-1}(k) + null_j alpha_{j-1}(i)
    a(i | k) = w(i - k) / Σ_i' w(i' - k)

The first token jumps from just before the verse, whether or not it is linked. After the last token, a jump to just
past the verse multiplies the path by its weight w. Beliefs are rescaled to sum to 1 at each step. A verse with
m emitted and n given tokens takes O(m n²) work, in m steps that the whole block takes together.
"""

from typing import NamedTuple

import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.sums import ordered_sum

FARTHEST_JUMP = 40  # Farther jumps weigh the same as this one.
JUMP_UNIT = 256  # An expected count of one jump is held as this integer.
FIRST_DECAY = 1.5  # Before training, w(d) = (1 + |d - 1|) ** -FIRST_DECAY, which favours the next position.
JUMP_FLOOR = 0.003  # This is added to each jump's probability, so that no word order is ruled out.

GIVEN_AXIS = 1  # Of one step's beliefs, whose axes are tile, given and verse.


class JumpPosteriors(NamedTuple):
    """What forward-backward finds in a block."""

    posteriors: Float[Tensor, "emitted tile given verse"]  # The probability of each link.
    counts: Int[Tensor, "tile jump"]  # The expected jumps of linked tokens after the first, in JUMP_UNITs.
    log_likelihood: Float[Tensor, "tile"]


def first_jump_weights(device: torch.device) -> Float[Tensor, "jump"]:
    """Return w before training, for the jumps from -FARTHEST_JUMP to FARTHEST_JUMP."""
    jumps = torch.arange(-FARTHEST_JUMP, FARTHEST_JUMP + 1, device=device)
    return (1 + (jumps - 1).abs()) ** -FIRST_DECAY


def estimate_jump_weights(counts: Int[Tensor, "member jump"]) -> Float[Tensor, "member jump"]:
    """The M-step: w(d) = (c(d) + 1) / Σ_d' (c(d') + 1) + JUMP_FLOOR.

    The two outermost counts pool all the farther jumps, so each is replaced by its neighbour's.
    """
    smoothed = torch.cat([counts[:, 1:2], counts[:, 1:-1], counts[:, -2:-1]], 1) + JUMP_UNIT
    return smoothed / smoothed.sum(1, keepdim=True) + JUMP_FLOOR


def _weight_index(jumps: Int[Tensor, "*shape"]) -> Int[Tensor, "*shape"]:
    return jumps.clamp(-FARTHEST_JUMP, FARTHEST_JUMP) + FARTHEST_JUMP


class _Transitions(NamedTuple):
    """The jump weights of a block. Verses share the matrix, and differ only in how its columns are normalised."""

    jumps: Int[Tensor, "to from"]  # The index of each move's weight.
    matrix: Float[Tensor, "tile to from"]  # w(to - from)
    inverse_totals: Float[Tensor, "tile from verse"]  # 1 / Σ_to w(to - from), over the verse's own positions.
    opening: Float[Tensor, "tile given verse"]  # The distribution of the first token's position.
    closing: Float[Tensor, "tile given verse"]  # The weight of leaving the verse from each position.


def _transitions(weights: Float[Tensor, "tile jump"], given_mask: Float[Tensor, "tile given verse"]) -> _Transitions:
    positions = torch.arange(given_mask.shape[GIVEN_AXIS], device=given_mask.device)
    # An empty column is given one position, so that nothing is divided by 0.
    given_mask = torch.maximum(given_mask, (positions == 0)[:, None]).contiguous()
    jumps = _weight_index(positions[:, None] - positions)
    matrix = weights[:, jumps].contiguous()
    opening = weights[:, _weight_index(positions + 1), None] * given_mask
    exits = _weight_index(given_mask.sum(GIVEN_AXIS, keepdim=True).long() - positions[:, None])
    return _Transitions(
        jumps=jumps,
        matrix=matrix,
        inverse_totals=matrix.mT.bmm(given_mask).reciprocal_(),
        opening=opening / ordered_sum(opening, GIVEN_AXIS),
        closing=weights.gather(1, exits.flatten(1)).view_as(exits),
    )


class _Forward(NamedTuple):
    """The forward pass's rescaled alphas, in the parts that the backward pass needs."""

    departures: Float[Tensor, "emitted tile from verse"]  # alpha_{j-1}(k) / Σ_i w(i - k)
    linked: Float[Tensor, "emitted tile given verse"]  # The first term of alpha_j, in which token j is linked.
    scales: Float[Tensor, "emitted tile 1 verse"]  # What alpha_j summed to before it was rescaled.
    ending: Float[Tensor, "tile 1 verse"]  # The weight of leaving the verse, summed over the last alpha.


def _forward(
    emissions: Float[Tensor, "emitted tile given verse"],
    nulls: Float[Tensor, "emitted tile 1 verse"],
    transitions: _Transitions,
) -> _Forward:
    departures = torch.empty_like(emissions)
    linked = torch.empty_like(emissions)
    scales = []
    alpha = transitions.opening
    steps = zip(emissions.unbind(), nulls.unbind(), departures.unbind(), linked.unbind(), strict=True)
    for step, (emission, null, departure, link) in enumerate(steps):
        torch.mul(alpha, transitions.inverse_totals, out=departure)
        arrival = transitions.matrix.bmm(departure) if step > 0 else alpha
        torch.mul(arrival, emission, out=link)
        alpha = torch.addcmul(link, alpha, null)
        scale = ordered_sum(alpha, GIVEN_AXIS)
        alpha.div_(scale)
        scales.append(scale)
    return _Forward(departures, linked, torch.stack(scales), ordered_sum(alpha * transitions.closing, GIVEN_AXIS))


class _Backward(NamedTuple):
    """The products of the forward pass's terms with the rescaled betas."""

    posteriors: Float[Tensor, "emitted tile given verse"]
    arrivals: Float[Tensor, "emitted tile to verse"]  # emission_j(i) beta_j(i) / scale_j


def _backward_(
    emissions: Float[Tensor, "emitted tile given verse"],
    nulls: Float[Tensor, "emitted tile 1 verse"],
    transitions: _Transitions,
    forward: _Forward,
) -> _Backward:
    """beta_{j-1}(k) = Σ_i a(i | k) emission_j(i) beta_j(i) + null_j beta_j(k). This overwrites `forward.linked`."""
    arrivals = emissions / forward.scales
    stays = nulls / forward.scales
    backward_matrix = transitions.matrix.mT
    beta = transitions.closing / forward.ending
    steps = list(zip(arrivals.unbind(), stays.unbind(), forward.linked.unbind(), strict=True))
    for arrival, stay, link in reversed(steps):
        link.mul_(beta)
        arrival.mul_(beta)
        beta = backward_matrix.bmm(arrival).mul_(transitions.inverse_totals).addcmul_(beta, stay)
    return _Backward(forward.linked.div_(forward.scales), arrivals)


def jump_posteriors(
    emissions: Float[Tensor, "emitted tile given verse"],
    nulls: Float[Tensor, "emitted tile 1 verse"],
    given_mask: Float[Tensor, "tile given verse"],
    weights: Float[Tensor, "tile jump"],
) -> JumpPosteriors:
    """Run forward-backward on a block. The verses of a tile share their jump weights, and a column may be empty.

    `emissions` are (1 - p0) t(f | e), and 0 for padding on either side. `nulls` are p0 t(f | null), and 1 for
    padding, which so leaves a belief as it is. `given_mask` is 1 for a token and 0 for padding.
    """
    transitions = _transitions(weights, given_mask)
    forward = _forward(emissions, nulls, transitions)
    backward = _backward_(emissions, nulls, transitions, forward)

    # One product sums each move's posterior over the verses and over all steps but the first.
    arrivals = rearrange(backward.arrivals[1:], "step tile to verse -> tile to (step verse)")
    departures = rearrange(forward.departures[1:], "step tile start verse -> tile start (step verse)")
    moves = arrivals.bmm(departures.mT).mul_(transitions.matrix).mul_(JUMP_UNIT)
    counts = torch.zeros_like(weights, dtype=torch.int64)
    counts.index_add_(1, transitions.jumps.flatten(), moves.flatten(1).long())

    has_verse = given_mask[:, :1]
    log_likelihood = forward.scales.log().sum((0, 2, 3)) + forward.ending.log_().mul_(has_verse).sum((1, 2))
    return JumpPosteriors(backward.posteriors, counts, log_likelihood)
