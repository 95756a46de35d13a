"""The unlabelled text that a model keeps: a few contexts of each word of its Bible."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import normalize, pad

from bibletensor.corpus.text import Text, look_up, offsets_of, ragged_range
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.records import Stored
from bibletensor.runtime.sums import ordered_index_add_

CONTEXTS_OF_A_WORD = 8
FREQUENCY_BANDS = (0, 3, 30)
EDGE = -1  # This stands for the neighbour that a sentence's first or last word lacks.
LEAST_KEPT_COUNT = 10  # A rarer neighbour is replaced, so that the windows cannot be joined up into verses.
WORDS_TO_A_STAND_IN = 50
GOLDEN_RATIO = (1 + 5**0.5) / 2  # The fractional parts of its multiples spread evenly from 0 to 1.


class Windows(NamedTuple):
    """Contexts of some words."""

    words: Int[Tensor, "window 3"]
    owners: Int[Tensor, " window"]  # Each is an index into the words that were asked for.
    is_real: Bool[Tensor, " window"]


@dataclass(frozen=True, eq=False)
class WordContexts:
    """Windows of three words, and each word's count. Words are rows of the model's dictionary."""

    counts: Float[Tensor, " word"]
    windows: Int[Tensor, "window 3"]  # They are in the order of their middle words.

    @classmethod
    def of(cls, text: Text, dictionary: TagDictionary) -> Self:
        """Take windows from all over a text, all of whose words the dictionary lists."""
        text = text.to(dictionary.weights.device)
        text = text.select(text.scattered())
        tokens = look_up(text.words, dictionary.word_ids, text.device).index_select(0, text.tokens)
        counts = tokens.bincount(minlength=len(dictionary.words))
        neighbours = _stand_ins(counts, dictionary).int().index_select(0, tokens)
        by_word = tokens.int().argsort(stable=True)
        kept = by_word[ragged_range(offsets_of(counts)[:-1], counts.clamp(max=CONTEXTS_OF_A_WORD))]
        columns = [text.shifted(neighbours, -1, EDGE), tokens.int(), text.shifted(neighbours, 1, EDGE)]
        return cls(counts.float(), torch.stack([column.index_select(0, kept) for column in columns], 1))

    @classmethod
    def without_text(cls, dictionary: TagDictionary) -> Self:
        """Return no windows, and each word's votes for its count. This serves a model that kept no contexts."""
        counts = dictionary.weights.sum(1)
        return cls(counts, counts.new_zeros(0, 3, dtype=torch.int32))

    def around(self, words: Int[Tensor, " word"], most: int) -> Windows:
        """Return up to `most` windows of each word. One that has none, or is past the last row, gets made-up ones."""
        middles = self.windows[:, 1].contiguous()
        starts = torch.searchsorted(middles, words.int())
        sizes = torch.searchsorted(middles, words.int(), right=True) - starts
        owners = torch.repeat_interleave(sizes.clamp(1, most))
        is_real = sizes[owners] > 0
        neighbours = self.draw(2 * len(owners)).view(-1, 2)
        windows = torch.stack([neighbours[:, 0], words[owners], neighbours[:, 1]], 1)
        windows[is_real] = self.windows[ragged_range(starts, sizes.clamp(max=most))].long()
        return Windows(windows, owners, is_real)

    def usage(self, dictionary: TagDictionary) -> Float[Tensor, "word usage"]:
        """Describe each word by its frequency, and by the roots of the mean projected tags to its left and right."""
        tags = pad(normalize(dictionary.weights, p=1), (0, 0, 0, 1))  # The last row is that of EDGE.
        left, middle, right = self.windows.long().T
        sums = tags.new_zeros(len(self.counts), 2 * tags.shape[1])
        ordered_index_add_(sums, middle, torch.cat([tags[left], tags[right]], 1))
        means = sums / (middle.bincount(minlength=len(sums))[:, None] + 1)
        return torch.cat([means.sqrt(), self.counts[:, None] > tags.new_tensor(FREQUENCY_BANDS)], 1)

    def draw(self, number: int, power: float = 1) -> Int[Tensor, " draw"]:
        """Draw words in proportion to a power of their counts. The draws are the same each time, on any device."""
        bounds = self.counts.cpu().double().pow(power).cumsum(0)
        fractions = torch.arange(1, number + 1, dtype=torch.float64) * GOLDEN_RATIO % 1
        return torch.searchsorted(bounds, fractions * bounds[-1]).to(self.counts.device)

    def to_stored(self) -> Stored:
        """Return the contexts as a model file holds them."""
        return {"counts": self.counts, "windows": self.windows}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the contexts that `to_stored` described."""
        return cls(stored["counts"], stored["windows"])


def _stand_ins(counts: Int[Tensor, " word"], dictionary: TagDictionary) -> Int[Tensor, " word"]:
    """Let one word stand for many rare ones that have the same likeliest tag. A common word stands for itself."""
    stand_ins = torch.arange(len(counts), device=counts.device)
    rare = stand_ins[counts < LEAST_KEPT_COUNT]
    rare = rare[dictionary.weights[rare].argmax(1).argsort(stable=True)]
    stand_ins[rare] = rare[::WORDS_TO_A_STAND_IN].repeat_interleave(WORDS_TO_A_STAND_IN)[: len(rare)]
    return stand_ins
