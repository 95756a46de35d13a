"""The tables that say which files `fetch` downloads, and their checksums."""

import csv
from importlib.resources import files


def read_catalogue(name: str) -> list[dict[str, str]]:
    """Return the rows of one of this folder's tables. A cell that holds only a dash is empty."""
    lines = files(__name__).joinpath(f"{name}.tsv").read_text(encoding="utf-8").splitlines()
    rows = csv.DictReader(lines, dialect="excel-tab")
    return [{column: "" if cell == "-" else cell for column, cell in row.items()} for row in rows]
