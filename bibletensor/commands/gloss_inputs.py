"""What a lexicon, an interlinear or a review sheet is made from: two Bibles, and usually a tagger."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import langcodes
import torch

from bibletensor.corpus.references import select_books
from bibletensor.data.bibles import find_bibles
from bibletensor.data.languages import matching_key, three_letters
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
        """The BCP 47 tag that other programs expect, such as `en` for `eng-WEB`."""
        code = self.name.partition("-")[0]
        if len(code) <= len(UNLISTED_LANGUAGE) and langcodes.tag_is_valid(code):
            shortest = langcodes.standardize_tag(code)
            return shortest if three_letters(shortest) == code else code
        return UNLISTED_LANGUAGE


@dataclass(frozen=True)
class GlossInputs:
    """Two Bibles, and the tagger of the first if there is one."""

    bible: NamedBible
    gloss_bible: NamedBible
    books: list[int]
    model: Model | None
    cache: Cache


def is_run(place: Path) -> bool:
    """Say whether a path is a run's folder, and not a Bible."""
    return (place / "metrics.json").exists()


def find_gloss_inputs(
    place: Path,
    language: str | None,
    gloss: str | None,
    model_path: Path | None,
    device: torch.device,
    encoding: str | None = None,
) -> GlossInputs:
    """Open a language of the run at `place`, or the Bible there. `gloss` is another of the run's, or a Bible's path."""
    if not place.exists():
        raise UserError(f"{place} is not a folder or a file. Give a run's out folder, or a Bible.")
    model = Model.load(model_path, device) if model_path else None
    if not is_run(place):
        if gloss is None:
            raise UserError(f"{place} is not a run. If it is a Bible, add --gloss OTHER_BIBLE to gloss its words from.")
        bible = _bible_at(place, encoding)
        bible = NamedBible(language or bible.name, bible.files)
        return GlossInputs(bible, _bible_at(Path(gloss), encoding), select_books("all"), model, Cache(None, device))

    run = StoredRun(place, device)
    if language is None:
        raise UserError(f"Name one of the languages of {place}: {' '.join(run.metrics['data'])}.")
    bible = NamedBible(language, run.files(language))
    return GlossInputs(
        bible, _gloss_bible(run, language, gloss, encoding), run.books, model or run.model(language), run.cache
    )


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
