"""The one reader of tables. A header says what each column is, wherever it stands, and no cell is lost in silence."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

from bibletensor.corpus.problems import Problem, describe_problem
from bibletensor.errors import UserError
from bibletensor.formats.headers import Column, column_named, plain_title
from bibletensor.formats.rows import (
    DELIMITER_LINE,
    DELIMITERS,
    ERROR_VALUE,
    TAB,
    WHITE_SPACE,
    Row,
    is_workbook,
    read_sheets,
    sheet_name,
    split_rows,
)
from bibletensor.runtime.files import describe, read_lines

TABLE_SUFFIXES = (".tsv", ".tab", ".csv")
OPENING_ROWS = 50  # This many rows show a table's delimiter.

TITLES = "rows above the header, which are taken for titles"
UNREAD_COLUMNS = "columns that are not read"
UNREAD_SHEETS = "sheets without such a header, which are not read"

_NUMBER_OR_REFERENCE = re.compile(r"^\s*[\d.]+\s*$|\d[:.]\d")  # No header has such a cell.

HeaderTest = Callable[[set[Column]], object]  # It says whether a row that names these columns is the header.
Report = Callable[[Problem], None]


def print_problem(problem: Problem) -> None:
    """Tell the user of something that was not read."""
    print(describe_problem(problem), file=sys.stderr)


def report_places(report: Report, file: str, reason: str, places: Iterable[str]) -> None:
    """Report some places in a file, if there are any."""
    if listed := list(places):
        report(Problem(reason=reason, file=file, references=listed))


@dataclass(frozen=True)
class Table:
    """The rows of one file, or of one sheet of a workbook."""

    name: str  # A message calls it this.
    rows: list[Row]  # These are all but the header and the titles. Blank ones are kept.
    delimiter: str = TAB  # A workbook counts as having tabs.
    header: Row | None = None
    titles: list[Row] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, rows: list[Row], delimiter: str, is_header: HeaderTest) -> Self:
        """Find the header among some rows. Those above it are data too, as in a sorted sheet, or else titles."""
        place = _header_index(rows, is_header)
        if place is None:
            return cls(name, rows, delimiter)
        header = rows[place]
        below = [row for row in rows[place + 1 :] if not _repeats(row, header)]
        titles = _titles(rows[:place], header, below)
        title_numbers = {row.number for row in titles}
        above = [row for row in rows[:place] if row.number not in title_numbers]
        return cls(name, above + below, delimiter, header, titles)

    @cached_property
    def width(self) -> int:
        """Count the columns up to the header's last title or, without a header, up to the last filled cell."""
        rows = [self.header] if self.header else self.rows
        columns = range(max((len(row.cells) for row in rows), default=0))
        return next((column + 1 for column in reversed(columns) if any(row.cell(column) for row in rows)), 0)

    def title(self, column: int) -> str:
        """Return what the header has above a column."""
        return self.header.cell(column) if self.header else ""

    def kind(self, column: int) -> Column | None:
        """Return what the header says that a column holds."""
        return column_named(self.title(column))

    def columns(self, *kinds: Column) -> list[int]:
        """List the columns that are headed as one of these kinds."""
        return [column for column in range(self.width) if self.kind(column) in kinds] if self.header else []

    def titled(self, title: str) -> int | None:
        """Return the first column that has just this title, in any case."""
        return next((column for column in range(self.width) if plain_title(self.title(column)) == title), None)

    def label(self, column: int) -> str:
        """Name a column in a message."""
        title = self.title(column)
        is_unique = title and sum(self.title(other) == title for other in range(self.width)) == 1
        return f"'{title}'" if is_unique else f"column {column + 1}"

    def cells(self, column: int) -> list[str]:
        """Return a column's filled cells."""
        return [cell for row in self.rows if (cell := row.cell(column))]

    def choose(self, columns: Sequence[int], title: str, content: str) -> int:
        """Return the only one of some columns, or the only one of them that has just this title."""
        chosen = [column for column in columns if plain_title(self.title(column)) == title] or columns
        if len(chosen) > 1:
            raise self.several(chosen, title, content)
        return chosen[0]

    def several(self, columns: Sequence[int], title: str, content: str) -> UserError:
        """Return the error for columns of which any could be the one that is wanted."""
        listed = ", ".join(map(self.label, columns[:10]))
        problem = f"{self.name} has {len(columns)} columns that could hold the {content} ({listed})."
        return UserError(f"{problem} Head the right one '{title}', and the others 'notes'.")

    def needs_header(self, titles: Sequence[str], problem: str) -> UserError:
        """Return the error for a table that cannot be read without a header, and show the header to add."""
        shown = ("<TAB>" if self.delimiter in (TAB, WHITE_SPACE) else self.delimiter).join(titles)
        cure = f"Put a header above it, with each name over its own column and 'notes' over any other: {shown}"
        named = f"columns {', '.join(titles[:-1])} and {titles[-1]}" if len(titles) > 1 else f"column {titles[0]}"
        return UserError(f"{self.name} has no header that names the {named}, {problem}. {cure}")

    def error(self, row: Row, problem: str) -> UserError:
        """Return the error for a problem in one row."""
        return UserError(f"{self.name}, row {row.number}: {problem}")

    def value(self, row: Row, column: int) -> str:
        """Return a cell that is to be used, which must not be a spreadsheet's error."""
        cell = row.cell(column)
        if ERROR_VALUE.fullmatch(cell):
            cause = "is a spreadsheet's error, left where it took the cell for a formula"
            raise self.error(row, f"'{cell}' {cause}. Format the column as text, and type the cell again.")
        return cell

    def require_width(self, row: Row) -> None:
        """Refuse a row that goes on past the header's last column."""
        if beyond := next(filter(str.strip, row.cells[self.width :]), ""):
            cure = "Move it to its column, or head its own 'notes'."
            if self.delimiter != TAB:
                cure += f" A cell with a '{self.delimiter}' in it needs quotation marks."
            raise self.error(row, f"'{beyond.strip()[:40]}' is in a cell that has no header. {cure}")

    def is_cut(self, row: Row, column: int) -> bool:
        """Say whether the cell after a text is the rest of it: a space follows the comma between them, and no other."""
        if self.delimiter == TAB or not row.cell(column + 1) or self.delimiter in row.cells[column]:
            return False
        own_cell = row.cells[column : column + 1] if column else []
        is_typed_with_spaces = any(
            cell.startswith(" ") for cell in [*own_cell, *(self.header.cells if self.header else ())]
        )
        return row.cells[column + 1].startswith(" ") and not is_typed_with_spaces

    def report(self, report: Report, reason: str, places: Iterable[str]) -> None:
        """Report these places, if there are any."""
        report_places(report, self.name, reason, places)

    def report_unread(self, report: Report, accounted: Collection[int | None]) -> None:
        """Report the titles, and each filled column that is not accounted for."""
        self.report(report, TITLES, (f"row {row.number}" for row in self.titles))
        unread = (column for column in range(self.width) if column not in accounted and self.cells(column))
        self.report(report, UNREAD_COLUMNS, map(self.label, unread))


def named_columns(row: Row) -> set[Column]:
    """Return the columns that a row would name, if it were a header."""
    return set(filter(None, map(column_named, row.cells)))


def _header_index(rows: Sequence[Row], is_header: HeaderTest) -> int | None:
    """Find the first row that names the wanted columns. A lone name counts only at the top, as it may be a word."""
    lone = None
    for index, row in enumerate(rows):
        named = named_columns(row)
        if not named or not is_header(named) or any(map(_NUMBER_OR_REFERENCE.search, row.cells)):
            continue
        if len(row.filled) > 1:
            return index
        if lone is None and all(above.is_blank for above in rows[:index]):
            lone = index
    return lone


def _repeats(row: Row, header: Row) -> bool:
    """Say whether a row is the header again, as it is in tables that were pasted together."""
    if row.cell(0).lower() != header.cell(0).lower() or row.filled != header.filled or len(header.filled) == 1:
        return False
    return all(row.cell(column).lower() == header.cell(column).lower() for column in header.filled)


def _titles(above: Sequence[Row], header: Row, below: Sequence[Row]) -> list[Row]:
    """Pick the rows above the header that have one cell, unlike those below it, or that are short and stand apart."""
    if not above:
        return []
    shapes = {tuple(row.filled) for row in below}
    last_gap = max((row.number for row in above if row.is_blank), default=0)

    def is_title(row: Row) -> bool:
        if len(row.filled) == 1:
            return row.number < last_gap or tuple(row.filled) not in shapes
        return row.number < last_gap and len(row.filled) < len(header.filled) and tuple(row.filled) not in shapes

    return [row for row in above if not row.is_blank and is_title(row)]


def opening_lines(lines: Iterable[str]) -> list[str]:
    """Return the first lines that are not blank."""
    return list(islice(filter(str.strip, lines), OPENING_ROWS))


def find_delimiter(lines: Sequence[str], is_header: HeaderTest, delimiters: str = DELIMITERS) -> str:
    """Return the delimiter that the first line declares, or that parts the header's names, or else most rows' cells.

    Lines that none parts are taken to have the last of `delimiters` if that is white space, and otherwise tabs.
    """
    if lines and (declared := DELIMITER_LINE.fullmatch(lines[0])):
        return declared[1]
    opening = opening_lines(lines)
    split = {delimiter: split_rows(opening, delimiter) for delimiter in delimiters}
    headers = {
        delimiter: rows[place]
        for delimiter, rows in split.items()
        if (place := _header_index(rows, is_header)) is not None
        and (delimiter != WHITE_SPACE or all(map(column_named, rows[place].cells)))
    }
    if headers:
        return max(headers, key=lambda delimiter: len(named_columns(headers[delimiter])))
    if any(TAB in line.strip() for line in opening):
        return TAB

    def regular_rows(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row.cells) for row in split[delimiter] if len(row.cells) > 1)
        return max(widths.values(), default=0), widths.total()

    best = max(DELIMITERS, key=regular_rows)
    is_parted = 2 * regular_rows(best)[1] > sum(not row.cell(0).startswith("# ") for row in split[best])
    return best if is_parted else WHITE_SPACE if WHITE_SPACE in delimiters else TAB


def table_of_lines(path: Path, lines: Sequence[str], is_header: HeaderTest, delimiters: str = DELIMITERS) -> Table:
    """Make a table of a file's lines."""
    delimiter = find_delimiter(lines, is_header, delimiters)
    return Table.of(describe(path), split_rows(lines, delimiter), delimiter, is_header)


def read_tables(path: Path, is_header: HeaderTest, encoding: str | None = None) -> list[Table]:
    """Read a text file's table, or one for each sheet of a workbook that holds anything."""
    if not is_workbook(path):
        return [table_of_lines(path, [line for _, line in read_lines(path, encoding=encoding)], is_header)]
    sheets = read_sheets(path)
    return [Table.of(sheet_name(path, name, sheets), rows, TAB, is_header) for name, rows in sheets.items()]


def keep_headed(tables: Sequence[Table], is_headed: Callable[[Table], object], report: Report) -> list[Table]:
    """Return the sheets that have the wanted header, and report the others. If none has it, return them all."""
    headed = [table for table in tables if is_headed(table)]
    for table in tables:
        if headed and not is_headed(table):
            rows = [row.number for row in table.rows if not row.is_blank]
            table.report(report, UNREAD_SHEETS, [f"rows {rows[0]} to {rows[-1]}"] if rows else [])
    return headed or list(tables)
