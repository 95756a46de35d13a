"""`bibletensor correct`: a new model from an old one and a person's answers."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.text import Text
from bibletensor.data.texts import learn_splitting, read_labelled
from bibletensor.errors import UserError
from bibletensor.taggers.model import Model

MOST_COMPARED_WORDS = 20_000
MOST_ENCODED_WORDS = 1000  # A model with an encoder is far slower, so fewer of its words are compared.


class Change(NamedTuple):
    """A word that two models tag differently when it stands alone."""

    word: str
    before: str
    after: str


class Changes(NamedTuple):
    """What a round of answers changed."""

    new_words: int  # This many words have a new answer.
    new_sentences: int
    answered: list[Change]
    others: Counter[tuple[str, str]]  # The Bible's other words are counted by their tags before and after.


def correct(model: Model, *files: str | os.PathLike[str], encoding: str | None = None) -> Model:
    """Return a model that has also learned from review sheets, word lists and tagged sentences."""
    paths = list(map(Path, files))
    answers = read_labelled(paths, model.tagset, encoding)
    if answers.sentences and not model.gives_confidence:
        raise UserError(
            f"A {model.tagger.kind} model takes answers for words, but cannot learn from sentences once it is trained. "
            "Train again with data.labelled=FILE."
        )
    return replace(model, tokeniser=learn_splitting(model.tokeniser, paths, encoding)).corrected(answers)


def compare(before: Model, after: Model) -> Changes:
    """Find what changed, for the newly answered words and for the commonest words of the Bible."""
    answered = [word for word, tags in after.answers.items() if before.answers.get(word) != tags]
    most = MOST_COMPARED_WORDS if before.encoder is None else MOST_ENCODED_WORDS
    ranked = before.dictionary.weights.sum(1).argsort(descending=True, stable=True)[:most]
    known = [before.dictionary.words[word] for word in ranked.tolist()]
    others = _changed([word for word in known if word.lower() not in after.answers], before, after)
    earlier_sentences = set(map(tuple, before.labelled))
    return Changes(
        new_words=len(answered),
        new_sentences=sum(tuple(sentence) not in earlier_sentences for sentence in after.labelled),
        answered=_changed(answered, before, after),
        others=Counter((change.before, change.after) for change in others),
    )


def _changed(words: Sequence[str], before: Model, after: Model) -> list[Change]:
    text = Text.from_sentences([word] for word in words)
    rows = zip(words, before.tag_ids(text).tolist(), after.tag_ids(text).tolist(), strict=True)
    return [Change(word, before.tagset[old], after.tagset[new]) for word, old, new in rows if old != new]
