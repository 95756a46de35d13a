"""Viterbi decoding of either order in one launch. Unlike its twins, the kernel keeps back-pointers.

It adds the same numbers in the same order as they do, and gives a tie to the first tag, so the paths are the same.
"""

from typing import Any

import torch
import triton.language as tl
from einops import rearrange
from torch import Tensor

from bibletensor.chain.kernels.steps import STATES, is_running, place_of, step_starts, trial_batch
from bibletensor.chain.packing import read_steps, with_boundary
from bibletensor.runtime.kernels import uniform
from bibletensor.runtime.triton_jit import jit

FORBIDDEN = tl.constexpr(-torch.inf)


@jit
def _viterbi_kernel(
    starts, emissions, variants, has_variants, pair_scores, has_pair_scores, transitions,
    scores, back_pointers, tags, tag_count, middle_count,
):  # fmt: skip
    sentence = tl.program_id(0)
    state_count = middle_count * tag_count
    scores += sentence.to(tl.int64) * 2 * state_count  # A step reads one half of these, and writes the other.
    step = 0
    while is_running(starts, step, sentence):
        place = place_of(starts, step, sentence)
        table = transitions + tl.load(variants + place, has_variants != 0, 0) * tag_count * state_count
        earlier = scores + step % 2 * state_count
        start = 0
        while start < state_count:
            states = start + tl.arange(0, STATES)
            middles = states // tag_count
            emission = tl.load(emissions + place * tag_count + states % tag_count, states < state_count, FORBIDDEN)
            is_allowed = emission > FORBIDDEN
            if has_pair_scores != 0:
                emission += tl.load(pair_scores + place * state_count + states, is_allowed, 0.0)
            if step == 0:
                is_opening = is_allowed & (middles == middle_count - 1)
                best = tl.load(table + (tag_count - 1) * state_count + states, is_opening, FORBIDDEN)
            else:
                best = tl.full([STATES], FORBIDDEN, emission.dtype)
                best_oldest = tl.zeros([STATES], tl.int32)
                oldest = 0
                while oldest < tag_count:
                    score = tl.load(earlier + oldest * middle_count + middles, is_allowed, FORBIDDEN)
                    score += tl.load(table + oldest * state_count + states, is_allowed, FORBIDDEN)
                    best_oldest = tl.where(score > best, oldest, best_oldest)
                    best = tl.maximum(score, best)
                    oldest += 1
                tl.store(back_pointers + place * state_count + states, best_oldest, states < state_count)
            tl.store(scores + (step + 1) % 2 * state_count + states, best + emission, states < state_count)
            start += STATES
        tl.debug_barrier()
        step += 1

    state = state_count - 1
    step -= 1
    while step > 0:
        place = place_of(starts, step, sentence)
        tl.store(tags + place, state % tag_count)
        state = tl.load(back_pointers + place * state_count + state).to(tl.int32) * middle_count + state // tag_count
        step -= 1
    tl.store(tags + sentence, state % tag_count)


def decode_bigrams(emissions: Tensor, transitions: Tensor, widths: list[int]) -> Tensor:
    """Launch the kernel."""
    return _decode(emissions.T, None, None, transitions[None, :, None], widths)


def decode_trigram_batch(
    emissions: Tensor, variants: Tensor, pair_scores: Tensor | None, transitions: Tensor, widths: list[int]
) -> Tensor:
    """Launch the kernel, which needs no opening step."""
    size = emissions.shape[1]
    later = slice(widths[0], None)
    tables = rearrange(transitions, "(variant middle new) oldest -> variant oldest middle new", middle=size, new=size)
    later_pair_scores = None if pair_scores is None else pair_scores[later]
    return _decode(emissions[later], variants[later], later_pair_scores, tables, widths[1:])


def _decode(
    emissions: Tensor, variants: Tensor | None, pair_scores: Tensor | None, tables: Tensor, widths: list[int]
) -> Tensor:
    *_, middle_count, tag_count = tables.shape
    tags = emissions.new_empty(len(emissions), dtype=torch.int64)
    scores = emissions.new_empty(widths[0], 2, middle_count * tag_count)
    back_pointers = emissions.new_empty(len(emissions), middle_count * tag_count, dtype=torch.int16)
    _viterbi_kernel[(widths[0],)](
        step_starts(widths, tags.device), emissions.contiguous(),
        tags if variants is None else variants.long().contiguous(), int(variants is not None),
        scores if pair_scores is None else pair_scores.to(scores.dtype).contiguous(), int(pair_scores is not None),
        tables.to(scores.dtype).contiguous(), scores, back_pointers, tags, tag_count, middle_count,
    )  # fmt: skip
    return tags


def _trial_emissions(device: torch.device, token_count: int, tag_count: int, dtype: torch.dtype) -> Tensor:
    """Make scores with forbidden tags and ties."""
    scores = uniform(device, token_count, tag_count - 1).round(decimals=1).to(dtype)
    scores.masked_fill_(scores < scores.amax(1, keepdim=True) / 2, -torch.inf)
    return with_boundary(scores, possible=0, impossible=-torch.inf)


def bigram_trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which `decode_bigrams` must match its twin."""
    batch = trial_batch(device, [2, 4, 1], order=1)
    transitions = uniform(device, 5, 5).round(decimals=1)
    return [
        (read_steps(_trial_emissions(device, 7, 5, dtype), batch.rows), transitions.to(dtype), batch.widths)
        for dtype in (torch.float32, torch.float64)
    ]


def trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which `decode_trigram_batch` must match its twin: both types, and many tags."""

    def trial(tag_count: int, lengths: list[int], dtype: torch.dtype, has_pair_scores: bool) -> tuple[Any, ...]:
        batch = trial_batch(device, lengths, order=2)
        rows = torch.nn.functional.pad(batch.rows, (len(lengths), 0), value=sum(lengths)).clamp(max=sum(lengths))
        emissions = _trial_emissions(device, sum(lengths), tag_count, dtype)[rows]
        variants = (uniform(device, len(rows)) > 0.5).long()
        pair_scores = uniform(device, len(rows), tag_count, tag_count).to(dtype) if has_pair_scores else None
        transitions = uniform(device, 2 * tag_count**2, tag_count).round(decimals=1).to(dtype)
        return emissions, variants, pair_scores, transitions, [len(lengths), *batch.widths]

    return [trial(4, [3, 1, 5], torch.float64, True), trial(25, [3], torch.float32, False)]
