"""Writing the files that sum up several runs, in a folder where a user may keep or edit files too."""

import sys
from itertools import chain, count
from pathlib import Path

from bibletensor.runtime.manifest import Manifest


def write_summary(path: Path, content: bytes | str) -> Path:
    """Write a file under a name that the user did not choose, and return where it went.

    If a user's file has that name, or the earlier summary was edited, the new one gets a numbered name.
    """
    manifest = Manifest(path.parent)
    places = chain([path], (path.with_stem(f"{path.stem}-{number}") for number in count(2)))
    place = next(place for place in places if not place.exists() or manifest.is_unchanged(place))
    manifest.write(place, content)
    if place != path:
        print(f"{path} is not as bibletensor left it, so it is kept. The new one is {place}.", file=sys.stderr)
    return place
