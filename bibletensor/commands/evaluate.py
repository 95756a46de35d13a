"""The work behind `evaluate`."""

import os
from collections import Counter
from pathlib import Path

from bibletensor.corpus.tagsets import TAGSETS, class_names, conversion
from bibletensor.data.texts import read_text
from bibletensor.errors import UserError
from bibletensor.evaluation.dictionaries import score_dictionary
from bibletensor.evaluation.scores import Scores, score_model
from bibletensor.formats.dictionaries import read_dictionary
from bibletensor.formats.tagged import as_tagged, read_tagged
from bibletensor.runtime.files import describe
from bibletensor.taggers.model import Model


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
