"""How a program finds its sentence's places in a packed batch."""

from itertools import accumulate

import torch
import triton
import triton.language as tl
from torch import Tensor

from bibletensor.chain.packing import Batch, pack
from bibletensor.corpus.text import offsets_of
from bibletensor.runtime.triton_jit import upload

STATES = tl.constexpr(512)


def step_starts(widths: list[int], device: torch.device) -> Tensor:
    """Return each step's first place, and then those of an empty step and of the end."""
    return upload(list(accumulate([*widths, 0], initial=0)), device)


@triton.jit
def is_running(starts, step, sentence):
    """Say whether a sentence takes a step."""
    return sentence < tl.load(starts + step + 1) - tl.load(starts + step)


@triton.jit
def place_of(starts, step, sentence):
    """Return a sentence's place at a step. It is int64, since it is multiplied by the number of states."""
    return (tl.load(starts + step) + sentence).to(tl.int64)


def trial_batch(device: torch.device, lengths: list[int], order: int) -> Batch:
    """Pack sentences of these lengths as one batch."""
    (batch,) = pack(offsets_of(torch.tensor(lengths, device=device)), order, width=len(lengths))
    return batch
