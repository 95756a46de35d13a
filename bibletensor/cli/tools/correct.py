"""`bibletensor correct`."""

from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands, add_tool
from bibletensor.formats.outputs import require_ending, require_free

CORRECT_HELP = """\
Make a new model from a model and your answers: review sheets, word<TAB>tag lists, or tagged sentences.
It also takes a lexicon, LIFT or FLExText with corrected glosses and headwords (docs/exports.md).
The answers are kept in the new model, so a later round adds to this one. No Bible is needed.

example:
  bibletensor correct wolof/models/wol.safetensors sheet.xlsx --out wol-checked.safetensors
"""


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    correct = add_tool(commands, "correct", "teach a model your answers", CORRECT_HELP)
    correct.add_argument("model", type=Path, help="a .safetensors file from a run's models folder, or a corrected one")
    correct.add_argument("files", type=Path, nargs="+", metavar="FILE", help="a later file overrules an earlier one")
    correct.add_argument("--out", type=Path, required=True, metavar="NEW", help="the new model's file")
    correct.add_argument("--own-tags", action="store_true", help="the files' tags are your own categories")
    correct.add_argument("--overwrite", action="store_true", help="replace a file that is there already")
    correct.add_argument("--encoding", metavar="NAME", help="of text files with no byte-order mark (default: UTF-8)")
    correct.set_defaults(action=run_correct)


def run_correct(options: Namespace) -> None:
    """Do what the arguments ask."""
    require_ending(options.out, (".safetensors",), may_gzip=False)
    require_free(options.out, options.overwrite, [options.model, *options.files])

    from bibletensor.commands.changes import compare
    from bibletensor.commands.correct import correct, cross_validate
    from bibletensor.commands.edits import describe_edits
    from bibletensor.reporting.corrections import print_changes, print_own_tags, print_validation
    from bibletensor.taggers.model import Model

    before = Model.load(options.model, options.device)
    after = correct(before, *options.files, encoding=options.encoding, own_tags=options.own_tags)
    after.save(options.out)
    print_changes(compare(before, after, options.files, options.encoding))
    if edits := describe_edits(before.edits, after.edits):
        print(edits)
    if after.upos_of != before.upos_of:
        print_own_tags(after)
    print_validation(cross_validate(after))
    print(
        f"The new model is {options.out}. It holds {len(after.answers):,} words and {len(after.labelled):,} sentences."
    )
