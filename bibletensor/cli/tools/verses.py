"""`bibletensor verses`."""

import sys
from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    verses = commands.add_parser(
        "verses",
        help="print what is read from a Bible",
        description="Print 'MRK 1:1<TAB>text' lines, in the file's own numbering and before any cleaning.",
    )
    verses.add_argument("bible", type=Path, help="a file in any format that train reads, or a folder of books")
    verses.add_argument(
        "--versification",
        type=Path,
        metavar="VRS",
        help="renumber by this Paratext table, to the original languages' numbers",
    )

    verses.set_defaults(action=run_verses)


def run_verses(options: Namespace) -> None:
    """Do what the arguments ask."""
    from bibletensor.corpus.references import format_reference
    from bibletensor.formats.bibles import read_verses
    from bibletensor.formats.versification import read_mapping, remap

    verses = remap(
        read_verses(options.bible), read_mapping([options.versification] if options.versification else []), {}
    )
    sys.stdout.writelines(f"{format_reference(place, spans)}\t{text}\n" for place, text, spans in verses)
