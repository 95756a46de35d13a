"""Writing the files that sum up several runs, in a folder where a user may keep or edit files too."""

import sys
from collections.abc import Callable
from itertools import chain, count
from pathlib import Path

from bibletensor.runtime.manifest import Manifest


def free_place(path: Path, is_replaceable: Callable[[Path], bool]) -> Path:
    """Return the path or, if a file there must be kept, the first like `NAME-2` that will do. Tell the user so."""
    places = chain([path], (path.with_stem(f"{path.stem}-{number}") for number in count(2)))
    place = next(place for place in places if not place.exists() or is_replaceable(place))
    if place != path:
        print(f"{path} may hold changes of yours, so it is kept. The new one is {place}.", file=sys.stderr)
    return place


def write_summary(path: Path, content: bytes | str) -> Path:
    """Write a file under a name that the user did not choose, and return where it went.

    If a user's file has that name, or the earlier summary was edited, the new one gets a numbered name.
    """
    manifest = Manifest(path.parent)
    place = free_place(path, manifest.is_unchanged)
    manifest.write(place, content)
    return place
