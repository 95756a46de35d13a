"""What a lexicon, an interlinear or a review sheet is made from: two Bibles, and usually a tagger."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import langcodes
import torch

from bibletensor.commands.messages import tell
from bibletensor.corpus.references import select_books
from bibletensor.data.bibles import find_bibles
from bibletensor.data.languages import is_code, leading_code, matching_key, three_letters
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.stored_run import StoredRun
from bibletensor.runtime.cache import Cache
from bibletensor.taggers.model import Model

USUAL_GLOSS_LANGUAGE = "eng"
UNLISTED_LANGUAGE = "qaa"  # This is the tag that FieldWorks gives a language without a code.


class NamedBible(NamedTuple):
    """A Bible's files, and its name: a language's code, which a hyphen and a title may follow."""

    name: str
    files: BibleFiles

    @property
    def tag(self) -> str:
        """The BCP 47 tag that other programs expect: a project's own, or one such as `en` for `eng-WEB`."""
        code = self.name.partition("-")[0]
        declared, *subtags = (self.files.language_tag() or "").split("-")
        if is_code(code) and matching_key(code) != matching_key(declared):  # The user has named another language.
            return _shortest(code)
        return "-".join([_shortest(declared), *subtags]) if declared else UNLISTED_LANGUAGE


def _shortest(code: str) -> str:
    """Return a language's code of two letters if it has one, and never that of its macrolanguage."""
    shortest = langcodes.standardize_tag(code) if is_code(code) else code
    return shortest if three_letters(shortest) == code else code


@dataclass(frozen=True)
class GlossInputs:
    """Two Bibles, and the tagger of the first if there is one."""

    bible: NamedBible
    gloss_bible: NamedBible
    books: list[int]
    model: Model | None
    cache: Cache
    other_files: tuple[Path, ...] = ()  # These are the run's and the model's.

    def files(self) -> list[Path]:
        """List every file that is read, so that no output replaces one."""
        return [*self.bible.files.inputs(), *self.gloss_bible.files.inputs(), *self.other_files]


def load_other_model(model: Model | str | os.PathLike[str], name: str, device: torch.device) -> Model:
    """Open a model that is to tag the Bible of this name, and say so if it was trained for another language."""
    loaded = model if isinstance(model, Model) else Model.load(model, device)
    codes = [leading_code(loaded.language), leading_code(name)]  # A model of `bhmm` names none.
    if len({matching_key(code) for code in codes if code}) > 1:
        subject = "The model" if loaded is model else model
        tell(f"{subject} is a tagger for {loaded.language}, and not for {name}. Check --model.")
    return loaded


def is_run(place: Path) -> bool:
    """Say whether a path is a run's folder, and not a Bible."""
    return (place / "metrics.json").exists()


def find_gloss_inputs(
    place: Path,
    language: str | None,
    gloss: str | None,
    model: Model | str | os.PathLike[str] | None,
    device: torch.device,
    encoding: str | None = None,
) -> GlossInputs:
    """Open a language of the run at `place`, or the Bible there. `gloss` is another of the run's, or a Bible's path."""
    if not place.exists():
        raise UserError(f"{place} is not a folder or a file. Give a run's out folder, or a Bible.")
    model_files = () if model is None or isinstance(model, Model) else (Path(model),)
    if not is_run(place):
        if gloss is None:
            raise UserError(f"{place} is not a run. If it is a Bible, add --gloss OTHER_BIBLE to gloss its words from.")
        bible = _bible_at(place, encoding)
        bible = NamedBible(language or bible.name, bible.files)
        tagger = None if model is None else load_other_model(model, bible.name, device)
        other = _bible_at(Path(gloss), encoding)
        return GlossInputs(bible, other, select_books("all"), tagger, Cache(None, device), model_files)

    run = StoredRun(place, device)
    if language is None:
        raise UserError(f"Name one of the languages of {place}: {' '.join(run.metrics['data'])}.")
    bible = NamedBible(language, run.files(language))
    other = _gloss_bible(run, language, gloss, encoding)
    tagger = run.model(language) if model is None else load_other_model(model, language, device)
    return GlossInputs(bible, other, run.books, tagger, run.cache, (*run.inputs(), *model_files))


def _bible_at(place: Path, encoding: str | None) -> NamedBible:
    if not place.exists():
        raise UserError(f"{place} is not a folder or a file. Give the path of a Bible.")
    found = find_bibles([place], encoding).bibles
    if len(found) > 1:
        raise UserError(f"{place} holds {len(found)} Bibles. Give the file or folder of one.")
    name, bible = found.popitem()
    return NamedBible(name, bible.files)


def _gloss_bible(run: StoredRun, language: str, gloss: str | None, encoding: str | None) -> NamedBible:
    """Find the Bible that was asked for. By default it is the run's English one, or else its longest source."""
    described = run.metrics["data"]
    others = [name for name in described if name != language]
    if gloss is None and others:
        sources = run.metrics.get("supervised", {})
        gloss = max(others, key=lambda name: (name == USUAL_GLOSS_LANGUAGE, name in sources, described[name]["verses"]))
    for name in others:
        if gloss and matching_key(name) == matching_key(gloss):
            name = gloss if gloss in others else name
            return NamedBible(name, run.files(name))
    if gloss and gloss != language and Path(gloss).exists():
        return _bible_at(Path(gloss), encoding)
    raise UserError(f"--gloss takes the path of a Bible, or another language of {run.folder}: {' '.join(others)}.")
