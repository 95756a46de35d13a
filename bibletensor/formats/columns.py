"""Telling which columns of a table hold the verses' references, and which holds their text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

from bibletensor.corpus.cleaning import LETTER
from bibletensor.corpus.references import (
    LONGEST_REFERENCE,
    Span,
    WrittenReference,
    find_book,
    match_reference,
    parse_span,
    without_direction_marks,
)
from bibletensor.formats.tables import OPENING_ROWS, Row

MOST_COLUMNS = 16  # A reference is looked for among this many.

_NUMERIC_ID = re.compile(r"(\d{1,2})(\d{3})(\d{3})")
_SPREADSHEET_ZEROS = re.compile(r"(?<=\d)\.0$|(?<=\d:\d\d):00(?: [AP]M)?$")  # It writes 3 as 3.0, and 1:2 as 1:02:00.
_CHAPTER_AND_VERSE = re.compile(r"(\d{1,3})\s*[:.]\s*(\d.*)")


def _header(*names: str) -> re.Pattern[str]:
    return re.compile("|".join(names), re.IGNORECASE)


_NUMBERED = r"(?:[ _.-]*(?:number|num|no|nr|id|#)\.?)?"
_BOOK_HEADER = _header(rf"(?:b|bk|book){_NUMBERED}", r"book[ _-]?(?:name|code|abbr\w*)")
_CHAPTER_HEADER = _header(rf"(?:c|ch|chap|chapter){_NUMBERED}")
_VERSE_HEADER = _header(rf"(?:v|vs|verses?){_NUMBERED}")
TEXT_HEADER = _header(r"(?:verse|bible)?[ _-]?(?:text|content)", "scripture", "vernacular")
# A column with one of these names holds no verses, or not in the Bible's own language.
NOTE_HEADER = _header(
    r".*\b(?:(?:foot)?notes?|comments?|remarks?|status|checked|headings?|gloss(?:es)?)",
    r"back[ _-]?translation",
    r"bt|testament|version|language|translator|author|date",
)


class Layout(NamedTuple):
    """The columns that hold a row's reference."""

    columns: tuple[int, ...]  # One holds it whole, or two or three hold its parts, from the book to the verse.
    is_headed: bool = False  # The header names them.

    def cells(self, row: Row) -> list[str]:
        """Return the cells of a row's reference."""
        return [row.cell(column) for column in self.columns]

    def references(self, rows: Iterable[Row]) -> Iterator[WrittenReference | None]:
        """Read each row's reference. An empty book or chapter cell is that of the row above."""
        above = [""] * len(self.columns)
        for row in rows:
            *parts, last = self.cells(row)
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


class Fit(NamedTuple):
    """How well a layout suits a table's opening rows. Fits compare field by field, and the greater is the better."""

    reads_most: bool  # Most rows have a reference.
    is_headed: bool
    counts_up: bool  # Most verses follow the one before, which tells chapter and verse from other numbers.
    knows_books: bool
    fewer_columns: int
    is_in_order: bool  # The verse's column comes after the chapter's.
    names_books: bool  # Names are safer than numbers, of which there are several systems.
    last_column: int  # A row's or a book's number usually comes before the chapter and verse.
    rows: int
    layout: Layout


def best_fit(rows: Sequence[Row]) -> Fit | None:
    """Find the layout that suits a table best, if at least a quarter of its opening rows have a reference in it."""
    opening = rows[:OPENING_ROWS]
    fits = (_fit(layout, opening) for layout in {*_headed_layouts(opening), *_possible_layouts(opening)})
    return max((fit for fit in fits if 4 * fit.rows >= len(opening)), default=None)


def _headed_layouts(rows: Sequence[Row]) -> Iterator[Layout]:
    """Give the layouts that a row of column names allows, in whatever order they stand."""
    for row in rows:
        names = [cell.strip() for cell in row.cells[:MOST_COLUMNS]]
        parts = [
            [column for column, name in enumerate(names) if pattern.fullmatch(name)]
            for pattern in (_BOOK_HEADER, _CHAPTER_HEADER, _VERSE_HEADER)
        ]
        yield from (Layout(columns, is_headed=True) for columns in product(*parts))


def _possible_layouts(rows: Sequence[Row]) -> Iterator[Layout]:
    """Give each layout that reads some row, with chapter and verse side by side and a numbered book just before."""
    for row in rows:
        cells = [cell.strip() for cell in row.cells[:MOST_COLUMNS]]
        names = [column for column, cell in enumerate(cells) if re.search(r"[^\W\d]{2}", cell)]
        candidates: list[tuple[int, ...]] = []
        for column, cell in enumerate(cells):
            candidates.append((column,))
            if column == 0 or not without_direction_marks(cell)[:1].isdecimal():
                continue
            candidates.append((column - 1, column))
            if column >= 2:
                candidates.append((column - 2, column - 1, column))
            for book in names:
                candidates += [(book, column - 1, column), (book, column, column - 1)]
        yield from (Layout(columns) for columns in candidates if parse_cells([cells[column] for column in columns]))


def _fit(layout: Layout, rows: Sequence[Row]) -> Fit:
    found = [written for written in layout.references(rows) if written]
    steps = sum(
        (after.book, after.chapter, after.span.first)
        == (before.book, before.chapter, before.span.first + before.span.length)
        for before, after in pairwise(found)
    )
    return Fit(
        reads_most=2 * len(found) >= len(rows),
        is_headed=layout.is_headed,
        counts_up=steps > 0 and 2 * steps >= len(found) - 1,
        knows_books=2 * sum(find_book(written.book) is not None for written in found) > len(found),
        fewer_columns=-len(layout.columns),
        is_in_order=layout.columns[-1] == max(layout.columns[-2:]),
        names_books=not any(written.book.isdecimal() for written in found),
        last_column=layout.columns[-1],
        rows=len(found),
        layout=layout,
    )


def columns_with_words(rows: Sequence[Row], layout: Layout, width: int) -> list[int]:
    """List the columns, below a width, that hold more than numbers, names of books and references."""

    def is_wordy(cell: str) -> bool:
        has_letters = LETTER.search(re.sub(r"\d", "", cell)) is not None
        written = match_reference(cell)
        return has_letters and find_book(written.book if written else cell) is None

    def follows_book(column: int) -> bool:
        """Say whether a column has one value for each book, as a book's name in the Bible's own language does."""
        pairs = {(row.cell(layout.columns[0]), row.cell(column)) for row in rows}
        return len(pairs) == len(dict(pairs)) < len(rows)

    columns = [column for column in range(width) if column not in layout.columns]
    wordy = [column for column in columns if any(is_wordy(row.cell(column)) for row in rows)]
    if len(layout.columns) == 3 and len(wordy) > 1:
        return [column for column in wordy if not follows_book(column)]
    return wordy


def names_books(header: str) -> bool:
    """Say whether a column is headed as one that holds books."""
    return _BOOK_HEADER.fullmatch(header) is not None
