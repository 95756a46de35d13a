"""USFM, parsed by usfmtc into a USX tree."""

import io
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from bibletensor.corpus.references import Verse, format_reference
from bibletensor.errors import UserError
from bibletensor.formats.usx import read_usx

_BOOK_START = re.compile(r"(?=\\id\s)")
_VERSE_MARKER = re.compile(r"\\v\s")
_TIGHT_NUMBER = re.compile(r"\\([cv])(?=\d)")
_CHAPTER_START = re.compile(r"(?=\\c\s)|\n\s+")  # or blank lines, which the parser is slow on
_ODD_SPACE = re.compile(r"[^\S\n ]")
_BOOK_CODE = re.compile(r"\\id\s+\w+")


def read_usfm(path: Path, text: str) -> Iterator[Verse]:
    """A file may hold several books."""
    from usfmtc import USX  # slow to import

    preamble, *books = _BOOK_START.split(
        _CHAPTER_START.sub("\n", _TIGHT_NUMBER.sub(r"\\\1 ", _ODD_SPACE.sub(" ", text)))
    )
    if _VERSE_MARKER.search(preamble):
        raise UserError(f"{path} has verses before any \\id line. Start it with the book's code, such as \\id MRK.")
    for book in filter(_VERSE_MARKER.search, books):
        try:
            root = USX.fromUsfm(
                io.StringIO(_BOOK_CODE.sub(lambda code: f"\\id {code[0][3:].strip().upper()}", book))
            ).xml
        except Exception as error:  # the parser has no one class for its errors
            raise UserError(f"{path} is not valid USFM ({error}). Mend its markers.") from None
        verses = list(read_usx(path, root))
        if lost := len(_VERSE_MARKER.findall(book)) - len(verses):
            gaps = (own for own, after in pairwise(verses) if own.spans < after.reference - own.reference < 500)
            near = f", perhaps after {format_reference(gap.reference)}" if (gap := next(gaps, None)) else ""
            raise UserError(f"{path}: {lost} of its \\v markers cannot be read{near}. Number each, and close any note.")
        yield from verses
