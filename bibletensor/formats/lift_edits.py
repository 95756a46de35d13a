"""What a person gave in a LIFT lexicon: their changes to exported entries, and all of any entry of their own."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.edits import ANY, EditedGloss
from bibletensor.corpus.glosses import GLOSS, HEADWORD, TAG
from bibletensor.formats.edits import CHECKED, EXPORTED, CheckCode, HandedBack, damaged_code, parse_checked, tidy
from bibletensor.formats.lift import AFFIX_MARKS, FREQUENCY, SENSE_CHECKED, SENSE_EXPORTED, list_categories
from bibletensor.formats.xml_writing import Element, read_root
from bibletensor.runtime.files import error_at

_AFFIX_TYPES = ("fix", "clitic")  # FieldWorks' names for morphemes that are no words end in these.


class _Sense(NamedTuple):
    category: str
    glosses: dict[str, str]  # These are by language, and only those that a person gave.
    forms: list[str]  # A sense that a person added has none.
    confirms_tag: bool


def read_lift_edits(path: Path, encoding: str | None = None) -> HandedBack:
    """Read a lexicon that was exported here, or made in FieldWorks, or both."""
    entries = [entry for entry in read_root(path, "lift", encoding).iterfind("entry") if not entry.get("dateDeleted")]
    languages = Counter(form.get("lang") for entry in entries for form in entry.iterfind("lexical-unit/form"))
    found = HandedBack()
    uncoded = 0
    for entry in entries:
        code = _code(path, entry, EXPORTED)
        if code is None and _field(entry, FREQUENCY) and _field(entry, CHECKED):
            uncoded += 1
        elif not _is_affix(entry):
            _read_entry(path, entry, code, max(languages, key=languages.__getitem__, default=None), found)
    if uncoded:
        found.notes.append(
            f"{uncoded:,} exported entries were not read: without the field '{EXPORTED}', an edit cannot be told from "
            "a guess. Make the edits in a new export."
        )
    return found


def _text(element: Element | None) -> str:
    return "" if element is None else tidy("".join(map(str, element.itertext())))


def _spelling(element: Element | None, language: str | None) -> str:
    forms = [] if element is None else element.findall("form")
    return next((_text(form.find("text")) for form in forms if form.get("lang") == language), "")


def _field(element: Element, name: str) -> str:
    return _text(element.find(f"field[@type='{name}']/form/text"))


def _code(path: Path, element: Element, name: str) -> CheckCode | None:
    written = _field(element, name)
    code = CheckCode.parse(written)
    if written and code is None:
        raise error_at(path, element.sourceline, damaged_code(written))  # type: ignore[arg-type]
    return code


def _confirmed(element: Element, name: str, code: CheckCode | None) -> list[str]:
    """Return the parts that a person has added to the field that says what was checked."""
    return [part for part in parse_checked(_field(element, name)) if not (code and code.fits(CHECKED, part))]


def _is_affix(entry: Element) -> bool:
    traits = entry.iterfind("trait[@name='morph-type']")
    return any(trait.get("value", "").endswith(_AFFIX_TYPES) for trait in traits)


def _read_entry(path: Path, entry: Element, code: CheckCode | None, language: str | None, found: HandedBack) -> None:
    lexeme_form = _spelling(entry.find("lexical-unit"), language)
    headword = _spelling(entry.find("citation"), language) or lexeme_form
    variants = list(filter(None, (_spelling(variant, language) for variant in entry.iterfind("variant"))))
    if not headword:
        return
    if code is None:
        forms = list(dict.fromkeys(filter(None, [headword, lexeme_form, *variants])))
        if len(forms) > 1:
            found.headwords |= dict.fromkeys(forms, headword)
    else:
        is_given = not code.fits(HEADWORD, headword) or HEADWORD in _confirmed(entry, CHECKED, code)
        forms = _read_forms(code, headword, [lexeme_form, *variants], is_given, found)

    senses = [_read_sense(path, sense) for sense in entry.iter("sense", "subsense")]
    categories = [sense.category for sense in senses if sense.category]
    is_changed = code is None or not code.fits(TAG, list_categories(categories))
    if categories and (is_changed or any(sense.confirms_tag for sense in senses)):
        for form in forms:
            found.categories.setdefault(form, []).extend(categories)
    _add_glosses(senses, forms, found)


def _read_forms(code: CheckCode, headword: str, present: list[str], is_given: bool, found: HandedBack) -> list[str]:
    """Compare an entry's forms with those that were exported, and return those that it has now."""
    in_full = {form.strip(AFFIX_MARKS): form for form in code.forms} | {form: form for form in code.forms}
    present = [in_full.get(form, form) for form in present]
    headword = headword if is_given else in_full.get(headword, headword)
    kept = [form for form in code.forms if form in present or code.fits(HEADWORD, form)]
    added = [form for form in present[1:] if form not in code.forms and form != headword]
    for form in code.forms:
        if form not in kept:
            found.headwords.setdefault(form, form)  # An entry that took the form over counts instead.
    found.headwords |= dict.fromkeys(kept + added if is_given else added, headword)
    return kept + added


def _read_sense(path: Path, sense: Element) -> _Sense:
    code = _code(path, sense, SENSE_EXPORTED)
    confirmed = _confirmed(sense, SENSE_CHECKED, code)
    written: dict[str, list[str]] = {code.language: []} if code else {}
    for gloss in sense.iterfind("gloss"):
        if text := _text(gloss.find("text")):
            written.setdefault(gloss.get("lang", ANY).partition("-")[0], []).append(text)
    glosses = {language: "; ".join(texts) for language, texts in written.items()}
    if code and code.fits(GLOSS, glosses[code.language]) and GLOSS not in confirmed:
        del glosses[code.language]
    information = sense.find("grammatical-info")
    category = "" if information is None else tidy(information.get("value", ""))
    return _Sense(category, glosses, code.forms if code else [], TAG in confirmed)


def _add_glosses(senses: list[_Sense], forms: list[str], found: HandedBack) -> None:
    """Give each sense's glosses to its forms. A form that has other senses too gets them only with this one's tag.

    The first sense takes the forms that no other has. One that a person added takes them all, unless it is a further
    meaning in a category that the entry had: nothing shows which forms have that, so it goes to the first.
    """
    listed = {form for sense in senses for form in sense.forms}
    exported_categories = {sense.category for sense in senses if sense.forms}

    def forms_of(sense: _Sense) -> list[str]:
        if not sense.forms:
            return forms[:1] if sense.category in exported_categories else forms
        return [form for form in forms if form in sense.forms or (sense is senses[0] and form not in listed)]

    members = list(map(forms_of, senses))
    sense_counts = Counter(form for found_forms in members for form in found_forms)
    for sense, sense_forms in zip(senses, members, strict=True):
        for form in sense_forms:
            for language, text in sense.glosses.items():
                found.add_gloss(form, EditedGloss(text, language, sense.category if sense_counts[form] > 1 else ANY))
