"""`bibletensor verses`."""

import sys
from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands, add_output, write_output
from bibletensor.formats.outputs import require_ending, require_free


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    verses = commands.add_parser(
        "verses",
        help="print what is read from a Bible",
        description="Print 'MRK 1:1<TAB>text' lines, in the file's own numbering and before any cleaning. "
        "What reading and cleaning leave out is listed on standard error.",
    )
    verses.add_argument("bible", type=Path, help="a file in any format that train reads, or a folder of books")
    verses.add_argument(
        "--versification",
        type=Path,
        metavar="VRS",
        help="renumber by this Paratext table, to the original languages' numbers",
    )
    verses.add_argument(
        "--encoding", metavar="NAME", help="of files that declare none, such as windows-1252 (default: UTF-8)"
    )
    add_output(verses)
    verses.set_defaults(action=run_verses)


def run_verses(options: Namespace) -> None:
    """Write a Bible's verses, and then list every file that was passed over and the places with a problem."""
    from bibletensor.commands.verses import list_verses
    from bibletensor.formats.bibles import BibleFiles

    require_ending(options.out, (".tsv", ".txt"))
    files = BibleFiles.at(options.bible, options.encoding)
    require_free(options.out, options.overwrite, files.inputs())
    listing = list_verses(files, options.versification)
    write_output(options, listing.lines)
    for note in listing.notes:
        print(note, file=sys.stderr)
