"""Sentences as tensors: a vocabulary, flat token ids and offsets."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, count, pairwise, repeat
from typing import Self

import numpy as np
import torch
from jaxtyping import Int, Num, Shaped
from torch import Tensor

from bibletensor.corpus.casing import Casing, lower_case

NO_TAG = -1

_SCATTER = 2654435761  # Multiples of this prime, near 2³² over the golden ratio, spread evenly modulo 2³².
_RANKING_UNIT = 1 << 24  # Values are summed in fixed point, so that no order depends on how a device adds floats.


def offsets_of(lengths: Num[Tensor, " run"]) -> Num[Tensor, " run+1"]:
    """Return where each run starts, and where the last one ends."""
    return torch.nn.functional.pad(lengths.cumsum(0), (1, 0))


def ragged_range(
    starts: Int[Tensor, " run"], lengths: Int[Tensor, " run"], total: int | None = None
) -> Int[Tensor, " item"]:
    """Return `range(start, start + length)` for each run in turn. Giving the lengths' `total` spares a host read."""
    shift = (starts - offsets_of(lengths)[:-1]).repeat_interleave(lengths, output_size=total)
    return shift.add_(torch.arange(len(shift), device=shift.device))


def run_sums(values: Num[Tensor, " item"], offsets: Int[Tensor, " run+1"]) -> Num[Tensor, " run"]:
    """Return the sum of each run of values. For integers it is exact."""
    return offsets_of(values)[offsets].diff()


def intern(strings: Iterable[str]) -> tuple[list[str], Int[Tensor, " string"]]:
    """Return the distinct strings in order of first use, and each string's place among them."""
    ids: defaultdict[str, int] = defaultdict(count().__next__)
    places = np.fromiter(map(ids.__getitem__, strings), dtype=np.int64)
    return list(ids), torch.from_numpy(places)


def look_up(words: Iterable[str], ids: dict[str, int], device: torch.device) -> Int[Tensor, " word"]:
    """Return each word's id, or -1 if it has none."""
    return torch.from_numpy(np.fromiter(map(ids.get, words, repeat(-1)), dtype=np.int64)).to(device)


def count_pairs(
    rows: Int[Tensor, " pair"], columns: Int[Tensor, " pair"], shape: tuple[int, int]
) -> Int[Tensor, "row column"]:
    """Count the pairs in which neither index is negative."""
    height, width = shape
    cells = (rows * width + columns)[(rows >= 0) & (columns >= 0)]
    return torch.bincount(cells, minlength=height * width).view(shape)


@dataclass(frozen=True, eq=False)
class Text:
    """Sentences under one vocabulary. Sentence `s` is `tokens[offsets[s]:offsets[s + 1]]`, and may be empty."""

    words: list[str]
    tokens: Int[Tensor, " token"]  # Each is an index into `words`.
    offsets: Int[Tensor, " sentence+1"]
    casing: Casing = "default"  # `Tokeniser.looked_up` sets the language's.

    @classmethod
    def from_sentences(cls, sentences: Iterable[Sequence[str]]) -> Self:
        """Number the words of some sentences, which are read only once."""
        lengths: list[int] = []

        def measured(sentence: Sequence[str]) -> Sequence[str]:
            lengths.append(len(sentence))
            return sentence

        if isinstance(sentences, list):
            lengths += map(len, sentences)
        else:
            sentences = map(measured, sentences)
        words, tokens = intern(chain.from_iterable(sentences))
        return cls(words, tokens, offsets_of(torch.from_numpy(np.array(lengths, dtype=np.int64))))

    @classmethod
    def join(cls, texts: Sequence["Text"]) -> Self:
        """Put one text after another, under one vocabulary."""
        words, ids = intern(chain.from_iterable(text.words for text in texts))
        renamings = ids.to(texts[0].device).split([len(text.words) for text in texts])
        tokens = [renaming[text.tokens] for text, renaming in zip(texts, renamings, strict=True)]
        return cls(words, torch.cat(tokens), offsets_of(torch.cat([text.lengths for text in texts])), texts[0].casing)

    @property
    def device(self) -> torch.device:
        """The device that the tensors are on."""
        return self.tokens.device

    @property
    def lengths(self) -> Int[Tensor, " sentence"]:
        """The number of tokens in each sentence."""
        return self.offsets.diff()

    @property
    def sentence_count(self) -> int:
        """The number of sentences."""
        return len(self.offsets) - 1

    @cached_property
    def word_ids(self) -> dict[str, int]:
        """Each word's index in `words`."""
        return dict(zip(self.words, count()))

    def key(self, form: str) -> str:
        """Return the key of a word that is in its lookup form, as this text's words are."""
        return lower_case(form, self.casing)

    @cached_property
    def keyed(self) -> Self:
        """The text with each word as its key, so that a word with a capital and without is one word."""
        return self.map_words(self.key)

    def word_counts(self) -> Int[Tensor, " word"]:
        """Count the tokens of each word."""
        return torch.bincount(self.tokens, minlength=len(self.words))

    def sentence_ids(self) -> Int[Tensor, " token"]:
        """Return the sentence that each token is in."""
        return torch.repeat_interleave(self.lengths)

    def positions(self) -> Int[Tensor, " token"]:
        """Return each token's place in its sentence, from 0."""
        return ragged_range(torch.zeros_like(self.lengths), self.lengths)

    def shifted(self, values: Shaped[Tensor, "... token"], distance: int, outside: int) -> Shaped[Tensor, "... token"]:
        """Return the value `distance` tokens to the right, or `outside` past the sentence's edge."""
        # The tokens that reach outside are the first or last few of each sentence. A margin takes any overshoot.
        margin = abs(distance)
        steps = torch.arange(margin, device=self.device) + (0 if distance > 0 else margin)
        is_outside = torch.zeros(len(self.tokens) + 2 * margin, dtype=torch.bool, device=self.device)
        is_outside.index_fill_(0, (self.offsets[:, None] + steps).flatten(), True)
        return torch.where(is_outside[margin : margin + len(self.tokens)], outside, values.roll(-distance, -1))

    def token_ids(self, sentences: Int[Tensor, " chosen"]) -> Int[Tensor, " chosen_token"]:
        """Return the indices of these sentences' tokens."""
        return ragged_range(self.offsets[sentences], self.lengths[sentences])

    def ranked(self, values: Num[Tensor, " token"]) -> Int[Tensor, " sentence"]:
        """Order the sentences by the falling mean of their tokens' values."""
        sums = run_sums((values.double() * _RANKING_UNIT).round().long(), self.offsets)
        return (sums // self.lengths.clamp(min=1)).argsort(descending=True, stable=True)

    def scattered(self) -> Int[Tensor, " sentence"]:
        """Return the sentences in a fixed order, any start of which is spread over the whole text."""
        return (torch.arange(self.sentence_count, device=self.device) * _SCATTER % (1 << 32)).argsort()

    def within(self, sentences: Int[Tensor, " chosen"], tokens: int) -> Int[Tensor, " kept"]:
        """Return the first of these sentences, as many as it takes to reach that many tokens."""
        return sentences[offsets_of(self.lengths[sentences])[:-1] < tokens]

    def select(self, sentences: Int[Tensor, " chosen"]) -> Self:
        """Return these sentences, under the same vocabulary."""
        lengths = self.lengths[sentences]
        places = ragged_range(self.offsets[sentences], lengths)
        return replace(self, tokens=self.tokens.index_select(0, places), offsets=offsets_of(lengths))

    def compact(self) -> Self:
        """Return the same sentences, without the words that they do not use."""
        is_used = self.word_counts() > 0
        tokens = offsets_of(is_used).index_select(0, self.tokens)
        return replace(self, words=list(compress(self.words, is_used.tolist())), tokens=tokens)

    def sample(self, tokens: int) -> Self:
        """Return sentences from all over the text, as many as it takes to reach that many tokens."""
        return self.select(self.within(self.scattered(), tokens)).compact()

    def map_words(self, function: Callable[[str], str]) -> Self:
        """Replace each word by what a function makes of it. Words that become equal are merged."""
        return self.with_words(map(function, self.words))

    def with_words(self, replacements: Iterable[str]) -> Self:
        """Replace each word by the next of these. Words that become equal are merged."""
        words, renaming = intern(replacements)
        return replace(self, words=words, tokens=renaming.to(self.device).index_select(0, self.tokens))

    def split_words(self, function: Callable[[str], Sequence[str]]) -> Self:
        """Replace each token by its pieces. `function` is called once for each distinct word."""
        return self.spelled_out(self.from_sentences(list(map(function, self.words))))

    def spelled_out(self, by_word: Self) -> Self:
        """Replace each token by its word's sentence in another text."""
        pieces = by_word.select(self.tokens)
        return replace(pieces, offsets=pieces.offsets[self.offsets], casing=self.casing)

    def to(self, device: torch.device) -> Self:
        """Return the text on a device."""
        return replace(self, tokens=self.tokens.to(device), offsets=self.offsets.to(device))

    def strings(self, ids: Int[Tensor, " token"], names: Sequence[str]) -> list[list[str]]:
        """Write an id for each token as its name, sentence by sentence."""
        flat = list(map(names.__getitem__, ids.tolist()))
        return [flat[start:end] for start, end in pairwise(self.offsets.tolist())]

    def sentences(self) -> list[list[str]]:
        """Return the words of each sentence."""
        return self.strings(self.tokens, self.words)


@dataclass(frozen=True, eq=False)
class TaggedText:
    """A text with tags on some or all of its tokens."""

    text: Text
    tags: Int[Tensor, " token"]  # Each is an index into `tagset`, or NO_TAG for a gap.
    tagset: tuple[str, ...]

    @classmethod
    def from_sentences(
        cls, sentences: Sequence[Sequence[tuple[str, str | None]]], tagset: Sequence[str] | None = None
    ) -> Self:
        """Take (word, tag) pairs, with None for a gap. The tagset defaults to the tags used, sorted."""
        tags = [tag for sentence in sentences for _, tag in sentence]
        tagset = tuple(sorted({tag for tag in tags if tag is not None}) if tagset is None else tagset)
        ids = {None: NO_TAG} | dict(zip(tagset, count()))
        text = Text.from_sentences([[word for word, _ in sentence] for sentence in sentences])
        return cls(text, torch.from_numpy(np.fromiter(map(ids.__getitem__, tags), np.int64)), tagset)

    def word_tag_counts(self) -> Int[Tensor, "word tag"]:
        """Count how often each word has each tag."""
        return count_pairs(self.text.tokens, self.tags, (len(self.text.words), len(self.tagset)))

    def select(self, sentences: Int[Tensor, " chosen"]) -> Self:
        """Return these sentences, with their tags."""
        return replace(self, text=self.text.select(sentences), tags=self.tags[self.text.token_ids(sentences)])

    def sample(self, tokens: int) -> Self:
        """Return the sentences of `Text.sample`, with their tags."""
        chosen = self.select(self.text.within(self.text.scattered(), tokens))
        return replace(chosen, text=chosen.text.compact())

    def to(self, device: torch.device) -> Self:
        """Return the text and its tags on a device."""
        return replace(self, text=self.text.to(device), tags=self.tags.to(device))
