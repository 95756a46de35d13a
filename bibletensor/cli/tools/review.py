"""`bibletensor review`."""

from argparse import Namespace
from pathlib import Path

from bibletensor.cli.gloss_options import add_gloss_options, open_gloss_inputs, output_format, write_content
from bibletensor.cli.options import Commands, add_tool
from bibletensor.errors import UserError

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
    add_gloss_options(review, "a .xlsx, .tsv or .csv file (default: TSV on standard output)")
    review.set_defaults(action=run_review)


def run_review(options: Namespace) -> None:
    """Do what the arguments ask."""
    if options.words < 1:
        raise UserError(f"--words {options.words} asks for nothing. Give 1 or more.")

    from bibletensor.commands.review import build_review
    from bibletensor.formats.sheets import SHEET_SUFFIXES, format_sheet

    suffix = output_format(options, SHEET_SUFFIXES)
    sheet = build_review(open_gloss_inputs(options), options.text, options.words, options.encoding)
    summary = f"{len(sheet.rows):,} words. Fill in the column 'answer', and give the file to `bibletensor correct`"
    write_content(options, format_sheet(sheet, suffix), summary)
