"""Lines of cells that a spreadsheet keeps as text.

A spreadsheet takes `=ka` for a formula, `007` for a number and `mar-1` for a date. Such a cell is written with an
apostrophe before it. A word that starts with an apostrophe of its own gets a further one only where it would
otherwise look protected, so `unprotect` always undoes `protect`.
"""

import re
from collections.abc import Iterable

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_FIGURE = rf"(?=\D*\d)(?:{_MONTH}|[ap]m?|[et]|[\d\s.,:/%$€£¥()+-])++"
_NOT_TEXT = re.compile(rf"""'*+(?:[=+@"-]|(?:true|false|\#n/a|{_FIGURE})$)""", re.IGNORECASE)
_BREAK = re.compile(r"\s*[\t\n\r]\s*")


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula, quotation, number, date or boolean."""
    return f"'{text}" if _NOT_TEXT.match(text) else text


def unprotect(text: str) -> str:
    """Remove the apostrophe that `protect` adds, and no other."""
    return text[1:] if text.startswith("'") and _NOT_TEXT.match(text) else text


def cell_text(cell: object) -> str:
    """Write a cell on one line. Text is protected, and a fraction has three decimals."""
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return protect(_BREAK.sub("  ", cell)) if isinstance(cell, str) else str(cell)


def tsv_line(cells: Iterable[object]) -> str:
    """Join cells with tabs, and end the line."""
    return "\t".join(map(cell_text, cells)) + "\n"
