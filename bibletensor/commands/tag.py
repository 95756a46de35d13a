"""The work behind `tag`."""

from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path

from bibletensor.corpus.text import Text
from bibletensor.formats.conllu import Sentence, new_sentence, read_conllu, set_misc, starts_conllu, tag_column
from bibletensor.runtime.files import read_lines
from bibletensor.taggers.model import Model

STREAMED_TOKENS = 50_000  # tagged at a time


def _read_sentences(model: Model, path: Path, input_format: str) -> Iterator[Sentence]:
    lines: Iterator[tuple[int, str]] = read_lines(path, megabytes=None)
    if input_format == "auto":
        opening = []
        for number, line in lines:
            opening.append((number, line))
            if line.strip() and not line.lstrip().startswith("#"):
                break
        input_format = "conllu" if opening and starts_conllu(opening[-1][1]) else "text"
        lines = chain(opening, lines)
    if input_format == "conllu":
        return read_conllu(path, lines)
    numbers = count(1)
    return (new_sentence(str(next(numbers)), *found) for _, line in lines for found in model.tokeniser.sentences(line))


def _batches(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    batch, size = [], 0
    for sentence in sentences:
        batch.append(sentence)
        size += len(sentence.words)
        if size >= STREAMED_TOKENS:
            yield batch
            batch, size = [], 0
    yield batch


def tag_sentences(model: Model, sentences: Iterable[Sentence], confidence: bool = False) -> Iterator[str]:
    """CoNLL-U, a piece at a time, so that memory does not grow with the input."""
    column = tag_column(model.tagset)
    for batch in _batches(sentences):
        text = Text.from_sentences([sentence.forms for sentence in batch])
        rows = list(chain.from_iterable(sentence.words for sentence in batch))
        if confidence:
            sureness, tags = model.probabilities(text).max(1)
            for row, value in zip(rows, sureness.tolist(), strict=True):
                set_misc(row, "Confidence", f"{value:.2f}")
        else:
            tags = model.tag_ids(text)
        for row, tag in zip(rows, tags.tolist(), strict=True):
            row[column] = model.tagset[tag]
        yield "".join(map(str, batch))


def tag_file(model: Model, path: Path, input_format: str = "auto", confidence: bool = False) -> Iterator[str]:
    """Of raw text or CoNLL-U."""
    return tag_sentences(model, _read_sentences(model, path, input_format), confidence)
