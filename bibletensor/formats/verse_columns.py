"""The columns of a table that hold its verses' references."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from bibletensor.corpus.references import (
    LONGEST_REFERENCE,
    Span,
    WrittenReference,
    find_book,
    match_reference,
    parse_span,
    without_direction_marks,
)
from bibletensor.formats.headers import Column
from bibletensor.formats.rows import Row
from bibletensor.formats.tables import OPENING_ROWS, Table

MOST_COLUMNS = 16  # Without a header, a reference is looked for among this many.

_NUMERIC_ID = re.compile(r"(\d{1,2})(\d{3})(\d{3})")
_SPREADSHEET_ZEROS = re.compile(r"(?<=\d)\.0$|(?<=\d:\d\d):00(?: [AP]M)?$")  # It writes 3 as 3.0, and 1:2 as 1:02:00.
_CHAPTER_AND_VERSE = re.compile(r"(\d{1,3})\s*[:.]\s*(\d.*)")

Layout = tuple[int, ...]  # One column holds a whole reference, or two or three hold its parts from the book on.


class Fit(NamedTuple):
    """How many of a table's opening rows have a reference in some columns. The greater fit is the better."""

    known_books: int  # This many name a book that is known.
    rows: int
    layout: Layout


def read_references(rows: Iterable[Row], layout: Layout) -> Iterator[WrittenReference | None]:
    """Read each row's reference. An empty book or chapter cell is that of the row above."""
    above = [""] * len(layout)
    for row in rows:
        *parts, last = map(row.cell, layout)
        if parts and parts[0] and parts[0] != above[0]:  # A new book does not go on with the chapter above.
            above = parts
        above = [part or earlier for part, earlier in zip(parts, above, strict=False)]
        yield parse_cells([*above, last])


def parse_cells(cells: Sequence[str]) -> WrittenReference | None:
    """Read a reference from one cell, from two such as `Mark` and `1:1` or `Mark 1` and `1`, or from three."""
    if any(len(cell) > LONGEST_REFERENCE for cell in cells):
        return None
    match [_SPREADSHEET_ZEROS.sub("", without_direction_marks(cell).strip()) for cell in cells]:
        case [whole] if numeric := _NUMERIC_ID.fullmatch(whole):
            return WrittenReference(numeric[1], int(numeric[2]), Span(int(numeric[3]), 1))
        case [whole]:
            return match_reference(whole)
        case [book, rest] if numbers := _CHAPTER_AND_VERSE.fullmatch(rest):
            return _from_parts(book, numbers[1], numbers[2])
        case [book_and_chapter, verse]:
            return match_reference(f"{book_and_chapter}:{verse}")
        case [book, chapter, verse]:
            return _from_parts(book, chapter, verse)
    return None


def _from_parts(book: str, chapter: str, verse: str) -> WrittenReference | None:
    span = parse_span(verse)
    if not (span and book and chapter.isdecimal() and len(chapter) <= 3):
        return None
    return WrittenReference(book, int(chapter), span)


def layouts_of(row: Row) -> Iterator[Layout]:
    """Give each run of one to three columns in which a row has a reference."""
    width = min(len(row.cells), MOST_COLUMNS)
    runs = (tuple(range(start, start + length)) for length in (1, 2, 3) for start in range(width - length + 1))
    return (layout for layout in runs if parse_cells(list(map(row.cell, layout))))


def find_fits(table: Table) -> list[Fit]:
    """List the ways to read a table's references, the best first. There are several only if they disagree.

    Columns that are headed as book, chapter and verse may stand in any order. Of several such columns of books, the
    one with names is taken, as there are several systems of numbers.
    """
    opening = table.rows[:OPENING_ROWS]
    books = sorted(table.columns(Column.BOOK), key=lambda column: all(row.cell(column).isdecimal() for row in opening))
    headed = _fits(opening, product(books, table.columns(Column.CHAPTER), table.columns(Column.VERSE)))
    if headed:
        return headed[:1]
    whole = _fits(opening, ((column,) for column in table.columns(Column.REFERENCE)))
    if whole and whole[0].known_books:
        return whole[:1]
    fits = _fits(opening, dict.fromkeys(layout for row in opening for layout in layouts_of(row)))
    rivals = [fit for fit in fits[1:] if 2 * fit.known_books > fits[0].known_books]
    return fits[:1] + [fit for fit in rivals if _disagree(opening, fit.layout, fits[0].layout)]


def _fits(rows: Sequence[Row], layouts: Iterable[Layout]) -> list[Fit]:
    """Keep the layouts in which at least a quarter of the rows have a reference, and put the best first."""
    fits = []
    for layout in layouts:
        found = list(filter(None, read_references(rows, layout)))
        if found and 4 * len(found) >= len(rows):
            fits.append(Fit(sum(find_book(written.book) is not None for written in found), len(found), layout))
    return sorted(fits, key=lambda fit: (fit.known_books, fit.rows), reverse=True)


def _disagree(rows: Sequence[Row], first: Layout, second: Layout) -> bool:
    pairs = zip(read_references(rows, first), read_references(rows, second), strict=True)
    return any((find_book(a.book), *a[1:]) != (find_book(b.book), *b[1:]) for a, b in pairs if a and b)
