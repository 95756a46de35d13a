"""Word lists for a spreadsheet."""

from collections.abc import Iterable


def tsv_line(cells: Iterable[object]) -> str:
    """A leading apostrophe keeps a spreadsheet from taking a word for a formula or a quotation."""
    return "\t".join("'" * text.startswith(tuple('=+-@"')) + text for text in map(str, cells)) + "\n"
