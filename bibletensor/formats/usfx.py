"""USFX, eBible.org's XML: `<v id="1"/>` opens a verse and `<ve/>` closes it."""

from collections.abc import Iterator
from pathlib import Path

from bibletensor.corpus.references import Verse
from bibletensor.formats.milestones import Collector, Role
from bibletensor.formats.usx import marker_role
from bibletensor.formats.xml import Element

_PARAGRAPHS = {
    "p",
    "q",
    "b",
    "d",
    "s",
    "mt",
    "h",
    "toc",
    "id",
    "ide",
    "cl",
    "cp",
    "rem",
    "tr",
    "th",
    "thr",
    "tc",
    "tcr",
}


class _Usfx(Collector):
    def enter(self, element: Element) -> Role:
        if element.tag == "book":
            self.open_book(element.get("id"))
            return Role.BLOCK
        if element.tag == "c":
            self.open_chapter(element.get("id") or element.text)
        elif element.tag == "v":
            self.open_verse(element.get("id") or element.text)
        elif element.tag == "ve":
            self.close()
        else:
            marker = element.get("sfm") or element.get("style") or element.tag
            return marker_role(marker, element.tag in _PARAGRAPHS or element.tag == "optionallinebreak")
        return Role.LEFT_OUT


def read_usfx(path: Path, root: Element) -> Iterator[Verse]:
    return _Usfx(path).read(root)
