"""From the places in `data.bibles` to named Bibles."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from bibletensor.corpus.references import is_book
from bibletensor.data.languages import bible_language, leading_code
from bibletensor.errors import UserError
from bibletensor.formats.bibles import (
    BIBLE_SUFFIXES,
    PROJECT_SETTINGS,
    BibleFiles,
    book_files,
    folder_files,
    format_suffix,
)
from bibletensor.runtime.monitor import Monitor

_NOT_A_BIBLE = re.compile(
    r"(?:readme|licen[cs]es?|copying|changelog|notes|sources|vref|metadata|booknames)\b", re.IGNORECASE
)


def _stem(path: Path) -> str:
    name = path.absolute().name.removesuffix(".gz")
    return re.sub(r"\W+", "-", name if path.is_dir() else Path(name).stem)


def _by_translation(folder: Path, books: Sequence[Path]) -> Iterator[BibleFiles]:
    """Books named like `eng-bsb-PSA.usfm` go together by the rest of their name. All others are the folder's."""
    groups = defaultdict(list)
    for book in books:
        parts = re.split(r"[-_]", _stem(book))
        rest = "-".join(part for part in parts if not (is_book(part) or part.isdecimal()))
        has_code = leading_code(book.name) and not (
            is_book(parts[0]) and not any(map(is_book, parts[1:])) and len(books) > 1
        )
        groups[folder / f"{rest or parts[0]}{format_suffix(book)}" if has_code else folder].append(book)
    return (
        BibleFiles(files[0] if len(files) == 1 and place != folder else place, files) for place, files in groups.items()
    )


def _in_folder(folder: Path, monitor: Monitor) -> list[BibleFiles]:
    if (folder / PROJECT_SETTINGS).is_file():
        return [BibleFiles.at(folder)]
    books, files = book_files(folder), folder_files(folder)
    whole = [
        path
        for path in files
        if format_suffix(path) in BIBLE_SUFFIXES and path not in books and not _NOT_A_BIBLE.match(path.name)
    ]
    if passed := [path.name for path in files if path not in whole + books]:
        monitor.note(f"Not read as Bibles ({len(passed)}): {', '.join(passed[:5])}")
    inner = [path for path in sorted(folder.glob("[!.]*")) if path.is_dir() and book_files(path)]
    if not (found := [*map(BibleFiles.at, whole + inner), *_by_translation(folder, books)]):
        endings = " ".join(sorted(set(BIBLE_SUFFIXES)))
        raise UserError(f"data.bibles: {folder} holds no Bible. Put files there that end in one of: {endings}")
    return found


def find_bibles(places: Sequence[Path], monitor: Monitor) -> dict[str, BibleFiles]:
    """By name: the language's code, and for a further translation the code and the file's name.

    The plain code goes to the earliest place that has the language, and there to the shortest file name.
    """
    bibles: dict[str, BibleFiles] = {}
    for place in places:
        if not place.exists():
            raise UserError(f"data.bibles: {place} is not a folder or a file. Check the path.")
        found = _in_folder(place, monitor) if place.is_dir() else [BibleFiles.at(place)]
        for bible in sorted(found, key=lambda own: len(_stem(own.place))):
            if any(bible.files[0].resolve() == other.files[0].resolve() for other in bibles.values()):
                continue
            name = code = bible_language(bible)
            if code in bibles:
                stem = _stem(bible.place)
                stem = _stem(place) if stem == code else stem
                name = stem if stem.startswith(f"{code}-") else f"{code}-{stem}"
            if name in bibles:
                raise UserError(f"{bibles[name]} and {bible} would both be named {name}. Rename one.")
            bibles[name] = bible
    return dict(sorted(bibles.items()))
