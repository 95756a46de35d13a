"""A lexicon as LIFT 0.13, the format that FieldWorks imports."""

import uuid

from lxml import etree

from bibletensor.corpus.glosses import Entry, Lexicon
from bibletensor.formats.xml_writing import Element, add_element, serialise

_FIELD_LANGUAGE = "en"
_FIELDS = {"frequency": "How often the word is in the Bible.", "checked": "Whether a person gave the word its tags."}


def format_lift(lexicon: Lexicon) -> bytes:
    """Write an entry for each word, with a sense for each of its tags."""
    root = etree.Element("lift", version="0.13", producer="bibletensor")
    fields = add_element(add_element(root, "header"), "fields")
    for name, description in _FIELDS.items():
        _add_form(add_element(fields, "field", tag=name), _FIELD_LANGUAGE, description)
    for entry in lexicon.entries:
        _add_entry(root, entry, lexicon)
    return serialise(root)


def _add_form(parent: Element, language: str, text: str, name: str = "form") -> None:
    add_element(add_element(parent, name, lang=language), "text", text)


def _guid(*parts: str) -> str:
    """Return an id that is the same in every export, so that a program can tell which entries it has already."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "/".join(["bibletensor", *parts])))


def _add_entry(root: Element, entry: Entry, lexicon: Lexicon) -> None:
    guid = _guid(lexicon.language, entry.word)
    element = add_element(root, "entry", id=f"{entry.word}_{guid}", guid=guid)
    _add_form(add_element(element, "lexical-unit"), lexicon.language, entry.headword)
    _add_form(add_element(element, "field", type="frequency"), _FIELD_LANGUAGE, str(entry.frequency))
    _add_form(add_element(element, "field", type="checked"), _FIELD_LANGUAGE, "yes" if entry.answer else "no")
    for order, tag in enumerate(entry.answer or entry.tags or [""]):
        sense = add_element(element, "sense", id=_guid(guid, tag), order=str(order))
        if tag:
            add_element(sense, "grammatical-info", value=tag)
        for gloss in entry.glosses:
            _add_form(sense, lexicon.gloss_language, gloss, "gloss")
        if entry.example and order == 0:
            example = add_element(sense, "example", source=entry.example.reference)
            _add_form(example, lexicon.language, entry.example.text)
            if entry.example.translation:
                translation = add_element(example, "translation", type="Free translation")
                _add_form(translation, lexicon.gloss_language, entry.example.translation)
