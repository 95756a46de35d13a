"""A small FieldWorks project, which imports and exports by the rules that docs/fieldworks.md lists.

The rules were read in sillsdev/FieldWorks: BIRDInterlinearImporter.cs for texts, and LiftMerger*.cs for lexicons.
"""

import unicodedata
from dataclasses import dataclass, field

from lxml import etree

CATALOGUE = {
    *["adjective", "adposition", "adverb", "connective", "coordinating connective", "subordinating connective"],
    *["determiner", "numeral", "interjection", "noun", "proper noun", "particle", "pronoun", "verb"],
}
AFFIX_MARKS = "-=*~"


@dataclass
class Analysis:
    gloss: str
    is_approved: bool
    category: str | None = None


@dataclass
class Segment:
    reference: str | None = None
    translation: str | None = None
    notes: list = field(default_factory=list)
    tokens: list = field(default_factory=list)  # Each is a form, and the analysis that the text then points at.


@dataclass
class Entry:
    guid: str
    form: str
    morph_type: str
    allomorphs: list
    fields: dict
    senses: list
    note: str | None


@dataclass
class Project:
    wordforms: dict = field(default_factory=dict)
    segments: list = field(default_factory=list)
    entries: list = field(default_factory=list)
    made_up_categories: set = field(default_factory=set)
    custom_fields: dict = field(default_factory=dict)
    lost_fields: set = field(default_factory=set)
    writing_systems: set = field(default_factory=set)

    def category(self, name):
        if name.lower() not in CATALOGUE:
            self.made_up_categories.add(name)
        return name

    def import_text(self, path):
        root = etree.parse(path)
        self.writing_systems |= set(root.xpath("//@lang"))
        for phrase in root.iterfind(".//phrase"):
            segment = Segment(
                reference=phrase.findtext("item[@type='reference-label']"),
                translation=phrase.findtext("item[@type='gls']"),
                notes=phrase.xpath("item[@type='note']/text()"),
            )
            for word in phrase.xpath("words/word[item/@type='txt']"):
                segment.tokens.append(self._import_word(word))
            self.segments.append(segment)

    def _import_word(self, word):
        form = word.findtext("item[@type='txt']")
        status = next(iter(word.xpath("morphemes/@analysisStatus")), "humanApproved")
        glosses = word.xpath("item[@type='gls'][not(@analysisStatus) or @analysisStatus='humanApproved']/text()")
        is_known = form in self.wordforms
        analyses = self.wordforms.setdefault(form, [])
        if not glosses or (is_known and status != "humanApproved"):
            return form, None
        analyses.append(Analysis(glosses[0], is_approved=status != "guess"))
        if status == "guess":
            return form, None
        if category := word.findtext("item[@type='pos']"):  # Its own status is not looked at.
            analyses[-1].category = self.category(category)
        return form, analyses[-1]

    def import_lexicon(self, path):
        root = etree.parse(path)
        self.writing_systems |= set(root.xpath("/lift/entry//@lang"))
        for definition in root.iterfind("header/fields/field"):
            if specification := definition.findtext("form[@lang='qaa-x-spec']/text"):
                self.custom_fields[definition.get("tag")] = specification
        self.entries += map(self._import_entry, root.iterfind("entry"))

    def _fields(self, element, owner):
        fields = {each.get("type"): each.findtext("form/text") for each in element.iterfind("field")}
        kept = {name: text for name, text in fields.items() if f"Class={owner};" in self.custom_fields.get(name, "")}
        self.lost_fields |= fields.keys() - kept.keys()
        return kept

    def _import_entry(self, entry):
        def form_of(element, parent):
            written = element.findtext("form/text")
            bare = written.strip(AFFIX_MARKS)
            declared = parent.xpath("trait[@name='morph-type']/@value")
            return bare, declared[0] if declared else "stem" if bare == written else "affix"

        senses = [
            {
                "category": next(map(self.category, sense.xpath("grammatical-info/@value")), None),
                "gloss": "; ".join(sense.xpath("gloss/text/text()")),
                "fields": self._fields(sense, "LexSense"),
            }
            for sense in entry.iterfind("sense")
        ]
        form, morph_type = form_of(entry.find("lexical-unit"), entry)
        allomorphs = [form_of(variant, variant)[0] for variant in entry.iterfind("variant")]
        fields = self._fields(entry, "LexEntry")
        return Entry(entry.get("guid"), form, morph_type, allomorphs, fields, senses, entry.findtext("note/form/text"))

    def entry(self, form):
        (found,) = [entry for entry in self.entries if form == entry.form or form in entry.allomorphs]
        return found

    def export_lexicon(self, path, language="nl"):
        """Write what the project holds, decomposed as FieldWorks keeps its text."""

        def add(parent, name, language, text, **attributes):
            holder = etree.SubElement(parent, name, attributes) if name != "gloss" else parent
            form = etree.SubElement(holder, "form" if name != "gloss" else name, lang=language)
            etree.SubElement(form, "text").text = unicodedata.normalize("NFD", text)

        root = etree.Element("lift", version="0.13", producer="SIL.FLEx")
        for entry in self.entries:
            element = etree.SubElement(root, "entry", guid=entry.guid)
            add(element, "lexical-unit", language, entry.form)
            etree.SubElement(element, "trait", name="morph-type", value=entry.morph_type)
            for allomorph in entry.allomorphs:
                add(element, "variant", language, allomorph)
            for name, text in entry.fields.items():
                add(element, "field", "en", text, type=name)
            for sense in entry.senses:
                sense_element = etree.SubElement(element, "sense")
                if sense["category"]:
                    etree.SubElement(sense_element, "grammatical-info", value=sense["category"])
                if sense["gloss"]:
                    add(sense_element, "gloss", "en", sense["gloss"])
                for name, text in sense["fields"].items():
                    add(sense_element, "field", "en", text, type=name)
        etree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
