"""The arguments and the output that `export` and `review` share."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bibletensor.cli.options import add_output, require_free
from bibletensor.errors import UserError

if TYPE_CHECKING:
    from bibletensor.commands.gloss_inputs import GlossInputs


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


def open_gloss_inputs(options: Namespace) -> "GlossInputs":
    """Find the Bibles and the model that the arguments name."""
    from bibletensor.commands.gloss_inputs import find_gloss_inputs
    from bibletensor.runtime.devices import resolve_device

    device = resolve_device(options.device)
    inputs = find_gloss_inputs(options.run, options.language, options.gloss, options.model, device, options.encoding)
    require_free(options.out, options.overwrite, inputs.files())
    return inputs


def output_format(options: Namespace, suffixes: Sequence[str]) -> str:
    """Check `--out` before any work is done, and return its ending. Standard output takes the first of `suffixes`."""
    if options.out is None:
        return suffixes[0]
    if options.out.suffix.lower() not in suffixes:
        raise UserError(f"--out: the ending of {options.out} says what to write. Use one of: {' '.join(suffixes)}")
    require_free(options.out, options.overwrite)
    return options.out.suffix.lower()


def write_content(options: Namespace, content: bytes, summary: str) -> None:
    """Write to `--out`, whole or not at all, and say what it holds. Without `--out`, write to standard output."""
    from bibletensor.runtime.files import write_atomically

    if options.out is None:
        sys.stdout.write(content.decode())
        return
    require_free(options.out, options.overwrite)
    write_atomically(options.out, content)
    print(f"{options.out} has {summary}.", file=sys.stderr)
