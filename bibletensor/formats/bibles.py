"""One Bible, from any number of files in any of the formats."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from bibletensor.corpus.cleaning import CleanedVerses, FileVerses, clean_file, merge_files
from bibletensor.corpus.problems import Problem, ProblemLog
from bibletensor.corpus.references import ALL_BOOKS, Verse, book_of, format_reference
from bibletensor.errors import UserError
from bibletensor.formats.book_ids import settle_books
from bibletensor.formats.collector import Reading
from bibletensor.formats.documents import BOOK_SUFFIXES as BOOK_SUFFIXES
from bibletensor.formats.documents import (
    BUNDLE_METADATA,
    XML_SUFFIXES,
    Contents,
    Document,
    bundle_books,
    choose_books,
    find_contents,
    folder_project,
)
from bibletensor.formats.documents import PassedOver as PassedOver
from bibletensor.formats.ebible import find_references
from bibletensor.formats.paratext import Project, is_project
from bibletensor.formats.readers import header_text, read_document
from bibletensor.formats.rows import WORKBOOK_SUFFIXES, is_workbook
from bibletensor.formats.versification import books_leading_to, to_english
from bibletensor.runtime.files import folder_files, format_suffix, read_start

if TYPE_CHECKING:
    from bibletensor.corpus.bible import Bible

BIBLE_SUFFIXES = (*BOOK_SUFFIXES, *XML_SUFFIXES, *WORKBOOK_SUFFIXES, ".zip", ".txt", ".csv", ".tsv")
MOST_MEGABYTES = 256  # This is for one file, unpacked. A whole Bible with word-level markup has about 30.
LONGEST_VERSE = 100_000  # This counts characters. Whole passages merged into one verse reach 15,000.

# These are the headers of CES, Zefania, USFX, OSIS, a bundle and the Parallel Bible Corpus. A code is all in one
# case, which tells it from the name of a language such as Dan or Ga.
_CODE = r"(?-i:([a-z]{2,3}|[A-Z]{2,3}))(?=[-_:\"']|\s*?(?:<|\n|$))"
_HEADER_LANGUAGE = re.compile(
    rf"(?:iso639=[\"']|<(?:language(?:Code)?|iso)>\s*|ISO.639-3:[ \t]*|<osisText[^>]*xml:lang=[\"']){_CODE}",
    re.IGNORECASE,
)
_NO_LANGUAGE = re.compile(r"und|mis|mul|zxx|q[a-t][a-z]")  # The codes from qaa to qtz are for private use.


def book_files(folder: Path) -> list[Path]:
    """List the books in a folder. A project's are the files that are named as its settings say."""
    return choose_books(folder_files(bundle_books(folder) or folder), folder_project(folder, MOST_MEGABYTES))


def is_whole_bible(folder: Path) -> bool:
    """Say whether a folder is a Paratext project or a bundle, so that all its files belong to one Bible."""
    return is_project(folder) or bundle_books(folder) is not None


class _Part(NamedTuple):
    """The verses of one file or sheet, as they were read."""

    read: FileVerses
    path: Path
    mapping: Mapping[int, int] | None  # This leads to the original languages' numbers, where the files say how.


class Listing(NamedTuple):
    """Every verse of a Bible before any cleaning, and the problems that a run would report."""

    verses: list[Verse]
    problems: list[Problem]


@dataclass(frozen=True)
class BibleFiles:
    """The files of one Bible. `read` is the one way to load it."""

    place: Path  # This is the file or folder that names it.
    files: Sequence[Path]
    encoding: str | None = None  # This is for the files that declare none.

    @classmethod
    def at(cls, place: Path, encoding: str | None = None) -> Self:
        """Take a file, or a folder of USFM or USX books."""
        files = book_files(place) if place.is_dir() else [place]
        if not files:
            raise UserError(f"{place} holds no USFM or USX books. Give one Bible's file or folder.")
        return cls(place, files, encoding)

    def __str__(self) -> str:
        return str(self.place)

    def _contents(self) -> Contents:
        return find_contents(self.files, self.place.is_dir(), MOST_MEGABYTES)

    @cached_property
    def _projects(self) -> list[Project]:
        found = filter(None, (document.project for document in self._contents().documents))
        projects = {project.settings: project for project in found}
        return list(projects.values())

    @property
    def is_project(self) -> bool:
        """Say whether it is a Paratext project, zipped or not, so that `declared_language` is the project's own."""
        return bool(self._projects)

    def passed_over(self) -> list[PassedOver]:
        """List the files of its project that look like books and are not read, such as spare copies."""
        return self._contents().passed_over

    def inputs(self) -> list[Path]:
        """List every file on disk that bears on what is read."""
        declarations = [path for project in self._projects for path in (project.settings, *project.tables)]
        references = filter(None, map(find_references, self.files))
        return [*self.files, *filter(Path.is_file, declarations), *dict.fromkeys(references)]

    def declared_language(self) -> str | None:
        """Return a project's LanguageIsoCode, or else the code in a file's header. A name is never taken for a code."""
        if self._projects:
            codes = [project.language for project in self._projects]
        elif self.place.is_dir() and bundle_books(self.place):
            codes = [_language_in(read_start(self.place / BUNDLE_METADATA))]
        else:
            codes = [_header_language(document) for document in self._contents().documents]
        return next((code for code in codes if code and not _NO_LANGUAGE.fullmatch(code)), None)

    def language_tag(self) -> str | None:
        """Return a Paratext project's writing system as a BCP 47 tag, such as `wsg-Telu` or `qaa-x-abc`."""
        return next((project.language_tag for project in self._projects if project.language_tag), None)

    def read(self, books: Collection[int]) -> "Bible":
        """Read, clean and tokenise some books. Where the files declare their numbering, it becomes the English one."""
        from bibletensor.corpus.bible import Bible  # It loads torch, which listing verses does not need.

        return Bible.from_cleaned(self.cleaned(books, english_numbers=True), str(self))

    def cleaned(self, books: Collection[int], english_numbers: bool = False) -> CleanedVerses:
        """Read and clean some books, in the files' own numbering or in that of `read`."""
        log = ProblemLog()
        parts = self._read_parts(books, log, english_numbers)
        return _clean_parts(parts, books, log, english_numbers)

    def listing(self) -> Listing:
        """Return every verse in the files' order and numbering, with all the problems of reading and cleaning."""
        log = ProblemLog()
        parts = self._read_parts(ALL_BOOKS, log)
        verses = [verse for part in parts for verse in part.read.verses]
        return Listing(verses, _clean_parts(parts, ALL_BOOKS, log, english_numbers=False).problems)

    def verses(self) -> list[Verse]:
        """Return every verse in the files' order and numbering, before any cleaning."""
        return [verse for part in self._read_parts(ALL_BOOKS, ProblemLog()) for verse in part.read.verses]

    def _read_parts(self, books: Collection[int], log: ProblemLog, english_numbers: bool = False) -> list[_Part]:
        documents = self._contents().documents
        mappings = _project_mappings(documents, log) if english_numbers else {}
        parts = []
        for document, book in zip(documents, settle_books(documents, books, log), strict=True):
            project = document.project
            mapping = mappings.get(project.settings) if project else None
            reading = Reading(document.path, books_leading_to(books, mapping or {}), log)
            if book and reading.skips(book):
                continue
            try:
                found = read_document(reading, document, self.encoding, book)
                for read in found.parts:
                    _require_short_verses(read, reading.books)
            except UserError as error:
                reading.refuse(book, error)
                continue
            parts += [_Part(read, document.path, {} if found.has_original_numbers else mapping) for read in found.parts]
        if not any(verse.text for part in parts for verse in part.read.verses):
            if len(set(books)) == len(ALL_BOOKS):
                raise UserError(f"{self} holds no verses. Replace it or move it away.")
            self.verses()  # This refuses a Bible that has no verses in the other books either.
        return parts


def _header_language(document: Document) -> str | None:
    if is_workbook(document.path) or format_suffix(document.path) in BOOK_SUFFIXES:
        return None
    return _language_in(read_start(document.path) if document.path.is_file() else document.read(document.path))


def _language_in(start: bytes) -> str | None:
    match = _HEADER_LANGUAGE.search(header_text(start).replace("\r", "\n"))
    return match[1].lower() if match else None


def _project_mappings(documents: Sequence[Document], log: ProblemLog) -> dict[Path, Mapping[int, int] | None]:
    """Read each project's versification once, and give it by the project's settings file."""
    mappings: dict[Path, Mapping[int, int] | None] = {}
    for _, project, read in documents:
        if project and project.settings not in mappings:
            mappings[project.settings] = project.mapping(read)
            if project.scheme and mappings[project.settings] is None:
                reason = "versification tables that the project lacks, so that its own verse numbers are used"
                log.add(reason, project.settings, f"{project.scheme}.vrs")
    return mappings


def _require_short_verses(read: FileVerses, books: Collection[int]) -> None:
    for verse in read.verses:
        if len(verse.text) > LONGEST_VERSE and book_of(verse.reference) in books:
            raise UserError(
                f"{read.file}: {format_reference(verse.reference)} is longer than the limit of "
                f"{LONGEST_VERSE:,} characters. Mark its verses."
            )


def _clean_parts(
    parts: Sequence[_Part], books: Collection[int], log: ProblemLog, english_numbers: bool
) -> CleanedVerses:
    """Clean and merge the parts of a Bible. A copy has a longer name or lies deeper, so it yields to the real file."""
    files = []
    for part in sorted(parts, key=lambda part: (len(part.path.parts), len(part.path.name))):
        cleaned = clean_file(part.read, books_leading_to(books, part.mapping or {}), log)
        if english_numbers and part.mapping is not None:
            cleaned = FileVerses(cleaned.file, to_english(cleaned.verses, part.mapping))
        files.append(cleaned)
    return merge_files(files, set(books), log)


def read_verses(path: Path) -> list[Verse]:
    """Return every verse of a file or a folder of books, before any cleaning."""
    return BibleFiles.at(path).verses()
