"""Words as hashes: whole, at three levels of detail, and by their affixes. Model files depend on these values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from zlib import crc32

import torch
from anyascii import anyascii
from torch import Tensor

from bibletensor.taggers.spelling import final_letters

BUCKETS = 1 << 16
PRIME = (1 << 31) - 1
LONGEST_AFFIX = 7
# For each form, the lengths of the suffixes and prefixes that are features.
AFFIXES = (((1, 2, 3, 4), (1, 2)), ((1, 2, 3, 4, 5, 6), (2, 3, 4, 5, 7)), ((2, 3, 4, 5), (4, 5, 6)))

_UNSOUNDED = re.compile(r"[^a-z0-9]+|(.)(?=\1)")
_SILENT_U = re.compile(r"(?<=[gq])u(?=[ei])")
_SOUND_CLASSES = str.maketrans("kqszxvwfpdyj", "cccccbbbbtii", "h")


def romanised(word: str) -> str:
    """In plain Latin letters, none doubled."""
    return _UNSOUNDED.sub("", anyascii(word).lower()) or word


def sounds(word: str) -> str:
    """A romanised word, with the letters merged that orthographies often trade for one another."""
    return _UNSOUNDED.sub("", _SILENT_U.sub("", word).translate(_SOUND_CLASSES)) or word


def _endings(words: Sequence[str], lengths: Sequence[int], salt: int, device: torch.device) -> Tensor:
    """[word, length] buckets from 2, or 0 where the word is too short. Bucket 1 is for capitals."""
    letters = final_letters(words, LONGEST_AFFIX, device)
    powers = torch.tensor([pow(48271, 9 * salt + place + 2, PRIME) for place in range(LONGEST_AFFIX)], device=device)
    hashes = (letters * powers).cumsum(1) % PRIME % (BUCKETS - 2) + 2
    return (hashes * (letters > 0))[:, [length - 1 for length in lengths]]


@dataclass(frozen=True, eq=False)
class HashedWords:
    keys: Tensor  # [word, form] in lower case, romanised, and as sounds
    affixes: Tensor  # [word, slot] buckets

    @classmethod
    def of(cls, words: Sequence[str], device: torch.device) -> Self:
        lower = list(map(str.lower, words))
        latin = list(map(romanised, lower))
        keys, affixes = [], []
        for level, form in enumerate((lower, latin, list(map(sounds, latin)))):
            keys.append([crc32(word.encode(errors="replace")) for word in form])
            affixes.append(_endings(form, AFFIXES[level][0], 2 * level, device))
            affixes.append(_endings([word[::-1] for word in form], AFFIXES[level][1], 2 * level + 1, device))
        return cls(torch.tensor(keys, dtype=torch.int64, device=device).T.int(), torch.cat(affixes, 1).int())


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers, found by a word's hash."""

    keys: Tensor  # [row] rising
    values: Tensor  # [row, column]

    @classmethod
    def summed(cls, keys: Tensor, values: Tensor) -> Self:
        distinct, rows = keys.unique(return_inverse=True)
        return cls(distinct, values.new_zeros(len(distinct), values.shape[1]).index_add_(0, rows, values))

    def rows(self, keys: Tensor) -> Tensor:
        """[key, column] all 0 for a key that is not there."""
        if len(self.keys) == 0:
            return torch.zeros(len(keys), self.values.shape[1], device=keys.device)
        places = torch.searchsorted(self.keys, keys.contiguous()).clamp_(max=len(self.keys) - 1)
        return self.values.index_select(0, places).float() * (self.keys[places] == keys)[:, None]
