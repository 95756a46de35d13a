"""Features of a word's spelling, in any script.

A function that returns feature names returns equally many for every word, with "" for one that the word lacks.
"""

import unicodedata
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor

SHAPE_RUNS = 4  # A shape describes this many runs of like characters.
_KIND_OF_CATEGORY = {"L": "x", "M": "x", "N": "d"}  # These are Unicode's letters, marks and numbers.


def _character_kind(character: str) -> str:
    category = unicodedata.category(character)
    return "X" if category == "Lu" else _KIND_OF_CATEGORY.get(category[0], character)


def shape(word: str) -> str:
    """Name the kinds of character in the word's first runs: `Xx` for a capitalised word, and `d-x` for `3-fold`."""
    if word.isalpha() and word[1:].islower():
        return "Xx" if word[0].isupper() else "x"
    return "".join(kind for kind, _ in groupby(map(_character_kind, word)))[:SHAPE_RUNS]


def suffixes(word: str, longest: int, shortest: int = 1) -> list[str]:
    """Name the word's endings, from the shortest to the longest."""
    return [f"s:{word[-size:]}" if len(word) >= size else "" for size in range(shortest, longest + 1)]


def prefixes(word: str, longest: int, shortest: int = 1) -> list[str]:
    """Name the word's beginnings, from the shortest to the longest."""
    return [f"p:{word[:size]}" if len(word) >= size else "" for size in range(shortest, longest + 1)]


def flags(word: str) -> list[str]:
    """Say whether the word holds a hyphen, begins with a capital, and holds a digit."""
    return [
        "hyphen" if "-" in word else "",
        "capital" if word[:1].isupper() else "",
        "digit" if any(map(str.isdigit, word)) else "",
    ]


def final_letters(words: Sequence[str], length: int, device: torch.device) -> Int[Tensor, "word length"]:
    """List each word's last code points from the end backwards. A short word's row ends in zeros."""
    endings = np.array([word[: -length - 1 : -1] for word in words], dtype=f"U{length}")
    code_points = endings.view(np.int32).reshape(len(words), length)
    return torch.from_numpy(code_points).to(device).long()


def capitalised(words: Sequence[str], device: torch.device) -> Int[Tensor, "word"]:
    """Give 1 for each word that begins with a capital, and 0 for the others."""
    return torch.from_numpy(np.array([word[:1].isupper() for word in words], dtype=np.int64)).to(device)
