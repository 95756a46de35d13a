"""`bibletensor export`."""

import sys
from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands, add_tool

EXPORT_HELP = """\
Write part of a run to standard output.

  bible LANGUAGE             the tagged Bible, as CoNLL-U
  dictionary LANGUAGE        word, tag and share, as TSV
  words LANGUAGE OTHER       a bilingual word list, as TSV
  links LANGUAGE OTHER       a line of Pharaoh links with scores, such as 0-1:0.98, for each verse
  bitext LANGUAGE OTHER      the reference and 'source ||| target' tokens of those lines

example:
  bibletensor export wolof words wol eng > wolof-english.tsv
"""


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    export = add_tool(commands, "export", "write a run's tagged Bible, word lists or links", EXPORT_HELP)
    export.add_argument("run", type=Path, help="the out folder of train")
    export.add_argument("what", choices=["bible", "dictionary", "words", "links", "bitext"])
    export.add_argument("language", help="as in the run's table")
    export.add_argument("other", nargs="?", help="the second language, for words, links and bitext")

    export.set_defaults(action=run_export)


def run_export(options: Namespace) -> None:
    """Do what the arguments ask."""
    from bibletensor.commands.export import EXPORTS
    from bibletensor.errors import UserError
    from bibletensor.pipeline.stored_run import StoredRun
    from bibletensor.runtime.devices import resolve_device

    is_pair = options.what in ("words", "links", "bitext")
    if is_pair != (options.other is not None):
        raise UserError(f"export {options.what} takes {'two languages' if is_pair else 'one language'}.")
    run = StoredRun(options.run, resolve_device(options.device))
    sys.stdout.writelines(EXPORTS[options.what](run, options.language, *[options.other] * is_pair))
