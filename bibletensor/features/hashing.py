"""Words as hashes: whole, in three forms, and by their affixes. Model files depend on these values."""

import re
from collections.abc import Sequence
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
from bibletensor.runtime.sums import ordered_index_add_

BUCKETS = 1 << 16
CAPITAL_BUCKET = 1  # Bucket 0 is NO_FEATURE, and the affixes take those from 2 on.
PRIME = (1 << 31) - 1
MULTIPLIER = 48271  # This is a primitive root of PRIME.
LONGEST_AFFIX = 7
POWERS_FOR_EACH_SALT = 9
GAP = "-"  # This stands for whatever is no Latin letter or digit, until doubled letters have been merged.


class Form(IntEnum):
    """The forms in which a word is looked up, from the most exact to the loosest."""

    LOWER_CASE = 0
    ROMANISED = 1
    SOUNDS = 2  # This finds a word in a Bible whose orthography is older than the text's.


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

_SILENT_U = re.compile(rb"u(?<=[gq]u)(?=[ei])")
_SOUND_CLASSES = bytes.maketrans(b"kqszxvwfpdyj", b"cccccbbbbtii")


class _LatinLetters(dict[int, str]):
    """A table for `str.translate`, which romanises each character when it first meets it."""

    def __missing__(self, code_point: int) -> str:
        self[code_point] = re.sub(r"[^a-z0-9]", GAP, anyascii(chr(code_point)).lower())
        return self[code_point]


_LATIN_LETTERS = _LatinLetters()


def _without_doubles(lines: bytes) -> bytes:
    """Write each run of one letter once, and drop the gaps."""
    letters = np.frombuffer(lines, np.uint8)
    is_single = (letters != np.append(letters[1:], 0)) & (letters != ord(GAP))
    return letters[is_single | (letters == ord("\n"))].tobytes()


def spell(keys: Sequence[str]) -> dict[Form, Sequence[str]]:
    """Write lower-case words in each form. For speed they are handled as one string, with a line for each word.

    The romanised form has plain Latin letters, none of them doubled. The sounds merge those letters that orthographies
    often trade for one another. A word of which a form would leave nothing keeps the form before it.
    """
    latin = _without_doubles("\n".join([key.translate(_LATIN_LETTERS) for key in keys]).encode())
    sounds = _without_doubles(_SILENT_U.sub(b"", latin).translate(_SOUND_CLASSES, b"h"))

    def words_of(lines: bytes, fallbacks: Sequence[str]) -> list[str]:
        return [word or fallback for fallback, word in zip(fallbacks, lines.decode().split("\n"), strict=False)]

    romanised = words_of(latin, keys)
    return {Form.LOWER_CASE: keys, Form.ROMANISED: romanised, Form.SOUNDS: words_of(sounds, romanised)}


def hash_words(words: Sequence[str], device: torch.device) -> Int[Tensor, " word"]:
    """Return a 32-bit hash for each word, exactly as it is spelled."""
    hashes = np.fromiter([crc32(word.encode("utf-8", "replace")) for word in words], np.uint32)
    return torch.from_numpy(hashes.view(np.int32)).to(device)


def _hash_affixes(words: Sequence[str], form: Form) -> Int[Tensor, "word slot"]:
    """Return the bucket of each affix, by a polynomial hash on the host. A word that is too short gets NO_FEATURE."""
    lengths = AFFIX_LENGTHS[form]
    endings = [word[: -LONGEST_AFFIX - 1 : -1] for word in words]
    buckets = []
    for salt, (strings, sizes) in enumerate([(endings, lengths.suffixes), (words, lengths.prefixes)], 2 * form):
        # NumPy keeps only the first letters of each string.
        letters = np.array(strings, dtype=f"U{LONGEST_AFFIX}").view(np.int32).reshape(-1, LONGEST_AFFIX)
        first_power = POWERS_FOR_EACH_SALT * salt + 2
        powers = np.array([pow(MULTIPLIER, first_power + position, PRIME) for position in range(LONGEST_AFFIX)])
        last_letters = np.array(sizes) - 1
        sums = (letters * powers).cumsum(1)[:, last_letters]
        first_bucket = CAPITAL_BUCKET + 1
        hashed = sums % PRIME % (BUCKETS - first_bucket) + first_bucket
        buckets.append(np.where(letters[:, last_letters] == 0, NO_FEATURE, hashed))
    return torch.from_numpy(np.concatenate(buckets, 1)).int().contiguous()


@dataclass(frozen=True, eq=False)
class HashedWords:
    """The hashes of some words, and the buckets of their affixes."""

    hashes: Int[Tensor, "word form"]
    affixes: Int[Tensor, "word slot"]
    romanised_lengths: Int[Tensor, " word"]  # A short romanised form often belongs to another word by chance.

    @classmethod
    def of(cls, keys: Sequence[str], device: torch.device) -> Self:
        """Hash words of any script, which are given by their lower-case keys."""
        spellings = spell(keys)
        hashes = [hash_words(words, device) for words in spellings.values()]
        affixes = [_hash_affixes(words, form) for form, words in spellings.items()]
        lengths = torch.from_numpy(np.fromiter(map(len, spellings[Form.ROMANISED]), np.int32))
        return cls(torch.stack(hashes, 1), torch.cat(affixes, 1).to(device), lengths.to(device))


@dataclass(frozen=True, eq=False)
class HashTable:
    """Rows of numbers, found by a word's hash."""

    hashes: Int[Tensor, " row"]  # These rise.
    values: Float[Tensor, "row column"]

    @classmethod
    def summed(cls, hashes: Int[Tensor, " entry"], values: Float[Tensor, "entry column"]) -> Self:
        """Add up the values that have the same hash."""
        distinct, rows = hashes.unique(return_inverse=True)
        return cls(distinct, ordered_index_add_(values.new_zeros(len(distinct), values.shape[1]), rows, values))

    @classmethod
    def empty(cls, columns: int, device: torch.device) -> Self:
        """Return a table with no rows."""
        return cls(torch.zeros(0, dtype=torch.int32, device=device), torch.zeros(0, columns, device=device))

    def rows(self, hashes: Int[Tensor, " word"]) -> Float[Tensor, "word column"]:
        """Return each word's row, which is all 0 for a word that is not there."""
        if len(self.hashes) == 0:
            return torch.zeros(len(hashes), self.values.shape[1], device=hashes.device)
        rows = torch.searchsorted(self.hashes, hashes.contiguous()).clamp_(max=len(self.hashes) - 1)
        is_missing = self.hashes[rows] != hashes
        return self.values.index_select(0, rows).float().masked_fill_(is_missing[:, None], 0)

    def to_stored(self) -> Stored:
        """Return the table as a model file holds it."""
        return {"keys": self.hashes, "values": self.values}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the table that `to_stored` described."""
        return cls(stored["keys"], stored["values"])
