"""`bibletensor review`."""

import sys
from argparse import Namespace
from pathlib import Path

from bibletensor.cli.gloss_options import add_gloss_options
from bibletensor.cli.options import Commands, add_tool

USUAL_WORD_COUNT = 100

REVIEW_HELP = """\
Write a sheet of the words whose tags a speaker can most usefully give, with glosses and examples.
Fill in its column 'answer', and hand it to `bibletensor correct`.

example:
  bibletensor review wolof wol --text stories.txt --out sheet.xlsx
"""


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    review = add_tool(commands, "review", "write a sheet of words for a speaker to check", REVIEW_HELP)
    review.add_argument("run", type=Path, help="the out folder of train")
    review.add_argument("language", help="as in the run's table")
    review.add_argument(
        "--text", type=Path, metavar="FILE", help="raw text or CoNLL-U to choose the words from (default: the Bible)"
    )
    review.add_argument(
        "--words", type=int, default=USUAL_WORD_COUNT, metavar="N", help="how many to ask about (default: %(default)s)"
    )
    review.add_argument(
        "--sentences", type=int, default=0, metavar="N", help="also ask about each word of N sentences (default: none)"
    )
    add_gloss_options(review, "a .xlsx, .tsv or .csv file (default: TSV on standard output)")
    review.set_defaults(action=run_review)


def run_review(options: Namespace) -> None:
    """Do what the arguments ask."""
    from bibletensor.commands.review import review

    names = ("text", "words", "sentences", "gloss", "model", "encoding", "overwrite", "device")
    settings = {name: getattr(options, name) for name in names}
    sheet = review(options.run, options.language, options.out or sys.stdout, **settings)
    if options.out:
        step = "Fill in the column 'answer', and give the file to `bibletensor correct`."
        print(f"{options.out} has {len(sheet.rows):,} words. {step}", file=sys.stderr)
