"""The command line. Torch is loaded only once the arguments are understood."""

import os
import sys
from io import TextIOWrapper

from bibletensor.cli.arguments import EXPERIMENTS, build_parser
from bibletensor.errors import UserError


def _run(arguments: list[str]) -> None:
    if arguments and arguments[0] in EXPERIMENTS and not {"-h", "--help"} & set(arguments):
        from bibletensor.cli.experiments import run_experiment

        run_experiment(arguments[0], arguments[1:])
    else:
        options = build_parser().parse_args(arguments)
        options.action(options)
    sys.stdout.flush()


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
    except UserError as error:
        print(f"bibletensor: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        print("bibletensor: interrupted.", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
