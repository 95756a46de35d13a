"""The work behind `evaluate` and `tag`."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path

from bibletensor.corpus.tagsets import TAGSETS, class_names, conversion
from bibletensor.corpus.text import Text
from bibletensor.errors import UserError
from bibletensor.evaluation.dictionaries import score_dictionary
from bibletensor.evaluation.scores import Scores, score_model
from bibletensor.formats.conllu import Sentence, new_sentence, read_conllu, set_misc, starts_conllu, tag_column
from bibletensor.formats.dictionaries import read_dictionary
from bibletensor.formats.files import describe, read_lines
from bibletensor.formats.tagged import as_tagged, read_tagged
from bibletensor.pipeline.texts import read_text
from bibletensor.taggers.model import Model

STREAMED_TOKENS = 50_000  # tagged at a time


def evaluate(model: Model, gold: str | os.PathLike[str]) -> Scores:
    """Score a model on a tagged file, with the file's own tokenisation."""
    tagset = next((tags for tags in TAGSETS.values() if model.tagset == class_names(tags)), model.tagset)
    path, known = Path(gold), conversion(tagset)
    sentences = [
        [(word, tag and known.get(tag, tag)) for word, tag in pairs] for pairs in read_tagged(path, expected=known)
    ]
    tags = Counter(tag for pairs in sentences for _, tag in pairs if tag)
    foreign = sorted(tags.keys() - known.values())
    if not tags:
        raise UserError(f"{describe(path)} holds no tagged sentences. Give CoNLL-U or word<TAB>tag lines.")
    if foreign and (tagset in TAGSETS.values() or 2 * sum(map(tags.__getitem__, foreign)) > tags.total()):
        raise UserError(
            f"{describe(path)} has tags that the model lacks: {' '.join(foreign[:10])}. "
            f"Convert them to the model's: {' '.join(tagset)}."
        )
    return score_model(model, as_tagged(sentences, (*tagset, *foreign)))


def evaluate_dictionary(
    model: Model, dictionary: str | os.PathLike[str], text: str | os.PathLike[str] | None = None
) -> Scores:
    """Compare a model's dictionary with another, and count a token of `text` right if that one lists its tag."""
    if not (entries := read_dictionary(Path(dictionary))):
        raise UserError(f"{dictionary} lists no words. Give word<TAB>tag lines or Wiktextract's JSON Lines.")
    return score_dictionary(model, entries, None if text is None else read_text(Path(text), model.tokeniser))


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
