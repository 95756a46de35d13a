"""A trained aligner that is kept, to align new text without training again."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Self

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.alignment.aligner import Bitext, train_model
from bibletensor.alignment.cells import Cells, index_cells
from bibletensor.alignment.directions import BothSides
from bibletensor.alignment.hmm import LEAST_COUNT, HmmParameters, decode_hmm
from bibletensor.alignment.ibm2 import LEAST_PROBABILITY, Ibm2Parameters, decode_ibm2
from bibletensor.alignment.keys import pack_key
from bibletensor.alignment.links import Alignment
from bibletensor.alignment.results import ParameterTables
from bibletensor.alignment.settings import AlignerSettings, HmmSettings, Ibm2Settings, stem_count
from bibletensor.alignment.sides import Lexicon
from bibletensor.corpus.stems import STEM_LENGTHS, Stems, find_stems
from bibletensor.corpus.text import Text, look_up
from bibletensor.errors import UserError
from bibletensor.runtime.records import Stored

WORD_BITS = 32  # A pair's key has its source word above this many bits of its target word.


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """One language's side of a trained aligner."""

    words: list[str]  # Whole words and stems. They are numbered from 1, since 0 is padding.
    stems: dict[str, str]  # The stem of each word that training cut.
    parameters: Float[Tensor, "word_parameter word+2"]  # The last column is for unknown words.

    @classmethod
    def of(cls, stems: Stems, lexicon: Lexicon, parameters: Float[Tensor, "word_parameter word+1"]) -> Self:
        """Spell out the words of a lexicon. An unknown word gets the least value that any word has."""
        spellings = stems.spellings()
        words = [stems.text.words[word] for word in lexicon.ids[1:].tolist()]
        unknown = parameters[:, 1:].amin(1, keepdim=True)
        return cls([spellings.get(word, word) for word in words], spellings, torch.cat([parameters, unknown], 1))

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

    def numbers(self, text: Text, lexicon: Lexicon) -> Int[Tensor, "word"]:
        """Give each word of a new text's lexicon its number here: 0 for padding, and -1 if it is unknown."""
        by_text_id = look_up(text.words, self._numbers, text.device)
        return pad(by_text_id[lexicon.ids[1:]], (1, 0))

    def to_stored(self) -> Stored:
        """Describe the vocabulary as aligner files hold it."""
        return {"words": self.words, "stems": self.stems, "values": self.parameters}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the vocabulary that `to_stored` described."""
        return cls(words=stored["words"], stems=stored["stems"], parameters=stored["values"])


@dataclass(frozen=True, eq=False)
class TrainedAligner:
    """Either model's parameters, keyed by words and not by one text's numbers for them."""

    source: Vocabulary
    target: Vocabulary
    pair_keys: Int[Tensor, "pair"]  # These rise.
    pair_parameters: Float[Tensor, "pair_parameter pair+1"]  # The last column is for pairs that are not listed.
    direction_parameters: Float[Tensor, "direction value"]

    @property
    def device(self) -> torch.device:
        """The device that holds the parameters."""
        return self.pair_keys.device

    @classmethod
    def train(cls, source: Text, target: Text, settings: AlignerSettings) -> Self:
        """Train on a bitext. Only the pairs whose parameters rose above the model's floor are listed."""
        bitext = Bitext(source, target)
        verses = bitext.usable_verses()
        if len(verses) == 0:
            raise UserError("No line has words on both sides, so there is no model to save.")
        usable = bitext.select(verses)
        source_stems = find_stems(usable.source, stem_count(settings))
        target_stems = find_stems(usable.target, stem_count(settings))
        cells = index_cells([source_stems.conflated()], [target_stems.conflated()])
        training = train_model(cells, settings)
        tables = training.parameters.to_tables()

        floor = LEAST_COUNT if isinstance(settings, HmmSettings) else LEAST_PROBABILITY
        is_listed = (tables.by_pair > floor).any(0)
        keys = pack_key(training.pair_words.source.long(), training.pair_words.target, bits=WORD_BITS)
        listed_keys, order = keys[is_listed].sort()
        return cls(
            source=Vocabulary.of(source_stems, cells.sides.source.lexicon, tables.by_word.source),
            target=Vocabulary.of(target_stems, cells.sides.target.lexicon, tables.by_word.target),
            pair_keys=listed_keys,
            pair_parameters=pad(tables.by_pair[:, is_listed][:, order], (0, 1), value=floor),
            direction_parameters=tables.by_direction,
        )

    def align(self, source: Text, target: Text, settings: AlignerSettings) -> Alignment:
        """Align a bitext, given the settings that the aligner was trained with."""
        bitext = Bitext(source, target)
        verses = bitext.usable_verses()
        if len(verses) == 0:
            return bitext.unaligned()
        usable = bitext.select(verses)
        texts = BothSides(usable.source.map_words(self.source.stem), usable.target.map_words(self.target.stem))
        cells = index_cells([texts.source], [texts.target])
        alignment = _decode(cells, settings, self._tables_for(texts, cells))
        only_member = alignment._replace(
            log_likelihood=alignment.log_likelihood.squeeze(-1), tension=alignment.tension.squeeze(-1)
        )
        return bitext.spread(only_member, verses)

    def _tables_for(self, texts: BothSides[Text], cells: Cells) -> ParameterTables:
        """Look up the parameters of a new bitext's words and pairs."""
        source_numbers = self.source.numbers(texts.source, cells.sides.source.lexicon)
        target_numbers = self.target.numbers(texts.target, cells.sides.target.lexicon)
        # An unknown word's -1 makes a negative key, which no listed pair has, and picks a vocabulary's last column.
        keys = pack_key(
            source_numbers[cells.pair_words.source], target_numbers[cells.pair_words.target], bits=WORD_BITS
        )
        columns = torch.searchsorted(self.pair_keys, keys)
        is_unlisted = pad(self.pair_keys, (0, 1))[columns] != keys
        columns.masked_fill_(is_unlisted, len(self.pair_keys))
        return ParameterTables(
            by_pair=self.pair_parameters[:, columns],
            by_word=BothSides(self.source.parameters[:, source_numbers], self.target.parameters[:, target_numbers]),
            by_direction=self.direction_parameters,
        )

    def to_stored(self) -> Stored:
        """Describe the aligner as its file holds it."""
        return {
            "source": self.source.to_stored(),
            "target": self.target.to_stored(),
            "keys": self.pair_keys,
            "tables": self.pair_parameters,
            "shared": self.direction_parameters,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the aligner that `to_stored` described."""
        return cls(
            source=Vocabulary.from_stored(stored["source"]),
            target=Vocabulary.from_stored(stored["target"]),
            pair_keys=stored["keys"],
            pair_parameters=stored["tables"],
            direction_parameters=stored["shared"],
        )


def _decode(cells: Cells, settings: AlignerSettings, tables: ParameterTables) -> Alignment:
    if isinstance(settings, HmmSettings):
        return decode_hmm(cells, settings, HmmParameters.from_tables(tables))
    assert isinstance(settings, Ibm2Settings), "Training accepts no other settings."
    return decode_ibm2(cells, settings, Ibm2Parameters.from_tables(tables))
