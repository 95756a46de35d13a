"""Two forms as one stem between two prefixes and two suffixes, any of which may be empty.

The stem is the longest run of letters that both forms have. So `akamwambia` and `kuwaambia` are aka·mw- and kuwa-
before `ambia`, and a vowel that changes inside a word, as in `sang` and `sing`, goes with an affix. Letters are
Unicode's decomposed characters: an accent is one, and so is each part of a Korean syllable.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.text import offsets_of, ragged_range
from bibletensor.runtime.devices import batch_elements

MOST_LETTERS = 31  # Longer forms are compared by this many letters. A position then fits five bits.
POSITIONS = MOST_LETTERS + 1
HASH_BASE = 0x2545F4914F6CDD1D  # Hashes are polynomials in this odd number, modulo 2⁶⁴.
LETTER_BUCKETS = 48  # Letters are told apart by their frequency rank, modulo this.
LEAST_RARITY = 0.1


class Stems(NamedTuple):
    """Where the stem of each two forms lies."""

    lengths: Int[Tensor, " pair"]
    starts: Int[Tensor, "side pair"]


class Cut(NamedTuple):
    """The hashes of the three parts of some forms. An empty part's is 0."""

    prefixes: Int[Tensor, "*shape"]
    stems: Int[Tensor, "*shape"]
    suffixes: Int[Tensor, "*shape"]


@dataclass(frozen=True, eq=False)
class Spellings:
    """The letters of some forms."""

    letters: Int[Tensor, "form position"]  # These are code points, with 0 past a form's end.
    lengths: Int[Tensor, " form"]

    @classmethod
    def of(cls, forms: Sequence[str], device: torch.device) -> Self:
        """Spell forms out."""
        strings = np.array([unicodedata.normalize("NFD", form)[:MOST_LETTERS] for form in forms], dtype=np.str_)
        code_points = strings[:, None].view(np.int32)
        lengths = np.strings.str_len(strings).astype(np.int64)
        return cls(torch.from_numpy(code_points).to(device), torch.from_numpy(lengths).to(device))

    @cached_property
    def _prefix_hashes(self) -> Int[Tensor, "form position+1"]:
        hashes = [torch.zeros_like(self.lengths)]
        for column in self.letters.T:
            hashes.append(hashes[-1] * HASH_BASE + column)
        return torch.stack(hashes, dim=1)

    @cached_property
    def _powers(self) -> Int[Tensor, " length"]:
        powers = np.array([pow(HASH_BASE, length, 1 << 64) for length in range(POSITIONS)], dtype=np.uint64)
        return torch.from_numpy(powers.view(np.int64)).to(self.letters.device)

    def cut(self, forms: Int[Tensor, "*shape"], starts: Int[Tensor, "*shape"], ends: Int[Tensor, "*shape"]) -> Cut:
        """Cut forms before and after their stems."""
        lengths = self.lengths[forms]
        rows = forms * self._prefix_hashes.shape[1]
        to_start, to_end, whole = (self._prefix_hashes.take(rows + position) for position in (starts, ends, lengths))
        stems = to_end - to_start * self._powers[ends - starts]
        suffixes = whole - to_end * self._powers[lengths - ends]
        return Cut(to_start, stems, suffixes)

    def ngrams(self, length: int) -> tuple[Int[Tensor, " form+1"], Int[Tensor, " ngram"]]:
        """Number the runs of so many letters, with equal numbers for equal runs. Return each form's offset too."""
        counts = (self.lengths - length + 1).clamp(min=0)
        starts = ragged_range(torch.zeros_like(counts), counts)
        hashes = self.cut(torch.repeat_interleave(counts), starts, starts + length).stems
        return offsets_of(counts), hashes.unique(return_inverse=True)[1]

    def common_stems(self, pairs: Int[Tensor, "side pair"]) -> Stems:
        """Find each pair's longest common substring, and of equally long ones the first.

        Pairs go in batches of like length, so that a few long words do not slow all the others.
        """
        widths, order = self.lengths[pairs].amax(0).byte().sort(stable=True)
        step = batch_elements(pairs.device) // POSITIONS
        letters = self.letters.short()
        codes = torch.empty_like(order, dtype=torch.int16)
        for batch, batch_widths in zip(order.split(step), widths.cpu().split(step), strict=True):
            if len(batch):
                first, second = letters[pairs[:, batch], : max(1, int(batch_widths[-1]))].transpose(1, 2).contiguous()
                codes[batch] = _longest_runs(first, second)
        lengths = codes.long() // POSITIONS**2
        last_letters = MOST_LETTERS - torch.stack([codes // POSITIONS, codes]).long() % POSITIONS
        return Stems(lengths, last_letters + 1 - lengths)

    def shared_letters(self, pairs: Int[Tensor, "side pair"]) -> Float[Tensor, " pair"]:
        """Return the larger share of either form's letters that the other has too, with rare letters counting more.

        Their order is ignored, so this sees a root whose vowels change.
        """
        is_letter = self.letters > 0
        _, alphabet_ids, counts = self.letters.unique(return_inverse=True, return_counts=True)
        buckets = counts.argsort(descending=True, stable=True).argsort() % LETTER_BUCKETS
        in_form = torch.zeros(len(self.letters), LETTER_BUCKETS, dtype=torch.int64, device=pairs.device)
        in_form.scatter_add_(1, buckets[alphabet_ids], is_letter.long())
        rarities = (len(in_form) / in_form.sum(0).clamp(min=1)).log().clamp(min=0) + LEAST_RARITY
        shares = torch.nn.functional.normalize(in_form * rarities, p=1, dim=1)
        parts = []
        for batch in pairs.split(batch_elements(pairs.device) // LETTER_BUCKETS, dim=1):
            first, second = (shares.index_select(0, forms) for forms in batch)
            parts.append(torch.maximum((first * second.sign()).sum(1), (second * first.sign()).sum(1)))
        return torch.cat(parts)


def _longest_runs(first: Int[Tensor, "position pair"], second: Int[Tensor, "position pair"]) -> Int[Tensor, " pair"]:
    """Return a code for each pair's best run of equal letters: its length, and then how early it ends in each form.

    The run that ends at positions (i, j) is one longer than that at (i - 1, j - 1) if the letters there are equal.
    """
    second = second.masked_fill(second == 0, -1)  # The paddings must not match.
    runs = first.new_zeros(len(second) + 1, second.shape[1])
    best = torch.zeros_like(second)
    for position, letters in enumerate(first):
        runs[1:] = (runs[:-1] + POSITIONS**2).mul_(second == letters)
        torch.maximum(best, runs[1:] + (MOST_LETTERS - position) * POSITIONS, out=best)
    earliness = MOST_LETTERS - torch.arange(len(second), dtype=best.dtype, device=best.device)
    return best.add_(earliness[:, None]).amax(0)


def unordered_hash(hashes: Int[Tensor, "side pair"]) -> Int[Tensor, " pair"]:
    """Hash each two hashes into one that does not depend on their order."""
    return scrambled(hashes).sum(0)


def scrambled(hashes: Int[Tensor, "*shape"]) -> Int[Tensor, "*shape"]:
    """Mix a hash's bits, so that sums of such hashes do not collide as sums of polynomials do."""
    mixed = hashes * HASH_BASE
    return (mixed ^ (mixed >> 29)) * HASH_BASE
