"""A FLExText document as FieldWorks, ELAN or this package wrote it, and what a person approved in it."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.edits import ANY, EditedGloss
from bibletensor.corpus.glosses import GLOSS, HEADWORD, TAG
from bibletensor.formats.edits import EXPORTED, CheckCode, HandedBack, tidy
from bibletensor.formats.xml_writing import Element, read_root

APPROVED = "humanApproved"  # An item with no status has this one.
STATUS = "analysisStatus"

_STEM_TYPES = (None, "stem", "root", "bound stem", "bound root", "particle")
_BOUND_MARK = "*"  # FieldWorks writes this before a bound stem.


class Analysis(NamedTuple):
    """What a person said of one token. A part that they did not give is empty."""

    glosses: dict[str, str]  # These are by language.
    category: str
    headword: str


class Word(NamedTuple):
    """A word or a punctuation mark of a phrase."""

    element: Element
    form: str
    analysis: Analysis


class Phrase(NamedTuple):
    """A segment of a text."""

    element: Element
    reference: str
    text: str  # It is empty where only the words are given.
    words: list[Word]
    translations: dict[str, str]  # These are by language.


class FlexText(NamedTuple):
    """A whole document."""

    root: Element
    language: str | None  # This is the BCP 47 tag of its words.
    phrases: list[Phrase]


def read_flextext(path: Path, encoding: str | None = None) -> FlexText:
    """Read every text of a document."""
    root = read_root(path, "document", encoding)
    phrases = [_read_phrase(phrase) for phrase in root.iterfind("interlinear-text/paragraphs/paragraph/phrases/*")]
    first = root.find(".//item[@type='txt']")
    return FlexText(root, None if first is None else first.get("lang"), phrases)


def read_flextext_edits(path: Path, encoding: str | None = None) -> HandedBack:
    """Gather each word's approved glosses, the commonest first, and make a sentence of a phrase with approved tags."""
    found = HandedBack()
    glosses = Counter[tuple[str, str, str]]()
    for phrase in read_flextext(path, encoding).phrases:
        for _, form, analysis in phrase.words:
            glosses.update((form, language, text) for language, text in analysis.glosses.items())
            if analysis.headword:
                found.headwords[form] = analysis.headword
        if any(word.analysis.category for word in phrase.words):
            found.sentences.append([(word.form, word.analysis.category or None) for word in phrase.words])
    for (form, language, text), _ in glosses.most_common():
        found.add_gloss(form, EditedGloss(text, language))
    return found


def item_text(item: Element) -> str:
    """Return an item's text, which may be in several runs."""
    runs = item.findall("run")
    return tidy("".join(run.text or "" for run in runs) if runs else item.text or "")


def _items(parent: Element, *kinds: str) -> list[Element]:
    return [item for item in parent.iterchildren("item") if item.get("type") in kinds and item_text(item)]


def _first_text(parent: Element, *kinds: str) -> str:
    return next(map(item_text, _items(parent, *kinds)), "")


def _language(item: Element) -> str:
    return item.get("lang", ANY).partition("-")[0]


def _read_phrase(phrase: Element) -> Phrase:
    words = [
        Word(word, form, _read_analysis(word))
        for word in phrase.iterfind("words/word")
        if (form := _first_text(word, "txt", "punct"))
    ]
    translations = {_language(item): item_text(item) for item in _items(phrase, "gls")}
    return Phrase(
        phrase, _first_text(phrase, "reference-label", "segnum"), _first_text(phrase, "txt"), words, translations
    )


def _read_analysis(word: Element) -> Analysis:
    """A word that still has its check code has not been through FieldWorks, so its status may not have been kept up."""
    morphemes = word.find("morphemes")
    word_status = None if morphemes is None else morphemes.get(STATUS)
    code = CheckCode.parse(_first_text(word, EXPORTED))

    def is_given(item: Element, part: str) -> bool:
        status = item.get(STATUS, word_status)
        if code is None:
            return status in (None, APPROVED)
        return APPROVED in (status, word_status) or not code.fits(part, item_text(item))

    stems = [morph for morph in word.iterfind("morphemes/morph") if morph.get("type") in _STEM_TYPES]
    headwords = [item for item in _items(stems[0], "cf") if is_given(item, HEADWORD)] if len(stems) == 1 else []
    return Analysis(
        glosses={_language(item): item_text(item) for item in _items(word, "gls") if is_given(item, GLOSS)},
        category=next((item_text(item) for item in _items(word, "pos") if is_given(item, TAG)), ""),
        headword=item_text(headwords[0]).removeprefix(_BOUND_MARK) if headwords else "",
    )
