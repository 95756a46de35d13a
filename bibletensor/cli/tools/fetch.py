"""`bibletensor fetch`."""

import re
import sys
from argparse import Namespace, RawDescriptionHelpFormatter
from pathlib import Path
from typing import TYPE_CHECKING

from bibletensor.cli.options import Commands
from bibletensor.errors import UserError

if TYPE_CHECKING:
    from bibletensor.data.downloads import Download

FETCH_HELP = """\
Download from pinned revisions, and show each file's licence. Files that are there already are kept.

  sources [LANGUAGE ...]     the 17 recommended sources, Bibles and treebanks, into your data folder;
                             train uses them when it is given no treebanks
  edinburgh [LANGUAGE ...]   the Edinburgh Bible corpus (default: all of it)
  ebible LANGUAGE ...        eBible translations: all of a language's, or one such as eng-engbsb
  ud [LANGUAGE ...]          a UD treebank for each, or one such as UD_English-GUM
                             (default: the 17 sources of Agić et al., and dev sets for their other test languages)

example:
  bibletensor fetch sources
  bibletensor train data.bibles="My Project"
"""

_NON_COMMERCIAL = re.compile(r"\bNC\b|non-?commercial", re.IGNORECASE)


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    fetch = commands.add_parser(
        "fetch",
        help="download public Bibles and treebanks",
        description=FETCH_HELP,
        formatter_class=RawDescriptionHelpFormatter,
    )
    fetch.add_argument("collection", choices=["sources", "edinburgh", "ebible", "ud"])
    fetch.add_argument("names", nargs="*", metavar="LANGUAGE", help="a code such as wol or wo, or a name")
    fetch.add_argument(
        "--to",
        "--out",
        type=Path,
        metavar="DIR",
        help="files go in DIR/COLLECTION (default: data, and for sources your data folder)",
    )
    fetch.add_argument(
        "--mirror", default="https://raw.githubusercontent.com", metavar="URL", help="default: %(default)s"
    )
    fetch.set_defaults(action=run_fetch)


def run_fetch(options: Namespace) -> None:
    """List each file and its licence on standard output as it comes, and sum up on standard error."""
    from bibletensor.data.collections import fetch_ebible, fetch_edinburgh
    from bibletensor.data.downloads import Fetcher
    from bibletensor.data.folders import sources_folder
    from bibletensor.data.sources import fetch_sources
    from bibletensor.data.universal_dependencies import fetch_ud

    collections = {"sources": fetch_sources, "edinburgh": fetch_edinburgh, "ebible": fetch_ebible, "ud": fetch_ud}
    folder = (options.to or Path("data")) / options.collection
    if options.collection == "sources" and options.to is None:
        folder = sources_folder()

    fetcher = Fetcher(options.mirror, on_file=lambda file: print(file.local, file.licence, sep="\t", flush=True))
    collections[options.collection](fetcher, options.names, folder)

    for note in fetcher.notes + _describe_restrictions(fetcher.done):
        print(note, file=sys.stderr)
    if fetcher.problems:
        raise UserError("Not every file came:\n" + "\n".join(fetcher.problems))
    if options.collection == "sources":
        settings = 'data.bibles="My Project"'
        if options.to:
            settings = f'"data.bibles=[My Project,{folder / "bibles"}]" "data.treebanks={folder / "treebanks"}"'
            settings += ' "languages=[My Project]"'
        print(f"The sources are in {folder}. Next: bibletensor train {settings}", file=sys.stderr)


def _describe_restrictions(files: list["Download"]) -> list[str]:
    """Name the Bibles and treebanks that may not be used commercially."""
    restricted = [file.local for file in files if _NON_COMMERCIAL.search(file.licence)]
    names = dict.fromkeys(path.parent.name if path.suffix == ".conllu" else path.name for path in restricted)
    return [f"For non-commercial use only: {', '.join(names)}."] if names else []
