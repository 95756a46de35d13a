"""Sentences sorted by length and packed, so that each step of a chain works only on those that are still running.

Every chain has one more tag than its model: the boundary, which comes last. A chain of order k starts in the state of
k boundaries and takes k closing steps back into it, so all sentences begin and end in one known state.

The `packed` axis lists a batch's first tokens, then its second tokens, and so on. Sentences are sorted longest first,
so those that are still running at any step are always the first ones.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.text import ragged_range


class Batch(NamedTuple):
    """Some sentences in packed order.

    Attributes:
        rows: The token that each place reads. A closing step has `token_count + sentence` instead.
        widths: The number of sentences that are still running at each step.
    """

    rows: Int[Tensor, "packed"]
    widths: list[int]


def pack(offsets: Int[Tensor, "sentence+1"], order: int, width: int) -> list[Batch]:
    """Cut a text into batches of at most `width` sentences, longest first. Empty sentences are left out."""
    lengths = offsets.diff()
    token_count = offsets[-1]
    filled_count = int(lengths.count_nonzero())
    if filled_count == 0:
        return []
    longest_first = lengths.argsort(descending=True, stable=True)[:filled_count]
    batches = []
    for sentences in longest_first.split(width):
        # A step's width is the number of sentences that take more steps than that.
        by_step_count = (lengths[sentences] + order).bincount()
        widths = by_step_count.flip(0).cumsum(0).flip(0)[1:]
        host_widths = widths.tolist()
        step = torch.repeat_interleave(widths, output_size=sum(host_widths))
        sentence = sentences[ragged_range(torch.zeros_like(widths), widths, len(step))]
        rows = torch.where(step < lengths[sentence], offsets[sentence] + step, token_count + sentence)
        batches.append(Batch(rows, host_widths))
    return batches


def with_boundary(
    emissions: Float[Tensor, "*chain token tag"], possible: float, impossible: float
) -> Float[Tensor, "*chain token+1 tag+1"]:
    """Add the boundary tag, and a row for the closing steps to read. Each is possible only with the other."""
    padded = torch.nn.functional.pad(emissions, (0, 1, 0, 1), value=impossible)
    padded[..., -1, -1] = possible
    return padded


def read_steps(
    bounded: Float[Tensor, "*chain token+1 tag+1"], rows: Int[Tensor, "packed"]
) -> Float[Tensor, "*chain tag+1 packed"]:
    """Gather a batch's rows from the result of `with_boundary`."""
    closing_row = bounded.shape[-2] - 1
    return bounded.index_select(-2, rows.clamp(max=closing_row)).mT.contiguous()
