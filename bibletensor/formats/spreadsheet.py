"""A spreadsheet's CSV or TSV: a reference column, or book, chapter and verse columns, and a text column."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.references import Verse, book_number, is_book, match_reference, parse_span, reference
from bibletensor.errors import UserError
from bibletensor.runtime.files import error_at

DELIMITERS = "\t,;"
OPENING_ROWS = 30  # a title, a header and the first verses are among these

_NUMERIC_ID = re.compile(r"(\d{1,2})(\d{3})(\d{3})(?:\.0)?")
_TEXT_HEADER = re.compile(r"(?:verse|bible)?[ _-]?(?:text|content)|translation|scripture", re.IGNORECASE)


class Place(NamedTuple):
    book: str
    chapter: int
    verse: str
    columns: range  # those that hold it


def _place(cells: Sequence[str]) -> Place | None:
    """A row's first reference, in one cell or three."""
    cells = [cell.strip() for cell in cells]
    for column, cell in enumerate(cells):
        if parts := match_reference(cell):
            return Place(*parts, range(column, column + 1))
        if match := _NUMERIC_ID.fullmatch(cell):
            return Place(match[1], int(match[2]), match[3], range(column, column + 1))
        chapter, verse, *after = *(own.removesuffix(".0") for own in cells[column + 1 : column + 4]), "", ""
        is_shifted = cell.isdecimal() and parse_span(after[0] if after else "")  # a row number comes first
        if 0 < len(cell) < 30 and chapter.isdecimal() and len(chapter) < 4 and parse_span(verse) and not is_shifted:
            return Place(cell, int(chapter), verse, range(column, column + 3))
    return None


def find_delimiter(lines: Sequence[str]) -> str | None:
    """The one under which most of the opening rows have a reference and something more."""
    opening = [line[:1000] for line in lines[: 50 * OPENING_ROWS] if line.strip(DELIMITERS + ' "')][:OPENING_ROWS]

    def verses(delimiter: str) -> int:
        rows = (next(csv.reader([line], delimiter=delimiter)) for line in opening)
        return sum(bool((place := _place(row)) and len(row) > len(place.columns)) for row in rows)

    best = max(DELIMITERS, key=verses)
    return best if 4 * verses(best) >= len(opening) > 0 else None


def _rows(path: Path, lines: Sequence[str], delimiter: str) -> list[tuple[int, list[str]]]:
    """Quotation marks belong to the text in a file that does not use them as a spreadsheet does."""
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
        reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, quoting=quoting, strict=True)
        try:
            rows = [(reader.line_num, row) for row in reader if any(map(str.strip, row))]
        except csv.Error as error:
            problem = error_at(path, reader.line_num, f"{error}. Mend the row.")
            continue
        inner = (line.split(delimiter) for _, row in rows for cell in row for line in cell.split("\n")[1:])
        if not any(len(cells) > 1 and _place(cells) for cells in inner):
            return rows
    raise problem


def _text_column(path: Path, header: Sequence[str], rows: Sequence[Sequence[str]], taken: range) -> slice:
    """The one named so, or the only one with words. In a typed file, the last column may hold the delimiter."""
    named = [column for column, name in enumerate(header) if _TEXT_HEADER.fullmatch(name.strip())]
    widths = set(map(len, rows))
    width = len(header) if len(header) > len(taken) else min(max(min(widths), taken.stop + 1), max(widths))
    wordy = [
        column
        for column in range(width)
        if column not in taken and any(re.search(r"[^\W\d]", "".join(row[column : column + 1])) for row in rows)
    ]
    if len(columns := named or wordy) != 1:
        raise UserError(f"{path} has {len(columns)} columns that could hold the verses. Head the right one 'text'.")
    return slice(columns[0], None if columns[0] == width - 1 else columns[0] + 1)


def read_spreadsheet(path: Path, lines: Sequence[str], delimiter: str) -> Iterator[Verse]:
    rows = _rows(path, lines, delimiter)
    places = [_place(row) if len(row) > 1 else None for _, row in rows]
    start = next(
        (
            index
            for index, place in enumerate(places)
            if place
            and any(map(str.strip, rows[index][1][: place.columns.start] + rows[index][1][place.columns.stop :]))
        ),
        None,
    )
    if start is None or not (first := places[start]):
        return
    header, taken = rows[start - 1][1] if start and not places[start - 1] else [], first.columns
    column = _text_column(path, header, [row for _, row in rows[start:]], taken)
    for number, row in rows[start:]:
        if not (place := _place(row[taken.start : taken.stop])) or not (span := parse_span(place.verse)):
            if row == header or row[0].startswith("#"):
                continue
            found = " ".join(row[taken.start : taken.stop])[:40]
            raise error_at(path, number, f"'{found}' is not a verse reference. Write it like MRK 1:1.")
        if not (is_book(place.book) or (place.book.isdecimal() and len(place.book) < 3)):
            raise error_at(
                path, number, f"the book '{place.book}' is not known. Use its English name or a code like MRK."
            )
        book = int(place.book) if place.book.isdecimal() else book_number(place.book)
        yield Verse(
            reference(book, place.chapter, span[0]),
            " ".join(delimiter.join(row[column]).rstrip(delimiter * (not row[-1])).split()),
            span[1],
        )
