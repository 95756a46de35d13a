"""`bibletensor correct`."""

from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands, add_tool, require_free

SHOWN_KINDS_OF_CHANGE = 5

CORRECT_HELP = """\
Make a new model from a model and your answers: review sheets, word<TAB>tag lists, or tagged sentences.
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
    correct.add_argument("--overwrite", action="store_true", help="replace a file that is there already")
    correct.add_argument("--encoding", metavar="NAME", help="of text files with no byte-order mark (default: UTF-8)")
    correct.set_defaults(action=run_correct)


def run_correct(options: Namespace) -> None:
    """Do what the arguments ask."""
    require_free(options.out, options.overwrite)

    from bibletensor.commands.correct import compare, correct
    from bibletensor.reporting.tables import print_table
    from bibletensor.taggers.model import Model

    before = Model.load(options.model, options.device)
    after = correct(before, *options.files, encoding=options.encoding)
    after.save(options.out)

    changes = compare(before, after)
    print(f"New answers: {changes.new_words:,} words and {changes.new_sentences:,} sentences.")
    if changes.answered:
        print_table(["word", "was", "now"], changes.answered)
    if changes.others:
        commonest = changes.others.most_common(SHOWN_KINDS_OF_CHANGE)
        kinds = ", ".join(f"{count:,} {was} to {now}" for (was, now), count in commonest)
        print(f"Common words of the Bible that changed with them: {changes.others.total():,} ({kinds}).")
    print(
        f"The new model is {options.out}. It holds {len(after.answers):,} words and {len(after.labelled):,} sentences."
    )
