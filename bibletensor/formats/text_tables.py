"""Tables with a sentence or more to a row, beside numbers, speakers or translations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from bibletensor.formats.headers import Column
from bibletensor.formats.rows import TAB, Row
from bibletensor.formats.tables import TITLES, Report, Table
from bibletensor.formats.word_tables import is_numbering

NO_TEXT = "rows with nothing in the column of text, which are not tagged"
LATE_HEADER = "headers that stand below rows of text, and are not tagged"


class TextRow(NamedTuple):
    """A row's text, and its other filled cells."""

    text: str
    others: list[str]


def names_text(named: set[Column]) -> bool:
    """Say whether a header names a column of text."""
    return not named.isdisjoint((Column.TEXT, Column.SENTENCE))


def text_columns(table: Table) -> list[int]:
    """List the columns that are headed as text, without any that only numbers the sentences."""
    sentences = [column for column in table.columns(Column.SENTENCE) if not is_numbering(table.cells(column))]
    return sorted(table.columns(Column.TEXT) + sentences)


def read_text_table(table: Table, report: Report) -> Iterator[TextRow]:
    """Read the column that is headed as text. With no header, it must be the only one besides any numbers."""
    if table.header and text_columns(table):
        header_number = table.header.number
        column = table.choose(text_columns(table), "text", "text")
        table = replace(
            table, rows=[_rejoined(row, column, table) if column == table.width - 1 else row for row in table.rows]
        )
        for row in table.rows:
            table.require_width(row)
        table.report(report, TITLES, (f"row {row.number}" for row in table.titles))
        if any(row.number < header_number and not row.is_blank for row in table.rows):
            table.report(report, LATE_HEADER, [f"row {header_number}"])
    else:
        table, column = _unheaded(table)

    rows = [row for row in table.rows if not row.is_blank]
    texts = [row.cell(0) if _is_bare_line(row) else table.value(row, column) for row in rows]
    table.report(report, NO_TEXT, (f"row {row.number}" for row, text in zip(rows, texts, strict=True) if not text))
    for row, text in zip(rows, texts, strict=True):
        if table.is_cut(row, column):
            raise table.error(row, f"the text seems to be cut at a '{table.delimiter}'. Put it in quotation marks.")
        others = (
            []
            if _is_bare_line(row)
            else [" ".join(row.cells[other].split()) for other in row.filled if other != column]
        )
        yield TextRow(text, others)


def _is_bare_line(row: Row) -> bool:
    """Say whether a row is words with no other cell at all, as a heading is."""
    return len(row.cells) == 1 and not is_numbering([row.cell(0)])


def _rejoined(row: Row, column: int, table: Table) -> Row:
    """Put together a last cell that has commas typed in it. Each has a space after it, or ends a clause."""
    spilt = row.cells[column + 1 :]
    if table.delimiter == TAB or not any(spilt) or not all(cell.startswith(" ") or not cell for cell in spilt):
        return row
    return Row(row.number, [*row.cells[:column], table.delimiter.join(row.cells[column:])])


def _unheaded(table: Table) -> tuple[Table, int]:
    filled = [column for column in range(table.width) if table.cells(column)]
    numbered = [row.cell(filled[0]) for row in table.rows if len(row.filled) > 1]
    column = filled[1] if is_numbering(numbered) else next(iter(filled), 0)
    rows = [_rejoined(row, column, table) for row in table.rows]
    if wide := next((row for row in rows if row.filled and row.filled[-1] > column), None):
        raise table.needs_header(["text"], f"and row {wide.number} has several cells that could be the text")
    return replace(table, rows=rows), column
