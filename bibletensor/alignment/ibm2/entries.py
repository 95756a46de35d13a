"""Table entries of 8 bytes that serve both directions: two float32 probabilities, or two 32-bit counts.

A gather or a scatter costs a cache miss whatever it moves, so this halves the cost of a pass.
"""

import torch
from jaxtyping import Float, Int, Int64, Shaped
from torch import Tensor

from bibletensor.alignment.directions import BothWays

COUNT_BITS = 30  # All the counts of one emitted word add up to less than 2 ** COUNT_BITS.


def count_units(word_counts: Int[Tensor, "word"]) -> Float[Tensor, "word"]:
    """Return the integer that stands for a count of 1, for each emitted word.

    For a word seen n times it is a power of two near 2 ** COUNT_BITS / n. So no count overflows its half of an
    entry, and a rare word keeps its precision.
    """
    bits_needed = torch.frexp(word_counts.float()).exponent.clamp(max=COUNT_BITS)
    return (1 << (COUNT_BITS - bits_needed)).float()


def halves(entries: Int64[Tensor, "*shape"], dtype: torch.dtype) -> BothWays[Shaped[Tensor, "*shape"]]:
    """View each direction's half of the entries, as a type of 4 bytes."""
    return BothWays(*entries[..., None].view(dtype).unbind(-1))


def count_entries(counts: BothWays[Float[Tensor, "*shape"]]) -> Int64[Tensor, "entry"]:
    """Round both directions' counts down, and join them into flat entries."""
    # Making complex numbers interleaves the two faster than `torch.stack` does.
    interleaved = torch.view_as_real(torch.complex(counts.forward, counts.reverse))
    return interleaved.int().view(torch.int64).view(-1)


def write_probabilities_(entries: Int64[Tensor, "pair"], probabilities: BothWays[Float[Tensor, "pair"]]) -> None:
    """Write both directions' probabilities into the entries."""
    torch.complex(probabilities.forward, probabilities.reverse, out=entries.view(torch.complex64))
