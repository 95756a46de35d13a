"""Sentences sorted by length and packed, so that a step works only on those still running.

Every chain has one more tag than its model: the boundary, last. A chain of order k starts in the state of
k boundaries, and takes k closing steps back into it. So all sentences begin and end in one known state.
A state is the number of its last k tags in base `tag`. As a pair of axes it is (oldest, middle) before
a step and (middle, new) after it, where the middle axis has size 1 in a first-order chain.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.corpus.text import ragged_range


class Batch(NamedTuple):
    rows: Tensor  # [packed] step by step, the token to read: `token_count + sentence` on the first closing step
    widths: list[int]  # [step] how many sentences are still running


def pack(offsets: Tensor, order: int, width: int) -> list[Batch]:
    """Batches of at most `width` sentences, longest first. Empty sentences are left out."""
    lengths, token_count = offsets.diff(), offsets[-1]
    by_length = lengths.argsort(descending=True, stable=True)[: int(lengths.count_nonzero())]
    batches = []
    for sentences in by_length.split(width) if len(by_length) else ():
        own_lengths = lengths[sentences]
        widths = (own_lengths + order).bincount().flip(0).cumsum(0).flip(0)[1:]
        step, sentence = (torch.repeat_interleave(widths), sentences[ragged_range(torch.zeros_like(widths), widths)])
        rows = torch.where(step < lengths[sentence], offsets[sentence] + step, token_count + sentence)
        batches.append(Batch(rows, widths.tolist()))
    return batches


def with_boundary(emissions: Tensor, possible: float, impossible: float) -> Tensor:
    """[..., token + 1, tag + 1]: only the boundary emits the added row, and it emits no other."""
    padded = torch.nn.functional.pad(emissions, (0, 1, 0, 1), value=impossible)
    padded[..., -1, -1] = possible
    return padded


def read_steps(bounded: Tensor, batch: Batch) -> Tensor:
    """[..., tag, packed] a batch's rows of `with_boundary`'s result."""
    return bounded.index_select(-2, batch.rows.clamp(max=bounded.shape[-2] - 1)).mT.contiguous()
