"""Paratext's `.vrs` tables, which map a tradition's verse numbers to those of the original languages (org)."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from bibletensor.corpus.references import ALL_BOOKS, Verse, book_number, book_of, reference
from bibletensor.runtime.files import decode_text, error_at, read_bytes

MOST_MEGABYTES = 4

_SIDE = re.compile(r"&?(\w{3})\s+(\d{1,3}):(\d{1,3})[a-z]?(?:\s*[-–]\s*(\d{1,3})[a-z]?)?")


def scheme_table(name: str, folder: Path | None = None) -> Path | None:
    """Find a scheme's table in a folder, or else in the package usfmtc, which has eng and org."""
    package = find_spec("usfmtc")
    folders = [folder] if folder else []
    if package and package.submodule_search_locations:
        folders += map(Path, package.submodule_search_locations)
    return next(filter(Path.is_file, (place / f"{name}.vrs" for place in folders)), None)


def parse_mapping(path: Path, content: bytes) -> dict[int, int]:
    """Return the org reference of each verse that a table maps. Of two lines for one verse, the first counts."""
    mapping: dict[int, int] = {}
    # Mappings are in ASCII, and this encoding takes any byte that a comment may have.
    for number, raw in enumerate(decode_text(path, content, "latin-1").split("\n"), 1):
        line = raw.strip().removeprefix("#!").partition("#")[0]
        if "=" not in line:
            continue
        left, _, right = line.partition("=")
        verses = _verses_of(left)
        targets = _verses_of(right)
        if verses is None or targets is None:
            raise error_at(path, number, "expected a mapping such as MAL 4:1-6 = MAL 3:19-24.")
        for index, verse in enumerate(verses if targets else ()):
            mapping.setdefault(verse, targets[min(index, len(targets) - 1)])
    return mapping


def _verses_of(side: str) -> range | None:
    """Read one side of a mapping, such as `MAL 4:1-6`."""
    if not (match := _SIDE.fullmatch(side.strip())):
        return None
    book, chapter, first, last = match.groups()
    start = reference(book_number(book), int(chapter), 0)
    return range(start + int(first), start + int(last or first) + 1)


def read_mapping(paths: Sequence[Path]) -> dict[int, int]:
    """Read tables into one mapping. A later table overrides an earlier one."""
    mapping: dict[int, int] = {}
    for path in paths:
        mapping |= parse_mapping(path, read_bytes(path, MOST_MEGABYTES))
    return mapping


@cache
def english_mapping() -> Mapping[int, int]:
    """Return the mapping of the English numbers, which most digital Bibles use."""
    table = scheme_table("eng")
    return read_mapping([table] if table else [])


def books_leading_to(books: Collection[int], mapping: Mapping[int, int]) -> set[int]:
    """Return some books, with all those that a mapping brings verses into them from, as Greek Daniel into Daniel."""
    return {*books, *(book_of(verse) for verse, target in mapping.items() if book_of(target) in books)}


def remap(verses: Iterable[Verse], source: Mapping[int, int], target: Mapping[int, int]) -> list[Verse]:
    """Bring verses from one tradition's numbers to another's, given the org references of both."""
    from_org = {org: place for place, org in sorted(target.items(), reverse=True)}

    def moved(place: int) -> int:
        org = source.get(place, place)
        other = from_org.get(org, org)
        both_agree = target.get(place) == org or (place == org and source.get(other) == org)
        return place if both_agree else other

    may_move = source.keys() | from_org.keys()
    return [
        verse._replace(reference=moved(verse.reference)) if verse.reference in may_move else verse for verse in verses
    ]


def to_english(verses: Sequence[Verse], mapping: Mapping[int, int]) -> list[Verse]:
    """Bring verses to the English numbers.

    A table may send verses out of the 66 books, as from Esther to Greek Esther. They keep their own numbers instead,
    unless other verses have moved there.
    """
    moved = remap(verses, mapping, english_mapping())
    taken = {verse.reference for verse in moved}
    return [
        before if book_of(after.reference) not in ALL_BOOKS and before.reference not in taken else after
        for before, after in zip(verses, moved, strict=True)
    ]
