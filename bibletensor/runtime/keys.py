"""Several integers in one, so that a single sort or search orders them as tuples."""

from jaxtyping import Int
from torch import Tensor

FIELD_BITS = 20  # This holds any verse's length, and the number of any member of a batch.


def pack_key(first: Int[Tensor, "key"], *others: Int[Tensor, "key"], bits: int = FIELD_BITS) -> Int[Tensor, "key"]:
    """Join fields into keys that sort by the first field, then by the second, and so on.

    Each field after the first must be under 2 ** bits, and the type of the first must hold the whole key.
    """
    keys = first
    for field in others:
        keys = keys << bits | field
    return keys


def unpack_key(keys: Int[Tensor, "key"], field_count: int, bits: int = FIELD_BITS) -> list[Int[Tensor, "key"]]:
    """Return the fields that `pack_key` joined, in the same order."""
    mask = (1 << bits) - 1
    later_fields = []
    for _ in range(field_count - 1):
        later_fields.append(keys & mask)
        keys = keys >> bits
    return [keys, *reversed(later_fields)]
