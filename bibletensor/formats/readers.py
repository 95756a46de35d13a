"""Giving a document to the reader of its format, which its name or its first lines tell."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import webencodings

from bibletensor.corpus.cleaning import FileVerses
from bibletensor.corpus.references import BOOK_STEP, Verse
from bibletensor.errors import UserError
from bibletensor.formats.ces import CesCollector
from bibletensor.formats.collector import Reading
from bibletensor.formats.documents import USFM_SUFFIXES, XML_SUFFIXES, Document
from bibletensor.formats.ebible import find_references, has_english_numbers, read_ebible
from bibletensor.formats.osis import OsisCollector
from bibletensor.formats.pbc import is_pbc, read_pbc
from bibletensor.formats.rows import is_comment, is_workbook, read_sheets, sheet_name
from bibletensor.formats.usfm import declared_encoding, is_usfm, read_usfm, split_books
from bibletensor.formats.usfx import UsfxCollector
from bibletensor.formats.usx import UsxCollector
from bibletensor.formats.verse_tables import find_table, read_table, sheet_table
from bibletensor.formats.xml import XmlCollector, parse_xml, plain_name
from bibletensor.formats.zefania import ZefaniaCollector
from bibletensor.runtime.files import BYTE_ORDER_MARK, CHUNK_BYTES, decode_text, format_suffix

OTHER_SHEETS = "sheets with no verse references, which are not read"

_XML_FORMATS: dict[str, type[XmlCollector]] = {
    "cesdoc": CesCollector,
    "xmlbible": ZefaniaCollector,
    "usx": UsxCollector,
    "usfx": UsfxCollector,
    "osis": OsisCollector,
}
_REFERENCES_CURE = "Give each row one such as MRK 1:1 or 41001001, or head three columns book, chapter and verse."


class DocumentVerses(NamedTuple):
    """What one document holds."""

    parts: list[FileVerses]  # There is one, unless it is a workbook with several sheets.
    has_original_numbers: bool = False  # Its format numbers verses as the original languages do.


def first_line(lines: Iterable[str]) -> str:
    """Return the first line that is not blank or a comment."""
    return next((line.strip() for line in lines if line.strip() and not is_comment(line)), "")


def header_text(content: bytes) -> str:
    """Decode a file's start well enough to find the codes in it, which are in ASCII."""
    return webencodings.decode(content[:CHUNK_BYTES], "utf-8")[0]


def read_document(reading: Reading, document: Document, encoding: str | None, book: int | None) -> DocumentVerses:
    """Read a document's verses. If a book is given, the document holds just that one, whatever it says itself."""
    path = document.path
    if is_workbook(path):
        return DocumentVerses(_read_workbook(reading))
    if format_suffix(path) in XML_SUFFIXES:
        verses = _read_xml(reading, document.read(path), encoding)
        if book:
            verses = [verse._replace(reference=book * BOOK_STEP + verse.reference % BOOK_STEP) for verse in verses]
        return DocumentVerses([FileVerses(str(path), verses)])

    text = _read_text(document, encoding)
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    has_original_numbers = False
    if format_suffix(path) in USFM_SUFFIXES or is_usfm(first_line(lines)):
        verses = read_usfm(reading, split_books(reading, text, book))
    elif not first_line(lines) or is_pbc(lines):
        verses = read_pbc(reading, lines)
    elif table := find_table(str(path), lines):
        verses = read_table(reading, table)
    elif references := find_references(path):
        verses = read_ebible(path, lines, references)
        has_original_numbers = not has_english_numbers(verses)
    else:
        ebible_cure = "For a file of the eBible corpus, put vref.txt beside it."
        raise UserError(f"{path} has no verse references. {_REFERENCES_CURE} {ebible_cure}")
    return DocumentVerses([FileVerses(str(path), verses)], has_original_numbers)


def _read_text(document: Document, encoding: str | None) -> str:
    """Decode a text file by its project's encoding, or else the given one, or else that of an `\\ide` line."""
    path, project, read = document
    content = read(path)
    if project and project.encoding:
        cure = f"Correct <Encoding> in {project.settings.name}, or save the book in that encoding."
        text = decode_text(path, content, project.encoding, cure)
    else:
        text = decode_text(path, content, encoding or declared_encoding(path, content))
    # Files joined with `cat` have byte-order marks on later lines too.
    return text.replace(f"\n{BYTE_ORDER_MARK}", "\n").lstrip(BYTE_ORDER_MARK)


def _read_xml(reading: Reading, content: bytes, encoding: str | None) -> list[Verse]:
    root = parse_xml(reading.path, content, encoding)
    name = plain_name(root.tag)
    if name not in _XML_FORMATS:
        raise UserError(f"{reading.path} is XML with the root <{name}>. Give CES, Zefania, OSIS, USX or USFX.")
    return _XML_FORMATS[name](reading).read(root)


def _read_workbook(reading: Reading) -> list[FileVerses]:
    """Read every sheet that has references. Where there are several, each is named in its problems."""
    sheets = read_sheets(reading.path)
    tables = {name: sheet_table(sheet_name(reading.path, name, sheets), name, rows) for name, rows in sheets.items()}
    if not any(tables.values()):
        raise UserError(f"{reading.path} has no verse references. {_REFERENCES_CURE}")
    parts = []
    for name, table in tables.items():
        if table is None:
            reading.log.add(OTHER_SHEETS, reading.path, name)
            continue
        label = Path(table.table.name)
        parts.append(FileVerses(str(label), read_table(replace(reading, path=label), table)))
    return parts
