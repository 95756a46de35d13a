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
from bibletensor.lexicon.tables import HASH_BASE, pick
from bibletensor.runtime.devices import batch_elements
from bibletensor.runtime.keys import unpack_key

POSITION_BITS = 5
POSITIONS = 1 << POSITION_BITS
MOST_LETTERS = POSITIONS - 1  # Longer forms are compared by this many letters.
ROOT_LETTERS = 4
LETTER_BUCKETS = 48  # Letters are told apart by their frequency rank, modulo this.
MASK_BITS = 12  # A set of letters is held in bit masks of this size, so that a small table has each one's weight.
LEAST_RARITY = 0.1


class Stems(NamedTuple):
    """Where the stem of each two forms lies."""

    lengths: Int[Tensor, " pair"]
    starts: Int[Tensor, "side pair"]


class Ngrams(NamedTuple):
    """Each form's runs of letters, with equal numbers for equal runs."""

    offsets: Int[Tensor, " form+1"]
    numbers: Int[Tensor, " ngram"]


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

    @cached_property
    def _suffix_hashes(self) -> Int[Tensor, "form position+1"]:
        positions = torch.arange(self._prefix_hashes.shape[1], device=self.letters.device)
        powers = pick(self._powers, (self.lengths[:, None] - positions).clamp_(min=0))
        return self._prefix_hashes.gather(1, self.lengths[:, None]) - self._prefix_hashes * powers

    def prefixes(self, forms: Int[Tensor, "*shape"], ends: Int[Tensor, "*shape"]) -> Int[Tensor, "*shape"]:
        """Hash what comes before a position in each form. An empty string's hash is 0."""
        return pick(self._prefix_hashes.view(-1), ends.add(forms, alpha=self._prefix_hashes.shape[1]))

    def suffixes(self, forms: Int[Tensor, "*shape"], starts: Int[Tensor, "*shape"]) -> Int[Tensor, "*shape"]:
        """Hash what is left of each form from a position on."""
        return pick(self._suffix_hashes.view(-1), starts.add(forms, alpha=self._suffix_hashes.shape[1]))

    def cut(self, forms: Int[Tensor, "*shape"], starts: Int[Tensor, "*shape"], ends: Int[Tensor, "*shape"]) -> Cut:
        """Cut forms before and after their stems."""
        prefixes = self.prefixes(forms, starts)
        stems = self.prefixes(forms, ends) - prefixes * pick(self._powers, ends - starts)
        return Cut(prefixes, stems, self.suffixes(forms, ends))

    @cached_property
    def roots(self) -> Ngrams:
        """The runs of ROOT_LETTERS letters that are found more than once."""
        counts = (self.lengths - ROOT_LETTERS + 1).clamp(min=0)
        starts = ragged_range(torch.zeros_like(counts), counts)
        hashes = self.cut(torch.repeat_interleave(counts), starts, starts + ROOT_LETTERS).stems
        _, ngrams, totals = hashes.unique(return_inverse=True, return_counts=True)
        is_root = totals > 1
        is_kept = pick(is_root, ngrams)
        return Ngrams(pick(offsets_of(is_kept), offsets_of(counts)), pick(offsets_of(is_root), ngrams[is_kept]))

    def common_stems(self, pairs: Int[Tensor, "side pair"]) -> Stems:
        """Find each pair's longest common substring, and of equally long ones the first.

        Pairs go in batches of like length, so that a few long words do not slow all the others.
        """
        widths, order = torch.maximum(*pick(self.lengths.byte(), pairs)).sort(stable=True)
        step = batch_elements(pairs.device) // POSITIONS
        letters = self.letters.short()
        codes = torch.empty_like(order, dtype=torch.int16)
        for batch, batch_widths in zip(order.split(step), widths.cpu().split(step), strict=True):
            if len(batch):
                width = max(1, int(batch_widths[-1]))
                first, second = (letters.index_select(0, pick(side, batch))[:, :width].T.contiguous() for side in pairs)
                codes.scatter_(0, batch, _longest_runs(first, second))
        lengths, *earliness = unpack_key(codes, 3, POSITION_BITS)
        return Stems(lengths.long(), (POSITIONS - lengths - torch.stack(earliness)).long())

    def shared_letters(self, pairs: Int[Tensor, "side pair"]) -> Float[Tensor, " pair"]:
        """Return the larger share of either form's letters that the other has too, with rare letters counting more.

        Their order is ignored, so this sees a root whose vowels change.
        """
        ranks = self.letters.flatten().bincount().argsort(descending=True, stable=True).argsort()
        buckets = (ranks % LETTER_BUCKETS).index_fill_(0, ranks.new_zeros(1), LETTER_BUCKETS)  # This is the padding's.
        has_letter = self.letters.new_zeros(len(self.letters), LETTER_BUCKETS + 1)
        has_letter = has_letter.scatter_(1, pick(buckets, self.letters), 1)[:, :LETTER_BUCKETS]
        rarities = (len(has_letter) / has_letter.sum(0, dtype=torch.int32).clamp(min=1)).log() + LEAST_RARITY
        bits = torch.arange(MASK_BITS, dtype=torch.int32, device=pairs.device)
        every_mask = (torch.arange(1 << MASK_BITS, device=pairs.device)[:, None] >> bits) & 1
        shared = rarities.new_zeros(pairs.shape[1])
        totals = rarities.new_zeros(len(has_letter))
        for columns, column_rarities in zip(has_letter.split(MASK_BITS, 1), rarities.split(MASK_BITS), strict=True):
            masks = (columns << bits).sum(1, dtype=torch.int32)
            mask_weights = (every_mask * column_rarities).sum(1)
            shared += pick(mask_weights, torch.bitwise_and(*pick(masks, pairs)))
            totals += pick(mask_weights, masks)
        return shared / torch.minimum(*pick(totals, pairs)).clamp_(min=LEAST_RARITY)


def _longest_runs(first: Int[Tensor, "position pair"], second: Int[Tensor, "position pair"]) -> Int[Tensor, " pair"]:
    """Return a code for each pair's best run of equal letters: its length, and then how early it ends in each form.

    The run that ends at positions (i, j) is one longer than that at (i - 1, j - 1) if the letters there are equal.
    """
    second = second - second.clone().eq_(0)  # One padding becomes -1, as the two must not match.
    width = len(second)
    diagonals = first.new_zeros(len(first) + width, second.shape[1])
    best = torch.zeros_like(second)
    scratch = torch.empty_like(second)
    for position, letters in enumerate(first):
        runs = diagonals[len(first) - position :][:width]
        runs.add_(POSITIONS**2).mul_(torch.eq(second, letters, out=scratch))
        torch.maximum(best, torch.add(runs, (MOST_LETTERS - position) * POSITIONS, out=scratch), out=best)
    earliness = MOST_LETTERS - torch.arange(width, dtype=best.dtype, device=best.device)
    return best.add_(earliness[:, None]).amax(0)


def scrambled(hashes: Int[Tensor, "*shape"]) -> Int[Tensor, "*shape"]:
    """Mix a hash's bits, so that sums of such hashes do not collide as sums of polynomials do."""
    mixed = hashes * HASH_BASE
    return mixed.bitwise_xor_(mixed >> 29).mul_(HASH_BASE)
