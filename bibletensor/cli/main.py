"""The command line. Torch is loaded only once the arguments are understood."""

import atexit
import errno
import os
import re
import sys
from contextlib import suppress
from io import TextIOWrapper
from typing import NoReturn

from bibletensor.cli.arguments import EXPERIMENTS, build_parser
from bibletensor.cli.options import require_distinct_files
from bibletensor.errors import UserError
from bibletensor.runtime.collection import collect_seldom, skip_last_collection
from bibletensor.runtime.fork_server import start_fork_server

INTERRUPTED = 130  # Shells give this status to a command that Ctrl-C ended.


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake, or a file that cannot be written, ends it with one message."""
    if sys.stdout is None:
        _fail("standard output is closed. Send it to a file, or give --out.")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
    if arguments is None:
        arguments = sys.argv[1:]
        collect_seldom()
        atexit.register(skip_last_collection)
        if _may_need_workers(arguments):
            start_fork_server("bibletensor.cli.preload")
    if sys.platform == "win32":
        arguments = [undo_windows_quoting(argument) for argument in arguments]

    try:
        _run(arguments)
    except UserError as error:
        _fail(str(error))
    except KeyboardInterrupt:
        _fail("interrupted.", INTERRUPTED)
    except OSError as error:
        if error.filename:
            _fail(f"Cannot use {error.filename}: {error.strerror}. Choose another place.")
        if not _reader_has_left(error):
            _fail(f"Cannot write the output: {error.strerror or error}. Free some space, or choose another place.")
    finally:
        _abandon_unwritable_output()


def _may_need_workers(arguments: list[str]) -> bool:
    """A run on the built-in sample has no data in its arguments, and is too small for workers. One core has none."""
    has_data = any(argument.startswith("data") for argument in arguments)
    return arguments[:1] in (["train"], ["reproduce"]) and has_data and os.environ.get("OMP_NUM_THREADS") != "1"


def _run(arguments: list[str]) -> None:
    if arguments and arguments[0] in EXPERIMENTS and not {"-h", "--help"} & set(arguments):
        from bibletensor.cli.experiments import run_experiment

        run_experiment(arguments[0], arguments[1:])
    else:
        options = build_parser().parse_args(arguments)
        require_distinct_files(options)
        options.action(options)
    sys.stdout.flush()


def undo_windows_quoting(argument: str) -> str:
    r"""Remove the quotes that Windows leaves in: single ones in cmd.exe, and the last one of `"My Project\"`."""
    if re.fullmatch(r"'.+'", argument):
        return argument[1:-1]
    return argument.removesuffix('"') if argument.count('"') == 1 else argument


def _abandon_unwritable_output() -> None:
    """What cannot be written goes nowhere, so that Python does not fail on it again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _reader_has_left(error: OSError) -> bool:
    """A reader such as `head` may close the pipe when it has had enough. Windows calls that an invalid argument."""
    is_windows_pipe = sys.platform == "win32" and error.errno == errno.EINVAL
    return isinstance(error, BrokenPipeError) or is_windows_pipe


def _fail(message: str, status: int = 1) -> NoReturn:
    with suppress(OSError):  # Standard error may be on the same full disk.
        print(f"bibletensor: {message}", file=sys.stderr)
    sys.exit(status)
