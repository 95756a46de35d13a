"""The arguments that several commands share, and where their results go."""

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter, _SubParsersAction
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path
from typing import TypeAlias

from bibletensor.errors import UserError
from bibletensor.formats.outputs import require_free, write_file

Commands: TypeAlias = "_SubParsersAction[ArgumentParser]"

OUTPUT_OPTIONS = ("out", "plot", "save", "forward", "reverse", "scores", "table")  # Any other path is read.


def add_tool(commands: Commands, name: str, summary: str, description: str) -> ArgumentParser:
    """Add a command that computes on a device."""
    command = commands.add_parser(
        name, help=summary, description=description, formatter_class=RawDescriptionHelpFormatter
    )
    command.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    return command


def add_output(command: ArgumentParser, description: str = "default: standard output") -> None:
    """Give a command `--out` and `--overwrite`."""
    command.add_argument("--out", type=Path, metavar="FILE", help=description)
    command.add_argument("--overwrite", action="store_true", help="replace a file that is there already")


def require_distinct_files(options: Namespace) -> None:
    """Refuse to write a file that the command also reads, or writes for another option, even with `--overwrite`."""
    files = [
        (name, path)
        for name, value in vars(options).items()
        for path in (value if isinstance(value, list) else [value])
        if isinstance(path, Path) and (path.is_file() or not path.exists())
    ]
    for (name, path), (other_name, other_path) in permutations(files, 2):
        if name in OUTPUT_OPTIONS and path.resolve() == other_path.resolve():
            role = f"--{other_name}" if other_name in OUTPUT_OPTIONS else "an input"
            raise UserError(
                f"{path} is given both as {role} and as --{name}, which not even --overwrite allows. "
                f"Choose another file for --{name}."
            )


def write_output(options: Namespace, pieces: Iterable[str]) -> None:
    """Write text, piece by piece, to `--out` or else to standard output. A file is written whole or not at all."""
    require_free(options.out, options.overwrite)
    if options.out is None:
        sys.stdout.writelines(pieces)
    else:
        write_file(options.out, pieces)
