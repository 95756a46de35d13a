"""One language's side of a trained aligner: its words, how they were cut to stems, and their parameters."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Self

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.alignment.sides import Lexicon
from bibletensor.corpus.stems import STEM_LENGTHS, find_stems
from bibletensor.corpus.text import Text, look_up
from bibletensor.runtime.records import Stored

ASSUMED_COUNT = 10  # Files of format 1 do not say how often each word was seen.


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A word's number is its column. Column 0 is padding, and the last column, which -1 picks, is for unknown words."""

    words: list[str]  # Whole words and stems. They are numbered from 1.
    stems: dict[str, str]  # The stem of each word that training cut.
    parameters: Float[Tensor, "word_parameter word+2"]
    counts: Int[Tensor, "word+2"]  # How often training saw each word.

    @classmethod
    def of(
        cls,
        words: list[str],
        stems: dict[str, str],
        parameters: Float[Tensor, "word_parameter word+1"],
        counts: Int[Tensor, "word+1"],
    ) -> Self:
        """Add the column for unknown words, which get the least value that any word has."""
        unknown = parameters[:, 1:].amin(1, keepdim=True)
        return cls(words, stems, torch.cat([parameters, unknown], 1), pad(counts, (0, 1)))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(self.words, count(1)))

    def stem(self, word: str) -> str:
        """Cut a word as training did. If training cut any word, a new one takes its longest known beginning."""
        if word in self.stems:
            return self.stems[word]
        if not self.stems or word in self._numbers:
            return word
        beginnings = (word[:length] for length in reversed(STEM_LENGTHS))
        return next((beginning for beginning in beginnings if beginning in self._numbers), word)

    def stems_for_training(self, text: Text, least_count: int) -> dict[str, str]:
        """Add the stems of a further text's rare words. Known words are cut as before, and known stems come first."""
        stems = dict(self.stems)
        for word, own_stem in find_stems(text, least_count).spellings().items():
            if word not in stems and word not in self._numbers:
                known_stem = self.stem(word)
                stems[word] = own_stem if known_stem == word else known_stem
        return stems

    def numbers(self, words: list[str]) -> Int[Tensor, "word+1"]:
        """Return 0 for padding, and then each word's number, which is -1 if it is unknown."""
        return pad(look_up(words, self._numbers, self.counts.device), (1, 0))

    def to_stored(self) -> Stored:
        """Describe the vocabulary as aligner files hold it."""
        return {"words": self.words, "stems": self.stems, "values": self.parameters, "counts": self.counts}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the vocabulary that `to_stored` described."""
        assumed_counts = pad(torch.full((len(stored["words"]),), ASSUMED_COUNT, device=stored["values"].device), (1, 1))
        return cls(stored["words"], stored["stems"], stored["values"], stored.get("counts", assumed_counts))


def lexicon_words(text: Text, lexicon: Lexicon) -> list[str]:
    """Spell out the words of one text's lexicon, which follow its padding."""
    return list(map(text.words.__getitem__, lexicon.ids[1:].tolist()))
