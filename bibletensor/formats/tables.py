"""The rows of a table as a spreadsheet saves it or a person types it: CSV, TSV or an Excel workbook."""

import csv
import datetime
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from bibletensor.errors import UserError
from bibletensor.runtime.files import format_suffix, list_archive, read_bytes, read_lines

DELIMITERS = "\t,;|"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
OTHER_WORKBOOK_SUFFIXES = (".xls", ".ods", ".numbers")
MOST_MEGABYTES = 256  # This is the size of one table, unpacked.
OPENING_ROWS = 50  # A table's title, its header and its first rows of data are among these.

_DELIMITER_LINE = re.compile(r'"?sep=(.)"?\s*')  # Excel takes such a first line to name the delimiter.
_ERROR_VALUE = re.compile(r"\s*#(?:N/A|NAME\?|(?:REF|VALUE|NUM|NULL|DIV/0)!)")

RowTest = Callable[[Sequence[str]], object]


class Row(NamedTuple):
    """One row of a table."""

    number: int  # This is the line that it starts on, or its row in a workbook, counted from 1.
    cells: list[str]  # They keep their spaces. Rows may differ in length.

    @property
    def is_blank(self) -> bool:
        """Say whether no cell holds anything but white space."""
        return not any(map(str.strip, self.cells))

    def cell(self, column: int) -> str:
        """Return a cell without the spaces around it. Past the row's end, it is empty."""
        return self.cells[column].strip() if column < len(self.cells) else ""


def is_comment(text: str) -> bool:
    """Say whether a line or a row's first cell starts a comment. A spreadsheet's errors start with `#` too."""
    return text.lstrip().startswith("#") and not _ERROR_VALUE.match(text)


def is_workbook(path: Path) -> bool:
    """Say whether a file is named as a spreadsheet program's own file, which is not text."""
    return format_suffix(path) in WORKBOOK_SUFFIXES + OTHER_WORKBOOK_SUFFIXES


def read_rows(path: Path, encoding: str | None = None, megabytes: int = MOST_MEGABYTES) -> list[Row]:
    """Read a delimited text file, or the first sheet of a workbook that holds anything. Blank rows are kept."""
    if is_workbook(path):
        return next(iter(read_sheets(path, megabytes).values()), [])
    lines = [line for _, line in read_lines(path, megabytes, encoding)]
    return split_rows(lines, find_delimiter(lines))


def find_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter that gives the most opening rows one same number of cells, above one. Tabs win a tie."""
    if lines and (named := _DELIMITER_LINE.fullmatch(lines[0])):
        return named[1]
    opening = [line for line in lines[: 10 * OPENING_ROWS] if line.strip()][:OPENING_ROWS]
    if 2 * sum("\t" in line for line in opening) > len(opening):
        return "\t"

    def regular_rows(delimiter: str) -> int:
        widths = Counter(len(row.cells) for row in split_rows(opening, delimiter) if len(row.cells) > 1)
        return max(widths.values(), default=0)

    return max(DELIMITERS, key=regular_rows)


def split_rows(lines: Sequence[str], delimiter: str, looks_like_row: RowTest | None = None) -> list[Row]:
    """Split lines into cells, undoing a spreadsheet's quotation marks and keeping those that a person typed.

    A typed quotation may open in one row and close in a later one. It is told from a cell with line breaks by
    `looks_like_row`, which is given the cells of each further line.
    """
    rows = []
    index = 1 if lines and _DELIMITER_LINE.fullmatch(lines[0]) else 0
    while index < len(lines):
        cells = lines[index].split(delimiter)
        if '"' in lines[index]:
            if unquoted := _unquote_row(lines, index, delimiter, looks_like_row):
                cells = unquoted
            elif delimiter == "\t":  # Tabs need no quotation marks, so all of them in this file are text.
                return [Row(number, line.split("\t")) for number, line in enumerate(lines, 1)]
        rows.append(Row(index + 1, cells))
        index += 1 + "".join(cells).count("\n")
    return rows


def _unquote_row(lines: Sequence[str], start: int, delimiter: str, looks_like_row: RowTest | None) -> list[str] | None:
    """Return the cells of the row that starts at a line, or None if a spreadsheet would not have quoted it so."""
    following = (lines[index] + "\n" for index in range(start, len(lines)))
    reader = csv.reader(following, delimiter=delimiter, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    if delimiter == "\t" and any("\t" in cell for cell in cells):
        return None
    further_lines = lines[start + 1 : start + reader.line_num]
    if looks_like_row and any(looks_like_row(line.split(delimiter)) for line in further_lines):
        return None
    return cells


def read_sheets(path: Path, megabytes: int = MOST_MEGABYTES) -> dict[str, list[Row]]:
    """Read each sheet of a workbook that holds anything, by its name. A formula gives its last computed value."""
    import openpyxl  # It is slow to import.

    if format_suffix(path) not in WORKBOOK_SUFFIXES:
        raise UserError(f"{path} is a kind of workbook that is not read. Save it as .xlsx or as CSV.")
    content = read_bytes(path, megabytes)
    unreadable = UserError(f"{path} is damaged, has a password or is not an Excel workbook. Save it again as .xlsx.")
    if not content.startswith(b"PK"):
        raise unreadable
    list_archive(path, megabytes)
    sheets = {}
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns of styles and extensions that it does not keep.
            for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs declare a wrong size.
                values = enumerate(sheet.iter_rows(values_only=True), 1)
                sheets[sheet.title] = [Row(number, list(map(_cell_text, cells))) for number, cells in values]
    except Exception as error:  # The library has no one class for its errors.
        raise unreadable from error
    return {name: rows for name, rows in sheets.items() if not all(row.is_blank for row in rows)}


def _cell_text(value: object) -> str:
    """Write a cell's value much as it was typed. A spreadsheet takes `3:16` for a time, and `26:5` for a duration."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float() if value.is_integer():
            return str(int(value))
        case datetime.time(second=0):
            return f"{value.hour}:{value.minute:02}"
        case datetime.timedelta():
            hours, minutes = divmod(round(value.total_seconds() / 60), 60)
            return f"{hours}:{minutes:02}"
        case datetime.datetime(hour=0, minute=0, second=0):
            return value.date().isoformat()
    return str(value)
