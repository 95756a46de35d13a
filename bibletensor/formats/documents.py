"""Which files of a folder, a project or a zip file hold its Bible, and which are passed over."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, TypedDict

from bibletensor.errors import UserError
from bibletensor.formats.paratext import SETTINGS, Project, find_named, is_project, numbered_book
from bibletensor.runtime.files import folder_files, format_suffix, list_archive, read_archive, read_bytes

USFM_SUFFIXES = (".usfm", ".sfm", ".ptx")
BOOK_SUFFIXES = (*USFM_SUFFIXES, ".usx")  # These formats have a file for each book.
XML_SUFFIXES = (".xml", ".usx", ".usfx", ".osis")
BUNDLE_METADATA = "metadata.xml"

_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx", ".osis", ".docx", ".zip")  # Such a file may hold verses too.


class PassedOver(TypedDict):
    """A file that may look like input, and why it is not read."""

    file: str
    reason: str


class Document(NamedTuple):
    """A file that holds verses, on disk or in a zip file."""

    path: Path
    project: Project | None
    read: Callable[[Path], bytes]  # This reads the file, or another of its project.


class Contents(NamedTuple):
    """The documents of a Bible."""

    documents: list[Document]
    passed_over: list[PassedOver]


def choose_books(paths: Sequence[Path], project: Project | None) -> list[Path]:
    """Return the files that a project names as its books, or else all that are named like books."""
    if project and (named := [path for path in paths if project.book_named(path)]):
        return named
    return [
        path
        for path in paths
        if format_suffix(path) in BOOK_SUFFIXES or (format_suffix(path) == ".txt" and numbered_book(path))
    ]


def bundle_books(folder: Path) -> Path | None:
    """Return the folder of books, if this is an unpacked bundle of the Digital Bible Library."""
    if not (folder / BUNDLE_METADATA).is_file():
        return None
    return next(filter(Path.is_dir, sorted([*folder.glob("release/USX_*"), *folder.glob("USX_*")])), None)


def folder_project(folder: Path, megabytes: int) -> Project | None:
    """Read a folder's settings, if it is a Paratext project."""
    return Project.find(folder_files(folder), partial(read_bytes, megabytes=megabytes)) if is_project(folder) else None


def _spare_books(paths: Sequence[Path], books: Sequence[Path], project: Project) -> list[PassedOver]:
    """List the files of a project that look like books and are not among them."""
    endings = {*BOOK_SUFFIXES, *map(format_suffix, books)}
    return [
        PassedOver(file=str(path), reason=f"it is not a book of the project, by the names in {project.settings.name}")
        for path in sorted(set(paths) - set(books))
        if format_suffix(path) in endings or numbered_book(path)
    ]


def find_contents(files: Sequence[Path], is_whole_folder: bool, megabytes: int) -> Contents:
    """Open the zip files among some files, and give each book its project.

    A project's spare files are listed only if the files stand for its whole folder.
    """
    read = partial(read_bytes, megabytes=megabytes)
    projects = {folder: folder_project(folder, megabytes) for folder in dict.fromkeys(file.parent for file in files)}
    contents = Contents([], [])
    books = defaultdict(list)
    for file in files:
        project = projects[file.parent]
        if format_suffix(file) == ".zip":
            documents, passed_over = _zip_contents(file, megabytes)
            contents.documents.extend(documents)
            contents.passed_over.extend(passed_over)
        elif project and choose_books([file], project):
            contents.documents.append(Document(file, project, read))
            books[file.parent].append(file)
        else:
            contents.documents.append(Document(file, None, read))
    for folder, project in projects.items():
        if is_whole_folder and project and books[folder]:
            contents.passed_over.extend(_spare_books(folder_files(folder), books[folder], project))
    return contents


def _zip_contents(archive: Path, megabytes: int) -> Contents:
    """Find a project in a zip file, or else loose books, or else one XML Bible."""
    members = [member for member in list_archive(archive) if not member.name.startswith(".")]

    def read_one(member: Path) -> bytes:
        return read_archive(archive, member.__eq__, megabytes)[member]

    if project := _zipped_project(archive, members, read_one):
        books = choose_books([member for member in members if member.parent == project.settings.parent], project)
        passed_over = _spare_books(members, books, project)
    else:
        books = choose_books(members, None) + [member for member in members if "usfx." in member.name.lower()]
        whole = [member for member in members if format_suffix(member) in XML_SUFFIXES]
        books = sorted(set(books)) or (whole if len(whole) == 1 else [])
        others = [member for member in members if format_suffix(member) in _TEXT_SUFFIXES and member not in books]
        passed_over = [PassedOver(file=str(other), reason="it is in a zip file and is not a book") for other in others]
    if not books:
        raise UserError(f"{archive} holds no USFM, USX or USFX books. Unpack it, and give the Bible's own file.")
    read_books = cache(partial(read_archive, archive, set(books).__contains__, megabytes))

    def read(member: Path) -> bytes:
        return read_books()[member] if member in books else read_one(member)

    return Contents([Document(book, project, read) for book in books], passed_over)


def _zipped_project(archive: Path, members: Sequence[Path], read: Callable[[Path], bytes]) -> Project | None:
    """Read the outermost settings in a zip file. Any further inside belong to copies."""
    settings = [member for member in members if find_named(SETTINGS, [member])]
    if not settings:
        return None
    folder = min(settings, key=lambda path: len(path.parts)).parent
    if other := next((path for path in settings if not path.is_relative_to(folder)), None):
        raise UserError(f"{archive} holds several projects ({folder.name}, {other.parent.name}). Unpack it first.")
    return Project.find([member for member in members if member.parent == folder], read)
