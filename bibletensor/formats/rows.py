"""Cells as a spreadsheet saves them or a person types them: in lines of text, or in an Excel workbook."""

import csv
import datetime
import io
import re
import warnings
from collections.abc import Callable, Sequence, Sized
from pathlib import Path
from typing import NamedTuple

from bibletensor.errors import UserError
from bibletensor.runtime.files import format_suffix, list_archive, read_bytes

TAB = "\t"
DELIMITERS = "\t,;|"
WHITE_SPACE = " "  # As a delimiter, this stands for any run of white space.
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
OTHER_WORKBOOK_SUFFIXES = (".xls", ".ods", ".numbers")
MOST_MEGABYTES = 256  # This is the size of one workbook, unpacked.

DELIMITER_LINE = re.compile(r'"?sep=(.)"?\s*')  # Excel takes such a first line to name the delimiter.
ERROR_VALUE = re.compile(r"\s*(?:#(?:N/A|NAME\?|(?:REF|VALUE|NUM|NULL|DIV/0|SPILL|CALC)!)|Err:5\d\d$)")

RowTest = Callable[[Sequence[str]], object]


class Row(NamedTuple):
    """One row of a table."""

    number: int  # This is the line that it starts on, or its row in a workbook, counted from 1.
    cells: list[str]  # They keep their spaces. Rows may differ in length.

    @property
    def is_blank(self) -> bool:
        """Say whether no cell holds anything but white space."""
        return not any(map(str.strip, self.cells))

    @property
    def filled(self) -> list[int]:
        """List the columns in which it has something."""
        return [column for column, cell in enumerate(self.cells) if cell.strip()]

    def cell(self, column: int) -> str:
        """Return a cell without the spaces around it. Past the row's end, it is empty."""
        return self.cells[column].strip() if column < len(self.cells) else ""


def is_comment(text: str) -> bool:
    """Say whether a line or a row's first cell starts a comment. A spreadsheet's errors start with `#` too."""
    return text.lstrip().startswith("#") and not ERROR_VALUE.match(text)


def is_workbook(path: Path) -> bool:
    """Say whether a file is named as a spreadsheet program's own file, which is not text."""
    return format_suffix(path) in WORKBOOK_SUFFIXES + OTHER_WORKBOOK_SUFFIXES


def split_rows(lines: Sequence[str], delimiter: str, starts_row: RowTest | None = None) -> list[Row]:
    """Split lines into cells, undoing a spreadsheet's quotation marks and keeping those that a person typed.

    A typed quotation may open in one row and close in a later one. `starts_row` tells it from a cell with line breaks,
    given the cells of each further line.
    """
    if delimiter == WHITE_SPACE:
        return [Row(number, line.split()) for number, line in enumerate(lines, 1)]
    rows = []
    first = index = 1 if lines and DELIMITER_LINE.fullmatch(lines[0]) else 0
    while index < len(lines):
        cells = lines[index].split(delimiter)
        length = 1
        if '"' in lines[index]:
            if unquoted := _unquote_row(lines, index, delimiter, starts_row):
                cells = unquoted
                length += "".join(cells).count("\n")
            elif delimiter == TAB:  # Tabs need no quotation marks, so all of them in this file are text.
                return [Row(number, line.split(TAB)) for number, line in enumerate(lines[first:], first + 1)]
        rows.append(Row(index + 1, cells))
        index += length
    return rows


def _unquote_row(lines: Sequence[str], start: int, delimiter: str, starts_row: RowTest | None) -> list[str] | None:
    """Return the cells of the row that starts at a line, or None if a spreadsheet would not have quoted it so."""
    following = (lines[index] + "\n" for index in range(start, len(lines)))
    reader = csv.reader(following, delimiter=delimiter, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    if delimiter == TAB and any(TAB in cell for cell in cells):
        return None
    if any(cell.startswith(delimiter) and "\n" in cell for cell in cells):  # The quotation mark is a cell by itself.
        return None
    further_lines = lines[start + 1 : start + reader.line_num]
    if starts_row and any(starts_row(line.split(delimiter)) for line in further_lines):
        return None
    return cells


def read_sheets(path: Path) -> dict[str, list[Row]]:
    """Read each sheet of a workbook that holds anything, by its name. A formula gives its last computed value."""
    import openpyxl  # It is slow to import.

    if format_suffix(path) not in WORKBOOK_SUFFIXES:
        raise UserError(f"{path} is a kind of workbook that is not read. Save it as .xlsx or as CSV.")
    content = read_bytes(path, MOST_MEGABYTES)
    unreadable = UserError(f"{path} is damaged, has a password or is not an Excel workbook. Save it again as .xlsx.")
    if not content.startswith(b"PK"):
        raise unreadable
    list_archive(path, MOST_MEGABYTES)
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


def sheet_name(path: Path, sheet: str, sheets: Sized) -> str:
    """Name a sheet in a message. The file's name is enough for its only one."""
    return f"{path} (sheet {sheet})" if len(sheets) > 1 else str(path)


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
