"""Ranges of verses as people write them, such as `MRK 1:40-2:5; LUK`."""

import re
from typing import NamedTuple

from bibletensor.corpus.references import BOOKS, book_number, reference
from bibletensor.errors import UserError

_LAST = 999  # No chapter or verse has a higher number.
_RANGE = re.compile(
    r"(?P<book>\d?[\s.]*[^\W\d]\D*?)?[\s.]*"
    r"(?:(?P<first>\d{1,3})(?:[:.](?P<first_verse>\d{1,3}))?"
    r"(?:\s*[-–]\s*(?P<last>\d{1,3})(?:[:.](?P<last_verse>\d{1,3}))?)?)?"
)


class VerseRange(NamedTuple):
    """The references from `first` to `last`, both included."""

    first: int
    last: int
    written: str


def parse_ranges(text: str) -> list[VerseRange]:
    """Read books, chapters and verses, apart by commas or semicolons.

    A part without a book goes on in the book before it. After a comma and a verse, a lone number is a verse too.
    """
    ranges = []
    book = 0
    for clause in text.split(";"):
        chapter = None
        for written in map(str.strip, clause.split(",")):
            match = _RANGE.fullmatch(written)
            if match and match["book"]:
                book = book_number(match["book"])
                chapter = None
            if not (written and match and 1 <= book <= len(BOOKS)):
                raise UserError(f"--verses: '{written}' is not known. Write it like MRK, MRK 1, MRK 1-3 or MRK 1:9-11.")
            ranges.append(_range(match, book, chapter))
            if match["first_verse"] or match["last_verse"]:
                chapter = ranges[-1].last // 1000 % 1000
    return ranges


def _range(match: re.Match[str], book: int, chapter: int | None) -> VerseRange:
    """Read one range. If `chapter` is given, a lone number is a verse of it."""
    if not match["first"]:
        return VerseRange(reference(book, 1, 0), reference(book, _LAST, _LAST), match[0])
    number = int(match["first"])
    if match["first_verse"]:
        chapter = number
        number = int(match["first_verse"])
    first = reference(book, number, 0) if chapter is None else reference(book, chapter, number)
    number = int(match["last"] or number)
    if match["last_verse"]:
        chapter = number
        number = int(match["last_verse"])
    last = reference(book, number, _LAST) if chapter is None else reference(book, chapter, number)
    return VerseRange(first, last, match[0])
