"""Tables of words for a person to read and answer: a workbook, TSV or CSV. answers.py reads them back."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lxml.etree import SerialisationError

from bibletensor.corpus.tag_names import TagDescription
from bibletensor.errors import UserError
from bibletensor.formats.tsv import cell_text, protect, tsv_line
from bibletensor.formats.xml_writing import printable

SHEET_SUFFIXES = (".tsv", ".xlsx", ".csv")
ANSWER = "answer"  # This heads the one column that the user fills in.

_TEXT_FORMAT = "@"
_HEADER_COLOUR = "DDE3EC"
_ANSWER_COLOUR = "FFF6CC"
_LINE_HEIGHT = 17  # Heights are in points.
_TALLEST_ROW = 400
_USUAL_WIDTH = 11  # Widths are in characters.
_WIDTHS = {"word": 18, "other tags": 14, ANSWER: 14, "gloss": 18, "reference": 13, "name": 26, "such as": 40}
_WIDTHS |= {"headword": 18, "exported": 18, "checked": 16}
_WIDTHS |= dict.fromkeys(["example", "examples", "translation", "translations", "what it is"], 62)
_PROMPT = "Choose a tag, or type several: NOUN VERB. Leave it empty if unsure."
_INSTRUCTIONS = (
    "For each word on the first page, put its tag in the column 'answer', even where the column 'tag' is right.",
    "If a word is used in more than one way, type each of its tags, the commonest first: NOUN VERB.",
    "If you are unsure, leave the answer empty. You may stop at any row.",
    "A row with a number under 'sentence' is one word of a sentence. Give the one tag that it has there.",
    "The columns 'word', 'answer', 'gloss' and 'headword' are read back, by: bibletensor correct MODEL FILE --out NEW",
    "To use tags of your own, type them, and add --own-tags to that command.",
)

Cell = str | int


class Sheet(NamedTuple):
    """A table with a row for each word."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    tags: Mapping[str, TagDescription]  # These may be answered. Without a tagger, there are none.


def format_sheet(sheet: Sheet, suffix: str) -> bytes:
    """Return the content of a file with one of `SHEET_SUFFIXES`."""
    if suffix == ".xlsx":
        try:
            return _workbook(sheet)
        except (OSError, SerialisationError) as error:  # The library writes each page to a temporary file first.
            cure = "Free some space there, set TMPDIR to another folder, or write .tsv."
            raise UserError(f"Cannot make the workbook in the folder for temporary files: {error}. {cure}") from None
    rows = [sheet.header, *sheet.rows]
    if suffix == ".tsv":
        return "".join(map(tsv_line, rows)).encode()
    text = io.StringIO()
    # Some spreadsheets split at semicolons as well as commas, so every cell is quoted.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(cell_text, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel knows UTF-8 only by the byte-order mark.


def _workbook(sheet: Sheet) -> bytes:
    """Write the words on a first page and, if they can be answered, a guide to the tags on a second."""
    from openpyxl import Workbook  # It is slow to import.

    workbook = Workbook(write_only=True)
    words = workbook.create_sheet(sheet.title)
    if sheet.tags:
        _offer_tags(words, sheet)
    _fill_page(words, sheet.header, sheet.rows)
    if sheet.tags:
        guide = workbook.create_sheet("tags")
        rows = [[tag, *description] for tag, description in sheet.tags.items()]
        _fill_page(guide, ["tag", "name", "what it is", "such as"], rows)
        for line in ("", *_INSTRUCTIONS):
            guide.append([line])
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def _offer_tags(page: Any, sheet: Sheet) -> None:
    """Give the answers a drop-down of the guide's tags. It refuses nothing, so several tags can be typed."""
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    choices = DataValidation(
        type="list",
        formula1=f"tags!$A$2:$A${len(sheet.tags) + 1}",
        allow_blank=True,
        showErrorMessage=False,
        showInputMessage=True,
        prompt=_PROMPT,
    )
    column = get_column_letter(sheet.header.index(ANSWER) + 1)
    choices.add(f"{column}2:{column}{max(1, len(sheet.rows)) + 1}")
    page.data_validations.append(choices)


def _workbook_text(text: str) -> str | None:
    """Return a cell's value. A text cell needs no apostrophe, unless a word's own would be read back as one."""
    return printable(protect(text) if text.startswith("'") else text) or None


def _fill_page(page: Any, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    """Write a table whose header and first column stay in view, and whose text is never taken for anything else."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter

    page.freeze_panes = "B2"
    widths = [_WIDTHS.get(title, _USUAL_WIDTH) for title in header]
    for number, width in enumerate(widths, 1):
        page.column_dimensions[get_column_letter(number)].width = width

    cells = [WriteOnlyCell(page) for _ in header]
    for cell in cells:
        cell.font = Font(name="Calibri", size=11, bold=True)
        cell.fill = PatternFill("solid", _HEADER_COLOUR)
    _append_row(page, cells, header)

    # A row is written as it is appended, so one styled cell can serve a whole column.
    cells = [WriteOnlyCell(page) for _ in header]
    for cell, title in zip(cells, header, strict=True):
        if title == "count":
            cell.alignment = Alignment(vertical="top", horizontal="center")
        else:
            cell.alignment = Alignment(vertical="top", wrap_text=True)
            cell.number_format = _TEXT_FORMAT
        if title == ANSWER:
            cell.fill = PatternFill("solid", _ANSWER_COLOUR)
    for number, row in enumerate(rows, 2):
        # LibreOffice does not always fit a row to its text when it opens a file.
        page.row_dimensions[number].height = min(_TALLEST_ROW, _LINE_HEIGHT * max(map(_line_count, row, widths)))
        _append_row(page, cells, row)


def _append_row(page: Any, cells: Sequence[Any], values: Sequence[Cell]) -> None:
    for cell, value in zip(cells, values, strict=True):
        cell.value = _workbook_text(value) if isinstance(value, str) else value
        if isinstance(cell.value, str):
            cell.data_type = "s"  # The library takes text that starts with = for a formula.
    page.append(cells)


def _line_count(cell: Cell, width: int) -> int:
    """Estimate the lines that a cell takes when it is wrapped."""
    return sum(1 + len(line) // width for line in str(cell).split("\n"))
