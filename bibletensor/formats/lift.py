"""A lexicon as LIFT 0.13, written so that FieldWorks' importer keeps all of it. `lift_edits` reads it back."""

import uuid
from collections.abc import Iterable

from lxml import etree

from bibletensor.corpus.glosses import GLOSS, HEADWORD, TAG, Lexeme, Lexicon, Sense
from bibletensor.formats.categories import category_of
from bibletensor.formats.edits import CHECKED, EXPORTED, check_code, format_checked
from bibletensor.formats.xml_writing import Element, add_element, serialise

FREQUENCY = "frequency"
SENSE_CHECKED = f"sense {CHECKED}"
SENSE_EXPORTED = f"sense {EXPORTED}"
AFFIX_MARKS = "-=*~"  # FieldWorks strips these from the ends of a form, whatever its type.

_FIELD_LANGUAGE = "en"
_SPECIFICATION_LANGUAGE = "qaa-x-spec"  # FieldWorks makes a custom field only if a form in this "language" declares it.
_CODE_DESCRIPTION = "By this code bibletensor finds what was edited. Leave it as it is."
_FIELDS = {
    FREQUENCY: ("LexEntry", "How often the word's forms are in the Bible."),
    CHECKED: ("LexEntry", "What a person gave. All else is a program's guess."),
    EXPORTED: ("LexEntry", _CODE_DESCRIPTION),
    SENSE_CHECKED: ("LexSense", "What a person gave. Type gloss or tag to confirm a guess."),
    SENSE_EXPORTED: ("LexSense", _CODE_DESCRIPTION),
}


def format_lift(lexicon: Lexicon) -> bytes:
    """Write an entry for each lexeme, with its other forms as allomorphs."""
    root = etree.Element("lift", version="0.13", producer="bibletensor")
    fields = add_element(add_element(root, "header"), "fields")
    for name, (owner, description) in _FIELDS.items():
        definition = add_element(fields, "field", tag=name)
        _add_form(definition, _FIELD_LANGUAGE, description)
        _add_form(definition, _SPECIFICATION_LANGUAGE, f"Class={owner}; Type=String; WsSelector=kwsAnal")
    for lexeme in lexicon.lexemes:
        _add_entry(root, lexeme, lexicon)
    return serialise(root)


def list_categories(categories: Iterable[str]) -> str:
    """Write an entry's categories for its check code, in which their order and their capitals do not count."""
    return ", ".join(sorted({category.casefold() for category in categories if category}))


def _add_form(parent: Element, language: str, text: str, name: str = "form") -> None:
    add_element(add_element(parent, name, lang=language), "text", text)


def _add_field(parent: Element, name: str, text: str) -> None:
    _add_form(add_element(parent, "field", type=name), _FIELD_LANGUAGE, text)


def _mark_as_stem(parent: Element) -> None:
    """Without this trait, a word that starts or ends with a hyphen is taken for an affix."""
    add_element(parent, "trait", name="morph-type", value="stem")


def _guid(*parts: str) -> str:
    """Return an id that is the same in every export, so that a program can tell which entries it has already."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "/".join(["bibletensor", *parts])))


def _add_entry(root: Element, lexeme: Lexeme, lexicon: Lexicon) -> None:
    guid = _guid(lexicon.language.partition("-")[0], lexeme.key)
    entry = add_element(root, "entry", id=f"{lexeme.key}_{guid}", guid=guid)
    _add_form(add_element(entry, "lexical-unit"), lexicon.language, lexeme.headword)
    _mark_as_stem(entry)
    forms = [form.spelling for form in lexeme.forms]
    for form in forms:
        if form != lexeme.headword:
            variant = add_element(entry, "variant")
            _add_form(variant, lexicon.language, form)
            _mark_as_stem(variant)
    if marked := [form for form in dict.fromkeys([lexeme.headword, *forms]) if form != form.strip(AFFIX_MARKS)]:
        _add_form(add_element(entry, "note"), _FIELD_LANGUAGE, f"Written in full: {', '.join(marked)}")

    checked = format_checked(lexeme.checked)
    values = [
        (HEADWORD, lexeme.headword),
        (HEADWORD, lexeme.headword.strip(AFFIX_MARKS)),
        (TAG, list_categories(category_of(sense.tag) for sense in lexeme.senses)),
        *((CHECKED, part) for part in lexeme.checked),
    ]
    _add_field(entry, FREQUENCY, str(sum(form.frequency for form in lexeme.forms)))
    _add_field(entry, CHECKED, checked)
    _add_field(entry, EXPORTED, check_code(lexicon.gloss_language, values, forms))
    for order, sense in enumerate(lexeme.senses):
        is_first_with_tag = all(earlier.tag != sense.tag for earlier in lexeme.senses[:order])
        sense_id = _guid(guid, sense.tag) if is_first_with_tag else _guid(guid, sense.tag, sense.forms[0])
        _fill_sense(add_element(entry, "sense", id=sense_id, order=str(order)), sense, lexicon)


def _fill_sense(element: Element, sense: Sense, lexicon: Lexicon) -> None:
    """A sense has one gloss in a language, so the runners-up are in its definition."""
    if category := category_of(sense.tag):
        add_element(element, "grammatical-info", value=category)
    gloss = sense.glosses[0] if sense.glosses else ""
    if gloss:
        _add_form(element, lexicon.gloss_language, gloss, "gloss")
    if len(sense.glosses) > 1:
        _add_form(add_element(element, "definition"), lexicon.gloss_language, "; ".join(sense.glosses))
    if sense.example:
        example = add_element(element, "example", source=sense.example.reference)
        _add_form(example, lexicon.language, sense.example.text)
        if sense.example.translation:
            translation = add_element(example, "translation", type="Free translation")
            _add_form(translation, lexicon.gloss_language, sense.example.translation)
    values = [(GLOSS, gloss), *((CHECKED, part) for part in sense.checked)]
    _add_field(element, SENSE_CHECKED, format_checked(sense.checked))
    _add_field(element, SENSE_EXPORTED, check_code(lexicon.gloss_language, values, sense.forms))
