"""Sums and rankings by integer key, and linear scores of named features."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int, Shaped
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.corpus.text import offsets_of, ragged_range
from bibletensor.runtime.keys import pack_key
from bibletensor.runtime.sums import ordered_index_add_

Features = dict[str, Float[Tensor, " item"]]

BIAS = "bias"
HASH_BASE = 0x2545F4914F6CDD1D  # Hashes are polynomials in this odd number, modulo 2⁶⁴.
BUCKETS_PER_KEY = 4
INT32_BITS = 32


def logits(features: Features, weights: Mapping[str, float]) -> Float[Tensor, " item"]:
    """Return each item's weighted sum of its features, and of any bias."""
    total = torch.full_like(next(iter(features.values())), weights.get(BIAS, 0), dtype=torch.float32)
    for name, values in features.items():
        total.add_(values, alpha=weights[name])
    return total


def pick(values: Shaped[Tensor, " value"], indices: Int[Tensor, "*shape"]) -> Shaped[Tensor, "*shape"]:
    """Return `values[indices]`, for indices that are not negative. On a CPU this is three times as fast."""
    return values.index_select(0, indices.flatten()).view(indices.shape)


def select_pairs(pairs: Int[Tensor, "side pair"], chosen: Int[Tensor, " chosen"]) -> Int[Tensor, "side chosen"]:
    """Return `pairs[:, chosen]`, as fast as `pick` does."""
    return torch.stack([side.index_select(0, chosen) for side in pairs])


def narrowed(keys: Int[Tensor, " item"], bits: int) -> Int[Tensor, " item"]:
    """Return keys of so many bits as int32 if they fit, which sorts twice as fast."""
    return keys.int() if bits < INT32_BITS else keys


def pack_pairs(first: Int[Tensor, " pair"], second: Int[Tensor, " pair"], bits: int) -> Int[Tensor, " pair"]:
    """Pack each two numbers into one key, the lower first. Keys need only differ, so they may use the sign's bit."""
    return narrowed(pack_key(first.minimum(second), first.maximum(second), bits=bits), 2 * bits - 1)


def unpack_pairs(keys: Int[Tensor, " pair"], bits: int) -> Int[Tensor, "side pair"]:
    """Undo `pack_pairs`."""
    return torch.stack([keys >> bits, keys]).bitwise_and_((1 << bits) - 1).long()


def sum_by(groups: Int[Tensor, " item"], values: Float[Tensor, " item"], size: int) -> Float[Tensor, " group"]:
    """Add up the values of each group from 0 to `size`."""
    return ordered_index_add_(values.new_zeros(size), groups, values)


class Totals(NamedTuple):
    """The sum of the values that have each key."""

    keys: Int[Tensor, " key"]  # These rise.
    sums: Float[Tensor, " key"]

    @classmethod
    def of(cls, keys: Int[Tensor, " item"], values: Float[Tensor, " item"]) -> Self:
        """Add up values by their keys."""
        distinct, groups = keys.unique(return_inverse=True)
        return cls(distinct, sum_by(groups, values, len(distinct)))

    def at(self, keys: Int[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        """Look keys up. One that had no value gets 0."""
        if not len(self.keys):
            return self.sums.new_zeros(keys.shape)
        positions = torch.searchsorted(self.keys, keys.contiguous()).clamp_(max=len(self.keys) - 1)
        return pick(self.sums, positions) * (pick(self.keys, positions) == keys)


class HashedTotals:
    """Totals for millions of lookups. Only the few keys whose bucket holds several need a binary search."""

    def __init__(self, totals: Totals) -> None:
        self._totals = totals
        self._bits = (BUCKETS_PER_KEY * len(totals.keys) + 1).bit_length()
        buckets = hash_buckets(totals.keys, self._bits)
        # Place 0 stands for an empty bucket, and place 1 for a crowded one. No key is negative.
        self._keys = pad(totals.keys, (2, 0), value=-1)
        self._sums = pad(totals.sums, (2, 0))
        places = torch.arange(2, len(self._keys), dtype=torch.int32, device=buckets.device)
        places.masked_fill_(pick(buckets.bincount(), buckets) > 1, 1)
        self._places = places.new_zeros(1 << self._bits).scatter_(0, buckets, places)

    def at(self, keys: Int[Tensor, " item"]) -> Float[Tensor, " item"]:
        """Do as `Totals.at` does."""
        places = pick(self._places, hash_buckets(keys, self._bits))
        sums = pick(self._sums, places).mul_(pick(self._keys, places) == keys)
        crowded = (places == 1).nonzero().squeeze(1)
        return sums.index_copy_(0, crowded, self._totals.at(pick(keys, crowded)))


def hash_buckets(keys: Int[Tensor, " item"], bits: int) -> Int[Tensor, " item"]:
    """Scatter keys over the numbers of so many bits, by multiplicative hashing."""
    return (keys * HASH_BASE).bitwise_right_shift_(64 - bits).bitwise_and_((1 << bits) - 1)


class Ranking(NamedTuple):
    """Items in order of their group, and within a group from the best score down."""

    items: Int[Tensor, " item"]
    ranks: Int[Tensor, " item"]  # The best of each group has rank 0.


def best_in_groups(groups: Int[Tensor, " item"], scores: Float[Tensor, " item"], most: int) -> Ranking:
    """Keep up to `most` items of each group. Scores are not negative, and a tie goes to the earlier item."""
    score_bits = scores.float().view(torch.int32)  # Such floats are in the same order as their bits.
    order = ((groups << 32) - score_bits).argsort(stable=True)
    sizes = pick(groups, order).unique_consecutive(return_counts=True)[1]
    kept_sizes = sizes.clamp(max=most)
    items = pick(order, ragged_range(offsets_of(sizes)[:-1], kept_sizes))
    return Ranking(items, ragged_range(torch.zeros_like(sizes), kept_sizes))
