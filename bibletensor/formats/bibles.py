"""Any Bible, by what its files hold."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self, TypedDict

from bibletensor.corpus.problems import Problem
from bibletensor.corpus.references import Verse, format_reference
from bibletensor.errors import UserError
from bibletensor.formats.ces import read_ces
from bibletensor.formats.ebible import find_references, read_ebible
from bibletensor.formats.osis import read_osis
from bibletensor.formats.pbc import VERSE_LINE, read_pbc
from bibletensor.formats.spreadsheet import find_delimiter, read_spreadsheet
from bibletensor.formats.usfm import read_usfm
from bibletensor.formats.usfx import read_usfx
from bibletensor.formats.usx import read_usx
from bibletensor.formats.versification import SCHEMES, read_mapping, remap, scheme_table
from bibletensor.formats.xml import parse_xml
from bibletensor.formats.zefania import read_zefania
from bibletensor.runtime.files import decode_text, read_archive, read_bytes, read_lines, read_start
from bibletensor.runtime.files import folder_files as folder_files
from bibletensor.runtime.files import format_suffix as format_suffix

if TYPE_CHECKING:
    from bibletensor.corpus.bible import Bible

USFM_SUFFIXES = (".usfm", ".sfm", ".ptx")
BOOK_SUFFIXES = (*USFM_SUFFIXES, ".usx")  # formats with a file for each book
XML_SUFFIXES = (".xml", ".usx", ".usfx", ".osis")
BIBLE_SUFFIXES = (*BOOK_SUFFIXES, *XML_SUFFIXES, ".zip", ".txt", ".csv", ".tsv")
PROJECT_SETTINGS = "Settings.xml"
MOST_MEGABYTES = 256  # of one file, unpacked; a whole Bible with word-level markup is about 30
LONGEST_VERSE = 100_000  # characters; whole passages merged into one verse reach 15,000

_XML_READERS = {"cesdoc": read_ces, "xmlbible": read_zefania, "usx": read_usx, "usfx": read_usfx, "osis": read_osis}
_DECLARED_LANGUAGE = re.compile(
    rb"(?:iso639=[\"']|<language(?:IsoCode|Code)?>\s*|ISO.639-3:\s*|<osisText[^>]*xml:lang=[\"'])(?!und|qaa)([a-z]{2,3})\b",
    re.IGNORECASE,
)


def book_files(folder: Path) -> list[Path]:
    return [path for path in folder_files(folder) if format_suffix(path) in BOOK_SUFFIXES]


def _first_line(lines: Iterable[str]) -> str:
    return next((line.strip() for line in lines if line.strip() and not line.lstrip().startswith("#")), "")


def is_bible(path: Path, encoding: str | None = None) -> bool:
    """As opposed to plain or tagged text."""
    if path.is_dir() or format_suffix(path) in (*BOOK_SUFFIXES, *XML_SUFFIXES, ".zip"):
        return True
    lines = [line for _, line in islice(read_lines(path, encoding=encoding), 100)]
    first = _first_line(lines)
    is_table = first.count("\t") < 9 and find_delimiter(lines)  # CoNLL-U has columns of numbers too
    return bool(VERSE_LINE.fullmatch(first) or first.startswith("\\id ") or is_table or _is_ebible(path))


def _is_ebible(path: Path) -> bool:
    references = format_suffix(path) == ".txt" and find_references(path)
    return bool(references and 0 <= sum(1 for _ in read_lines(path)) - sum(1 for _ in read_lines(references)) < 9)


def _read_xml(path: Path, content: bytes) -> Iterable[Verse]:
    if not content.strip():
        raise UserError(f"{path} is empty. Replace it or move it away.")
    root = parse_xml(path, content)
    if root.tag not in _XML_READERS:
        raise UserError(f"{path} is XML with the root <{root.tag}>. Give CES, Zefania, OSIS, USX or USFX.")
    return _XML_READERS[root.tag](path, root)


def _read_zip(path: Path) -> Iterable[Verse]:
    def is_wanted(name: Path) -> bool:
        return not name.name.startswith(".") and (format_suffix(name) in BOOK_SUFFIXES or "usfx." in name.name.lower())

    for name, content in read_archive(path, is_wanted, MOST_MEGABYTES).items():
        is_usfm = format_suffix(name) in USFM_SUFFIXES
        yield from read_usfm(name, decode_text(name, content)) if is_usfm else _read_xml(name, content)


def _read_text(path: Path) -> Iterable[Verse]:
    lines = [line for _, line in read_lines(path, MOST_MEGABYTES)]
    first, suffix = _first_line(lines), format_suffix(path)
    if suffix in USFM_SUFFIXES or first.startswith("\\id "):
        return read_usfm(path, "\n".join(lines))
    has_more_columns = 2 * sum("\t" in line.strip().partition("\t")[2] for line in lines[:200]) > len(lines[:200])
    if not first or (VERSE_LINE.fullmatch(first) and not has_more_columns):
        return read_pbc(path, enumerate(lines, 1))
    if delimiter := find_delimiter(lines):
        return read_spreadsheet(path, lines, delimiter)
    if suffix not in (".csv", ".tsv") and (references := find_references(path)):
        return read_ebible(path, lines, references)
    raise UserError(
        f"{path} has no verse references. Give each row one such as MRK 1:1 or 41001001, then a tab or comma and "
        "the text. For a file of the eBible corpus, put vref.txt beside it."
    )


def _read_file(path: Path) -> Iterable[Verse]:
    if format_suffix(path) in XML_SUFFIXES:
        return _read_xml(path, read_bytes(path, MOST_MEGABYTES))
    return _read_zip(path) if format_suffix(path) == ".zip" else _read_text(path)


def is_project(folder: Path) -> bool:
    """Say whether a folder is a Paratext project."""
    return (folder / PROJECT_SETTINGS).is_file()


class PassedOver(TypedDict):
    file: str
    reason: str


class CleanedVerses(NamedTuple):
    verses: list[Verse]
    problems: list[Problem]


@dataclass(frozen=True)
class BibleFiles:
    place: Path  # the file or folder that names it
    files: Sequence[Path]
    encoding: str | None = None

    @classmethod
    def at(cls, place: Path, encoding: str | None = None) -> Self:
        """A file, or a folder of USFM or USX books."""
        if not (files := book_files(place) if place.is_dir() else [place]):
            raise UserError(f"{place} holds no USFM or USX books. Give one Bible's file or folder.")
        return cls(place, files, encoding)

    def __str__(self) -> str:
        return str(self.place)

    @property
    def settings(self) -> Path | None:
        """Of the Paratext project that it belongs to."""
        path = self.files[0].parent / PROJECT_SETTINGS
        return path if format_suffix(self.files[0]) in BOOK_SUFFIXES and path.is_file() else None

    @property
    def is_project(self) -> bool:
        return self.settings is not None

    def passed_over(self) -> list[PassedOver]:
        return []

    def read(self, books: Collection[int]) -> "Bible":
        from bibletensor.corpus.bible import Bible

        return Bible.from_verses(self.in_usual_numbering(), set(books))

    def cleaned(self, books: Collection[int]) -> CleanedVerses:
        from bibletensor.corpus.bible import choose_verses

        return CleanedVerses(choose_verses(self.verses(), set(books))[0], [])

    def tables(self) -> list[Path]:
        """The versification that a project declares, if its table can be had."""
        scheme = self.settings and re.search(rb"<Versification>\s*(\d)", read_start(self.settings))
        folder = self.files[0].parent
        table = scheme and scheme_table(SCHEMES.get(scheme[1].decode(), ""), folder)
        return [table, *folder.glob("custom.vrs")] if table else []

    def inputs(self) -> list[Path]:
        """Every file that bears on what is read."""
        references = format_suffix(self.place) == ".txt" and find_references(self.place)
        return [*self.files, *self.tables(), *([references] if references else [])]

    def declared_language(self) -> str | None:
        match = _DECLARED_LANGUAGE.search(read_start(self.settings or self.files[0]))
        return match[1].decode().lower() if match else None

    def verses(self) -> list[Verse]:
        """Every verse, in the files' order and numbering, before any cleaning."""
        verses = [verse for file in self.files for verse in _read_file(file)]
        if not any(verse.text for verse in verses):
            raise UserError(f"{self} holds no verses. Replace it or move it away.")
        if long := next((verse for verse in verses if len(verse.text) > LONGEST_VERSE), None):
            raise UserError(
                f"{self}: {format_reference(long.reference)} is longer than the limit of {LONGEST_VERSE:,} characters. "
                "Mark its verses."
            )
        return verses

    def in_usual_numbering(self) -> list[Verse]:
        """A project's verses under English numbers, which most digital Bibles use."""
        tables = self.tables()
        english = tables and scheme_table("eng", self.files[0].parent)
        return remap(self.verses(), read_mapping(tables), read_mapping([english])) if english else self.verses()


def read_verses(path: Path) -> list[Verse]:
    return BibleFiles.at(path).verses()
