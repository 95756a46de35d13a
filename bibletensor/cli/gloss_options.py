"""The arguments that `export` and `review` share."""

from argparse import ArgumentParser
from pathlib import Path

from bibletensor.cli.options import add_output


def add_gloss_options(command: ArgumentParser, formats: str) -> None:
    """Let a command choose its glosses, its model and its output."""
    command.add_argument(
        "--gloss",
        metavar="OTHER",
        help="the language of the run, or the Bible, to gloss from (default: eng or a source)",
    )
    command.add_argument("--model", type=Path, metavar="FILE", help="a corrected model, in place of the run's")
    command.add_argument("--encoding", metavar="NAME", help="of a text or Bible given here (default: UTF-8)")
    add_output(command, formats)
