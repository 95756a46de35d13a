"""Aligning two texts by either model, and keeping the model for new text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Self

import torch
from torch import Tensor

from bibletensor.alignment import hmm, ibm2
from bibletensor.alignment.cells import Cells, Side, index_cells
from bibletensor.alignment.links import Alignment, Learned, no_links
from bibletensor.alignment.settings import AlignerSettings, HmmSettings, Ibm2Settings
from bibletensor.alignment.stems import LONGEST_STEM, SHORTEST_STEM, find_stems, stemmed
from bibletensor.corpus.text import Text, look_up
from bibletensor.errors import UserError


def _filled(source: Text, target: Text, usable: Tensor | bool = True) -> Tensor:
    return ((source.lengths > 0) & (target.lengths > 0) & usable).nonzero().squeeze(1)


def _on_sentences(
    source: Text, target: Text, verses: Tensor, align: Callable[[Sequence[Text]], Alignment]
) -> Alignment:
    """The other sentences get no links."""
    if len(verses) == 0:
        trace = torch.zeros(2, 0, device=source.device)
        return Alignment(
            no_links(len(target.tokens), source.device), no_links(len(source.tokens), source.device), trace, trace
        )
    found = align([source.select(verses), target.select(verses)])
    return found._replace(
        forward=found.forward.spread(target.token_ids(verses), len(target.tokens)),
        reverse=found.reverse.spread(source.token_ids(verses), len(source.tokens)),
    )


def _run(
    cells: Cells, texts: Sequence[Text], settings: AlignerSettings, start: Learned | None = None
) -> tuple[Alignment, Learned]:
    if isinstance(settings, HmmSettings):
        return hmm.train_hmm(cells, settings, start)
    if isinstance(settings, Ibm2Settings):
        return ibm2.train_ibm2(cells, [text.lengths for text in texts], settings, start)
    raise TypeError("Give HmmSettings or Ibm2Settings.")


def _stem_count(settings: AlignerSettings) -> int:
    return settings.stem_count if isinstance(settings, HmmSettings) else 0


def align_texts(source: Text, target: Text, settings: AlignerSettings, usable: Tensor | bool = True) -> Alignment:
    """Align sentence i of `source` with sentence i of `target`, wherever `usable` and neither is empty."""

    def align(texts: Sequence[Text]) -> Alignment:
        texts = [stemmed(text, _stem_count(settings)) for text in texts] if _stem_count(settings) else texts
        return _run(index_cells(*texts), texts, settings)[0]

    return _on_sentences(source, target, _filled(source, target, usable), align)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """One language's side of a trained aligner."""

    words: list[str]  # or stems, numbered from 1
    stems: dict[str, str]
    values: Tensor  # [parameter, word + 2] the last column is for unknown words

    @classmethod
    def of(cls, text: Text, side: Side, stems: dict[str, str], values: Sequence[Tensor]) -> Self:
        known = torch.stack(list(values))
        words = [text.words[word] for word in side.vocabulary.tolist()]
        return cls(words, stems, torch.cat([known, known[:, 1:].amin(1, keepdim=True)], 1))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return dict(zip(self.words, count(1)))

    def stem(self, word: str) -> str:
        """A new word takes its longest beginning that is known."""
        if word in self.stems or not self.stems:
            return self.stems.get(word, word)
        beginnings = word, *(word[:length] for length in range(LONGEST_STEM, SHORTEST_STEM - 1, -1))
        return next(filter(self._ids.__contains__, beginnings), word)

    def numbers(self, text: Text, side: Side) -> Tensor:
        """[word of `side`] its number here, or -1."""
        return torch.nn.functional.pad(look_up(text.words, self._ids, text.device)[side.vocabulary], (1, 0))


@dataclass(frozen=True, eq=False)
class TrainedAligner:
    source: Vocabulary
    target: Vocabulary
    keys: Tensor  # [pair] rising: source word << 32 | target word
    tables: Tensor  # [parameter, pair + 1] the last column is for pairs that are not listed
    shared: Tensor  # [direction, parameter]

    @classmethod
    def train(cls, source: Text, target: Text, settings: AlignerSettings) -> Self:
        if len(verses := _filled(source, target)) == 0:
            raise UserError("No line has words on both sides, so there is no model to save.")
        whole = [text.select(verses) for text in (source, target)]
        stems = [find_stems(text, _stem_count(settings)) for text in whole]
        texts = [stemmed(text, _stem_count(settings)) for text in whole]
        cells = index_cells(*texts)
        _, learned = _run(cells, texts, settings)
        floor = hmm.LEAST_MASS if isinstance(settings, HmmSettings) else ibm2.LEAST_PROBABILITY
        tables = torch.stack(list(learned.by_pair))
        listed = (tables > floor).any(0)
        keys, order = (cells.pair_words[0].long() << 32 | cells.pair_words[1])[listed].sort()
        tables = torch.nn.functional.pad(tables[:, listed][:, order], (0, 1), value=floor)
        left, right = map(Vocabulary.of, texts, cells.sides, stems, learned.by_word)
        return cls(left, right, keys, tables, torch.stack(list(learned.shared)))

    def align(self, source: Text, target: Text, settings: AlignerSettings) -> Alignment:
        """`settings` are those that it was trained with."""

        def decode(whole: Sequence[Text]) -> Alignment:
            texts = whole[0].map_words(self.source.stem), whole[1].map_words(self.target.stem)
            cells = index_cells(*texts)
            left, right = map(Vocabulary.numbers, (self.source, self.target), texts, cells.sides)
            wanted = left[cells.pair_words[0]] << 32 | right[cells.pair_words[1]]
            places = torch.searchsorted(self.keys, wanted)
            places[torch.nn.functional.pad(self.keys, (0, 1))[places] != wanted] = len(self.keys)
            by_word = self.source.values[:, left].unbind(), self.target.values[:, right].unbind()
            return _run(
                cells, texts, settings, Learned(self.tables[:, places].unbind(), by_word, self.shared.unbind())
            )[0]

        return _on_sentences(source, target, _filled(source, target), decode)
