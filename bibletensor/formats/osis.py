"""OSIS, with verses as containers or between `sID` and `eID` milestones."""

import re

from bibletensor.corpus.references import book_number
from bibletensor.formats.collector import Role
from bibletensor.formats.xml import Element, XmlCollector

_ID = re.compile(r"(?P<book>\w+)\.(?P<chapter>\d+)\.(?P<verse>\d+)")
_ROLES = {
    **dict.fromkeys(("p", "l", "lg", "lb", "div", "chapter", "item", "row", "cell", "verse"), Role.BLOCK),
    **dict.fromkeys(("title", "head", "speaker"), Role.HEADING),
    **dict.fromkeys(("note", "header", "figure", "index"), Role.NOTE),
}
_PARAGRAPH_SIGNS = ("x-pe", "x-samekh", "x-reversednun")
_FRONT_MATTER = ("introduction", "preface", "front", "titlePage", "outline", "glossary", "back")


class OsisCollector(XmlCollector):
    """Reads OSIS, in which each verse gives its whole reference."""

    verse_name = "verse"

    def enter(self, name: str, element: Element) -> Role:
        """Open and close verses at their elements, and close them at the bounds of chapters and books."""
        kind = element.get("type")
        if name == "verse" and not element.get("eID"):
            self._open(element)
        elif name == "verse":
            self.close_verse()
        elif name == "chapter" or (name == "div" and kind == "book"):
            return self._enter_division(element)
        elif name == "div" and kind in _FRONT_MATTER:
            return Role.HEADING
        elif name == "w":
            _join_morphemes(element)
        elif kind in _PARAGRAPH_SIGNS:
            return Role.SKIPPED
        return _ROLES.get(name, Role.INLINE)

    def leave(self, element: Element) -> None:
        """Close a verse that is a container."""
        if not element.get("sID") and (element.text or len(element)):
            self.close_verse()

    def _enter_division(self, element: Element) -> Role:
        """Follow books and chapters too, so that text before a first verse is reported in the right place."""
        self.close_verse()
        book, _, chapter = (element.get("osisID") or "").partition(".")
        if book:
            self.open_book(book_number(book))
            self.chapter = int(chapter) if chapter.isdecimal() and len(chapter) <= 3 else 0
        return Role.SKIPPED if book and self.reading.skips(self.book) else Role.BLOCK

    def _open(self, element: Element) -> None:
        """Open a verse, or a bridge, which lists its verses or gives their range."""
        identifier = element.get("osisID") or element.get("sID") or ""
        if not (verses := list(_ID.finditer(identifier))):
            self.close_verse()
            self.reading.refuse(
                self.book, self.fault(element, f"the verse id is '{identifier}'. Write it like Mark.1.1.")
            )
            return
        first = verses[0]
        last = verses[-1]
        self.open_book(book_number(first["book"]))
        self.open_chapter(first["chapter"])
        self.open_verse(f"{first['verse']}-{last['verse']}" if last["chapter"] == first["chapter"] else first["verse"])


def _join_morphemes(word: Element) -> None:
    """Remove the slashes that part the morphemes of a Hebrew word."""
    for node in word.iter():
        if node.text and "/" in node.text:
            node.text = node.text.replace("/", "")
        if node is not word and node.tail:
            node.tail = node.tail.replace("/", "")
