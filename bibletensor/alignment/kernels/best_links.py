"""Each slot's best link and the sum of its links, in one sweep over the other language's positions."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from bibletensor.alignment.argmax import position_bits
from bibletensor.alignment.directions import LANGUAGES
from bibletensor.alignment.hmm.best_links import BestLinks
from bibletensor.alignment.kernels.trial_blocks import uniform
from bibletensor.runtime.triton_jit import jit

LANES = tl.constexpr(256)


@jit
def _best_links_kernel(
    links, pairs, positions, weights, best_pairs, linked, slot_count, columns, stride, other_stride, others, low_bits
):
    slots = tl.program_id(0) * LANES + tl.arange(0, LANES)
    is_slot = slots < slot_count
    first_cells = (slots // columns) * stride + slots % columns
    total = tl.zeros([LANES], tl.float32)
    best = tl.zeros([LANES], tl.int32)
    other = 0
    while other < others:
        weight = tl.load(links + first_cells + other * other_stride, is_slot, 0.0)
        total += weight
        best = tl.maximum(best, (weight.to(tl.int32, bitcast=True) | low_bits) - other)
        other += 1
    position = low_bits - (best & low_bits)
    tl.store(positions + slots, position, is_slot)
    tl.store(weights + slots, (best - (best & low_bits)).to(tl.float32, bitcast=True), is_slot)
    tl.store(best_pairs + slots, tl.load(pairs + first_cells + position * other_stride, is_slot, 0), is_slot)
    tl.store(linked + slots, total, is_slot)


def best_links(links: Tensor, pairs: Tensor, language: int) -> BestLinks:
    """Launch the kernel."""
    links = links.contiguous()
    other = 1 - language
    *widths, columns = links.shape
    strides = (widths[1] * columns, columns)
    shape = (widths[language], columns)
    found = BestLinks(pairs.new_empty(shape), links.new_empty(shape), pairs.new_empty(shape), links.new_empty(shape))
    slot_count = found.linked.numel()
    sizes = (slot_count, columns, strides[language], strides[other], widths[other], position_bits(widths[other]))
    _best_links_kernel[(triton.cdiv(slot_count, LANES.value),)](links, pairs.contiguous(), *found, *sizes)
    return found


def trials(device: torch.device) -> list[tuple[Any, ...]]:
    """Return arguments for which the kernel must match its twin. They have ties, and an empty column."""
    links = uniform(device, 9, 5, 37).round(decimals=1)
    links[..., -1] = 0
    pairs = torch.arange(links.numel(), dtype=torch.int32, device=device).view_as(links)
    return [(links, pairs, language) for language in LANGUAGES]
