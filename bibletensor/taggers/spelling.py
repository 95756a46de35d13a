"""Features of a word's spelling, in any script."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor


def shape(word: str) -> str:
    """The kinds of character in the word's first runs: `Xx` for a capitalised word, `d-x` for `3-fold`."""

    def kind(letter: str) -> str:
        category = unicodedata.category(letter)
        return "X" if category == "Lu" else {"L": "x", "M": "x", "N": "d"}.get(category[0], letter)

    if word.isalpha() and word[1:].islower():
        return "Xx" if word[0].isupper() else "x"
    return "".join(run for run, _ in groupby(map(kind, word)))[:4]


def suffixes(word: str, longest: int, shortest: int = 1) -> list[str]:
    return [f"s:{word[-size:]}" if len(word) >= size else "" for size in range(shortest, longest + 1)]


def prefixes(word: str, longest: int, shortest: int = 1) -> list[str]:
    return [f"p:{word[:size]}" if len(word) >= size else "" for size in range(shortest, longest + 1)]


def flags(word: str) -> list[str]:
    return ["hyphen" * ("-" in word), "capital" * word[:1].isupper(), "digit" * any(map(str.isdigit, word))]


def final_letters(words: Sequence[str], length: int, device: torch.device) -> Tensor:
    """[word, length] code points from the end backwards, then zeros."""
    letters = np.array([word[: -length - 1 : -1] for word in words], dtype=f"U{length}")
    return torch.from_numpy(letters.view(np.int32).reshape(len(words), length)).to(device).long()


def capitalised(words: Sequence[str], device: torch.device) -> Tensor:
    return torch.tensor([word[:1].isupper() for word in words], dtype=torch.int64, device=device)
