"""OSIS, with verses as containers or between `sID` and `eID` milestones."""

import re
from collections.abc import Iterator
from pathlib import Path

from bibletensor.corpus.references import Verse
from bibletensor.formats.milestones import Collector, Role
from bibletensor.formats.xml import Element
from bibletensor.runtime.files import error_at

_ID = re.compile(r"(\w+)\.(\d+)\.(\d+)")
_ROLES = {
    **dict.fromkeys(("p", "l", "lg", "lb", "div", "chapter", "item", "row", "cell", "verse"), Role.BLOCK),
    **dict.fromkeys(("title", "head", "speaker"), Role.HEADING),
    **dict.fromkeys(("note", "header", "figure", "index"), Role.LEFT_OUT),
}
_PARAGRAPH_SIGNS = ("x-pe", "x-samekh", "x-reversednun")


class _Osis(Collector):
    def _open(self, element: Element) -> None:
        """A bridge lists its verses, or gives their range."""
        name = element.get("osisID") or element.get("sID") or ""
        if not (ids := _ID.findall(name)):
            raise error_at(self.path, element.sourceline, f"the verse id is '{name}'. Write it like Mark.1.1.")  # type: ignore[arg-type]
        (book, chapter, first), last = ids[0], ids[-1]
        self.open_book(book)
        self.open_chapter(chapter)
        self.open_verse(f"{first}-{last[2]}" if last[1] == chapter else first)

    def enter(self, element: Element) -> Role:
        if element.tag == "verse" and not element.get("eID"):
            self._open(element)
        elif element.tag in ("verse", "chapter") or (element.tag == "div" and element.get("type") == "book"):
            self.close()
        elif element.tag == "w":  # a slash parts a Hebrew word's morphemes
            for node in element.iter():
                node.text = node.text and node.text.replace("/", "")
                node.tail = node.tail if node is element else node.tail and node.tail.replace("/", "")
        elif element.get("type") in _PARAGRAPH_SIGNS:
            return Role.LEFT_OUT
        return _ROLES.get(element.tag, Role.INLINE)

    def leave(self, element: Element) -> None:
        if element.tag == "verse" and not element.get("sID") and (element.text or len(element)):
            self.close()


def read_osis(path: Path, root: Element) -> Iterator[Verse]:
    return _Osis(path).read(root)
