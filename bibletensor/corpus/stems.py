"""Stems induced from a text's own frequencies, so that rare inflections share their statistics."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from bibletensor.corpus.text import Text, intern

SHORTEST_STEM, LONGEST_STEM = 4, 12
CUTS = (*range(SHORTEST_STEM, LONGEST_STEM + 1), None)


def number_beginnings(words: Sequence[str], device: torch.device) -> Tensor:
    """[cut, word] equal numbers for equal strings. This is the only part that needs the host."""
    return intern(word[:cut] for cut in CUTS for word in words)[1].view(len(CUTS), len(words)).int().to(device)


def _cuts(text: Text, least: int, beginnings: Tensor) -> Tensor:
    """[word] a word seen fewer than `least` times is cut to its longest beginning that is seen that often."""
    counts, rows = text.word_counts(), beginnings[1:-1].long()
    totals = counts.new_zeros(len(rows), beginnings.numel()).scatter_add_(1, rows, counts.expand_as(rows))
    return torch.where(counts < least, (totals.gather(1, rows) >= least).sum(0), len(CUTS) - 1)


def find_stems(text: Text, least: int) -> dict[str, str]:
    cuts = map(CUTS.__getitem__, _cuts(text, least, number_beginnings(text.words, text.device)).tolist())
    return {word: word[:cut] for word, cut in zip(text.words, cuts, strict=True) if cut}


def with_stems(text: Text, stems: dict[str, str]) -> Text:
    return text.map_words(lambda word: stems.get(word, word))


def stemmed(text: Text, least: int) -> Text:
    return with_stems(text, find_stems(text, least))


def conflated(text: Text, least: int, beginnings: Tensor | None = None) -> Text:
    """Each word as the first one that has its stem. Given `number_beginnings`, this handles no strings."""
    beginnings = number_beginnings(text.words, text.device) if beginnings is None else beginnings
    stems = beginnings.gather(0, _cuts(text, least, beginnings)[None])[0].long()
    words = torch.arange(len(stems), device=text.device)
    firsts = stems.new_empty(beginnings.numel()).scatter_reduce_(0, stems, words, "amin", include_self=False)
    return replace(text, tokens=firsts[stems].index_select(0, text.tokens))
