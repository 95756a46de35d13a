"""Zefania XML: `BIBLEBOOK`, `CHAPTER` and `VERS` elements."""

from bibletensor.formats.collector import Role
from bibletensor.formats.xml import Element, XmlCollector

_ROLES = {
    **dict.fromkeys(("note", "xref", "div", "remark", "media", "information", "appendix"), Role.NOTE),
    **dict.fromkeys(("caption", "prolog"), Role.HEADING),
    "br": Role.BLOCK,
}


class ZefaniaCollector(XmlCollector):
    """Reads Zefania XML, in which books, chapters and verses are nested and numbered."""

    verse_name = "vers"

    def take_leaf(self, element: Element) -> bool:
        """Take a plain verse, or a word with its Strong's number."""
        name = element.tag
        if name == "VERS":
            self.add_verse(element.get("vnumber"), element.text or "")
        elif name == "gr":
            self.add(element.text or "")
        return name in ("VERS", "gr")

    def enter(self, name: str, element: Element) -> Role:
        """Open a book, a chapter or a verse at its element."""
        if name == "vers":
            self.open_verse(element.get("vnumber"))
        elif name == "chapter":
            self.open_chapter(element.get("cnumber"))
        elif name == "biblebook":
            number = (element.get("bnumber") or "").strip()
            if not number.isdecimal() or len(number) > 3:
                raise self.fault(element, f"bnumber is '{number}'. Make it a number below 1000.")
            self.open_book(int(number))
            if self.reading.skips(self.book):
                return Role.SKIPPED
        return _ROLES.get(name, Role.INLINE)

    def leave(self, element: Element) -> None:
        """Close the verse."""
        self.close_verse()
