"""Stems induced from a text's own frequencies, so that rare inflections share their statistics.

A word that is seen too seldom is cut to its longest beginning that is seen often enough, counting all the words
that start with it. If there is none, it is cut to the shortest length. The rule knows nothing of any language.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.corpus.text import Text, offsets_of

STEM_LENGTHS = range(4, 13)  # In characters.
CUTS = (*STEM_LENGTHS, None)  # The ways to cut a word. The last leaves it whole.
WHOLE = CUTS.index(None)


def number_beginnings(words: Sequence[str], device: torch.device) -> Int[Tensor, "cut word"]:
    """Number every cut of every word, with equal numbers for equal strings. Only this step needs the host.

    In alphabetical order, the words that share a beginning follow each other. A string's number is the place of the
    first of them, times len(CUTS), plus the first cut that is long enough for the string.
    """
    longest = STEM_LENGTHS[-1]
    spellings = np.array(words, dtype=f"U{longest + 1}")  # One more letter sorts a word before its extensions.
    order = spellings.argsort(stable=True)
    letters = spellings[order].view(np.uint32).reshape(-1, longest + 1)[:, :longest]
    has_differed = np.logical_or.accumulate(letters != np.roll(letters, 1, axis=0), axis=1)
    places = np.arange(len(words))
    firsts = np.maximum.accumulate(has_differed[:, STEM_LENGTHS[0] - 1 :].T * places, axis=1)

    lengths = np.fromiter(map(len, words), np.int64, len(words))[order]
    whole_cuts = (lengths - STEM_LENGTHS[0]).clip(0, WHOLE)
    firsts = np.vstack([firsts, np.where(whole_cuts == WHOLE, places, firsts[-1])])
    numbers = np.empty_like(firsts, dtype=np.int32)
    numbers[:, order] = firsts * len(CUTS) + np.minimum(whole_cuts, np.arange(len(CUTS))[:, None])
    return torch.from_numpy(numbers).to(device)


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
    return Stems(text, *_cut_words(text.word_counts(), beginnings, least_count))


def conflate_together(
    texts: Sequence[Text], least_count: int, beginnings: Sequence[Int[Tensor, "cut word"] | None]
) -> list[Text]:
    """Return each text's `find_stems(...).conflated()`, with the operations that one text takes."""
    by_word = [
        number_beginnings(text.words, text.device) if known is None else known
        for text, known in zip(texts, beginnings, strict=True)
    ]
    numbers = torch.cat(by_word, 1)
    tokens = torch.cat([text.tokens for text in texts])
    word_count = numbers.shape[1]
    token_counts = [len(text.tokens) for text in texts]

    # Each text's words are numbered after those of the texts before it.
    word_counts = tokens.new_tensor([len(text.words) for text in texts])
    starts = offsets_of(word_counts)[:-1]
    numbers += (starts * len(CUTS)).repeat_interleave(word_counts, output_size=word_count)
    shifts = starts.repeat_interleave(tokens.new_tensor(token_counts), output_size=len(tokens))
    tokens += shifts
    _, first_words = _cut_words(tokens.bincount(minlength=word_count), numbers, least_count)
    by_text = first_words.index_select(0, tokens).sub_(shifts).split(token_counts)
    return [replace(text, tokens=found) for text, found in zip(texts, by_text, strict=True)]


def _cut_words(
    word_counts: Int[Tensor, "word"], beginnings: Int[Tensor, "cut word"], least_count: int
) -> tuple[Int[Tensor, "word"], Int[Tensor, "word"]]:
    """Return each word's cut, and the first word that has the same stem."""
    # A longer beginning is never commoner than a shorter one, so counting the common ones finds the longest.
    longer = beginnings[1:WHOLE].div(len(CUTS), rounding_mode="trunc").long()
    totals = torch.zeros_like(longer).scatter_add_(1, longer, word_counts.expand_as(longer))
    longest_common = (totals.gather(1, longer) >= least_count).sum(0)
    cuts = torch.where(word_counts < least_count, longest_common, WHOLE)

    stems = beginnings.gather(0, cuts[None]).squeeze(0).long()
    words = torch.arange(len(stems), device=stems.device)
    first_words = stems.new_empty(beginnings.numel()).scatter_reduce_(0, stems, words, "amin", include_self=False)
    return cuts, first_words[stems]
