"""Aligning two texts by either model, and keeping the model for new text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple, Self

import torch
from torch import Tensor

from bibletensor.alignment import hmm, ibm2
from bibletensor.alignment.cells import Cells, Side, index_cells
from bibletensor.alignment.links import Alignment, Learned, Links, no_links
from bibletensor.alignment.settings import AlignerSettings, HmmSettings, Ibm2Settings
from bibletensor.alignment.translation import LEAST_PROBABILITY
from bibletensor.corpus.stems import LONGEST_STEM, SHORTEST_STEM, conflated, find_stems, with_stems
from bibletensor.corpus.text import Text, look_up
from bibletensor.errors import UserError


def _filled(source: Text, target: Text, usable: Tensor | bool = True) -> Tensor:
    return ((source.lengths > 0) & (target.lengths > 0) & usable).nonzero().squeeze(1)


class Bitext(NamedTuple):
    """Sentence i of `source` goes with sentence i of `target`, wherever `usable` and neither is empty."""

    source: Text
    target: Text
    usable: Tensor | bool = True
    beginnings: Sequence[Tensor | None] = (None, None)  # of each side's words, if they are at hand


def _on_sentences(
    bitexts: Sequence[Bitext], least: int, align: Callable[[list[Text], list[Text]], Alignment]
) -> list[Alignment]:
    """`align` sees the usable sentences of the bitexts that have any. The other sentences get no links.

    Words seen under `least` times are stemmed.
    """
    chosen = [_filled(*bitext[:3]) for bitext in bitexts]
    members = [(bitext, verses) for bitext, verses in zip(bitexts, chosen, strict=True) if len(verses)]
    sources = [_prepared(bitext.source, verses, least, bitext.beginnings[0]) for bitext, verses in members]
    targets = [_prepared(bitext.target, verses, least, bitext.beginnings[1]) for bitext, verses in members]
    found = iter(_by_member(align(sources, targets), sources, targets) if members else ())

    def spread(links: Links, text: Text, verses: Tensor) -> Links:
        return links if len(verses) == text.sentence_count else links.spread(text.token_ids(verses), len(text.tokens))

    results = []
    for (source, target, _, _), verses in zip(bitexts, chosen, strict=True):
        nothing, trace = no_links(0, source.device), torch.zeros(2, 0, device=source.device)
        forward, reverse, *curves = next(found) if len(verses) else (nothing, nothing, trace, trace)
        results.append(Alignment(spread(forward, target, verses), spread(reverse, source, verses), *curves))
    return results


def _prepared(text: Text, verses: Tensor, least: int, beginnings: Tensor | None) -> Text:
    text = text if len(verses) == text.sentence_count else text.select(verses)
    return conflated(text, least, beginnings) if least else text


def _by_member(batch: Alignment, sources: Sequence[Text], targets: Sequence[Text]) -> list[Alignment]:
    def split(links: Links, texts: Sequence[Text]) -> Iterator[Links]:
        return map(Links, *(values.split([len(text.tokens) for text in texts]) for values in links))

    curves = batch.log_likelihood.unbind(2), batch.tension.unbind(2)
    return list(map(Alignment, split(batch.forward, targets), split(batch.reverse, sources), *curves))


def _run(cells: Cells, settings: AlignerSettings, start: Learned | None = None) -> tuple[Alignment, Learned]:
    if isinstance(settings, HmmSettings):
        return hmm.train_hmm(cells, settings, start)
    if isinstance(settings, Ibm2Settings):
        return ibm2.train_ibm2(cells, settings, start)
    raise TypeError("Give HmmSettings or Ibm2Settings.")


def stem_count(settings: AlignerSettings) -> int:
    return settings.stem_count if isinstance(settings, HmmSettings) else 0


def align_together(bitexts: Sequence[Bitext], settings: AlignerSettings) -> list[Alignment]:
    """Each has its own model, and they share the device's operations."""
    return _on_sentences(bitexts, stem_count(settings), lambda *sides: _run(index_cells(*sides), settings)[0])


def align_texts(source: Text, target: Text, settings: AlignerSettings, usable: Tensor | bool = True) -> Alignment:
    return align_together([Bitext(source, target, usable)], settings)[0]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """One language's side of a trained aligner."""

    words: list[str]  # or stems, numbered from 1
    stems: dict[str, str]
    values: Tensor  # [parameter, word + 2] the last column is for unknown words

    @classmethod
    def of(cls, text: Text, side: Side, stems: dict[str, str], values: Sequence[Tensor]) -> Self:
        known = torch.stack(list(values))
        words = [text.words[word] for word in side.lexicon.ids[1:].tolist()]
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
        return torch.nn.functional.pad(look_up(text.words, self._ids, text.device)[side.lexicon.ids[1:]], (1, 0))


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
        stems = [find_stems(text, stem_count(settings)) for text in whole]
        texts = list(map(with_stems, whole, stems))
        cells = index_cells(texts[:1], texts[1:])
        _, learned = _run(cells, settings)
        floor = hmm.LEAST_MASS if isinstance(settings, HmmSettings) else LEAST_PROBABILITY
        tables = torch.stack(list(learned.by_pair))
        listed = (tables > floor).any(0)
        keys, order = (learned.pair_words[0].long() << 32 | learned.pair_words[1])[listed].sort()
        tables = torch.nn.functional.pad(tables[:, listed][:, order], (0, 1), value=floor)
        left, right = map(Vocabulary.of, texts, cells.sides, stems, learned.by_word)
        return cls(left, right, keys, tables, torch.stack(list(learned.shared)))

    def align(self, source: Text, target: Text, settings: AlignerSettings) -> Alignment:
        """`settings` are those that it was trained with."""

        def decode(sources: list[Text], targets: list[Text]) -> Alignment:
            texts = sources[0].map_words(self.source.stem), targets[0].map_words(self.target.stem)
            cells = index_cells(texts[:1], texts[1:])
            left, right = map(Vocabulary.numbers, (self.source, self.target), texts, cells.sides)
            wanted = left[cells.pair_words[0]] << 32 | right[cells.pair_words[1]]
            places = torch.searchsorted(self.keys, wanted)
            places[torch.nn.functional.pad(self.keys, (0, 1))[places] != wanted] = len(self.keys)
            by_word = self.source.values[:, left].unbind(), self.target.values[:, right].unbind()
            return _run(
                cells,
                settings,
                Learned(cells.pair_words, self.tables[:, places].unbind(), by_word, self.shared.unbind()),
            )[0]

        return _on_sentences([Bitext(source, target)], 0, decode)[0]
