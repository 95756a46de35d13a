"""A Bible as a table, with a row for each verse: from a spreadsheet, or typed as lines like `MRK 1:1 text`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import dropwhile, islice
from typing import NamedTuple

from bibletensor.corpus.cleaning import LETTER
from bibletensor.corpus.references import (
    ALL_BOOKS,
    BOOK_NUMBERS,
    BOOKS,
    DASHES,
    DIRECTION_MARKS,
    Verse,
    WrittenReference,
    find_book,
    format_reference,
    is_book,
    match_reference,
    reference,
    without_direction_marks,
)
from bibletensor.errors import UserError
from bibletensor.formats.collector import Reading, single_spaced
from bibletensor.formats.headers import Column
from bibletensor.formats.rows import DELIMITERS, TAB, Row, is_comment, split_rows
from bibletensor.formats.tables import OPENING_ROWS, Table
from bibletensor.formats.verse_columns import Fit, Layout, find_fits, layouts_of, read_references
from bibletensor.runtime.files import error_at

TITLE_ROWS = "lines above the first verse, which are taken for titles"
OTHER_COLUMNS = "columns with words that are not read"
SPILT_TEXT = "verses that go on in further cells, which are read as part of them"

_NOTES = (Column.NOTE, Column.GLOSS, Column.EXPORTED)
_HEADER = ("book", "chapter", "verse", "text")
_SAMPLED_CHARACTERS = 2000  # A line's reference is looked for among this many.
_MARKS = f"[{DIRECTION_MARKS}]*"
_TYPED_LINE = re.compile(
    rf"\s*(?P<reference>{_MARKS}\d?[^\d,;|\t]{{2,30}}\d{{1,3}}{_MARKS}[:.]{_MARKS}\d{{1,3}}[a-f]?"
    rf"(?:{_MARKS}[{DASHES}]\d{{1,3}}[a-f]?)?){_MARKS}[.:)]?\s+(?P<text>\S.*)",
    re.DOTALL,
)
_BOOK_AND_REST = re.compile(r"(?P<book>\d?\s*\D+?)\W*(?P<rest>\d.*)", re.DOTALL)
_TWO_NUMBERS = re.compile(r"(?<!\d)\d{1,3}\D{1,3}\d{1,3}(?!\d)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d+/\d+/\d+|\b\d\d?-[A-Z][a-z]{2}$")
_NUMBERS_AND_WORDS = re.compile(r"\d{1,3}[:;, ]+\d{1,3}\s+[^\W\d]")
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")


class VerseTable(NamedTuple):
    """A table without its blank rows, and the ways to read its references."""

    table: Table
    fits: list[Fit]

    @property
    def is_surely_bible(self) -> bool:
        """Say whether each row is a different verse, so that reading it as a Bible leaves out none of them."""
        layout = self.fits[0].layout
        references = list(read_references(self.table.rows, layout))
        takes_numbers = len(layout) == 1 or self.table.kind(layout[0]) is Column.BOOK
        verses = {
            (find_book(book), chapter, span)
            for book, chapter, span in filter(None, references)
            if (takes_numbers if book.isdecimal() else is_book(book)) and find_book(book) in ALL_BOOKS
        }
        return len(self.fits) == 1 and len(verses) == len(references)


def _is_header(named: set[Column]) -> bool:
    return not named.isdisjoint((Column.TEXT, Column.REFERENCE, Column.VERSE))


def _table(name: str, rows: Sequence[Row], delimiter: str) -> Table:
    return Table.of(name, _usable_rows(rows, delimiter), delimiter, _is_header)


def find_table(name: str, lines: Sequence[str]) -> VerseTable | None:
    """Split lines by the delimiter under which their references read best, if they have references under any."""

    def split(some_lines: Sequence[str], delimiter: str) -> Table:
        return _table(name, split_rows(some_lines, delimiter, partial(_starts_verse, delimiter)), delimiter)

    filled = (line for line in lines if line.strip(DELIMITERS + ' "') and not _is_bare_reference(line))
    opening = [line[:_SAMPLED_CHARACTERS] for line in islice(filled, OPENING_ROWS)]
    found = {}
    for delimiter in DELIMITERS:
        table = split(opening, delimiter)
        if (fits := find_fits(table)) and any(len(row.cells) > len(fits[0].layout) for row in table.rows):
            found[delimiter] = fits
    if not found:
        return None
    best = max(found, key=lambda delimiter: (found[delimiter][0].known_books, found[delimiter][0].rows))
    table = split(lines, best)
    # A header that was sorted to the end of the table was not among the opening lines.
    return VerseTable(table, (table.header and find_fits(table)) or found[best])


def sheet_table(name: str, sheet: str, rows: Sequence[Row]) -> VerseTable | None:
    """Find the references of a workbook's sheet. One that is named for a book needs only chapters and verses."""
    table = _table(name, rows, TAB)
    fits = find_fits(table)
    if not (fits and fits[0].known_books) and find_book(sheet):
        header = table.header and Row(table.header.number, ["book", *table.header.cells])
        named = Table(name, [Row(row.number, [sheet, *row.cells]) for row in table.rows], TAB, header)
        if named_fits := find_fits(named):
            return VerseTable(named, named_fits)
    return VerseTable(table, fits) if fits else None


def _is_bare_reference(line: str) -> bool:
    written = match_reference(line)
    return written is not None and is_book(written.book) and not any(mark in written.book for mark in DELIMITERS)


def _starts_verse(delimiter: str, cells: Sequence[str]) -> bool:
    """Say whether a line inside quotation marks is a row of its own."""
    if len(cells) == 1:
        return delimiter == TAB and _TYPED_LINE.match(cells[0]) is not None
    is_filled_down = not cells[0] and any(cell.isdecimal() for cell in cells)
    return is_filled_down or any(layouts_of(Row(0, list(cells))))


def _usable_rows(rows: Sequence[Row], delimiter: str) -> list[Row]:
    """Drop blank rows, and give a reference a cell of its own where only a space parts it from its text."""
    is_typed = delimiter == TAB and all(len(row.cells) == 1 for row in rows)
    usable = []
    for row in rows:
        if row.is_blank:
            continue
        if typed := _TYPED_LINE.fullmatch(row.cells[0]):
            written = match_reference(typed["reference"])
            if written and (find_book(written.book) or is_typed) and not match_reference(row.cells[0]):
                row = Row(row.number, [typed["reference"], typed["text"], *row.cells[1:]])
        usable.append(row)
    return usable


def read_table(reading: Reading, found: VerseTable) -> list[Verse]:
    """Return a verse for each row. A row that may be a verse and cannot be read as one is refused."""
    table, fits = found
    if len(fits) > 1:
        raise table.needs_header(_HEADER, "and its numbers can be read as references in several ways")
    layout = fits[0].layout
    rows = list(zip(table.rows, read_references(table.rows, layout), strict=True))
    verses = list(dropwhile(lambda pair: not pair[1] or set(pair[0].filled) <= set(layout), rows))
    if not verses:
        return []
    reader = _RowReader(reading, replace(table, rows=[row for row, _ in verses]), layout)
    reader.check_titles([*table.titles, *(row for row, written in rows[: -len(verses)] if not written)])
    return [verse for row, written in verses if (verse := reader.read(row, written))]


def _is_wordy(cell: str) -> bool:
    """Say whether a cell holds more than a number, the name of a book or a reference."""
    written = match_reference(cell)
    return bool(LETTER.search(re.sub(r"\d", "", cell))) and find_book(written.book if written else cell) is None


class _RowReader:
    """Reads the rows of one table, once its column of text is found."""

    def __init__(self, reading: Reading, table: Table, layout: Layout) -> None:
        self.reading = reading
        self.table = table
        self.layout = layout
        self.width = table.width if table.header else self._unheaded_width()
        self.wordy_columns = self._find_wordy_columns()
        self.text_column = self._find_text_column()

    def _unheaded_width(self) -> int:
        """Count the columns. Further cells come from commas that were typed in the last, with a space after them."""
        least = max(len(self.layout) + 1, max(self.layout) + 1)
        if self.table.delimiter == TAB:
            return max(least, self.table.width)
        full_rows = [row for row in self.table.rows if len(row.cells) >= least]
        width = min(len(row.cells) for row in full_rows)
        while width > max(least, max(self.layout) + 2) and not any(
            row.cells[width - 1][:1].strip() for row in full_rows
        ):
            width -= 1
        return width

    def _other_columns(self) -> list[int]:
        columns = (column for column in range(self.width) if column not in self.layout)
        return [column for column in columns if self.table.kind(column) is not Column.BOOK]

    def _find_wordy_columns(self) -> list[int]:
        rows = self.table.rows
        return [column for column in self._other_columns() if any(_is_wordy(row.cell(column)) for row in rows)]

    def _find_text_column(self) -> int:
        """Take the column that is headed as the text, or else the only one with words that are not notes."""
        table = self.table
        wordy = self.wordy_columns
        unnoted = [column for column in self._other_columns() if table.kind(column) not in _NOTES]
        candidates = table.columns(Column.TEXT) or [column for column in unnoted if column in wordy] or unnoted
        if not candidates:
            raise UserError(f"{table.name} has no column for the verses. Head the right one 'text'.")
        chosen = table.choose(candidates, "text", "verses")
        for column in wordy:
            if column != chosen:
                self.reading.log.add(OTHER_COLUMNS, table.name, table.label(column))
        return chosen

    def check_titles(self, rows: Sequence[Row]) -> None:
        """Refuse a row above the first verse that is a verse with a faulty reference, and report any in doubt."""
        for row in rows:
            if is_comment(row.cells[0]):
                continue
            if self._is_faulty_verse(row):
                raise self._bad_reference(row)
            if LETTER.search(row.cell(self.text_column)) or _NUMBERS_AND_WORDS.search(row.cells[0]):
                self.reading.log.add(TITLE_ROWS, self.reading.path, f"line {row.number}")

    def _is_faulty_verse(self, row: Row) -> bool:
        """Say whether a row that has no reference has both a verse's text and something much like a reference."""
        cells = list(map(row.cell, self.layout))
        written = self._written(row)
        parts = _BOOK_AND_REST.fullmatch(written)
        after_book = parts["rest"] if parts and find_book(parts["book"]) else ""
        if not LETTER.search(row.cell(self.text_column)):  # A typed line holds its text in the same cell.
            return _NUMBERS_AND_WORDS.match(after_book) is not None
        if len(cells) > 1 and parts and is_book(cells[0]):
            return True
        return bool(after_book or _TWO_NUMBERS.search(written) or written.isdecimal()) and not _YEAR.search(written)

    def read(self, row: Row, written: WrittenReference | None) -> Verse | None:
        """Return a row's verse, or None for a row that holds none or is in a book that is not used."""
        if is_comment(row.cells[0]) and not (written and find_book(written.book) and 0 not in self.layout):
            return None
        if written is None:
            if not self._names_division(row):
                parts = _BOOK_AND_REST.fullmatch(self._written(row))
                self.reading.refuse(find_book(parts["book"]) if parts else None, self._bad_reference(row))
            return None
        book = self._book(row, written)
        if self.reading.skips(book):
            return None
        place = reference(book, written.chapter, written.span.first)
        return Verse(place, single_spaced(self._text(row, place)), written.span.length)

    def _names_division(self, row: Row) -> bool:
        """Say whether a row holds only the name of the book or chapter that follows."""
        content = " ".join(row.cells).strip()
        name = content.rstrip("0123456789 ")
        return not row.cell(self.text_column) and (name.lower() in ("", "chapter") or is_book(name))

    def _book(self, row: Row, written: WrittenReference) -> int:
        book = find_book(written.book)
        if book is None:
            cure = f"Use its English name or its code, one of: {' '.join(BOOKS)}."
            raise error_at(self.reading.path, row.number, f"the book '{written.book}' is not known. {cure}")
        if book == BOOK_NUMBERS["JUD"] and written.chapter > 1:
            problem = f"'{written.book}' is Jude, which has one chapter. Write JDG for Judges."
            raise error_at(self.reading.path, row.number, problem)
        return book

    def _text(self, row: Row, place: int) -> str:
        """Return a row's text, whole even where a delimiter that was typed in it has split it."""
        table = self.table
        column = self.text_column
        is_too_long = any(map(str.strip, row.cells[self.width :]))
        # A delimiter that was typed in an earlier column with words would have moved the text to the right.
        if column == self.width - 1 and not (is_too_long and len(self.wordy_columns) > 1 and table.delimiter != TAB):
            if is_too_long and (table.delimiter == TAB or (table.header and len(table.header.cells) > self.width)):
                self.reading.log.add(SPILT_TEXT, self.reading.path, format_reference(place))
            return table.delimiter.join(row.cells[column:]).rstrip(table.delimiter) if is_too_long else row.cell(column)
        if column + 1 in self.layout and not is_too_long:
            return row.cell(column)
        if is_too_long or table.is_cut(row, column):
            delimiter = "tab" if table.delimiter == TAB else f"'{table.delimiter}'"
            problem = f"{format_reference(place)} seems to be cut at a {delimiter} in its text."
            raise error_at(self.reading.path, row.number, f"{problem} Put the verse in quotation marks, in one cell.")
        is_open = table.delimiter != TAB and table.delimiter not in row.cell(column) and row.cell(column)[-1:].isalpha()
        if is_open and row.cell(column + 1)[:1].islower():
            reason = f"verses that may be cut at a '{table.delimiter}', as words follow under {table.label(column + 1)}"
            self.reading.log.add(reason, self.reading.path, format_reference(place))
        return row.cell(column)

    def _written(self, row: Row) -> str:
        """Return the start of what stands in the place of a row's reference."""
        return without_direction_marks(" ".join(map(row.cell, self.layout))).strip()[:40]

    def _bad_reference(self, row: Row) -> UserError:
        written = self._written(row)
        cure = "Write it like MRK 1:1."
        if _DATE.search(written):
            cure = "A spreadsheet has made it a date. Format the column as text, and type it again."
        return error_at(self.reading.path, row.number, f"'{written}' is not a verse reference. {cure}")
