"""`bibletensor correct`: a new model from an old one and a person's answers."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import combinations
from pathlib import Path

from bibletensor.commands.edits import read_corrections
from bibletensor.commands.messages import tell
from bibletensor.corpus.answers import Answers
from bibletensor.corpus.glosses import is_word
from bibletensor.data.texts import learn_splitting
from bibletensor.errors import UserError
from bibletensor.runtime.files import describe
from bibletensor.taggers.correction.validation import Validation, validate
from bibletensor.taggers.model import Model

LEAST_JUDGED_WORDS = 5
LEAST_KNOWN_SHARE = 0.3  # Of the words that a sheet asks about, the language's own Bible has far more than this.
MOST_SLIPS = 2  # A tag that is used more often than this was meant.
LEAST_LIKENESS = 0.75


def correct(model: Model, *files: str | os.PathLike[str], encoding: str | None = None, own_tags: bool = False) -> Model:
    """Return a model that has also learned from sheets, word lists, tagged sentences and edited exports.

    With `own_tags`, any tag that the model lacks is a category of the user's own.
    """
    paths = list(map(Path, files))
    answers, edits = read_corrections(paths, model, encoding, own_tags)
    model = replace(model, edits=edits)
    if not any(answers):
        return model
    has_new_tags = not set(answers.used_tags()) <= set(model.tagset)
    if not model.gives_confidence and (answers.sentences or has_new_tags):
        cure = "Train with tagger=stacked" if has_new_tags else "Train again with data.labelled=FILE"
        raise UserError(
            f"A {model.tagger.kind} model takes answers for words in its tags, but can learn nothing else once it is "
            f"trained. {cure}."
        )
    _note_other_language(model, answers, paths)
    corrected = replace(model, tokeniser=learn_splitting(model.tokeniser, paths, encoding)).corrected(answers)
    for slip, meant in likely_slips(corrected.given, corrected.tagset, set(answers.used_tags()) - set(model.tagset)):
        tell(f"'{slip}' and '{meant}' are now two tags. If one is a slip for the other, mend it and correct again.")
    return corrected


def cross_validate(model: Model) -> Validation | None:
    """Estimate a corrected model's accuracy from its own answers. Return None if it has too few."""
    if model.correction is None or not model.gives_confidence:
        return None
    return validate(model.base_tagger, model.given, model.correction.mapping)


def _note_other_language(model: Model, answers: Answers, paths: list[Path]) -> None:
    key = model.tokeniser.key
    tokens = [*answers.words, *(word for sentence in answers.sentences for word, _ in sentence)]
    words = [key(word) for word in tokens if is_word(word)]
    known = set(map(key, model.dictionary.words))
    found = sum(word in known for word in words)
    if len(words) >= LEAST_JUDGED_WORDS and found < LEAST_KNOWN_SHARE * len(words):
        tell(
            f"{', '.join(map(describe, paths))}: the {model.language} model's text has only {found:,} of these "
            f"{len(words):,} words. Check that they are not of another language."
        )


def likely_slips(answers: Answers, tagset: Iterable[str], new_tags: set[str]) -> Iterator[tuple[str, str]]:
    """Pair a new tag with another that differs only in case and signs or, if the new one is rare, by a letter or so."""
    counts = Counter(tag for tags in answers.words.values() for tag in tags)
    counts.update(tag for sentence in answers.sentences for _, tag in sentence if tag)
    letters = {tag: "".join(filter(str.isalnum, tag.upper())) for tag in tagset}
    by_trust = sorted(letters, key=lambda tag: (tag not in new_tags, counts[tag]))
    for slip, meant in combinations(by_trust, 2):
        if slip not in new_tags or slip in answers.tags or not letters[slip]:
            continue
        is_alike = SequenceMatcher(None, letters[slip], letters[meant]).ratio() >= LEAST_LIKENESS
        if letters[slip] == letters[meant] or (is_alike and counts[slip] <= MOST_SLIPS):
            yield slip, meant
