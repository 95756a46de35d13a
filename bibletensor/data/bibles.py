"""From the places in `data.bibles` to named Bibles, some of which come in several files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bibletensor.data.folders import Listing, PassedOver, list_folder, list_some, pass_over
from bibletensor.data.languages import is_code, is_major, matching_key
from bibletensor.data.naming import (
    Naming,
    Title,
    is_book_word,
    language_in,
    name_language,
    name_words,
    plain_name,
    title_of,
)
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BIBLE_SUFFIXES, BOOK_SUFFIXES, BibleFiles, book_files, is_whole_bible
from bibletensor.runtime.files import format_suffix

_NOT_A_BIBLE = re.compile(
    r"~\$|(?:readme|licen[cs]es?|copying|changelog|notes|sources|vref|metadata|booknames)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class FoundBible:
    """A Bible's files and language. While files are being joined, it may be only a part of a Bible."""

    files: BibleFiles
    title: Title
    naming: Naming

    @property
    def language(self) -> str:
        """The language's matching key."""
        return matching_key(self.naming.code)

    @property
    def folders(self) -> set[Path]:
        """The folder of its files, and for a Bible that is a folder also the one around that."""
        return {self.files.place.absolute().parent, self.files.files[0].absolute().parent}

    @cached_property
    def references(self) -> frozenset[int]:
        """The verses that have text. A project, which is whole as it is, has none here.

        Nor has a damaged file, which is reported when the run reads it.
        """
        try:
            if self.files.is_project:
                return frozenset()
            return frozenset(verse.reference for verse in self.files.verses() if verse.text.strip())
        except UserError:
            return frozenset()


class FoundBibles(NamedTuple):
    """Bibles by name, and the files that are in none of them."""

    bibles: dict[str, FoundBible]
    passed_over: list[PassedOver]


def find_bibles(places: Sequence[Path], encoding: str | None = None) -> FoundBibles:
    """Find the Bibles in files and folders, and name them.

    A Bible's name is its language's code. A further translation has the code and its file's name. The plain code goes
    to the earliest place that has the language, and there to the shortest name.
    """
    passed_over: list[PassedOver] = []
    parts: list[FoundBible] = []
    seen: set[Path] = set()
    for place in places:
        if not place.exists():
            raise UserError(f"data.bibles: {place} is not a folder or a file. Check the path.")
        if place.is_dir() and not is_whole_bible(place):
            found = _in_folder(place, encoding, passed_over)
        else:
            found = [_identify(BibleFiles.at(place, encoding))]
        for part in sorted(found, key=lambda part: len(plain_name(part.files.place))):
            paths = {path.resolve() for path in part.files.files}
            if not paths <= seen:
                parts.append(part)
            seen |= paths

    bibles: dict[str, FoundBible] = {}
    for bible in _join_parts(parts):
        name = bible.naming.code
        if name in bibles:
            name = _further_name(bible, bibles)
        bibles[name] = bible
    return FoundBibles(dict(sorted(bibles.items())), passed_over)


def _further_name(bible: FoundBible, taken: dict[str, FoundBible]) -> str:
    """Name a second translation after its file, or else its folder, or else its format."""
    code = bible.naming.code
    place = bible.files.place
    for text in (plain_name(place), plain_name(place.parent), place.name):
        label = re.sub(r"\W+", "-", text)
        name = label if label.startswith(f"{code}-") else f"{code}-{label}"
        if label != code and name not in taken:
            return name
    raise UserError(f"{bible.files} would have the same name as another Bible in {code}. Rename it.")


def _identify(files: BibleFiles, among_books: bool = False) -> FoundBible:
    """A file or folder that is named only for a part of the Bible takes the title of the folder that it is in."""
    title = title_of(files.place, among_books)
    if not title.words:
        title = Title(_folder_title(files.place.parent), title.names_a_part)
    return FoundBible(files, title, name_language(files, title))


def _folder_title(folder: Path) -> tuple[str, ...]:
    """A home folder such as `/home/ben` is named for a person, and not for a language."""
    return () if folder.resolve() == Path.home().resolve() else title_of(folder).words


def _named_by_folder(found: Sequence[FoundBible], folder: Path) -> list[FoundBible]:
    """Where only the folder gives a language, its files may be books under their names in that language."""
    title = Title(_folder_title(folder), names_a_part=False)
    if len(found) < 2 or not language_in(title.words) or any(is_code(part.naming.code) for part in found):
        return list(found)
    return [FoundBible(part.files, title, name_language(part.files, title)) for part in found]


def _in_folder(folder: Path, encoding: str | None, passed_over: list[PassedOver]) -> list[FoundBible]:
    listing = list_folder(folder)
    files = _bible_files(listing, passed_over)
    found = _named_by_folder(list(_loose_files(folder, files, encoding)), folder)
    for inner in listing.folders:
        if is_whole_bible(inner) or book_files(inner):
            bible = BibleFiles.at(inner, encoding)
            if not is_whole_bible(inner):
                others = [path for path in list_folder(inner).entries if path not in bible.files]
                passed_over += pass_over(others, "in a folder of books, but not a USFM or USX file")
            found.append(_identify(bible))
        elif _holds_parts(inner):
            inner_listing = list_folder(inner)
            passed_over += pass_over(inner_listing.folders, "a folder within a folder of books")
            found += _loose_files(inner, _bible_files(inner_listing, passed_over), encoding)
        else:
            passed_over += pass_over([inner], "a folder that is not one Bible's books; list it in data.bibles")
    if not found:
        endings = " ".join(sorted(set(BIBLE_SUFFIXES)))
        raise UserError(f"data.bibles: {folder} holds no Bible. Put files there that end in one of: {endings}")
    return found


def _bible_files(listing: Listing, passed_over: list[PassedOver]) -> list[Path]:
    passed_over += listing.passed_over
    files = []
    for path in listing.files:
        if format_suffix(path) not in BIBLE_SUFFIXES:
            passed_over += pass_over([path], "no Bible format has this ending")
        elif _NOT_A_BIBLE.match(path.name):
            passed_over += pass_over([path], "named like a document that comes with Bibles")
        else:
            files.append(path)
    return files


def _holds_parts(folder: Path) -> bool:
    """Say whether every Bible file in a folder is named for a book or a testament."""
    files = _bible_files(list_folder(folder), [])
    among_books = _are_named_for_books(files)
    return bool(files) and all(title_of(path, among_books).names_a_part for path in files)


def _are_named_for_books(files: Sequence[Path]) -> bool:
    """Tell `mat.txt` and `luk.txt`, which are books, from `dan.txt` and `heb.txt`, which are languages."""
    first_words = [word for path in files for word in name_words(path)[:1]]
    books = [word for word in first_words if is_book_word(word)]
    surely_books = [word for word in books if not (is_code(word) and is_major(word))]
    return len(surely_books) > max(1, len(first_words) - len(books))


def _loose_files(folder: Path, files: Sequence[Path], encoding: str | None) -> Iterator[FoundBible]:
    """Gather USFM and USX books by their names alone, as they are slow to read. Any other file stands alone here.

    Books named like `eng-bsb-PSA.usfm` go together by their title. Those with no language in it are the folder's.
    """
    among_books = _are_named_for_books(files)
    unnamed_books = []
    named_books = defaultdict(list)
    for path in files:
        title = title_of(path, among_books)
        is_book_format = format_suffix(path) in BOOK_SUFFIXES
        if is_book_format and not _names_a_language(path, title):
            unnamed_books.append(path)
        elif is_book_format and title.names_a_part and any(map(is_book_word, name_words(path))):
            named_books[title, format_suffix(path)].append(path)
        else:
            yield _identify(BibleFiles(path, [path], encoding), among_books)
    if unnamed_books:
        yield _identify(BibleFiles(folder, unnamed_books, encoding))
    for (title, suffix), paths in named_books.items():
        place = paths[0] if len(paths) == 1 else folder / f"{'-'.join(title.words)}{suffix}"
        bible = BibleFiles(place, paths, encoding)
        yield FoundBible(bible, title, name_language(bible, title))


def _names_a_language(book: Path, title: Title) -> bool:
    """The initials in `41-MAT-ULB.usfm` or `WEB_MRK.usfm` are codes too, but are not meant as such."""
    named = language_in(title.words)
    if named is None:
        return False
    return is_major(named.code) or (book.name.startswith(title.words[0]) and not named.word.isupper())


def _join_parts(parts: Sequence[FoundBible]) -> list[FoundBible]:
    """Make one Bible of the files in a folder that have one language and no verse in common."""
    groups: list[list[FoundBible]] = []
    by_language: dict[str, list[list[FoundBible]]] = defaultdict(list)
    for part in parts:
        candidates = by_language[part.language]
        fitting = [group for group in candidates if all(_belong_together(part, other) for other in group)]
        same_title = [group for group in fitting if group[0].title.words == part.title.words]
        if fitting:
            (same_title or fitting)[0].append(part)
        else:
            groups.append([part])
            candidates.append(groups[-1])
    return [_joined(group) for group in groups]


def _belong_together(first: FoundBible, second: FoundBible) -> bool:
    same_title = first.title.words == second.title.words
    if not (same_title or is_code(first.naming.code)):
        return False
    if first.title.names_a_part and second.title.names_a_part:
        if not same_title:
            return False  # `eng-bsb-PSA` and `eng-ult-JON` say that they are of two translations.
    elif first.folders.isdisjoint(second.folders):
        return False
    return bool(first.references and second.references) and first.references.isdisjoint(second.references)


def _joined(parts: Sequence[FoundBible]) -> FoundBible:
    first = parts[0]
    if len(parts) == 1:
        return first
    in_order = sorted(parts, key=lambda part: min(part.references))
    files = [path for part in in_order for path in part.files.files]
    named_by = f"{first.naming.named_by}; its files are {list_some([path.name for path in files])}"
    naming = first.naming._replace(named_by=named_by)
    return FoundBible(replace(first.files, files=files), first.title, naming)
