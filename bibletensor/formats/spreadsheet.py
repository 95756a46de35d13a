"""A Bible as a table, with a row for each verse: from a spreadsheet, or typed as lines like `MRK 1:1 text`."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from bibletensor.corpus.cleaning import LETTER
from bibletensor.corpus.references import (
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
from bibletensor.formats.collector import Reading
from bibletensor.formats.columns import (
    MOST_COLUMNS,
    NOTE_HEADER,
    TEXT_HEADER,
    Fit,
    best_fit,
    columns_with_words,
    names_books,
)
from bibletensor.formats.tables import DELIMITERS, OPENING_ROWS, Row, is_comment, split_rows
from bibletensor.runtime.files import error_at

TITLE_ROWS = "lines above the first verse, which are taken for titles"
OTHER_COLUMNS = "columns with words that are not read"
SPILT_TEXT = "verses that go on in further cells, which are read as part of them"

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
_SENTENCE = re.compile(r"\S\s+\S+\s+\S+\s+\S|[.,!?।。]$")  # A column's name is shorter, and has no full stop.
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")


class Table(NamedTuple):
    """The rows of a table that are not blank, and where their references are."""

    rows: list[Row]
    fit: Fit
    delimiter: str  # A workbook counts as having tabs.


def find_table(lines: Sequence[str]) -> Table | None:
    """Split lines by the delimiter under which their references read best, if they have references under any."""
    filled = (line for line in lines if line.strip(DELIMITERS + ' "') and not _is_bare_reference(line))
    opening = [line[:_SAMPLED_CHARACTERS] for line in islice(filled, OPENING_ROWS)]
    fits = {}
    for delimiter in DELIMITERS:
        rows = _usable_rows(split_rows(opening, delimiter, partial(_starts_verse, delimiter)), delimiter)
        if (fit := best_fit(rows)) and any(len(row.cells) > len(fit.layout.columns) for row in rows):
            fits[delimiter] = fit
    if not fits:
        return None
    best = max(fits, key=lambda delimiter: (fits[delimiter].knows_books, fits[delimiter].rows))
    return Table(_usable_rows(split_rows(lines, best, partial(_starts_verse, best)), best), fits[best], best)


def sheet_table(name: str, rows: Sequence[Row]) -> Table | None:
    """Find the references of a workbook's sheet. One that is named for a book needs only chapters and verses."""
    rows = _usable_rows(rows, "\t")
    width = min(MOST_COLUMNS, max((len(row.cells) for row in rows), default=0))
    rows = [Row(row.number, row.cells + [""] * (width - len(row.cells))) for row in rows]
    fit = best_fit(rows)
    if not (fit and fit.knows_books) and find_book(name):
        named = [Row(row.number, [name, *row.cells]) for row in rows]
        if named_fit := best_fit(named):
            return Table(named, named_fit, "\t")
    return Table(rows, fit, "\t") if fit else None


def _is_bare_reference(line: str) -> bool:
    written = match_reference(line)
    return written is not None and is_book(written.book) and not any(mark in written.book for mark in DELIMITERS)


def _starts_verse(delimiter: str, cells: Sequence[str]) -> bool:
    """Say whether a line inside quotation marks is a row of its own."""
    if len(cells) == 1:
        return delimiter == "\t" and _TYPED_LINE.match(cells[0]) is not None
    is_filled_down = not cells[0] and any(cell.isdecimal() for cell in cells)
    return is_filled_down or best_fit([Row(0, list(cells))]) is not None


def _usable_rows(rows: Sequence[Row], delimiter: str) -> list[Row]:
    """Drop blank rows, and give a reference a cell of its own where only a space parts it from its text."""
    is_typed = delimiter == "\t" and all(len(row.cells) == 1 for row in rows)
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


def read_table(reading: Reading, table: Table) -> list[Verse]:
    """Return a verse for each row. A row that may be a verse and cannot be read as one is refused."""
    layout = table.fit.layout
    references = list(layout.references(table.rows))
    start = _first_verse(table, references)
    if start is None:
        return []
    reader = _RowReader(reading, table, start)
    reader.check_titles([row for row, written in zip(table.rows[:start], references, strict=False) if not written])
    verses = (reader.read(row, written) for row, written in zip(table.rows[start:], references[start:], strict=True))
    return [verse for verse in verses if verse]


def _first_verse(table: Table, references: Sequence[WrittenReference | None]) -> int | None:
    """Return the index of the first row that has a reference and something more."""
    for index, (row, written) in enumerate(zip(table.rows, references, strict=True)):
        others = (cell for column, cell in enumerate(row.cells) if column not in table.fit.layout.columns)
        if written and any(map(str.strip, others)):
            return index
    return None


class _RowReader:
    """Reads the rows of one table, once its header and its column of text are found."""

    def __init__(self, reading: Reading, table: Table, start: int) -> None:
        self.reading = reading
        self.layout = table.fit.layout
        self.delimiter = table.delimiter
        self.header = next(filter(self._is_header, reversed(table.rows[:start])), None)
        body = [row for row in table.rows[start:] if not self._is_header_again(row)]
        self.width = self._find_width(body)
        self.text_column = self._find_text_column(body)

    def _is_header(self, row: Row) -> bool:
        """Say whether a row names the text's column, or has words above the reference and above some other column."""
        if any(TEXT_HEADER.fullmatch(cell.strip()) for cell in row.cells):
            return True
        names = self.layout.cells(row)
        if not all(names) or re.search(r"\d", "".join(names)):
            return False
        first, *rest = names[0].split()
        is_faulty_reference = rest and is_book(first)
        return not is_faulty_reference and len([cell for cell in row.cells if cell.strip()]) > len(names)

    def _is_header_again(self, row: Row) -> bool:
        return self.header is not None and row.cells == self.header.cells

    def _find_width(self, body: Sequence[Row]) -> int:
        """Count the columns. Further cells come from delimiters that were typed in the last one."""
        least = len(self.layout.columns) + 1
        if self.header:
            return max(column for column in range(len(self.header.cells)) if self.header.cell(column)) + 1
        full_rows = [row for row in body if len(row.cells) >= least]
        width = min(len(row.cells) for row in full_rows)
        # A comma that is typed in a sentence has a space after it, or nothing.
        while width > max(least, max(self.layout.columns) + 2) and self.delimiter != "\t":
            if any(row.cells[width - 1][:1].strip() for row in full_rows):
                break
            width -= 1
        return width

    def _find_text_column(self, body: Sequence[Row]) -> int:
        """Take the column that is headed as the text, or else the only one with words that are not notes."""
        names = [self.header.cell(column) if self.header else "" for column in range(self.width)]
        wordy = [
            column
            for column in columns_with_words(body, self.layout, self.width)
            if not names_books(names[column]) and not NOTE_HEADER.fullmatch(names[column])
        ]
        named = [column for column, name in enumerate(names) if TEXT_HEADER.fullmatch(name)]
        others = [column for column in range(self.width) if column not in self.layout.columns]
        candidates = named or wordy or [column for column in others if not NOTE_HEADER.fullmatch(names[column])]
        labels = {column: f"'{names[column]}'" if names[column] else f"column {column + 1}" for column in others}
        if not candidates:
            raise UserError(f"{self.reading.path} has no column for the verses. Head the right one 'text'.")
        if len(candidates) > 1:
            listed = ", ".join(labels.get(column, "?") for column in candidates[:10])
            raise UserError(
                f"{self.reading.path} has {len(candidates)} columns that could hold the verses ({listed}). "
                "Head the right one 'text'."
            )
        for column in wordy:
            if column != candidates[0]:
                self.reading.log.add(OTHER_COLUMNS, self.reading.path, labels[column])
        return candidates[0]

    def check_titles(self, rows: Sequence[Row]) -> None:
        """Refuse a row above the first verse that is a verse with a faulty reference, and report any in doubt."""
        for row in rows:
            text = row.cell(self.text_column)
            if is_comment(row.cells[0]) or (row is self.header and not _SENTENCE.search(text)):
                continue
            if self._is_faulty_verse(row):
                raise self._bad_reference(row)
            if LETTER.search(text) or _NUMBERS_AND_WORDS.search(row.cells[0]):
                self.reading.log.add(TITLE_ROWS, self.reading.path, f"line {row.number}")

    def _is_faulty_verse(self, row: Row) -> bool:
        """Say whether a row that has no reference has both a verse's text and something much like a reference."""
        cells = self.layout.cells(row)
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
        if is_comment(row.cells[0]) and not (written and find_book(written.book) and 0 not in self.layout.columns):
            return None
        if written is None:
            if not self._is_header_again(row) and not self._names_division(row):
                parts = _BOOK_AND_REST.fullmatch(self._written(row))
                self.reading.refuse(find_book(parts["book"]) if parts else None, self._bad_reference(row))
            return None
        book = self._book(row, written)
        if self.reading.skips(book):
            return None
        place = reference(book, written.chapter, written.span.first)
        return Verse(place, " ".join(self._text(row, place).split()), written.span.length)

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
        column = self.text_column
        if column == self.width - 1:
            pieces = row.cells[column:]
            is_padded = self.delimiter == "\t" or (self.header and len(self.header.cells) > self.width)
            if is_padded and any(map(str.strip, pieces[1:])):
                self.reading.log.add(SPILT_TEXT, self.reading.path, format_reference(place))
            while pieces and not pieces[-1]:
                pieces.pop()
            return self.delimiter.join(pieces)
        if self._is_cut(row):
            delimiter = "tab" if self.delimiter == "\t" else f"'{self.delimiter}'"
            problem = f"{format_reference(place)} seems to be cut at a {delimiter} in its text."
            raise error_at(self.reading.path, row.number, f"{problem} Put the verse in quotation marks, in one cell.")
        return row.cell(column)

    def _is_cut(self, row: Row) -> bool:
        """Say whether the cell after the text is the rest of it: the row is too long, or that cell follows a space."""
        following = self.text_column + 1
        if not row.cell(following):
            return False
        if len(row.cells) > max(self.width, len(self.header.cells) if self.header else 0):
            return True
        is_typed_with_spaces = self.text_column > 0 and row.cells[self.text_column].startswith(" ")
        was_quoted = self.delimiter in row.cells[self.text_column]
        follows_space = row.cells[following].startswith(" ") and following not in self.layout.columns
        return follows_space and self.delimiter != "\t" and not (is_typed_with_spaces or was_quoted)

    def _written(self, row: Row) -> str:
        """Return the start of what stands in the place of a row's reference."""
        return without_direction_marks(" ".join(self.layout.cells(row))).strip()[:40]

    def _bad_reference(self, row: Row) -> UserError:
        written = self._written(row)
        cure = "Write it like MRK 1:1."
        if _DATE.search(written):
            cure = "A spreadsheet has made it a date. Format the column as text, and type it again."
        return error_at(self.reading.path, row.number, f"'{written}' is not a verse reference. {cure}")
