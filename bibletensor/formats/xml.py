"""What the XML formats share: safe parsing, and a walk that gives every piece of text to a collector."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

from lxml import etree

from bibletensor.corpus.references import Verse
from bibletensor.errors import UserError
from bibletensor.formats.collector import UNCLOSED_NOTE, UNKNOWN_MARKER, Collector, Role
from bibletensor.formats.markers import marker_role
from bibletensor.runtime.files import decode_text, error_at, find_encoding

Element = etree._Element

# A declaration that can be read as ASCII is not in UTF-16, whatever it says.
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!(?i:utf-16))([\w.-]+)""")


def parse_xml(path: Path, content: bytes, encoding: str | None = None) -> Element:
    """Return the root of a document. External entities are never read.

    The given encoding is for a file that declares none.
    """
    if not content or content.isspace():
        raise UserError(f"{path} is empty. Replace it or move it away.")
    cure = None
    if declared := _DECLARED_ENCODING.match(content):
        encoding = declared[1].decode()
        find_encoding(encoding, declared_in=path)
        cure = "Correct the encoding that its first line declares, or save it in that encoding."
    parser = etree.XMLParser(
        encoding="utf-8",
        resolve_entities="internal",  # type: ignore[arg-type]
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    if find_encoding(encoding).name == "utf-8":
        with suppress(
            etree.XMLSyntaxError
        ):  # Decoding takes as long as parsing, and is needed only to explain a fault.
            return etree.fromstring(content, parser)
    try:
        return etree.fromstring(decode_text(path, content, encoding, cure).lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise UserError(
            f"{path} is truncated or is not well-formed XML: {error.msg}. Mend it or get it again."
        ) from None


@lru_cache(maxsize=1024)
def plain_name(tag: str) -> str:
    """Return an element's name in lower case and without its namespace."""
    return tag.rpartition("}")[2].lower()


class XmlCollector(Collector):
    """A format says in `enter` what an element is, and opens and closes verses there."""

    verse_name: ClassVar[str]  # This is the name of the element that starts a verse.

    def enter(self, name: str, element: Element) -> Role:
        """Act on the start of an element, and say what its text is."""
        raise NotImplementedError

    def take_leaf(self, element: Element) -> bool:
        """Take an element that has no others in it, if it is of a kind so common that it is worth a short cut."""
        return False

    def leave(self, element: Element) -> None:
        """Act on the end of a verse's element."""

    def read(self, root: Element) -> list[Verse]:
        """Return the verses of a whole document."""
        self._walk(root)
        return self.verses()

    def styled(self, element: Element, style: str, is_paragraph: bool) -> Role:
        """Return the role of an element that has a marker as its style. An unknown one holds verse text."""
        role = marker_role(style)
        if not is_paragraph:
            return Role.NOTE if role is Role.NOTE else Role.INLINE
        if role is None and style and self.in_verse and (element.text or "").strip():
            self.report(UNKNOWN_MARKER)
        return Role.HEADING if role is Role.HEADING else Role.BLOCK

    def fault(self, element: Element, problem: str) -> UserError:
        """Return the error for a problem with an element."""
        return error_at(self.reading.path, element.sourceline, problem)  # type: ignore[arg-type]

    def _walk(self, element: Element) -> None:
        name = plain_name(element.tag)
        role = self.enter(name, element)
        if role is Role.INLINE:
            self._walk_inside(element)
        elif role is Role.BLOCK:
            self.add(" ")
            self._walk_inside(element)
            self.add(" ")
        elif role is Role.HEADING:
            self._walk_heading(element)
        elif role is Role.NOTE and any(plain_name(inner.tag) == self.verse_name for inner in element.iter()):
            # A converter has put the verses that follow an unclosed note inside it.
            self.report(UNCLOSED_NOTE)
            self.add(" ")
            self._walk_inside(element)
        if name == self.verse_name:
            self.leave(element)

    def _walk_heading(self, element: Element) -> None:
        was_in_heading = self.in_heading
        self.add(" ")
        self.in_heading = True
        self._walk_inside(element)
        self.in_heading = self.in_heading and was_in_heading  # A verse that starts inside has ended all headings.
        self.add(" ")

    def _walk_inside(self, element: Element) -> None:
        if text := element.text:
            self.add(text)
        for child in element:
            if len(child) or not self.take_leaf(child):
                self._walk(child)
            if (text := child.tail) and (self._open_pieces is not None or not text.isspace()):
                self.add(text)
