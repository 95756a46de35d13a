"""Forward-backward for one direction of the HMM, on a block of verses.

The state at emitted token j is a given position. Token j either jumps from position k to position i and is
emitted there, or it is emitted by the null word and stays at k:

    alpha_j(i) = emission_j(i) Σ_k a(i | k) alpha_{j-1}(k) + null_j alpha_{j-1}(i)

The first token jumps from just before the verse, whether or not it is linked. After the last token, a jump to just
past the verse multiplies the path by its weight w.

The scan divides each step by null_j, and each position by Z(k) = Σ_i w(i - k), the denominator of a(i | k). With
departure_j = alpha_j / Z and odds_j = emission_j / (null_j Z), a step in either direction is then two operations:

    departure_j(i) = departure_{j-1}(i) + odds_j(i) Σ_k w(i - k) departure_{j-1}(k)
    beta_{j-1}(k)  = beta_j(k) + Σ_i w(i - k) odds_j(i) beta_j(i)

The whole block takes these steps together.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.hmm.jumps import JumpMatrix, jump_matrix, weight_index
from bibletensor.alignment.sums import ordered_sum

# A step multiplies the beliefs' sum by at most 1 / LEAST_NULL, so float32 holds them for RESCALING_STEPS steps.
LEAST_NULL = 1e-8
RESCALING_STEPS = 4

GIVEN_AXIS = 1  # Of one step's beliefs, whose axes are tile, given and verse.


class JumpPosteriors(NamedTuple):
    """What forward-backward finds in a block."""

    posteriors: Float[Tensor, "given emitted column"]  # The probability of each link.
    counts: Int[Tensor, "tile jump"]  # The expected jumps of linked tokens after the first.
    log_odds: Float[Tensor, "column"]  # The log likelihood, less that of the null word's emitting every token.


class _Edges(NamedTuple):
    """The parts of the transitions that depend on a verse's length."""

    totals: Float[Tensor, "tile given verse"]  # Z
    opening: Float[Tensor, "tile given verse"]  # The distribution of the first token's position.
    closing: Float[Tensor, "tile given verse"]  # Z times the weight of leaving the verse.


def _edges(weights: Float[Tensor, "tile jump"], matrix: JumpMatrix, lengths: Int[Tensor, "tile 1 verse"]) -> _Edges:
    """The lengths are 0 for an empty column, which is given one position so that nothing is divided by 0."""
    positions = torch.arange(matrix.width, device=weights.device)[:, None]
    lengths = lengths.clamp(min=1)
    is_token = (positions < lengths).to(weights.dtype)
    totals = torch.zeros_like(is_token)
    matrix.add_returns_(totals, is_token)
    opening = weights[:, weight_index(positions + 1)] * is_token
    exits = weight_index(lengths - positions)
    closing = weights.gather(1, exits.flatten(1)).view_as(exits)
    return _Edges(totals, opening.div_(ordered_sum(opening, GIVEN_AXIS)), closing.mul_(totals))


class _Forward(NamedTuple):
    """What the forward pass leaves for the backward pass."""

    departures: Float[Tensor, "emitted tile given verse"]
    arrivals: Float[Tensor, "emitted tile given verse"]  # Σ_k w(i - k) departure_{j-1}(k)
    scales: dict[int, Float[Tensor, "tile 1 verse"]]  # What the departures of some steps were divided by.


def _forward(odds: Float[Tensor, "emitted tile given verse"], matrix: JumpMatrix, edges: _Edges) -> _Forward:
    forward = _Forward(torch.empty_like(odds), torch.empty_like(odds), {})
    forward.arrivals[0] = edges.opening
    previous = edges.opening / edges.totals
    steps = zip(odds.unbind(), forward.arrivals.unbind(), forward.departures.unbind(), strict=True)
    for step, (step_odds, arrival, departure) in enumerate(steps):
        if step > 0:
            matrix.arrive(previous, out=arrival)
        previous = torch.addcmul(previous, arrival, step_odds, out=departure)
        if (step + 1) % RESCALING_STEPS == 0:
            forward.scales[step] = ordered_sum(departure, GIVEN_AXIS)
            departure.div_(forward.scales[step])
    return forward


def _backward_(
    odds: Float[Tensor, "emitted tile given verse"],
    matrix: JumpMatrix,
    beta: Float[Tensor, "tile given verse"],
    scales: dict[int, Float[Tensor, "tile 1 verse"]],
) -> None:
    """Multiply each step's odds by its beta, given the last step's."""
    for step, step_odds in reversed(list(enumerate(odds.unbind()))):
        if step in scales:
            beta.div_(scales[step])
        step_odds.mul_(beta)
        if step > 0:
            matrix.add_returns_(beta, step_odds)


def jump_posteriors(
    counts: Float[Tensor, "given emitted column"],
    scales: Float[Tensor, "given column"],
    inverse_nulls: Float[Tensor, "emitted column"],
    weights: Float[Tensor, "tile jump"],
    jump_unit: int,
) -> JumpPosteriors:
    """Run forward-backward on a block. Its columns form equal tiles, and each tile has its own jump weights.

    A cell's emission (1 - p0) t(f | e) is its count times its given token's scale. `inverse_nulls` are
    1 / (p0 t(f | null)). Both are 0 for padding. An expected jump counts `jump_unit`, which may be 0.
    """
    tiles = (len(weights), -1)
    counts = counts.unflatten(-1, tiles).permute(1, 2, 0, 3)  # The scan wants its steps on the outermost axis.
    scales = scales.unflatten(-1, tiles).transpose(0, 1)
    inverse_nulls = inverse_nulls.unflatten(-1, tiles).unsqueeze(2)
    lengths = (scales > 0).sum(GIVEN_AXIS, keepdim=True)
    matrix = jump_matrix(weights, scales.shape[GIVEN_AXIS])
    edges = _edges(weights, matrix, lengths)

    odds = torch.mul(counts, scales / edges.totals, out=counts.new_empty(counts.shape)).mul_(inverse_nulls)
    forward = _forward(odds, matrix, edges)
    ending = ordered_sum(forward.departures[-1] * edges.closing, GIVEN_AXIS)
    _backward_(odds, matrix, edges.closing / ending, forward.scales)

    if jump_unit:
        jumps = matrix.count(forward.departures[:-1], odds[1:], jump_unit)
    else:
        jumps = torch.zeros_like(weights, dtype=torch.int64)
    log_odds = torch.cat([ending, *forward.scales.values()], GIVEN_AXIS).log_().mul_(lengths > 0).sum(GIVEN_AXIS)
    posteriors = odds.mul_(forward.arrivals).permute(2, 0, 1, 3)
    return JumpPosteriors(posteriors.flatten(2), jumps, log_odds.flatten())
