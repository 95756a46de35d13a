"""Collecting verses from XML in which a verse starts at a marker and may cross paragraphs."""

from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path

from bibletensor.corpus.references import Verse, book_code, book_number, parse_span, reference
from bibletensor.errors import UserError
from bibletensor.formats.xml import Element


class Role(Enum):
    INLINE = auto()
    BLOCK = auto()  # has a space on either side
    HEADING = auto()  # not verse text, unless a verse starts inside it
    LEFT_OUT = auto()


class Collector:
    """A format says in `enter` what an element is, and opens and closes verses there."""

    def __init__(self, path: Path) -> None:
        self.path, self.book, self.chapter = path, 0, 0
        self._verses: list[tuple[int, int, list[str]]] = []
        self._is_open = self._is_muted = False

    def enter(self, element: Element) -> Role:
        raise NotImplementedError

    def leave(self, element: Element) -> None:
        """For formats in which an element's end closes a verse."""

    def close(self) -> None:
        self._is_open = False

    def open_book(self, name: str | None) -> None:
        self.book, self.chapter, self._is_open = book_number(name or ""), 0, False

    def _span(self, kind: str, number: str | None) -> tuple[int, int]:
        if not self.book:
            raise UserError(f"{self.path}: a {kind} comes before the book is named. Add its code, such as \\id MRK.")
        if not (span := parse_span(number or "")):
            place = f"{book_code(self.book)} {self.chapter}"
            raise UserError(
                f"{self.path}: in or after {place}, a {kind} is numbered '{number or ''}'. Give it a number."
            )
        return span

    def open_chapter(self, number: str | None) -> None:
        self.chapter, self._is_open = self._span("chapter", number)[0], False

    def open_verse(self, number: str | None) -> None:
        first, spans = self._span("verse", number)
        self._verses.append((reference(self.book, self.chapter, first), spans, []))
        self._is_open, self._is_muted = True, False

    def _add(self, text: str | None) -> None:
        if text and self._is_open and not self._is_muted:
            self._verses[-1][2].append(text)

    def _walk(self, element: Element) -> None:
        role = self.enter(element)
        if role is Role.LEFT_OUT:
            return
        self._add(" " * (role is not Role.INLINE))
        was_muted, verses = self._is_muted, len(self._verses)
        self._is_muted |= role is Role.HEADING
        self._add(element.text)
        for child in element:
            self._walk(child)
            self._add(child.tail)
        self._is_muted = was_muted and verses == len(self._verses)
        self._add(" " * (role is not Role.INLINE))
        self.leave(element)

    def read(self, root: Element) -> Iterator[Verse]:
        self._walk(root)
        return (Verse(place, " ".join("".join(pieces).split()), spans) for place, spans, pieces in self._verses)
