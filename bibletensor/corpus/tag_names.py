"""The tags in plain words: what a sheet explains to a speaker, and what a speaker may write for a tag."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bibletensor.corpus.answers import OwnTag
from bibletensor.corpus.tagsets import UD, UD_TO_UNIVERSAL, UNIVERSAL


class TagDescription(NamedTuple):
    """A tag, explained for someone who is no linguist."""

    name: str
    meaning: str
    examples: str  # These are English words.


_UD_DESCRIPTIONS = {
    "NOUN": TagDescription("noun", "A person, thing, place or idea.", "child, boat, river, joy"),
    "PROPN": TagDescription("name", "The name of one person or place.", "Peter, Galilee"),
    "VERB": TagDescription("verb", "An action or a state: what someone does, or what happens.", "go, ate, knows"),
    "AUX": TagDescription(
        "helping verb",
        "Gives a verb its time or mood, or joins a subject to what it is. It need not look like a verb.",
        "will (go), has (gone), must, is (tall)",
    ),
    "ADJ": TagDescription("adjective", "Says what a noun is like.", "big, old, red, first"),
    "ADV": TagDescription("adverb", "Says how, when, where or how much.", "quickly, now, here, very, why"),
    "PRON": TagDescription("pronoun", "Stands alone in place of a noun.", "I, them, who, something"),
    "DET": TagDescription("determiner", "Goes with a noun, and says which one or ones.", "the, a, this (man), every"),
    "NUM": TagDescription("number", "Counts, in letters or in digits.", "two, hundred, 12"),
    "ADP": TagDescription(
        "adposition", "Goes before or after a noun, and ties it to the rest of the sentence.", "in, to, with, of, ago"
    ),
    "CCONJ": TagDescription("coordinating conjunction", "Joins two words or clauses of equal rank.", "and, or, but"),
    "SCONJ": TagDescription(
        "subordinating conjunction", "Makes one clause a part of another.", "if, because, (said) that"
    ),
    "PART": TagDescription(
        "particle", "A small word of grammar that fits no other tag, such as a marker of questions.", "not, to (go)"
    ),
    "INTJ": TagDescription("interjection", "A cry, greeting or reply that can stand alone.", "oh, alas, yes, amen"),
    "PUNCT": TagDescription("punctuation", "A mark that divides the text.", ". , ? !"),
    "SYM": TagDescription("symbol", "A sign that is read as a word.", "% $ +"),
    "X": TagDescription("other", "A foreign word or a fragment, which no other tag fits.", "talitha"),
}
_UNIVERSAL_DESCRIPTIONS = {tag: _UD_DESCRIPTIONS[tag] for tag in UNIVERSAL if tag in UD} | {
    "NOUN": TagDescription("noun", "A person, thing, place or idea, or the name of one.", "child, joy, Peter"),
    "VERB": TagDescription("verb", "An action or a state, or a word that helps such a word.", "go, knows, will, is"),
    "CONJ": TagDescription("conjunction", "Joins words or clauses.", "and, but, if, because"),
    "PRT": _UD_DESCRIPTIONS["PART"],
    ".": _UD_DESCRIPTIONS["PUNCT"],
    "X": TagDescription("other", "A cry, a symbol, a foreign word or a fragment.", "oh, %, talitha"),
}

# These are the other names that grammars and dictionaries use, and the universal tags that UD spells otherwise.
_OTHER_NAMES = {
    "NOUN": ("n", "common noun"),
    "PROPN": ("proper noun", "proper name", "nprop"),
    "VERB": ("v", "vt", "vi"),
    "AUX": ("auxiliary", "auxiliary verb", "copula", "cop"),
    "PRON": ("pro",),
    "DET": ("article", "art"),
    "NUM": ("numeral",),
    "ADP": ("preposition", "postposition", "prep", "postp"),
    "CCONJ": ("coordinator", "conj", "conjunction"),
    "SCONJ": ("subordinator", "conjunction"),
    "PART": ("prt",),
    "INTJ": ("interj", "exclamation"),
    "PUNCT": (".",),
}
_SEPARATOR = re.compile(r"[,;/|+&()\n]|\b(?:or|and)\b", re.IGNORECASE)
_OWN_SEPARATOR = re.compile(r"(?<=\w)[,;](?=\s|\w)|\s+(?:or\s+)?")  # A tag such as N+POSS or `,` stays whole.
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u061c\u202a-\u202e\u2066-\u2069]")


def describe_tags(tagset: Sequence[str], own: Mapping[str, OwnTag] | None = None) -> dict[str, TagDescription]:
    """Describe each tag, with like tags side by side. A user's own tags come first, as `own` describes them."""
    standard = _UNIVERSAL_DESCRIPTIONS if tuple(tagset) == UNIVERSAL else _UD_DESCRIPTIONS
    described = {tag: TagDescription("", "", "") for tag in tagset if tag not in standard}
    described |= {tag: description for tag, description in standard.items() if tag in tagset}
    for tag, (upos, description) in (own or {}).items():
        name = _UD_DESCRIPTIONS[upos].name if upos else described[tag].name
        described[tag] = TagDescription(name, description, "") if description else described[tag]._replace(name=name)
    return described


class TagNames:
    """Reads the tags of one tagset as people write them: in any case, by name, and several together.

    If it `accepts_new` tags, it reads each just as it is written, so that N is no name for NOUN.
    """

    def __init__(self, tagset: Sequence[str], accepts_new: bool = False) -> None:
        self.tagset = tuple(tagset)
        self.accepts_new = accepts_new
        self._tags_by_name: dict[str, list[str]] = {}
        for tag, description in _UD_DESCRIPTIONS.items():
            converted = UD_TO_UNIVERSAL[tag] if self.tagset == UNIVERSAL else tag
            if converted in self.tagset:
                for name in (tag.lower(), description.name, *_OTHER_NAMES.get(tag, ())):
                    self._tags_by_name.setdefault(name, []).append(converted)
        self._tags_by_name |= {tag.lower(): [tag] for tag in tagset}

    def _look_up(self, written: str) -> list[str] | None:
        if written in self.tagset:
            return [written]
        name = " ".join(written.lower().split())
        return self._tags_by_name.get(name) or self._tags_by_name.get(name.removesuffix("."))

    def parse(self, written: str) -> tuple[str, ...] | None:
        """Return the tags in a cell such as `noun, VERB`, in their order. If any part is no tag, return None."""
        written = _DIRECTION_MARKS.sub("", written).strip()
        if self.accepts_new:
            return tuple(dict.fromkeys(filter(None, _OWN_SEPARATOR.split(written)))) or None
        tags: list[str] = []
        parts = [written] if self._look_up(written) else _SEPARATOR.split(written)
        for part in parts:
            names = [part] if self._look_up(part) else part.split()
            for name in names:
                found = self._look_up(name)
                if found is None:
                    return None
                tags += found
        return tuple(dict.fromkeys(tags)) or None
