"""Stems induced from a text's own frequencies, so that rare inflections share their statistics.

A word that is seen too seldom is cut to its longest beginning that is seen often enough, counting all the words
that start with it. If there is none, it is cut to the shortest length. The rule knows nothing of any language.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.corpus.text import Text, intern

STEM_LENGTHS = range(4, 13)  # In characters.
CUTS = (*STEM_LENGTHS, None)  # The ways to cut a word. The last leaves it whole.
WHOLE = CUTS.index(None)


def number_beginnings(words: Sequence[str], device: torch.device) -> Int[Tensor, "cut word"]:
    """Number every cut of every word, with equal numbers for equal strings. Only this step needs the host."""
    _, numbers = intern(word[:length] for length in CUTS for word in words)
    return numbers.view(len(CUTS), len(words)).int().to(device)


@dataclass(frozen=True, eq=False)
class Stems:
    """The stem of each word of a text."""

    text: Text
    cuts: Int[Tensor, "word"]  # An index into CUTS.
    first_words: Int[Tensor, "word"]  # The first word of the vocabulary that has the same stem.

    def conflated(self) -> Text:
        """Return the text with each token as the first word that has its stem. This handles no strings."""
        return replace(self.text, tokens=self.first_words.index_select(0, self.text.tokens))

    def compact(self) -> Text:
        """Return the conflated text with only those first words in its vocabulary."""
        kept, numbers = self.first_words.unique(return_inverse=True)
        words = [self.text.words[word] for word in kept.tolist()]
        return Text(words, numbers.index_select(0, self.text.tokens), self.text.offsets)

    def spellings(self) -> dict[str, str]:
        """Spell out the stems of the words that were too rare to stay whole."""
        cuts = zip(self.text.words, self.cuts.tolist(), strict=True)
        return {word: word[: CUTS[cut]] for word, cut in cuts if cut != WHOLE}


def find_stems(text: Text, least_count: int, beginnings: Int[Tensor, "cut word"] | None = None) -> Stems:
    """Cut the words seen under `least_count` times. Pass the text's `number_beginnings` if they are at hand."""
    if beginnings is None:
        beginnings = number_beginnings(text.words, text.device)
    number_count = beginnings.numel()
    word_counts = text.word_counts()

    # A longer beginning is never commoner than a shorter one, so counting the common ones finds the longest.
    longer = beginnings[1:WHOLE].long()
    totals = word_counts.new_zeros(len(longer), number_count).scatter_add_(1, longer, word_counts.expand_as(longer))
    longest_common = (totals.gather(1, longer) >= least_count).sum(0)
    cuts = torch.where(word_counts < least_count, longest_common, WHOLE)

    stems = beginnings.gather(0, cuts[None]).squeeze(0).long()
    words = torch.arange(len(stems), device=text.device)
    first_words = stems.new_empty(number_count).scatter_reduce_(0, stems, words, "amin", include_self=False)
    return Stems(text, cuts, first_words[stems])
