"""The work behind `align`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from bibletensor.alignment.aligner import TrainedAligner, align_texts
from bibletensor.alignment.settings import ALIGNERS, AlignerSettings, HmmSettings, aligner_name
from bibletensor.alignment.symmetrisation import LINK_MODES, symmetrise
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import normalise
from bibletensor.errors import UserError, require_choice
from bibletensor.formats.bitext import LONGEST_SIDE, sentence_links
from bibletensor.runtime.devices import resolve_device
from bibletensor.runtime.files import write_atomically
from bibletensor.runtime.records import encode, stored_records

ALIGNER_FORMAT = 1

Sentences = Sequence[Sequence[str]] | Text
SentenceLinks = list[list[tuple[int, int]]]


def _text(sentences: Sentences) -> Text:
    if isinstance(sentences, Text):
        return sentences
    if any(isinstance(sentence, str) or len(sentence) > LONGEST_SIDE for sentence in sentences):
        raise UserError(f"Give each sentence as a list of at most {LONGEST_SIDE} tokens.")
    return Text.from_sentences(sentences)


def _texts(sources: Sentences, targets: Sentences, keep_case: bool, device: torch.device) -> tuple[Text, Text]:
    form = normalise if keep_case else lambda word: normalise(word).lower()
    source, target = (_text(sentences).map_words(form).to(device) for sentences in (sources, targets))
    if source.sentence_count != target.sentence_count:
        counts = f"{source.sentence_count} source sentences and {target.sentence_count} targets"
        raise UserError(f"There are {counts}. Give one for each.")
    return source, target


def link_mode(links: str | None, settings: AlignerSettings) -> str:
    links = links or ("posterior" if isinstance(settings, HmmSettings) else "grow-diag-final-and")
    require_choice("links", links, LINK_MODES)
    return links


def align(
    sources: Sentences,
    targets: Sentences,
    links: str | None = None,
    settings: AlignerSettings | None = None,
    device: str = "auto",
    keep_case: bool = False,
) -> SentenceLinks:
    """Each pair of tokenised sentences' links, as zero-based (source, target) positions.

    The default model is the HMM. The default links are `posterior` for it, and `grow-diag-final-and` for IBM-2.
    """
    settings = settings or HmmSettings()
    mode, texts = link_mode(links, settings), _texts(sources, targets, keep_case, resolve_device(device))
    return sentence_links(symmetrise(align_texts(*texts, settings), *texts, mode), *texts)


@dataclass(frozen=True)
class Aligner:
    """`align` in two steps: on the text that it was trained on, it gives the same links."""

    trained: TrainedAligner
    settings: AlignerSettings
    keep_case: bool

    @classmethod
    def train(
        cls,
        sources: Sentences,
        targets: Sentences,
        settings: AlignerSettings | None = None,
        device: str = "auto",
        keep_case: bool = False,
    ) -> Self:
        settings = settings or HmmSettings()
        return cls(
            TrainedAligner.train(*_texts(sources, targets, keep_case, resolve_device(device)), settings),
            settings,
            keep_case,
        )

    def align(self, sources: Sentences, targets: Sentences, links: str | None = None) -> SentenceLinks:
        mode, texts = (
            link_mode(links, self.settings),
            _texts(sources, targets, self.keep_case, self.trained.keys.device),
        )
        return sentence_links(symmetrise(self.trained.align(*texts, self.settings), *texts, mode), *texts)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(
            Path(path), encode(aligner_format=ALIGNER_FORMAT, kind=aligner_name(self.settings), **vars(self))
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto") -> Self:
        cure = "Give a file that align --save wrote."
        with stored_records(Path(path), "aligner", ALIGNER_FORMAT, ALIGNERS, resolve_device(device), cure) as records:
            settings = records.get("settings", ALIGNERS[records.get("kind", str)])
            return cls(records.get("trained", TrainedAligner), settings, records.get("keep_case", bool))
