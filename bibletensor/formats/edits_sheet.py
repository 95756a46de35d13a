"""The headwords and glosses that a person gave in a sheet: a lexicon, a review sheet, or a table of their own."""

from pathlib import Path

from bibletensor.corpus.edits import ANY, EditedGloss
from bibletensor.corpus.glosses import GLOSS, HEADWORD
from bibletensor.formats.edits import CHECKED, EXPORTED, CheckCode, HandedBack, damaged_code, parse_checked, tidy
from bibletensor.formats.headers import Column
from bibletensor.formats.tables import Table, read_tables
from bibletensor.formats.tsv import unprotect

_EXPORTED_TITLES = ("count", "example", "examples", "reference")  # A table with one of these holds guesses.


def _is_header(columns: set[Column]) -> bool:
    return Column.WORD in columns and bool(columns & {Column.GLOSS, Column.HEADWORD})


def read_sheet_edits(path: Path, encoding: str | None = None) -> HandedBack:
    """Read the columns `gloss` and `headword` of every page that has one of them beside its words."""
    found = HandedBack()
    for table in read_tables(path, _is_header, encoding):
        if table.header:
            _read_table(table, found)
    return found


def _read_table(table: Table, found: HandedBack) -> None:
    """Take a cell that no longer fits its row's code, or that `checked` names, or that is in a row of the person's."""
    word_column = table.choose(table.columns(Column.WORD), "word", "words")
    columns = {part: column for part in (GLOSS, HEADWORD) if (column := table.titled(part)) is not None}
    code_column = table.titled(EXPORTED)
    checked_column = table.titled(CHECKED)
    hides_edits = code_column is None and any(table.titled(title) is not None for title in _EXPORTED_TITLES)
    if hides_edits and any(map(table.cells, columns.values())):
        found.notes.append(
            f"without the column '{EXPORTED}', an edit cannot be told from a guess, so a {' or '.join(columns)} "
            f"is read only where the column '{CHECKED}' names it."
        )

    for row in table.rows:
        written_code = "" if code_column is None else row.cell(code_column)
        code = CheckCode.parse(written_code)
        if written_code and code is None:
            raise table.error(row, damaged_code(written_code))
        confirmed = [] if checked_column is None else parse_checked(row.cell(checked_column))
        for part, column in columns.items():
            value = tidy(unprotect(table.value(row, column)))
            is_changed = not code.fits(part, value) if code else bool(value) and not hides_edits
            if not is_changed and part not in confirmed:
                continue
            word = unprotect(table.value(row, word_column))
            if not word:
                raise table.error(row, f"the {part} '{value}' has no word. Fill it in, or clear the row.")
            if part == GLOSS:
                found.add_gloss(word, EditedGloss(value, code.language if code else ANY))
            else:
                found.headwords[word] = value or word
