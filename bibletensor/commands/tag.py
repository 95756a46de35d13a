"""The work behind `tag`."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from pathlib import Path

from jaxtyping import Int
from torch import Tensor

from bibletensor.corpus.spacing import is_unsplit
from bibletensor.corpus.text import Text
from bibletensor.data.streams import TextReader
from bibletensor.errors import UserError
from bibletensor.formats.conllu import FORM, LEMMA, XPOS, Sentence, add_flat_tree, set_misc, tag_column
from bibletensor.formats.labels import KnownTags
from bibletensor.formats.tables import print_problem, report_places
from bibletensor.runtime.files import describe
from bibletensor.taggers.model import Model

STREAMED_TOKENS = 200_000  # About this many are tagged at a time.
UNSPLIT = "phrases that are tagged as one word, as their script cannot be split without spaces or U+200B; the first"


def _batches(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    batch = []
    size = 0
    for sentence in sentences:
        batch.append(sentence)
        size += len(sentence.words)
        if size >= STREAMED_TOKENS:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _fill_in_tags(model: Model, sentences: list[Sentence], confidence: bool) -> None:
    if confidence and not model.gives_confidence:
        raise UserError(f"A {model.tagger.kind} model gives no confidence. Train one with tagger=stacked.")
    text = Text.from_sentences([sentence.forms for sentence in sentences])
    prediction = model.predict(text)
    rows = [row for sentence in sentences for row in sentence.words]
    _fill_column(rows, tag_column(model.upos_tagset), model.upos_tagset, prediction.upos)
    if model.has_own_tags:
        _fill_column(rows, XPOS, model.tagset, prediction.tags)
    for row, lemma in zip(rows, model.lemmas(text, prediction.upos) or (), strict=False):
        if row[LEMMA] == "_" and lemma.strip():  # A lemma that the input gives is kept.
            row[LEMMA] = lemma
    if confidence and prediction.probabilities is not None:
        for row, probability in zip(rows, prediction.probabilities.amax(1).tolist(), strict=True):
            set_misc(row, "Confidence", f"{probability:.2f}")


def _fill_column(rows: list[list[str]], column: int, tagset: Sequence[str], tags: Int[Tensor, " token"]) -> None:
    for row, tag in zip(rows, tags.tolist(), strict=True):
        row[column] = tagset[tag]


def tag_sentences(
    model: Model, sentences: Iterable[Sentence], confidence: bool = False, heads: bool = False
) -> Iterator[str]:
    """Tag sentences and write them as CoNLL-U, a piece at a time, so that memory does not grow with the input."""
    for batch in _batches(sentences):
        _fill_in_tags(model, batch, confidence)
        if heads:
            for sentence in batch:
                add_flat_tree(sentence)
        yield "".join(map(str, batch))


def tag_file(
    model: Model,
    path: Path,
    input_format: str = "auto",
    confidence: bool = False,
    heads: bool = False,
    encoding: str | None = None,
    nfc: bool = False,
) -> Iterator[str]:
    """Tag any file that holds text. All that a pipe has brought is given before more is waited for."""
    reader = TextReader(model.tokeniser, model.lexicon, encoding, known=KnownTags(model.tagset))
    has_warned = False
    for sentences in reader.batches(path, input_format):
        for batch in _batches(sentences):
            if not has_warned and (phrase := _unsplit_phrase(batch)):
                report_places(print_problem, describe(path), UNSPLIT, [phrase])
                has_warned = True
            for piece in tag_sentences(model, batch, confidence, heads):
                yield unicodedata.normalize("NFC", piece) if nfc else piece


def _unsplit_phrase(sentences: Sequence[Sentence]) -> str | None:
    forms = dict.fromkeys(map(itemgetter(FORM), chain.from_iterable(sentence.words for sentence in sentences)))
    return next(filter(is_unsplit, forms), None)
