"""Forward filtering and backward sampling in one launch, with a program for each sentence of each chain."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from bibletensor.chain.forward import step_matrices
from bibletensor.chain.kernels.steps import STATES, is_running, place_of, step_starts, trial_batch
from bibletensor.chain.packing import with_boundary
from bibletensor.runtime.kernels import uniform
from bibletensor.runtime.triton_jit import jit

TAGS = tl.constexpr(32)  # A draw looks at this many tags at a time.


@triton.jit
def _choice_weights(belief, arrivals, start, tag_count, middle_count, state_count):
    """Return α(a, b) A(a, b, c) for some oldest tags a, given pointers to the first of each."""
    oldest = start + tl.arange(0, TAGS)
    is_tag = oldest < tag_count
    before = tl.load(belief + oldest * middle_count, is_tag, 0.0).to(tl.float64)  # Float32 could underflow here.
    return before * tl.load(arrivals + oldest * state_count, is_tag, 0.0)


@triton.jit
def _draw(belief, arrivals, share, tag_count, middle_count, state_count):
    """Return the last possible tag before which lies at most this share of the weights."""
    total = tl.zeros([], tl.float64)
    start = 0
    while start < tag_count:
        total += tl.sum(_choice_weights(belief, arrivals, start, tag_count, middle_count, state_count), 0)
        start += TAGS
    left = total * share
    chosen = 0
    start = 0
    while start < tag_count:
        weights = _choice_weights(belief, arrivals, start, tag_count, middle_count, state_count)
        is_reached = (weights > 0) & (tl.cumsum(weights, 0) - weights <= left)
        chosen = tl.maximum(chosen, tl.max(tl.where(is_reached, start + tl.arange(0, TAGS), 0), 0))
        left -= tl.sum(weights, 0)
        start += TAGS
    return chosen


@jit
def _sampling_kernel(
    starts, emissions, symbols, transitions, uniforms, beliefs, tags,
    sentence_count, packed_count, symbol_count, tag_count, middle_count,
):  # fmt: skip
    chain = (tl.program_id(0) // sentence_count).to(tl.int64)
    sentence = tl.program_id(0) % sentence_count
    state_count = middle_count * tag_count
    emissions += chain * symbol_count * tag_count
    transitions += chain * tag_count * state_count
    beliefs += chain * packed_count * state_count
    uniforms += chain * packed_count
    tags += chain * packed_count

    # Beliefs are stored as they come, and are divided by their total at the next step.
    total = tl.full([], 1.0, beliefs.dtype.element_ty)
    step = 0
    while is_running(starts, step, sentence):
        place = place_of(starts, step, sentence)
        earlier = beliefs + place_of(starts, tl.maximum(step - 1, 0), sentence) * state_count
        step_total = tl.zeros_like(total)
        start = 0
        while start < state_count:
            states = start + tl.arange(0, STATES)
            middles = states // tag_count
            emission = emissions + tl.load(symbols + place) * tag_count + states % tag_count
            emission = tl.load(emission, states < state_count, 0.0)
            is_allowed = emission > 0
            if step == 0:
                is_opening = is_allowed & (middles == middle_count - 1)
                reached = tl.load(transitions + (tag_count - 1) * state_count + states, is_opening, 0.0)
            else:
                reached = tl.zeros_like(emission)
                oldest = 0
                while oldest < tag_count:
                    before = tl.load(earlier + oldest * middle_count + middles, is_allowed, 0.0) * (1 / total)
                    reached += before * tl.load(transitions + oldest * state_count + states, is_allowed, 0.0)
                    oldest += 1
            tl.store(beliefs + place * state_count + states, reached * emission, states < state_count)
            step_total += tl.sum(reached * emission, 0)
            start += STATES
        total = step_total
        tl.debug_barrier()
        step += 1

    state = state_count - 1
    step -= 1
    while step > 0:
        place = place_of(starts, step, sentence)
        tl.store(tags + place, state % tag_count)
        belief = beliefs + place_of(starts, step - 1, sentence) * state_count + state // tag_count
        oldest = _draw(belief, transitions + state, tl.load(uniforms + place), tag_count, middle_count, state_count)
        state = oldest * middle_count + state // tag_count
        step -= 1
    tl.store(tags + sentence, state % tag_count)


def sample_batch(bounded: Tensor, symbols: Tensor, matrices: Tensor, uniforms: Tensor, widths: list[int]) -> Tensor:
    """Launch the kernel."""
    chains, middle_count, tag_count, _ = matrices.shape
    by_oldest = matrices.permute(0, 3, 1, 2).contiguous()
    beliefs = bounded.new_empty(chains, len(symbols), middle_count * tag_count)
    tags = symbols.new_empty(chains, len(symbols))
    _sampling_kernel[(chains * widths[0],)](
        step_starts(widths, tags.device), bounded.contiguous(), symbols.contiguous(), by_oldest, uniforms.contiguous(),
        beliefs, tags, widths[0], len(symbols), bounded.shape[1], tag_count, middle_count,
    )  # fmt: skip
    return tags


def trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which the kernel must match its twin: both orders and types, and many tags."""

    def trial(chains: int, tag_count: int, order: int, lengths: list[int], dtype: torch.dtype) -> tuple[Any, ...]:
        batch = trial_batch(device, lengths, order)
        emissions = uniform(device, chains, sum(lengths), tag_count - 1).to(dtype)
        bounded = with_boundary(
            emissions * (emissions > emissions.amax(-1, keepdim=True) / 2), possible=1, impossible=0
        )
        matrices = step_matrices(4 * uniform(device, chains, *[tag_count] * (order + 1)).log().to(dtype))
        shares = uniform(device, chains, 1, len(batch.rows)).to(dtype)
        return bounded, batch.rows.clamp(max=sum(lengths)), matrices, shares, batch.widths

    return [
        trial(2, 4, 2, [3, 1], torch.float32),
        trial(2, 5, 1, [2, 4], torch.float64),
        trial(1, 40, 2, [2], torch.float32),
    ]
