"""The headwords and glosses that a person gave in a sheet: a lexicon, a review sheet, or a table of their own."""

from pathlib import Path

from bibletensor.corpus.edits import ANY, EditedGloss
from bibletensor.corpus.glosses import GLOSS, HEADWORD, TAG
from bibletensor.formats.edits import CHECKED, EXPORTED, WORD, CheckCode, HandedBack, damaged_code, parse_checked, tidy
from bibletensor.formats.headers import Column
from bibletensor.formats.rows import Row
from bibletensor.formats.sheets import ANSWER
from bibletensor.formats.tables import Table, read_tables
from bibletensor.formats.tsv import unprotect

_EXPORTED_TITLES = ("count", "reference", "position")  # A row with one of these filled in holds guesses.
_TITLES = (GLOSS, HEADWORD, TAG, ANSWER, CHECKED, EXPORTED, *_EXPORTED_TITLES)
_LISTED_ROWS = 10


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
    columns = {title: column for title in _TITLES if (column := table.titled(title)) is not None}
    columns[WORD] = table.choose(table.columns(Column.WORD), WORD, "words")
    uncoded = []
    retagged = []
    for row in table.rows:
        cells = {title: tidy(unprotect(row.cell(column))) for title, column in columns.items()}
        code = CheckCode.parse(cells.get(EXPORTED, ""))
        if code is None and cells.get(EXPORTED):
            raise table.error(row, damaged_code(cells[EXPORTED]))
        if code is None and any(map(cells.get, _EXPORTED_TITLES)) and (cells.get(GLOSS) or cells.get(HEADWORD)):
            uncoded.append(row)
        if code and cells.get(TAG) and not cells.get(ANSWER) and not code.fits(TAG, cells[TAG]):
            retagged.append(row)
        for part in _given_parts(cells, code):
            value = tidy(unprotect(table.value(row, columns[part])))
            word = unprotect(table.value(row, columns[WORD]))
            if not word:
                raise table.error(row, f"the {part} '{value}' has no word. Fill it in, or clear the row.")
            if code and not code.fits(WORD, word):
                cure = "Undo a sort of some columns alone or, in a row of your own, clear the other cells."
                raise table.error(row, f"'{EXPORTED}' has the code of another word than '{word}'. {cure}")
            if part == GLOSS:
                found.add_gloss(word, EditedGloss(value, code.language if code else ANY))
            else:
                found.headwords[word] = value or word
    if uncoded:
        found.notes.append(
            f"without a code in the column '{EXPORTED}', an edit cannot be told from a guess, so a gloss or a headword "
            f"is read only where the column '{CHECKED}' names it: {_listed(uncoded)}."
        )
    if retagged:
        found.notes.append(f"a change in the column '{TAG}' is not read, so put it in '{ANSWER}': {_listed(retagged)}.")


def _given_parts(cells: dict[str, str], code: CheckCode | None) -> list[str]:
    """Name the cells that no longer fit their row's code, or that `checked` names, or in a person's own row."""
    parts = [part for part in (GLOSS, HEADWORD) if part in cells]
    if code:
        changed = [part for part in parts if not code.fits(part, cells[part])]
    else:
        changed = [] if any(map(cells.get, _EXPORTED_TITLES)) else list(filter(cells.get, parts))
    return [part for part in parts if part in changed or part in parse_checked(cells.get(CHECKED, ""))]


def _listed(rows: list[Row]) -> str:
    numbers = ", ".join(str(row.number) for row in rows[:_LISTED_ROWS])
    return f"row {numbers}" + (f" and {len(rows) - _LISTED_ROWS:,} more" if len(rows) > _LISTED_ROWS else "")
