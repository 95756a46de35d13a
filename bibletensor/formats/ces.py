"""CES XML, the format of the Edinburgh Bible corpus: `<seg id="b.MAR.1.1">`."""

import re

from bibletensor.corpus.references import book_number
from bibletensor.formats.collector import Role
from bibletensor.formats.xml import Element, XmlCollector

# Some ids lack the `b.`, and some go on with the verse's number in another tradition.
_ID = re.compile(r"(?:b\.)?(\w+)\.(\d{1,3})\.(\d{1,3}(?:-\d{1,3}(?![\d.:]))?)(?!\d)")
_ROLES = {"note": Role.NOTE, "cesheader": Role.NOTE, "head": Role.HEADING, "br": Role.BLOCK, "l": Role.BLOCK}


class CesCollector(XmlCollector):
    """Reads CES XML, in which each verse is an element that gives its whole reference."""

    verse_name = "seg"
    _book_code = ""  # This is the book of the last verse, as its id spells it.
    _skips_book = False

    def take_leaf(self, element: Element) -> bool:
        """Take a plain verse."""
        is_verse = element.tag == "seg"
        if is_verse and (number := self._locate(element)):
            self.add_verse(number, element.text or "")
        return is_verse

    def enter(self, name: str, element: Element) -> Role:
        """Open a verse at each `seg`."""
        if name != "seg":
            return _ROLES.get(name, Role.INLINE)
        if not (number := self._locate(element)):
            return Role.SKIPPED
        self.open_verse(number)
        return Role.INLINE

    def _locate(self, element: Element) -> str | None:
        """Go to a verse's book and chapter, and return its number, unless the book is skipped."""
        identifier = (element.get("id") or "").strip()
        if not (match := _ID.match(identifier)):
            raise self.fault(element, f"the verse id is '{identifier}'. Write it like b.MAR.1.1.")
        code, chapter, number = match.groups()
        if code != self._book_code:
            self._book_code = code
            self.open_book(book_number(code))
            self._skips_book = self.reading.skips(self.book)
        if self._skips_book:
            return None
        self.chapter = int(chapter)
        return number

    def leave(self, element: Element) -> None:
        """Close the verse."""
        self.close_verse()
