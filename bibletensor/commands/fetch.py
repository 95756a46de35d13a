"""`bibletensor fetch`: downloading a public collection."""

import re
import sys
from pathlib import Path

from bibletensor.data.collections import fetch_ebible, fetch_edinburgh
from bibletensor.data.downloads import Download, Fetcher
from bibletensor.data.folders import sources_folder
from bibletensor.data.sources import fetch_sources
from bibletensor.data.universal_dependencies import fetch_ud
from bibletensor.errors import UserError

COLLECTIONS = {"sources": fetch_sources, "edinburgh": fetch_edinburgh, "ebible": fetch_ebible, "ud": fetch_ud}
_NON_COMMERCIAL = re.compile(r"\bNC\b|non-?commercial", re.IGNORECASE)


def fetch(collection: str, names: list[str], to: Path | None, mirror: str) -> None:
    """List each file and its licence on standard output as it comes, and sum up on standard error."""
    folder = (to or Path("data")) / collection
    if collection == "sources" and to is None:
        folder = sources_folder()

    fetcher = Fetcher(mirror, on_file=lambda file: print(file.local, file.licence, sep="\t", flush=True))
    COLLECTIONS[collection](fetcher, names, folder)

    for note in fetcher.notes + _describe_restrictions(fetcher.done):
        print(note, file=sys.stderr)
    if fetcher.problems:
        raise UserError("Not every file came:\n" + "\n".join(fetcher.problems))
    if collection == "sources":
        settings = 'data.bibles="My Project"'
        if to:
            settings = f'"data.bibles=[My Project,{folder / "bibles"}]" "data.treebanks={folder / "treebanks"}"'
            settings += ' "languages=[My Project]"'
        print(f"The sources are in {folder}. Next: bibletensor train {settings}", file=sys.stderr)


def _describe_restrictions(files: list[Download]) -> list[str]:
    """Name the Bibles and treebanks that may not be used commercially."""
    restricted = [file.local for file in files if _NON_COMMERCIAL.search(file.licence)]
    names = dict.fromkeys(path.parent.name if path.suffix == ".conllu" else path.name for path in restricted)
    return [f"For non-commercial use only: {', '.join(names)}."] if names else []
