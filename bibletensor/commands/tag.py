"""The work behind `tag`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from bibletensor.corpus.text import Text
from bibletensor.data.streams import TextReader
from bibletensor.formats.conllu import Sentence, add_flat_tree, set_misc, tag_column
from bibletensor.formats.labels import KnownTags
from bibletensor.taggers.model import Model

STREAMED_TOKENS = 50_000  # About this many are tagged at a time.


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
    text = Text.from_sentences([sentence.forms for sentence in sentences])
    rows = [row for sentence in sentences for row in sentence.words]
    if confidence:
        best = model.probabilities(text).max(1)
        tags = best.indices
        for row, probability in zip(rows, best.values.tolist(), strict=True):
            set_misc(row, "Confidence", f"{probability:.2f}")
    else:
        tags = model.tag_ids(text)
    tagset = model.tagset
    column = tag_column(tagset)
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
) -> Iterator[str]:
    """Tag any file that holds text. All that a pipe has brought is given before more is waited for."""
    reader = TextReader(model.tokeniser, model.lexicon, encoding, known=KnownTags(model.tagset))
    for sentences in reader.batches(path, input_format):
        yield from tag_sentences(model, sentences, confidence, heads)
