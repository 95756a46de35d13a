"""`bibletensor fetch`."""

import sys
from argparse import Namespace, RawDescriptionHelpFormatter
from pathlib import Path

from bibletensor.cli.options import Commands

FETCH_HELP = """\
Download from pinned revisions, and show each text's licence. Files that are there already are kept.

  edinburgh [LANGUAGE ...]   the Edinburgh Bible corpus (default: all of it)
  ebible LANGUAGE ...        eBible translations: all of a language's, or one such as eng-engbsb
  ud [LANGUAGE ...]          a UD treebank for each, or one such as UD_English-GUM
                             (default: the 17 sources of Agić et al., and dev sets for their other test languages)

example:
  bibletensor fetch edinburgh && bibletensor fetch ud && bibletensor train data=edinburgh
"""


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    fetch = commands.add_parser(
        "fetch",
        help="download public Bibles and treebanks",
        description=FETCH_HELP,
        formatter_class=RawDescriptionHelpFormatter,
    )
    fetch.add_argument("collection", choices=["edinburgh", "ebible", "ud"])
    fetch.add_argument("names", nargs="*", metavar="LANGUAGE", help="a code such as wol or wo, or a name as above")
    fetch.add_argument(
        "--to", type=Path, default=Path("data"), metavar="DIR", help="files go in DIR/COLLECTION (default: data)"
    )
    fetch.add_argument(
        "--mirror", default="https://raw.githubusercontent.com", metavar="URL", help="default: %(default)s"
    )
    fetch.set_defaults(action=run_fetch)


def run_fetch(options: Namespace) -> None:
    """Do what the arguments ask."""
    from bibletensor.data.collections import COLLECTIONS
    from bibletensor.data.downloads import download_all
    from bibletensor.errors import UserError
    from bibletensor.reporting.monitor import LiveMonitor

    files = list(COLLECTIONS[options.collection](options.names, options.to / options.collection, options.mirror))
    done, problems = download_all(options.mirror, files, LiveMonitor())
    sys.stdout.writelines(f"{file.local}\t{file.licence}\n" for file in done)
    if problems:
        raise UserError("Not every file came:\n" + "\n".join(problems))
