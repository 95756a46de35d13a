"""USX, the XML form of USFM: `<verse number="1"/>` opens a verse."""

from bibletensor.corpus.references import book_number
from bibletensor.formats.collector import Role
from bibletensor.formats.xml import Element, XmlCollector

_ROLES = {
    **dict.fromkeys(("row", "cell", "optbreak"), Role.BLOCK),
    **dict.fromkeys(("note", "figure", "sidebar", "periph"), Role.NOTE),
}


class UsxCollector(XmlCollector):
    """Reads USX, in which books, chapters and verses start at empty elements."""

    verse_name = "verse"

    def enter(self, name: str, element: Element) -> Role:
        """Open a book, a chapter or a verse at its element, and close a verse at an `eid`."""
        if name == "book":
            self.open_book(book_number(element.get("code") or ""))
            return Role.HEADING
        if name not in ("chapter", "verse"):
            return _ROLES.get(name) or self.styled(element, element.get("style") or "", name == "para")
        if element.get("eid"):
            self.close_verse()
        elif name == "chapter":
            self.open_chapter(element.get("number"))
        else:
            self.open_verse(element.get("number"))
        return Role.INLINE
