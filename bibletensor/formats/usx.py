"""USX, and the roles of the markers that it shares with USFM and USFX."""

import re
from collections.abc import Iterator
from pathlib import Path

from bibletensor.corpus.references import Verse
from bibletensor.formats.milestones import Collector, Role
from bibletensor.formats.xml import Element

# Titles, section headings, speakers, acrostic letters, remarks, and the introduction's markers, which start with i.
_HEADING = re.compile(r"(?:i[a-z]*|h|toca?|mte?|ms|mr|s|sr|sd|sp|r|d|qa|qd|cl|cd|cp|rem|sts|lit|restore|usfm)\d?")
_NOT_TEXT = {"f", "fe", "ef", "x", "ex", "fm", "rq", "va", "vp", "ca", "fig", "cat", "pro", "ndx", "xt", "xo"}


def marker_role(marker: str, is_paragraph: bool) -> Role:
    if is_paragraph:
        return Role.HEADING if _HEADING.fullmatch(marker) else Role.BLOCK
    return Role.LEFT_OUT if marker in _NOT_TEXT else Role.INLINE


class _Usx(Collector):
    def enter(self, element: Element) -> Role:
        if element.tag == "book":
            self.open_book(element.get("code"))
        elif element.tag in ("chapter", "verse") and element.get("eid"):
            self.close()
        elif element.tag == "chapter":
            self.open_chapter(element.get("number"))
        elif element.tag == "verse":
            self.open_verse(element.get("number"))
        elif element.tag in ("row", "cell", "optbreak"):
            return Role.BLOCK
        elif element.tag not in ("note", "figure", "sidebar", "periph"):
            return marker_role(element.get("style") or "", element.tag == "para")
        return Role.LEFT_OUT


def read_usx(path: Path, root: Element) -> Iterator[Verse]:
    return _Usx(path).read(root)
