"""A trained aligner that is kept, to align new text or to go on learning from it.

Going on is incremental EM. What the earlier texts taught stays fixed while the new text's
passes run, and each pass uses the two together. So a text of any length can be learned from a part at a time.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.alignment.aligner import Bitext
from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.directions import BothSides, BothWays
from bibletensor.alignment.links import Alignment
from bibletensor.alignment.models import AlignmentModel, model_of
from bibletensor.alignment.results import Blend, ParameterTables, PassWatcher, Shares, ignore_pass
from bibletensor.alignment.settings import AlignerSettings, stem_count
from bibletensor.alignment.vocabulary import Vocabulary, lexicon_words
from bibletensor.corpus.stems import find_stems
from bibletensor.corpus.text import Text
from bibletensor.errors import UserError
from bibletensor.runtime.keys import pack_key, unpack_key
from bibletensor.runtime.records import Stored

WORD_BITS = 32  # A pair's key has its source word above this many bits of its target word.

Words = BothSides[list[str]]  # Each language's words, which are numbered from 1.
PairWords = BothSides[Int[Tensor, "pair"]]


class Translations(NamedTuple):
    """The pairs of words that an aligner lists."""

    words: PairWords  # Each is an index into its vocabulary's `words`.
    probabilities: BothWays[Float[Tensor, "pair"]]  # t(target | source) and t(source | target)


class _Knowledge(NamedTuple):
    """What an aligner knows about some words and pairs."""

    tables: ParameterTables
    counts: BothSides[Int[Tensor, "word"]]


@dataclass(frozen=True, eq=False)
class TrainedAligner:
    """Either model's parameters, keyed by words and not by one text's numbers for them."""

    vocabularies: BothSides[Vocabulary]
    pair_keys: Int[Tensor, "pair"]  # These rise.
    pair_parameters: Float[Tensor, "pair_parameter pair+1"]  # The last column is for pairs that are not listed.
    direction_parameters: Float[Tensor, "direction value"]

    @property
    def device(self) -> torch.device:
        """The device that holds the parameters."""
        return self.pair_keys.device

    @classmethod
    def train(
        cls,
        source: Text,
        target: Text,
        settings: AlignerSettings,
        earlier: "TrainedAligner | None" = None,
        watch: PassWatcher = ignore_pass,
    ) -> "TrainedAligner":
        """Train on a bitext, and keep what an earlier aligner with the same settings has learned."""
        bitext = Bitext(source, target)
        verses = bitext.usable_verses()
        if len(verses) == 0:
            raise UserError("No line has words on both sides, so there is no model to keep.")
        usable = bitext.select(verses)
        stems = []
        texts = []
        for language, text in enumerate((usable.source, usable.target)):
            if earlier:
                spellings = earlier.vocabularies[language].stems_for_training(text, stem_count(settings))
            else:
                spellings = find_stems(text, stem_count(settings)).spellings()
            stems.append(spellings)
            texts.append(_respelled(text, spellings))
        cells = index_cells(texts[:1], texts[1:])
        words = BothSides(*(lexicon_words(text, side.lexicon) for text, side in zip(texts, cells.sides, strict=True)))
        counts = BothSides(*(side.lexicon.counts for side in cells.sides))

        model = model_of(settings)
        blend = earlier._blend(words, cells.pair_words, counts, model) if earlier else None
        fit = model.fit(cells, settings, watch, blend)
        later = cls._of(words, BothSides(*stems), fit.pair_words, _Knowledge(fit.tables, counts), model)
        del cells, blend, fit  # Joining two aligners needs the memory.
        return earlier._joined(later, model) if earlier else later

    @classmethod
    def _of(
        cls,
        words: Words,
        stems: BothSides[dict[str, str]],
        pair_words: PairWords,
        knowledge: _Knowledge,
        model: AlignmentModel,
    ) -> Self:
        """Only the pairs whose parameters rose above the model's floor are listed."""
        tables = knowledge.tables
        listed = (tables.by_pair > model.floor).any(0).nonzero().squeeze(1)
        keys, order = pack_key(pair_words.source[listed].long(), pair_words.target[listed], bits=WORD_BITS).sort()
        return cls(
            vocabularies=BothSides(*map(Vocabulary.of, words, stems, tables.by_word, knowledge.counts)),
            pair_keys=keys,
            pair_parameters=pad(tables.by_pair[:, listed[order]], (0, 1), value=model.floor),
            direction_parameters=tables.by_direction,
        )

    def _look_up(self, words: Words, pair_words: PairWords) -> _Knowledge:
        """Find the parameters of other words and pairs."""
        source, target = self.vocabularies
        source_numbers = source.numbers(words.source)
        target_numbers = target.numbers(words.target)
        # An unknown word's -1 makes a negative key, which no listed pair has.
        keys = pack_key(source_numbers[pair_words.source], target_numbers[pair_words.target], bits=WORD_BITS)
        columns = torch.searchsorted(self.pair_keys, keys)
        if len(self.pair_keys):
            columns.masked_fill_(self.pair_keys[columns.clamp_(max=len(self.pair_keys) - 1)] != keys, -1)
        by_word = BothSides(source.parameters[:, source_numbers], target.parameters[:, target_numbers])
        tables = ParameterTables(self.pair_parameters[:, columns], by_word, self.direction_parameters)
        return _Knowledge(tables, BothSides(source.counts[source_numbers], target.counts[target_numbers]))

    def _blend(
        self, words: Words, pair_words: PairWords, counts: BothSides[Int[Tensor, "word"]], model: AlignmentModel
    ) -> Blend:
        """Return a function that adds this aligner's knowledge to that of a text which has these words so often."""
        known = self._look_up(words, pair_words)
        by_word = (new / (old + new).clamp(min=1) for old, new in zip(known.counts, counts, strict=True))
        by_pair = BothSides(*(shares[numbers] for shares, numbers in zip(by_word, pair_words, strict=True)))
        old_size = sum(int(vocabulary.counts.sum()) for vocabulary in self.vocabularies)
        new_size = sum(int(new.sum()) for new in counts)
        shares = Shares(by_pair, overall=new_size / (old_size + new_size))
        return lambda tables: model.combine(known.tables, tables, shares)

    def _joined(self, later: "TrainedAligner", model: AlignmentModel) -> Self:
        """Combine two aligners over all their words and pairs. This one's words keep their numbers."""
        both = list(zip(self.vocabularies, later.vocabularies, strict=True))
        words = BothSides(*(list(dict.fromkeys(old.words + new.words)) for old, new in both))
        renumbered = [
            replace(old, words=all_words).numbers(new.words)[numbers]
            for (old, new), all_words, numbers in zip(both, words, later._pair_words(), strict=True)
        ]
        keys = torch.cat([self.pair_keys, pack_key(*renumbered, bits=WORD_BITS)]).unique()
        pair_words = BothSides(*unpack_key(keys, 2, bits=WORD_BITS))
        added = later._look_up(words, pair_words)
        tables = self._blend(words, pair_words, added.counts, model)(added.tables)
        counts = [
            pad(old.counts[:-1], (0, len(new) - len(old.counts) + 1)) + new
            for old, new in zip(self.vocabularies, added.counts, strict=True)
        ]
        stems = BothSides(*(vocabulary.stems for vocabulary in later.vocabularies))
        return self._of(words, stems, pair_words, _Knowledge(tables, BothSides(*counts)), model)

    def _pair_words(self) -> PairWords:
        return BothSides(*unpack_key(self.pair_keys, 2, bits=WORD_BITS))

    def strongest(self, pair_count: int) -> Self:
        """Forget the weakest pairs, if more than this many are listed."""
        if len(self.pair_keys) <= pair_count:
            return self
        strengths = self.pair_parameters[:, :-1].amax(0)
        is_kept = strengths > strengths.kthvalue(len(strengths) - pair_count).values
        parameters = self.pair_parameters[:, pad(is_kept, (0, 1), value=True)]
        return replace(self, pair_keys=self.pair_keys[is_kept], pair_parameters=parameters)

    def align(self, source: Text, target: Text, settings: AlignerSettings) -> Alignment:
        """Align a bitext, given the settings that the aligner was trained with."""
        bitext = Bitext(source, target)
        verses = bitext.usable_verses()
        if len(verses) == 0:
            return bitext.unaligned()
        usable = bitext.select(verses)
        texts = [usable.source.map_words(self.vocabularies.source.stem)]
        texts.append(usable.target.map_words(self.vocabularies.target.stem))
        cells = index_cells(texts[:1], texts[1:])
        words = BothSides(*(lexicon_words(text, side.lexicon) for text, side in zip(texts, cells.sides, strict=True)))
        alignment = model_of(settings).decode(cells, settings, self._look_up(words, cells.pair_words).tables)
        only_member = alignment._replace(
            log_likelihood=alignment.log_likelihood.squeeze(-1), tension=alignment.tension.squeeze(-1)
        )
        return bitext.spread(only_member, verses)

    def translations(self, settings: AlignerSettings) -> Translations:
        """List the translation table, given the settings that the aligner was trained with."""
        by_word = BothSides(*(vocabulary.parameters for vocabulary in self.vocabularies))
        tables = ParameterTables(self.pair_parameters[:, :-1], by_word, self.direction_parameters)
        numbers = self._pair_words()
        probabilities = model_of(settings).translations(tables, numbers)
        return Translations(BothSides(numbers.source - 1, numbers.target - 1), probabilities)

    def to_stored(self) -> Stored:
        """Describe the aligner as its file holds it."""
        return {
            "source": self.vocabularies.source.to_stored(),
            "target": self.vocabularies.target.to_stored(),
            "keys": self.pair_keys,
            "tables": self.pair_parameters,
            "shared": self.direction_parameters,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the aligner that `to_stored` described."""
        return cls(
            vocabularies=BothSides(Vocabulary.from_stored(stored["source"]), Vocabulary.from_stored(stored["target"])),
            pair_keys=stored["keys"],
            pair_parameters=stored["tables"],
            direction_parameters=stored["shared"],
        )


def _respelled(text: Text, spellings: dict[str, str]) -> Text:
    return text.map_words(lambda word: spellings.get(word, word)) if spellings else text
