"""Words as hashes: whole, in three forms, and by their affixes. Model files depend on these values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self
from zlib import crc32

import torch
from anyascii import anyascii
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.runtime.records import Stored
from bibletensor.taggers.linear import NO_FEATURE
from bibletensor.taggers.spelling import final_letters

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
    return torch.tensor(keys, dtype=torch.int64, device=device).int()


def _hash_endings(
    words: Sequence[str], lengths: Sequence[int], salt: int, device: torch.device
) -> Int[Tensor, "word length"]:
    """Return the bucket of each ending, by a polynomial hash. A word that is too short gets NO_FEATURE."""
    first_bucket = CAPITAL_BUCKET + 1
    letters = final_letters(words, LONGEST_AFFIX, device)
    first_power = POWERS_FOR_EACH_SALT * salt + 2
    powers = torch.tensor(
        [pow(MULTIPLIER, first_power + place, PRIME) for place in range(LONGEST_AFFIX)], device=device
    )
    buckets = (letters * powers).cumsum(1) % PRIME % (BUCKETS - first_bucket) + first_bucket
    return buckets.masked_fill_(letters == 0, NO_FEATURE)[:, [length - 1 for length in lengths]]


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
        affixes = []
        for form, spelled in spellings.items():
            backwards = [word[::-1] for word in spelled]
            affixes.append(_hash_endings(spelled, AFFIX_LENGTHS[form].suffixes, 2 * form, device))
            affixes.append(_hash_endings(backwards, AFFIX_LENGTHS[form].prefixes, 2 * form + 1, device))
        keys = torch.stack([hash_words(spelled, device) for spelled in spellings.values()], 1)
        lengths = torch.tensor(list(map(len, latin)), dtype=torch.int64, device=device)
        return cls(keys, torch.cat(affixes, 1).int(), lengths)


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
