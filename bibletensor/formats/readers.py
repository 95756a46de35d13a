"""Giving a document to the reader of its format, which its name or its first lines tell."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import webencodings

from bibletensor.corpus.cleaning import FileVerses
from bibletensor.corpus.problems import ProblemLog
from bibletensor.corpus.references import NAMED_BOOKS, Verse, book_code, is_book
from bibletensor.errors import UserError
from bibletensor.formats.ces import CesCollector
from bibletensor.formats.collector import Reading
from bibletensor.formats.documents import USFM_SUFFIXES, XML_SUFFIXES, Document
from bibletensor.formats.ebible import find_references, read_ebible
from bibletensor.formats.osis import OsisCollector
from bibletensor.formats.paratext import numbered_book
from bibletensor.formats.pbc import is_pbc, read_pbc
from bibletensor.formats.spreadsheet import find_table, read_table, sheet_table
from bibletensor.formats.tables import is_workbook, read_sheets
from bibletensor.formats.usfm import declared_books, declared_encoding, is_usfm, read_usfm, split_books
from bibletensor.formats.usfx import UsfxCollector
from bibletensor.formats.usx import UsxCollector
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
    return next((line.strip() for line in lines if line.lstrip()[:1] not in ("", "#")), "")


def header_text(content: bytes) -> str:
    """Decode a file's start well enough to find the codes in it, which are in ASCII."""
    return webencodings.decode(content[:CHUNK_BYTES], "utf-8")[0]


def read_document(reading: Reading, document: Document, encoding: str | None, book: int | None) -> DocumentVerses:
    """Read a document's verses. USFM with at most one \\id line is read as the given book, if there is one."""
    path = document.path
    if is_workbook(path):
        return DocumentVerses(_read_workbook(reading))
    content = document.read(path)
    if format_suffix(path) in XML_SUFFIXES:
        return DocumentVerses([FileVerses(str(path), _read_xml(reading, content, encoding))])
    encoding = encoding or declared_encoding(path, content)
    text = decode_text(path, content, encoding).replace(f"\n{BYTE_ORDER_MARK}", "\n").lstrip(BYTE_ORDER_MARK)
    lines = text.removesuffix("\n").split("\n")
    if format_suffix(path) in USFM_SUFFIXES or is_usfm(first_line(lines)):
        verses = read_usfm(reading, split_books(reading, text, book))
    elif not first_line(lines) or is_pbc(lines):
        verses = read_pbc(reading, lines)
    elif table := find_table(lines):
        verses = read_table(reading, table)
    elif references := find_references(path):
        return DocumentVerses([FileVerses(str(path), read_ebible(path, lines, references))], has_original_numbers=True)
    else:
        raise UserError(
            f"{path} has no verse references. {_REFERENCES_CURE} "
            "For a file of the eBible corpus, put vref.txt beside it."
        )
    return DocumentVerses([FileVerses(str(path), verses)])


def _read_xml(reading: Reading, content: bytes, encoding: str | None) -> list[Verse]:
    root = parse_xml(reading.path, content, encoding)
    name = plain_name(root.tag)
    if name not in _XML_FORMATS:
        raise UserError(f"{reading.path} is XML with the root <{name}>. Give CES, Zefania, OSIS, USX or USFX.")
    return _XML_FORMATS[name](reading).read(root)


def _read_workbook(reading: Reading) -> list[FileVerses]:
    """Read every sheet that has references. Where there are several, each is named in its problems."""
    tables = {name: sheet_table(name, rows) for name, rows in read_sheets(reading.path).items()}
    if not any(tables.values()):
        raise UserError(f"{reading.path} has no verse references. {_REFERENCES_CURE}")
    parts = []
    for name, table in tables.items():
        if table is None:
            reading.log.add(OTHER_SHEETS, reading.path, name)
            continue
        label = Path(f"{reading.path} (sheet {name})") if len(tables) > 1 else reading.path
        parts.append(FileVerses(str(label), read_table(replace(reading, path=label), table)))
    return parts


def settle_books(documents: Sequence[Document], books: Collection[int], log: ProblemLog) -> list[int | None]:
    """Return the book of each document that is known to hold just one, and report names that contradict an `\\id`.

    The name wins if the project's settings give it, if the `\\id` is no book, or if another file has the same `\\id`.
    """
    declared = [_declared_books(document) for document in documents]
    claims = Counter(book for found in declared for book in found)
    settled: list[int | None] = []
    for document, found in zip(documents, declared, strict=True):
        by_project = document.project.book_named(document.path) if document.project else None
        named = by_project or (numbered_book(document.path) if format_suffix(document.path) in USFM_SUFFIXES else None)
        if len(found) != 1:
            settled.append(None if found else named)
            continue
        book = by_id = found[0]
        if named and named not in (by_id, NAMED_BOOKS):
            if by_project or claims[by_id] > 1 or not is_book(book_code(by_id)):
                book = named
            if named in books or by_id in books:
                reason = (
                    f"books whose \\id says {book_code(by_id)} and whose file's name says {book_code(named)}, "
                    f"which are read as {book_code(book)}"
                )
                log.add(reason, document.path, book_code(book))
        settled.append(book)
    return settled


def _declared_books(document: Document) -> list[int]:
    """List the books of a USFM file's `\\id` lines, which can be found even where its encoding is wrong."""
    if format_suffix(document.path) not in USFM_SUFFIXES and not document.project:
        return []
    return declared_books(webencodings.decode(document.read(document.path), "utf-8")[0])
