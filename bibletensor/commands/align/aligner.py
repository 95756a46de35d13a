"""From tokenised sentences to links, at once or through an aligner that is kept."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import torch

from bibletensor.alignment.aligner import align_texts
from bibletensor.alignment.directions import BothSides
from bibletensor.alignment.settings import ALIGNERS, AlignerSettings, HmmSettings, aligner_name
from bibletensor.alignment.symmetrisation import LINK_MODES, symmetrise
from bibletensor.alignment.trained import TrainedAligner
from bibletensor.corpus.casing import Casing, lower_case
from bibletensor.corpus.characters import normalise
from bibletensor.corpus.text import Text
from bibletensor.errors import UserError, require_choice
from bibletensor.formats.sentence_pairs import LONGEST_SIDE
from bibletensor.runtime.devices import resolve_device
from bibletensor.runtime.files import write_atomically
from bibletensor.runtime.records import DamagedRecord, encode, stored_records

ALIGNER_FORMAT = 3
CASING: Casing = "default"
FIRST_FORMAT_LINKS = {"hmm": "posterior", "ibm2": "grow-diag-final-and"}  # Format 1 does not store its default.

Sentences = Sequence[Sequence[str]] | Text
SentenceLinks = list[list[tuple[int, int]]]


def align(
    sources: Sentences,
    targets: Sentences,
    links: str | None = None,
    settings: AlignerSettings | None = None,
    device: str = "auto",
    keep_case: bool = False,
) -> SentenceLinks:
    """Return the links of each pair of tokenised sentences, as (source, target) positions that count from 0.

    The default model is the HMM. The default links are `grow-posterior` for it, and `grow-diag-final-and` for IBM-2.
    """
    settings = settings or HmmSettings()
    mode = link_mode(links, settings)
    source, target = _prepare(sources, targets, keep_case, resolve_device(device))
    alignment = align_texts(source, target, settings)
    return symmetrise(alignment, source, target, mode).by_sentence(source, target)


@dataclass(frozen=True)
class Aligner:
    """`align` in two steps, training and aligning. On the text that it was trained on, it gives the same links."""

    trained: TrainedAligner
    settings: AlignerSettings
    keep_case: bool
    links: str | None = None  # The default way of joining the two directions, if it is not the model's.
    casing: Casing = CASING  # Formats 1 and 2 do not store it, and have the legacy one.

    @classmethod
    def train(
        cls,
        sources: Sentences,
        targets: Sentences,
        settings: AlignerSettings | None = None,
        device: str = "auto",
        keep_case: bool = False,
    ) -> Self:
        """Train on pairs of tokenised sentences. The default model is the HMM."""
        settings = settings or HmmSettings()
        source, target = _prepare(sources, targets, keep_case, resolve_device(device))
        return cls(TrainedAligner.train(source, target, settings), settings, keep_case)

    def train_more(self, sources: Sentences, targets: Sentences) -> Self:
        """Return an aligner that has also learned from these pairs, with the same settings."""
        source, target = _prepare(sources, targets, self.keep_case, self.trained.device, self.casing)
        return replace(self, trained=TrainedAligner.train(source, target, self.settings, earlier=self.trained))

    def align(self, sources: Sentences, targets: Sentences, links: str | None = None) -> SentenceLinks:
        """Return the links of each pair of tokenised sentences, as `align` does, and learn nothing from them."""
        mode = link_mode(links or self.links, self.settings)
        source, target = _prepare(sources, targets, self.keep_case, self.trained.device, self.casing)
        alignment = self.trained.align(source, target, self.settings)
        return symmetrise(alignment, source, target, mode).by_sentence(source, target)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the aligner to one file, which every later release opens."""
        content = encode(
            aligner_format=ALIGNER_FORMAT,
            kind=aligner_name(self.settings),
            trained=self.trained.to_stored(),
            settings=asdict(self.settings),  # The settings' names are the public ones of the configuration.
            keep_case=self.keep_case,
            casing=self.casing,
            links=link_mode(self.links, self.settings),
        )
        write_atomically(Path(path), content)

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto") -> Self:
        """Open a file that `save` wrote."""
        cure = "Give a file that align --save wrote."
        with stored_records(Path(path), "aligner", ALIGNER_FORMAT, ALIGNERS, resolve_device(device), cure) as records:
            try:
                trained = TrainedAligner.from_stored(records.stored("trained"))
                settings = ALIGNERS[records.stored("kind")](**records.stored("settings"))
                version = records.get("aligner_format", int)
                links = FIRST_FORMAT_LINKS[records.stored("kind")] if version == 1 else records.stored("links")
                casing: Casing = "legacy" if version <= 2 else records.stored("casing")
            except (KeyError, TypeError) as error:
                raise DamagedRecord from error
            return cls(trained, settings, records.stored("keep_case"), links, casing)


def link_mode(links: str | None, settings: AlignerSettings) -> str:
    """Check the way of joining the two directions that was asked for, or return the model's default."""
    if not links:
        return "grow-posterior" if isinstance(settings, HmmSettings) else "grow-diag-final-and"
    require_choice("links", links, LINK_MODES)
    return links


def in_model_forms(text: Text, keep_case: bool, casing: Casing) -> Text:
    """Put a text whose words are normalised in lower case, unless the model keeps their case."""
    return text if keep_case else text.map_words(lambda word: lower_case(word, casing))


def _prepare(
    sources: Sentences, targets: Sentences, keep_case: bool, device: torch.device, casing: Casing = CASING
) -> BothSides[Text]:
    """Check the sentences, and put them on the device with their words in the form that the models know."""
    source = _as_text(sources)
    target = _as_text(targets)
    if source.sentence_count != target.sentence_count:
        counts = f"{source.sentence_count} source sentences and {target.sentence_count} targets"
        raise UserError(f"There are {counts}. Give one for each.")
    texts = (text.map_words(normalise) for text in (source, target))
    return BothSides(*(in_model_forms(text, keep_case, casing).to(device) for text in texts))


def _as_text(sentences: Sentences) -> Text:
    if isinstance(sentences, Text):
        return sentences
    if any(isinstance(sentence, str) or len(sentence) > LONGEST_SIDE for sentence in sentences):
        raise UserError(f"Give each sentence as a list of at most {LONGEST_SIDE} tokens.")
    return Text.from_sentences(sentences)
