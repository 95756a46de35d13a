"""`bibletensor fetch`."""

from argparse import Namespace, RawDescriptionHelpFormatter
from pathlib import Path

from bibletensor.cli.options import Commands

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
    """Do what the arguments ask."""
    from bibletensor.commands.fetch import fetch

    fetch(options.collection, options.names, options.to, options.mirror)
