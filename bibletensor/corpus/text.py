"""Sentences as tensors: a vocabulary, flat token ids and offsets."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

NO_TAG = -1


def offsets_of(lengths: Tensor) -> Tensor:
    """Where each run starts, and where the last one ends."""
    return torch.nn.functional.pad(lengths.cumsum(0), (1, 0))


def ragged_range(starts: Tensor, lengths: Tensor) -> Tensor:
    """`range(start, start + length)` for each run, joined."""
    shift = (starts - offsets_of(lengths)[:-1]).repeat_interleave(lengths)
    return shift + torch.arange(len(shift), device=shift.device)


def run_sums(values: Tensor, offsets: Tensor) -> Tensor:
    """The sum of each run of values. For integers it is exact."""
    return offsets_of(values)[offsets].diff()


def intern(strings: Iterable[str]) -> tuple[list[str], Tensor]:
    """The distinct strings in order of first use, and each string's place among them."""
    ids: defaultdict[str, int] = defaultdict(count().__next__)
    places = np.fromiter(map(ids.__getitem__, strings), dtype=np.int64)
    return list(ids), torch.from_numpy(places)


def look_up(words: Iterable[str], ids: dict[str, int], device: torch.device) -> Tensor:
    """Each word's id, or -1."""
    return torch.tensor([ids.get(word, -1) for word in words], dtype=torch.int64, device=device)


def count_pairs(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> Tensor:
    """[row, column] counts of the pairs in which neither index is negative."""
    flat = (rows * shape[1] + columns)[(rows >= 0) & (columns >= 0)]
    return torch.bincount(flat, minlength=shape[0] * shape[1]).view(shape)


@dataclass(frozen=True, eq=False)
class Text:
    """Sentence `s` is `tokens[offsets[s]:offsets[s + 1]]`. Sentences may be empty."""

    words: list[str]
    tokens: Tensor  # [token] index into `words`
    offsets: Tensor  # [sentence + 1]

    @classmethod
    def from_sentences(cls, sentences: Iterable[Sequence[str]]) -> Self:
        lengths: list[int] = []

        def measured(sentence: Sequence[str]) -> Sequence[str]:
            lengths.append(len(sentence))
            return sentence

        words, tokens = intern(chain.from_iterable(map(measured, sentences)))
        return cls(words, tokens, offsets_of(torch.tensor(lengths, dtype=torch.int64)))

    @classmethod
    def join(cls, texts: Sequence["Text"]) -> Self:
        """One text after another, under one vocabulary."""
        words, ids = intern(chain.from_iterable(text.words for text in texts))
        renamings = ids.to(texts[0].device).split([len(text.words) for text in texts])
        tokens = [renaming[text.tokens] for text, renaming in zip(texts, renamings, strict=True)]
        return cls(words, torch.cat(tokens), offsets_of(torch.cat([text.lengths for text in texts])))

    @property
    def device(self) -> torch.device:
        return self.tokens.device

    @property
    def lengths(self) -> Tensor:
        return self.offsets.diff()

    @property
    def sentence_count(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def word_ids(self) -> dict[str, int]:
        return dict(zip(self.words, count()))

    def word_counts(self) -> Tensor:
        return torch.bincount(self.tokens, minlength=len(self.words))

    def sentence_ids(self) -> Tensor:
        """[token] the sentence that each token is in."""
        return torch.repeat_interleave(self.lengths)

    def positions(self) -> Tensor:
        """[token] each token's place in its sentence, from 0."""
        return ragged_range(torch.zeros_like(self.lengths), self.lengths)

    def shifted(self, values: Tensor, distance: int, outside: int) -> Tensor:
        """[..., token] the value `distance` tokens to the right, or `outside` past the sentence's edge."""
        reached = self.positions() + distance
        inside = (reached >= 0) & (reached < self.lengths.repeat_interleave(self.lengths))
        return torch.where(inside, values.roll(-distance, -1), outside)

    def token_ids(self, sentences: Tensor) -> Tensor:
        """The indices of these sentences' tokens."""
        return ragged_range(self.offsets[sentences], self.lengths[sentences])

    def ranked(self, values: Tensor) -> Tensor:
        """The sentences, by the falling mean of their tokens' values."""
        means = run_sums(values.double(), self.offsets) / self.lengths.clamp(min=1)
        return means.round(decimals=6).argsort(descending=True, stable=True)

    def scattered(self) -> Tensor:
        """The sentences in a fixed order, any start of which is spread over the whole text."""
        return (torch.arange(self.sentence_count, device=self.device) * 2654435761 % (1 << 32)).argsort()

    def within(self, sentences: Tensor, tokens: int) -> Tensor:
        """The first of these sentences, as many as it takes to reach that many tokens."""
        return sentences[offsets_of(self.lengths[sentences])[:-1] < tokens]

    def select(self, sentences: Tensor) -> Self:
        """These sentences, under the same vocabulary."""
        tokens = self.tokens.index_select(0, self.token_ids(sentences))
        return replace(self, tokens=tokens, offsets=offsets_of(self.lengths[sentences]))

    def compact(self) -> Self:
        """The same sentences, without the words that they do not use."""
        used, tokens = self.tokens.unique(return_inverse=True)
        return replace(self, words=[self.words[word] for word in used.tolist()], tokens=tokens)

    def map_words(self, function: Callable[[str], str]) -> Self:
        words, renaming = intern(map(function, self.words))
        return replace(self, words=words, tokens=renaming.to(self.device)[self.tokens])

    def split_words(self, function: Callable[[str], Sequence[str]]) -> Self:
        """Each token as its pieces. `function` is called once for each distinct word."""
        pieces = self.from_sentences(list(map(function, self.words))).select(self.tokens)
        return replace(pieces, offsets=pieces.offsets[self.offsets])

    def to(self, device: torch.device) -> Self:
        return replace(self, tokens=self.tokens.to(device), offsets=self.offsets.to(device))

    def strings(self, ids: Tensor, names: Sequence[str]) -> list[list[str]]:
        """Per-token ids as names, sentence by sentence."""
        flat = list(map(names.__getitem__, ids.tolist()))
        return [flat[start:end] for start, end in pairwise(self.offsets.tolist())]

    def sentences(self) -> list[list[str]]:
        return self.strings(self.tokens, self.words)


@dataclass(frozen=True, eq=False)
class TaggedText:
    text: Text
    tags: Tensor  # [token] index into `tagset`, or NO_TAG for a gap
    tagset: tuple[str, ...]

    @classmethod
    def from_sentences(
        cls, sentences: Sequence[Sequence[tuple[str, str | None]]], tagset: Sequence[str] | None = None
    ) -> Self:
        """From (word, tag) pairs, with None for a gap. The tagset defaults to the tags used, sorted."""
        tags = [tag for sentence in sentences for _, tag in sentence]
        tagset = tuple(sorted({tag for tag in tags if tag is not None}) if tagset is None else tagset)
        ids = {None: NO_TAG} | dict(zip(tagset, count()))
        text = Text.from_sentences([[word for word, _ in sentence] for sentence in sentences])
        return cls(text, torch.tensor([ids[tag] for tag in tags], dtype=torch.int64), tagset)

    def word_tag_counts(self) -> Tensor:
        """[word, tag] how often each word has each tag."""
        return count_pairs(self.text.tokens, self.tags, (len(self.text.words), len(self.tagset)))

    def select(self, sentences: Tensor) -> Self:
        return replace(self, text=self.text.select(sentences), tags=self.tags[self.text.token_ids(sentences)])

    def to(self, device: torch.device) -> Self:
        return replace(self, text=self.text.to(device), tags=self.tags.to(device))
