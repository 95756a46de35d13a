"""Forward filtering of first- and second-order chains, followed by marginals or by sampled paths.

The inputs are log scores, but the steps work on scaled probabilities (Rabiner 1989), so that each is a matrix product.
With transitions A(a, b, c) and the emissions e_i(c) of token i, the belief in the last two tags is

    α_i(b, c) = e_i(c) Σ_a α_{i-1}(a, b) A(a, b, c) / z_i,

where z_i makes it sum to 1. The log partition of a sentence is then Σ_i log z_i.

The axes of the tags a, b and c are called `oldest`, `middle` and `new`, and each includes the boundary. A first-order
chain runs through the same code with a middle axis of size 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.chain.packing import Batch, pack, read_steps, with_boundary
from bibletensor.runtime.devices import batch_elements, parallel_map
from bibletensor.runtime.kernels import fused

StepMatrices = Float[Tensor, "chain middle new oldest"]


class Filtered(NamedTuple):
    """What the forward pass leaves for a backward one. Each list has an entry for each step.

    Attributes:
        beliefs: α_i, after one more entry for the starting state.
        scaled_emissions: e_i / z_i.
        normalisers: z_i.
    """

    beliefs: list[Float[Tensor, "chain oldest middle sentence"]]
    scaled_emissions: list[Float[Tensor, "chain new sentence"]]
    normalisers: list[Float[Tensor, "chain 1 sentence"]]


class Smoothed(NamedTuple):
    """A batch's posterior probability of each tag, and its expected uses of each transition."""

    tags: Float[Tensor, "chain tag+1 packed"]
    steps: StepMatrices


class Marginals(NamedTuple):
    """The posterior of a whole text.

    Attributes:
        log_partition: The log of the summed scores of all paths, added up over the sentences.
        tags: The probability of each tag at each token.
        steps: The expected uses of each transition, in the shape of the transitions.
    """

    log_partition: Float[Tensor, ""]
    tags: Float[Tensor, "token tag"]
    steps: Float[Tensor, "*history new"]


def forward_batches(offsets: Int[Tensor, "sentence+1"], states: int, order: int) -> list[Batch]:
    """Pack a text into batches that suit its device. `states` counts the states of all the chains together."""
    return pack(offsets, order, width=max(1, batch_elements(offsets.device) // states))


def step_matrices(transitions: Float[Tensor, "chain *history new"]) -> StepMatrices:
    """Turn log transitions into the matrices that a step multiplies by.

    No transition is taken as less than the square root of the smallest float, so some path always survives.
    """
    chains, tag_count = transitions.shape[:2]
    probabilities = transitions.exp().clamp_(min=torch.finfo(transitions.dtype).tiny ** 0.5)
    is_second_order = probabilities.ndim == 4
    if is_second_order:
        probabilities[..., -1, -1] = 1  # The second closing step is free.
    return probabilities.view(chains, tag_count, -1, tag_count).permute(0, 2, 3, 1).contiguous()


def filter_forward(
    emissions: Float[Tensor, "chain tag+1 packed"], matrices: StepMatrices, widths: Sequence[int]
) -> Filtered:
    """Run the forward recursion over a batch's emission probabilities."""
    chains, middle_count, tag_count, _ = matrices.shape
    belief = emissions.new_zeros(chains, tag_count, middle_count, widths[0])
    belief[:, -1, -1] = 1
    filtered = Filtered(beliefs=[belief], scaled_emissions=[], normalisers=[])
    for emission in emissions.split(list(widths), -1):
        width = emission.shape[-1]
        reached = matrices @ belief[..., :width].transpose(1, 2)
        normaliser = (reached.sum(1) * emission).sum(1, keepdim=True)
        scaled = emission / normaliser
        # This step's (middle, new) is the next step's (oldest, middle).
        belief = reached.mul_(scaled[:, None]).view(chains, tag_count, middle_count, width)
        filtered.beliefs.append(belief)
        filtered.scaled_emissions.append(scaled)
        filtered.normalisers.append(normaliser)
    return filtered


def smooth_backward(filtered: Filtered, matrices: StepMatrices) -> Smoothed:
    """Run the backward recursion β_{i-1}(a, b) = Σ_c A(a, b, c) e_i(c) β_i(b, c) / z_i.

    A tag's marginal is Σ_b α_i(b, c) β_i(b, c). A transition's expected use at a step is the recursion's summand times
    α_{i-1}(a, b).
    """
    chains, middle_count, tag_count, _ = matrices.shape
    future = torch.ones_like(filtered.beliefs[0])
    uses = torch.zeros_like(matrices)
    tags_by_step = []
    for step, scaled in reversed(list(enumerate(filtered.scaled_emissions))):
        width = scaled.shape[-1]
        after = future.view(chains, middle_count, tag_count, -1)[..., :width]
        tags_by_step.append((filtered.beliefs[step + 1].view_as(after) * after).sum(1))
        weighted = after * scaled[:, None]
        uses += weighted @ filtered.beliefs[step][..., :width].permute(0, 2, 3, 1)
        future[..., :width] = (matrices.mT @ weighted).transpose(1, 2)
    return Smoothed(tags=torch.cat(tags_by_step[::-1], -1), steps=uses * matrices)


def sample_backward(
    filtered: Filtered, matrices: StepMatrices, uniforms: Float[Tensor, "chain 1 packed"]
) -> Int[Tensor, "chain packed"]:
    """Draw each sentence's path from its posterior, last tag first, by P(a | b, c) ∝ α_{i-1}(a, b) A(a, b, c).

    The `uniforms` lie in (0, 1]. Each picks a tag by inverting the cumulative distribution.
    """
    chains, middle_count, tag_count, _ = matrices.shape
    widths = [scaled.shape[-1] for scaled in filtered.scaled_emissions]
    # A state is numbered middle * tag_count + new, so the state of boundaries is the last.
    arrivals = matrices.view(chains, middle_count * tag_count, tag_count).mT
    states = torch.full((chains, 1, widths[0]), middle_count * tag_count - 1, device=matrices.device)
    sentences = torch.arange(widths[0], device=matrices.device)
    steps = list(zip(filtered.beliefs[:-1], uniforms.split(widths, -1), strict=True))
    tags_by_step = []
    for belief, uniform in reversed(steps):
        width = uniform.shape[-1]
        state = states[..., :width]
        middle = state.div(tag_count, rounding_mode="trunc")
        tags_by_step.append(state.sub(middle, alpha=tag_count))
        places = sentences[:width].add(middle, alpha=belief.shape[-1])  # A CPU gathers fastest along the last axis.
        weights = belief.flatten(2).gather(2, places.expand(-1, tag_count, -1))
        weights.mul_(arrivals.gather(2, state.expand(-1, tag_count, -1)))
        cumulative = weights.cumsum(1)
        oldest = (cumulative < uniform * cumulative[:, -1:]).sum(1, keepdim=True)
        state.copy_(middle.add_(oldest, alpha=middle_count))
    return torch.cat(tags_by_step[::-1], -1)[:, 0]


@fused("bibletensor.chain.kernels.sampling")
def sample_batch(
    bounded: Float[Tensor, "chain symbol+1 tag+1"],
    symbols: Int[Tensor, "packed"],
    matrices: StepMatrices,
    uniforms: Float[Tensor, "chain 1 packed"],
    widths: list[int],
) -> Int[Tensor, "chain packed"]:
    """Filter forward and sample backward, given the emission probabilities that `with_boundary` returned."""
    return sample_backward(filter_forward(read_steps(bounded, symbols), matrices, widths), matrices, uniforms)


def marginals(
    emissions: Float[Tensor, "token tag"], transitions: Float[Tensor, "*history new"], batches: Sequence[Batch]
) -> Marginals:
    """Run forward-backward on log scores. The transitions have two axes or three, each with the boundary last."""
    peaks = emissions.amax(-1, keepdim=True)
    bounded = with_boundary((emissions - peaks).exp_(), possible=1, impossible=0)
    matrices = step_matrices(transitions[None])
    log_partition = peaks.sum(dtype=torch.float64)
    tags = torch.zeros_like(bounded)
    steps = torch.zeros_like(matrices)
    for batch in batches:
        filtered = filter_forward(read_steps(bounded[None], batch.rows), matrices, batch.widths)
        smoothed = smooth_backward(filtered, matrices)
        tags.index_copy_(0, batch.rows.clamp(max=len(emissions)), smoothed.tags[0].T.contiguous())
        steps += smoothed.steps
        log_partition += torch.cat(filtered.normalisers, -1).log_().sum(dtype=torch.float64)
    steps = steps[0].permute(2, 0, 1).reshape(transitions.shape)
    if steps.ndim == 3:
        steps[:, -1, -1] = 0  # The second closing step is no part of the model.
    return Marginals(log_partition, tags[:-1, :-1], steps)


def sample_paths(
    emissions: Float[Tensor, "chain symbol tag"],
    symbols: Int[Tensor, "token"],
    transitions: Float[Tensor, "chain *history new"],
    batches: Sequence[Batch],
    generator: torch.Generator,
) -> Int[Tensor, "chain token"]:
    """Draw a path for every sentence in every chain, by forward filtering and backward sampling on log scores."""
    chains, symbol_count, _ = emissions.shape
    closing_token = len(symbols)
    bounded = with_boundary((emissions - emissions.amax(-1, keepdim=True)).exp_(), possible=1, impossible=0)
    matrices = step_matrices(transitions)
    symbols = torch.nn.functional.pad(symbols, (0, 1), value=symbol_count)
    # All noise is drawn first, so that the paths do not depend on the order in which threads finish.
    uniforms = [1 - bounded.new_empty(chains, 1, len(batch.rows)).uniform_(generator=generator) for batch in batches]
    tokens = [batch.rows.clamp(max=closing_token) for batch in batches]

    def sample(number: int) -> Int[Tensor, "chain packed"]:
        return sample_batch(bounded, symbols[tokens[number]], matrices, uniforms[number], batches[number].widths)

    paths = symbols.new_zeros(chains, closing_token + 1)
    for places, drawn in zip(tokens, parallel_map(sample, range(len(batches)), paths.device), strict=True):
        paths.index_copy_(1, places, drawn)
    return paths[:, :-1]
