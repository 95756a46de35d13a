"""Words as hashes: whole, in three forms, and by their affixes. Model files depend on these values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np
import torch
from anyascii import anyascii
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.features.linear import NO_FEATURE
from bibletensor.runtime.records import Stored

BUCKETS = 1 << 16
CAPITAL_BUCKET = 1  # Bucket 0 is NO_FEATURE, and the affixes take those from 2 on.
PRIME = (1 << 31) - 1
MULTIPLIER = 48271  # This is a primitive root of PRIME.
LONGEST_AFFIX = 7
POWERS_FOR_EACH_SALT = 9


class Form(IntEnum):
    """The forms of a word, from the most exact to the loosest."""

    LOWER_CASE = 0
    ROMANISED = 1
    SOUNDS = 2


class AffixLengths(NamedTuple):
    """The suffixes and prefixes of one form that are features."""

    suffixes: tuple[int, ...]
    prefixes: tuple[int, ...]


AFFIX_LENGTHS = {
    Form.LOWER_CASE: AffixLengths(suffixes=(1, 2, 3, 4), prefixes=(1, 2)),
    Form.ROMANISED: AffixLengths(suffixes=(1, 2, 3, 4, 5, 6), prefixes=(2, 3, 4, 5, 7)),
    Form.SOUNDS: AffixLengths(suffixes=(2, 3, 4, 5), prefixes=(4, 5, 6)),
}
LAST_TWO_LETTERS = 1  # This is the slot of that affix.

_UNSOUNDED = re.compile(r"[^a-z0-9]+|(.)(?=\1)")
_SILENT_U = re.compile(r"(?<=[gq])u(?=[ei])")
_SOUND_CLASSES = str.maketrans("kqszxvwfpdyj", "cccccbbbbtii", "h")


def romanised(word: str) -> str:
    """Write a word in plain Latin letters, none of them doubled."""
    return _UNSOUNDED.sub("", anyascii(word).lower()) or word


def sounds(word: str) -> str:
    """Merge those letters of a romanised word that orthographies often trade for one another."""
    return _UNSOUNDED.sub("", _SILENT_U.sub("", word).translate(_SOUND_CLASSES)) or word


def hash_words(words: Sequence[str], device: torch.device) -> Int[Tensor, " word"]:
    """Return a 32-bit key for each word, exactly as it is spelled."""
    keys = [crc32(word.encode(errors="replace")) for word in words]
    return torch.from_numpy(np.array(keys, dtype=np.uint32).view(np.int32)).to(device)


def _hash_affixes(spellings: Mapping[Form, Sequence[str]], device: torch.device) -> Int[Tensor, "word slot"]:
    """Return the bucket of each affix, by a polynomial hash. A word that is too short gets NO_FEATURE.

    The suffixes and the prefixes of each form are an *end*, which has a salt of its own.
    """
    ends: list[Sequence[str]] = []
    powers = []
    slots = []
    for form, words in spellings.items():
        ends.append([word[: -LONGEST_AFFIX - 1 : -1] for word in words])
        ends.append(words)  # NumPy keeps only their first letters.
        for salt, lengths in enumerate(AFFIX_LENGTHS[form], 2 * form):
            first_power = POWERS_FOR_EACH_SALT * salt + 2
            powers.append([pow(MULTIPLIER, first_power + place, PRIME) for place in range(LONGEST_AFFIX)])
            slots += [salt * LONGEST_AFFIX + length - 1 for length in lengths]
    code_points = np.array(ends, dtype=f"U{LONGEST_AFFIX}").view(np.int32).reshape(len(ends), -1, LONGEST_AFFIX)
    letters = torch.from_numpy(code_points).to(device).transpose(0, 1).contiguous()
    chosen = torch.tensor(slots, device=device)
    sums = (letters * torch.tensor(powers, device=device)).cumsum_(2).flatten(1).index_select(1, chosen)
    first_bucket = CAPITAL_BUCKET + 1
    buckets = sums.remainder_(PRIME).int().remainder_(BUCKETS - first_bucket).add_(first_bucket)
    return buckets.masked_fill_(letters.flatten(1).index_select(1, chosen) == 0, NO_FEATURE)


@dataclass(frozen=True, eq=False)
class HashedWords:
    """The keys and the affixes of some words."""

    keys: Int[Tensor, "word form"]
    affixes: Int[Tensor, "word slot"]
    romanised_lengths: Int[Tensor, " word"]  # A short romanised form often belongs to another word by chance.

    @classmethod
    def of(cls, words: Sequence[str], device: torch.device) -> Self:
        """Hash words in any case and script."""
        lower_case = list(map(str.lower, words))
        latin = list(map(romanised, lower_case))
        spellings = {Form.LOWER_CASE: lower_case, Form.ROMANISED: latin, Form.SOUNDS: list(map(sounds, latin))}
        keys = hash_words([word for forms in zip(*spellings.values(), strict=True) for word in forms], device)
        lengths = torch.tensor(list(map(len, latin)), dtype=torch.int64, device=device)
        return cls(keys.view(len(words), len(Form)), _hash_affixes(spellings, device), lengths)


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers, found by a word's key."""

    keys: Int[Tensor, " row"]  # These rise.
    values: Float[Tensor, "row column"]

    @classmethod
    def summed(cls, keys: Int[Tensor, " entry"], values: Float[Tensor, "entry column"]) -> Self:
        """Add up the values that have the same key."""
        distinct, rows = keys.unique(return_inverse=True)
        return cls(distinct, values.new_zeros(len(distinct), values.shape[1]).index_add_(0, rows, values))

    @classmethod
    def empty(cls, columns: int, device: torch.device) -> Self:
        """Return a table with no rows."""
        return cls(torch.zeros(0, dtype=torch.int32, device=device), torch.zeros(0, columns, device=device))

    def rows(self, keys: Int[Tensor, " key"]) -> Float[Tensor, "key column"]:
        """Return each key's row, which is all 0 for a key that is not there."""
        if len(self.keys) == 0:
            return torch.zeros(len(keys), self.values.shape[1], device=keys.device)
        places = torch.searchsorted(self.keys, keys.contiguous()).clamp_(max=len(self.keys) - 1)
        is_missing = self.keys[places] != keys
        return self.values.index_select(0, places).float().masked_fill_(is_missing[:, None], 0)

    def to_stored(self) -> Stored:
        """Return the table as a model file holds it."""
        return {"keys": self.keys, "values": self.values}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the table that `to_stored` described."""
        return cls(stored["keys"], stored["values"])
