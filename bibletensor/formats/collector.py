"""Collecting the verses of a marked-up file, in which a verse starts at a marker and may cross paragraphs.

Every piece of text passes through `Collector.add`. There it joins a verse, or is a heading's, or is reported.
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from bibletensor.corpus.cleaning import LETTER
from bibletensor.corpus.problems import ProblemLog
from bibletensor.corpus.references import ALL_BOOKS, Verse, book_code, format_reference, parse_span, reference
from bibletensor.errors import UserError

NO_BOOK = -1

STRAY_TEXT = "verses next to text that is in no verse, which is left out"
FRONT_TEXT = "books with text before their first chapter, which is left out"
UNCLOSED_NOTE = "verses with a note or marker that is never closed, whose words are kept as verse text"
UNKNOWN_MARKER = "verses with a marker that is not known, whose text is kept"
UNREADABLE_BOOK = "books that are not used and cannot be read"


@dataclass(frozen=True)
class Reading:
    """What a reader is told: the file, the books that will be used, and where to report what it leaves out."""

    path: Path
    books: Collection[int]
    log: ProblemLog

    def skips(self, book: int) -> bool:
        """Say whether a book need not be read. One outside the 66 is read, so that its verses can be reported."""
        return book in ALL_BOOKS and book not in self.books

    def refuse(self, book: int | None, error: UserError) -> None:
        """Raise the error for a fault, unless it is in a book that will not be used."""
        if book is None or book == NO_BOOK or book in self.books:
            raise error from None
        if book not in ALL_BOOKS:
            self.log.add(UNREADABLE_BOOK, self.path, book_code(book))


class Role(Enum):
    """What a marker or an element makes of the text inside it."""

    INLINE = auto()  # It is verse text.
    BLOCK = auto()  # It is verse text, with a space on either side.
    HEADING = auto()  # It is not verse text, unless a verse starts inside it.
    NOTE = auto()  # It is not verse text.
    SKIPPED = auto()  # The reader has dealt with it, or has no use for it.


def single_spaced(text: str) -> str:
    """Trim a text, and write each run of white space in it as one space."""
    text = text.strip()
    # The plain space is the only white space that is printable, so most verses need not be split.
    return text if "  " not in text and text.isprintable() else " ".join(text.split())


class Collector:
    """Follows a reader through the books, chapters and verses of a file."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.book = NO_BOOK
        self.chapter = 0
        self.in_heading = False
        self._verses: list[Verse] = []  # An open verse gets its text when it is closed.
        self._latest: Verse | None = None  # This is the chapter's last verse so far, whether open or closed.
        self._open_pieces: list[str] | None = None

    @property
    def in_verse(self) -> bool:
        """Say whether a verse has started and has not yet ended."""
        return self._open_pieces is not None

    @property
    def last_character(self) -> str:
        """Return the end of the open verse so far, or nothing."""
        return next((piece[-1] for piece in reversed(self._open_pieces or ()) if piece), "")

    def open_book(self, book: int) -> None:
        """Start a book."""
        self.book = book
        self.chapter = 0
        self._latest = None
        self.close_verse()

    def open_chapter(self, number: str | None) -> None:
        """Start a chapter, given its number as it is written."""
        self.close_verse()
        span = parse_span(number or "")
        if span is None or self.book == NO_BOOK:
            self._refuse_number("chapter", number)
        else:
            self.chapter = span.first
            self._latest = None

    def open_verse(self, number: str | None) -> None:
        """Start a verse or a bridge, given its number as it is written."""
        if self.add_verse(number, ""):
            self._open_pieces = []

    def add_verse(self, number: str | None, text: str) -> bool:
        """Take a whole verse that has no markup in it, and say whether its number could be read."""
        if self._open_pieces is not None:
            self.close_verse()
        span = parse_span(number or "")
        if span is None or self.book == NO_BOOK:
            self._refuse_number("verse", number)
            return False
        self._latest = Verse(reference(self.book, self.chapter, span.first), single_spaced(text), span.length)
        self._verses.append(self._latest)
        self.in_heading = False
        return True

    def close_verse(self) -> None:
        """End the open verse, if there is one."""
        if self._open_pieces:
            opened = self._verses[-1]
            self._verses[-1] = Verse(opened.reference, single_spaced("".join(self._open_pieces)), opened.spans)
        self._open_pieces = None

    def add(self, text: str) -> None:
        """Take the next piece of text."""
        if self.in_heading:
            return
        if self._open_pieces is not None:
            self._open_pieces.append(text)
        elif not text.isspace() and LETTER.search(text):
            if self.chapter or self._latest:
                self.report(STRAY_TEXT)
            elif self.book in self.reading.books:
                self.reading.log.add(FRONT_TEXT, self.reading.path, book_code(self.book))

    def report(self, reason: str) -> None:
        """Report a problem at the latest verse, or at the first verse of a chapter that has none yet."""
        if self.book in self.reading.books:
            self.reading.log.add(reason, self.reading.path, self._place())

    def verses(self) -> list[Verse]:
        """End the file, and return its verses."""
        self.close_verse()
        return self._verses

    def _place(self) -> str:
        if self._latest:
            return format_reference(self._latest.reference, self._latest.spans)
        return format_reference(reference(self.book, self.chapter, 1))

    def _refuse_number(self, kind: str, number: str | None) -> None:
        path = self.reading.path
        if self.book == NO_BOOK:
            raise UserError(f"{path}: a {kind} comes before the book is named. Add its code, such as \\id MRK.")
        fault = f"at or after {self._place()}, a {kind} is numbered '{(number or '')[:20]}'"
        self.reading.refuse(self.book, UserError(f"{path}: {fault}. Give it a number below 1000."))
