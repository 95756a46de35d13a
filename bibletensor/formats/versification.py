"""Paratext's `.vrs` tables, which map a tradition's verse numbers to those of the original languages (org)."""

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from bibletensor.corpus.references import Verse, book_number, reference
from bibletensor.runtime.files import error_at, read_lines

SCHEMES = {"1": "org", "2": "lxx", "3": "vul", "4": "eng", "5": "rsc", "6": "rso"}  # by Paratext's number

_SIDE = r"(\w{3})\s+(\d{1,3}):(\d{1,3})[a-z]?(?:\s*-\s*(\d{1,3})[a-z]?)?"
_MAPPING = re.compile(rf"&?{_SIDE}\s*=\s*{_SIDE}")


def scheme_table(name: str, folder: Path) -> Path | None:
    """A project's own copy, or else usfmtc's, which has eng and org."""
    package = find_spec("usfmtc")
    folders = folder, *map(Path, (package and package.submodule_search_locations) or ())
    return next((file for place in folders if (file := place / f"{name}.vrs").is_file()), None)


def _verses(book: str, chapter: str, first: str, last: str | None) -> list[int]:
    return [reference(book_number(book), int(chapter), verse) for verse in range(int(first), int(last or first) + 1)]


def read_mapping(paths: Sequence[Path]) -> dict[int, int]:
    """The org reference of each verse that is mapped. A later table overrides an earlier one."""
    mapping: dict[int, int] = {}
    for path in paths:
        own: dict[int, int] = {}
        for number, raw in read_lines(path):
            line = raw.strip().removeprefix("#!").partition("#")[0].strip()
            if match := _MAPPING.fullmatch(line):
                left, right = _verses(*match.groups()[:4]), _verses(*match.groups()[4:])
                own = dict(zip(left, right + right[-1:] * len(left), strict=False)) | own
            elif "=" in line:
                raise error_at(path, number, "expected a mapping such as MAL 4:1-6 = MAL 3:19-24.")
        mapping |= own
    return mapping


def remap(verses: Iterable[Verse], own: Mapping[int, int], wanted: Mapping[int, int]) -> list[Verse]:
    """From one tradition's numbers to another's, given the org references of both."""
    back = {org: place for place, org in sorted(wanted.items(), reverse=True)}

    def moved(place: int) -> int:
        org = own.get(place, place)
        other = back.get(org, org)
        both_agree = wanted.get(place) == org or (place == org and own.get(other) == org)
        return place if both_agree else other

    return [verse._replace(reference=moved(verse.reference)) for verse in verses]
