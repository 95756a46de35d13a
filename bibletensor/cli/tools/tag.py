"""`bibletensor tag`."""

import sys
from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands, add_tool


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    tag = add_tool(
        commands, "tag", "tag text with a model", "Tag raw text or CoNLL-U, and write CoNLL-U to standard output."
    )
    tag.add_argument("model", type=Path, help="a .safetensors file from a run's models folder")
    tag.add_argument("file", type=Path, nargs="?", default=Path("-"), help="UTF-8 input (default: standard input)")
    tag.add_argument("--format", choices=["auto", "text", "conllu"], default="auto", help="of the input")
    tag.add_argument("--confidence", action="store_true", help="add each tag's probability to MISC: Confidence=0.93")

    tag.set_defaults(action=run_tag)


def run_tag(options: Namespace) -> None:
    """Do what the arguments ask."""
    from bibletensor.commands.tag import tag_file
    from bibletensor.taggers.model import Model

    model = Model.load(options.model, options.device)
    sys.stdout.writelines(tag_file(model, options.file, options.format, options.confidence))
