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

    def enter(self, name: str, element: Element) -> Role:
        """Open a verse at each `seg`."""
        if name != "seg":
            return _ROLES.get(name, Role.INLINE)
        identifier = (element.get("id") or "").strip()
        if not (match := _ID.match(identifier)):
            raise self.fault(element, f"the verse id is '{identifier}'. Write it like b.MAR.1.1.")
        self.open_book(book_number(match[1]))
        if self.reading.skips(self.book):
            return Role.SKIPPED
        self.chapter = int(match[2])
        self.open_verse(match[3])
        return Role.INLINE

    def leave(self, element: Element) -> None:
        """Close the verse."""
        self.close_verse()
