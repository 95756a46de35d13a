"""The arguments that several commands share, and where their results go."""

import os
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter, _SubParsersAction
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path
from typing import TypeAlias

from bibletensor.errors import UserError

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


def require_free(path: Path | None, overwrite: bool) -> None:
    """Refuse to replace a user's file unasked. A command calls this before it does any work."""
    if path is None or not path.exists():
        return
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file.")
    if not overwrite:
        raise UserError(f"{path} exists. Choose another file, or add --overwrite.")
    if not os.access(path, os.W_OK):
        raise UserError(f"{path} is read-only. Choose another file.")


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
    from bibletensor.runtime.files import write_atomically

    require_free(options.out, options.overwrite)
    if options.out is None:
        sys.stdout.writelines(pieces)
    elif options.out.exists() and not options.out.is_file():  # A pipe or a device must not be replaced.
        with options.out.open("w", encoding="utf-8", newline="\n") as stream:
            stream.writelines(pieces)
    else:
        write_atomically(options.out.resolve() if options.out.is_symlink() else options.out, pieces)
