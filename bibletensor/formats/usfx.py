"""USFX, eBible.org's XML: `<v id="1"/>` opens a verse and `<ve/>` closes it."""

from bibletensor.corpus.references import book_number, parse_span
from bibletensor.formats.collector import Role
from bibletensor.formats.markers import marker_role
from bibletensor.formats.xml import Element, XmlCollector


class UsfxCollector(XmlCollector):
    """Reads USFX, in which an element is named for its marker or gives it in `sfm`."""

    verse_name = "v"

    def take_leaf(self, element: Element) -> bool:
        """Take a word with its Strong's number."""
        is_word = element.tag == "w"
        if is_word:
            self.add(element.text or "")
        return is_word

    def enter(self, name: str, element: Element) -> Role:
        """Open a book, a chapter or a verse at its element, and close a verse at `ve`."""
        if name == "book":
            self.open_book(book_number(element.get("id") or ""))
            return Role.SKIPPED if self.reading.skips(self.book) else Role.BLOCK
        if name in ("c", "v"):
            start = self.open_chapter if name == "c" else self.open_verse
            start(element.get("id") or element.text)
            holds_its_number = not len(element) and parse_span(element.text or "")
            return Role.SKIPPED if holds_its_number else Role.INLINE
        if name == "ve":
            self.close_verse()
        is_paragraph = name == "optionallinebreak" or marker_role(name) in (Role.BLOCK, Role.HEADING)
        return self.styled(element, element.get("sfm") or element.get("style") or name, is_paragraph)
