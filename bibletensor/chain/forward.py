"""Forward filtering of first- and second-order chains, then marginals or sampled paths going back.

Inputs are log scores. Steps work on scaled probabilities, so that each is one matrix product. A transition
is never taken as less than the square root of the smallest float, so some path always survives.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.chain.packing import Batch, pack, read_steps, with_boundary
from bibletensor.runtime.devices import batch_elements, parallel_map


class Filtered(NamedTuple):
    beliefs: list[Tensor]  # [step + 1] of [chain, oldest, middle, sentence] P(state | tokens so far)
    emitted: list[Tensor]  # [step] of [chain, tag, sentence] emissions over the step's normaliser
    normalisers: list[Tensor]  # [step] of [chain, 1, sentence]


class Marginals(NamedTuple):
    log_partition: Tensor  # summed over the sentences
    tags: Tensor  # [token, tag] P(tag)
    steps: Tensor  # expected uses of each transition


def forward_batches(offsets: Tensor, states: int, order: int) -> list[Batch]:
    """`states` is the number of states in all the chains together."""
    return pack(offsets, order, max(1, batch_elements(offsets.device) // states))


def step_matrices(transitions: Tensor) -> Tensor:
    """[chain, middle, new, oldest] probabilities, from log scores [chain, *states, new]."""
    chains, tags = transitions.shape[:2]
    steps = transitions.exp().clamp_(min=torch.finfo(transitions.dtype).tiny ** 0.5)
    if steps.ndim == 4:
        steps[..., -1, -1] = 1  # the second closing step is free
    return steps.view(chains, tags, -1, tags).permute(0, 2, 3, 1).contiguous()


def filter_forward(emissions: Tensor, matrices: Tensor, widths: Sequence[int]) -> Filtered:
    """From emission probabilities [chain, tag, packed]."""
    chains, middles, tags, _ = matrices.shape
    belief = emissions.new_zeros(chains, tags, middles, widths[0])
    belief[:, -1, -1] = 1
    filtered = Filtered([belief], [], [])
    for emission in emissions.split(list(widths), -1):
        width = emission.shape[-1]
        reached = matrices @ belief[..., :width].transpose(1, 2)
        normaliser = (reached.sum(1) * emission).sum(1, keepdim=True)
        emitted = emission / normaliser
        belief = reached.mul_(emitted[:, None]).view(chains, tags, middles, width)
        for history, value in zip(filtered, (belief, emitted, normaliser), strict=True):
            history.append(value)
    return filtered


def smooth_backward(filtered: Filtered, matrices: Tensor) -> tuple[Tensor, Tensor]:
    """[chain, tag, packed] marginals, and expected transitions shaped like `matrices`."""
    chains, middles, tags, _ = matrices.shape
    future, uses, marginals = torch.ones_like(filtered.beliefs[0]), torch.zeros_like(matrices), []
    for step, emitted in reversed(list(enumerate(filtered.emitted))):
        width = emitted.shape[-1]
        after = future.view(chains, middles, tags, -1)[..., :width]
        marginals.append((filtered.beliefs[step + 1].view_as(after) * after).sum(1))
        weighted = after * emitted[:, None]
        uses += weighted @ filtered.beliefs[step][..., :width].permute(0, 2, 3, 1)
        future[..., :width] = (matrices.mT @ weighted).transpose(1, 2)
    return torch.cat(marginals[::-1], -1), uses * matrices


def sample_backward(filtered: Filtered, matrices: Tensor, uniforms: Tensor) -> Tensor:
    """[chain, packed] one path per sentence from its posterior, given uniforms [chain, 1, packed] in (0, 1]."""
    chains, middles, tags, _ = matrices.shape
    widths = [emitted.shape[-1] for emitted in filtered.emitted]
    arrivals = matrices.view(chains, middles * tags, tags).mT
    state = torch.full((chains, 1, widths[0]), tags * middles - 1, device=matrices.device)
    found = []
    for belief, uniform in reversed(list(zip(filtered.beliefs, uniforms.split(widths, -1), strict=False))):
        current = state[..., : uniform.shape[-1]]
        found.append(current % tags)
        middle = current // tags
        weights = belief.gather(2, middle[:, None].expand(-1, tags, 1, -1))[:, :, 0]
        bounds = weights.mul_(arrivals.gather(2, current.expand(-1, tags, -1))).cumsum(1)
        oldest = (bounds < uniform * bounds[:, -1:]).sum(1, keepdim=True)
        current.copy_(middle.add_(oldest, alpha=middles))
    return torch.cat(found[::-1], -1)[:, 0]


def _probabilities(emissions: Tensor) -> tuple[Tensor, Tensor]:
    """Emissions with the boundary, each token's best scaled to 1, and the logs of the scales."""
    peaks = emissions.amax(-1, keepdim=True)
    return with_boundary((emissions - peaks).exp_(), 1, 0), peaks


def marginals(emissions: Tensor, transitions: Tensor, batches: Sequence[Batch]) -> Marginals:
    """Forward-backward, for emissions [token, tag] and transitions [tag + 1] * (order + 1)."""
    (bounded, peaks), matrices = _probabilities(emissions), step_matrices(transitions[None])
    tags, steps, total = torch.zeros_like(bounded), torch.zeros_like(matrices), peaks.sum(dtype=torch.float64)
    for batch in batches:
        filtered = filter_forward(read_steps(bounded[None], batch), matrices, batch.widths)
        own, uses = smooth_backward(filtered, matrices)
        tags.index_copy_(0, batch.rows.clamp(max=len(emissions)), own[0].T.contiguous())
        steps += uses
        total += torch.cat(filtered.normalisers, -1).log_().sum(dtype=torch.float64)
    steps = steps[0].permute(2, 0, 1).reshape(transitions.shape)
    if steps.ndim == 3:
        steps[:, -1, -1] = 0
    return Marginals(total, tags[:-1, :-1], steps)


def sample_paths(
    emissions: Tensor, rows: Tensor, transitions: Tensor, batches: Sequence[Batch], generator: torch.Generator
) -> Tensor:
    """[chain, token] a path for every sentence in every chain.

    Token `i` emits by `emissions[chain, rows[i], tag]`. Transitions are [chain] + [tag + 1] * (order + 1).
    """
    (bounded, _), matrices = _probabilities(emissions), step_matrices(transitions)
    rows = torch.nn.functional.pad(rows, (0, 1), value=emissions.shape[1])
    paths = rows.new_zeros(len(emissions), len(rows))
    uniforms = [1 - bounded.new_empty(len(paths), 1, len(own.rows)).uniform_(generator=generator) for own in batches]

    def sample(number: int) -> tuple[Tensor, Tensor]:
        batch = batches[number]
        tokens = batch.rows.clamp(max=len(rows) - 1)
        filtered = filter_forward(read_steps(bounded, batch._replace(rows=rows[tokens])), matrices, batch.widths)
        return tokens, sample_backward(filtered, matrices, uniforms[number])

    for tokens, drawn in parallel_map(sample, range(len(batches)), paths.device):
        paths.index_copy_(1, tokens, drawn)
    return paths[:, :-1]
