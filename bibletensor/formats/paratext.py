"""What a Paratext project declares in its `Settings.xml`, and what the name of a book's file says."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bibletensor.corpus.references import BOOKS, NAMED_BOOKS, book_number, is_book
from bibletensor.formats.versification import parse_mapping, read_mapping, scheme_table
from bibletensor.formats.xml import parse_xml, plain_name
from bibletensor.runtime.files import find_encoding

SETTINGS = "Settings.xml"
SCHEMES = {"1": "org", "2": "lxx", "3": "vul", "4": "eng", "5": "rsc", "6": "rso"}  # The keys are Paratext's.

# A book's part of a file's name is its number, its code or both. The numbers after 99 are A0, A1 and so on.
_NAME_FORMS = {"41MAT": r"[0-9A-C]\d(?P<code>\w{3})", "MAT": r"(?P<code>\w{3})", "41": r"(?P<number>[0-9A-C]\d)"}
_NUMBERED_NAME = re.compile(r"(?:\d{2,3}|[A-C]\d)[-_ ]?([1-4A-Z][A-Z\d]{2})")
_SKIPPED_NUMBER = 40  # Paratext numbers Malachi 39 and Matthew 41.
_PERIPHERALS = ("FRT", "BAK", "OTH", "INT", "CNC", "GLO", "TDX", "NDX", *(f"XX{letter}" for letter in "ABCDEFG"))


def find_named(name: str, paths: Sequence[Path]) -> Path | None:
    """Find a file by its name in any case, as Windows does."""
    return next((path for path in paths if path.name.lower() == name.lower()), None)


def is_project(folder: Path) -> bool:
    """Say whether a folder is a Paratext project."""
    return any((folder / name).is_file() for name in (SETTINGS, SETTINGS.lower(), SETTINGS.upper(), "Settings.XML"))


def numbered_book(path: Path) -> int | None:
    """Return the book of a file that is named by a number and a code, as `41MATabc.SFM` or `70-MAT.usfm` is."""
    match = _NUMBERED_NAME.match(path.name)
    return _book_of_code(match[1]) if match else None


def _book_of_code(code: str) -> int | None:
    return book_number(code) if is_book(code) or code.upper() in _PERIPHERALS else None


@dataclass(frozen=True)
class Project:
    """The settings of a Paratext project, in a folder or in a zip file."""

    settings: Path
    language: str | None  # This is its LanguageIsoCode, which is never the language's name.
    language_tag: str | None  # This is that code in full, as a BCP 47 tag such as wsg-Telu.
    encoding: str | None
    scheme: str | None
    naming: re.Pattern[str] | None  # The names of its books match this.
    tables: Sequence[Path]  # These are the versification tables that it has and uses, with the custom one last.

    @classmethod
    def find(cls, neighbours: Sequence[Path], read: Callable[[Path], bytes]) -> Self | None:
        """Read the settings among the files of one folder, if it has any."""
        if not (path := find_named(SETTINGS, neighbours)):
            return None
        values: dict[str, str] = {}
        for element in parse_xml(path, read(path)).iter("*"):
            values[plain_name(element.tag)] = (element.text or "").strip()
            if plain_name(element.tag) == "naming":
                values = {f"filename{key!s}".lower(): str(value) for key, value in element.items()} | values
        custom = find_named("custom.vrs", neighbours)
        scheme = SCHEMES.get(values.get("versification") or "", "eng" if custom else None)
        tables = [table for table in (find_named(f"{scheme}.vrs", neighbours), custom) if table]
        tag = _language_tag(values.get("languageisocode", ""))
        encoding = _encoding(path, values.get("encoding"))
        return cls(path, tag and tag.partition("-")[0], tag, encoding, scheme, _naming(values), tables)

    def book_named(self, path: Path) -> int | None:
        """Return the book whose file the project gives this name to. A bare number past 67 gives `NAMED_BOOKS`."""
        match = self.naming and self.naming.fullmatch(path.name.removesuffix(".gz"))
        if not match:
            return None
        if code := match.groupdict().get("code"):
            return _book_of_code(code)
        number = int(match["number"][0], 16) * 10 + int(match["number"][1])
        book = number if number < _SKIPPED_NUMBER else number - 1
        return book if book <= len(BOOKS) and number != _SKIPPED_NUMBER else NAMED_BOOKS

    def mapping(self, read: Callable[[Path], bytes]) -> dict[int, int] | None:
        """Return the org references of its verses, or None if it has no scheme or the scheme's table is missing."""
        if self.scheme is None:
            return None
        mapping: dict[int, int] = {}
        if not find_named(f"{self.scheme}.vrs", self.tables):
            if not (standard := scheme_table(self.scheme)):
                return None
            mapping = read_mapping([standard])
        for table in self.tables:
            mapping |= parse_mapping(table, read(table))
        return mapping


def _language_tag(code: str) -> str | None:
    """Turn Paratext's `language:script:region:variant`, any but the first of which may be empty, into a tag."""
    language, *subtags = re.split(r"[-_:]", code)
    if not re.fullmatch(r"[A-Za-z]{2,3}", language):
        return None
    return "-".join([language.lower(), *filter(None, map(str.strip, subtags))])


def _encoding(settings: Path, code_page: str | None) -> str | None:
    """Name the encoding that a project gives as a Windows code page."""
    if not code_page:
        return None
    special = {"65001": "utf-8", "1200": "utf-16le", "1201": "utf-16be", "10000": "macintosh", "28591": "latin-1"}
    name = special.get(code_page, f"cp{code_page}" if code_page.isdecimal() else code_page)
    find_encoding(name, declared_in=settings)
    return name


def _naming(values: dict[str, str]) -> re.Pattern[str] | None:
    """Build the pattern of the books' file names from a project's settings."""
    ending = values.get("filenamepostpart")
    if not ending:
        return None
    book = _NAME_FORMS.get(values.get("filenamebooknameform", ""), _NAME_FORMS["41MAT"])
    return re.compile(re.escape(values.get("filenameprepart", "")) + book + re.escape(ending), re.IGNORECASE)
