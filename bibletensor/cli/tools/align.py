"""`bibletensor align`."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path

from bibletensor.cli.options import Commands, add_output, add_tool
from bibletensor.commands.align.options import DEFAULT_GIGABYTES, AlignOptions


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    align = add_tool(
        commands, "align", "word-align a bitext", "Write a line of zero-based source-target links for each line read."
    )
    add = align.add_argument
    add("bitext", type=Path, nargs="?", default=Path("-"), help="tokenised 'source ||| target' or tab-separated lines")
    add("targets", type=Path, nargs="?", help="the target sentences, if the first file has only the sources")
    add("--encoding", metavar="NAME", help="of a bitext with no byte-order mark (default: UTF-8)")
    add("--skip-bad", action="store_true", help="write an empty line for a line that cannot be used, and go on")
    add("--model", choices=["hmm", "ibm2"], help="default: hmm")
    add(
        "--links",
        help="grow-posterior (the default for hmm), posterior, forward, reverse, intersect, union, grow-diag, "
        "grow-diag-final or grow-diag-final-and (the default for ibm2)",
    )
    add("--iterations", type=int, help="EM passes (default: 2 for hmm, after 2 of IBM-2; 5 for ibm2)")
    add("--keep-case", action="store_true", help="treat 'The' and 'the' as different words")
    add("--memory", type=float, default=DEFAULT_GIGABYTES, metavar="GB", help="the budget (default: %(default)g)")
    stored = align.add_mutually_exclusive_group()
    stored.add_argument("--load", type=Path, metavar="FILE", help="align with a kept model, and train nothing")
    stored.add_argument("--start-from", type=Path, metavar="FILE", help="go on training a kept model")
    add("--save", type=Path, metavar="FILE", help="also keep the trained model")
    add_output(align)
    add("--forward", type=Path, metavar="FILE", help="also write each target token's best link")
    add("--reverse", type=Path, metavar="FILE", help="also write each source token's best link")
    add("--link-scores", action="store_true", help="write each link with its probability, as in 0-1:0.981")
    add("--scores", type=Path, metavar="FILE", help="also write each line's log likelihood per token, both ways")
    add("--table", type=Path, metavar="FILE", help="also write the translation table")
    add("--gold", type=Path, metavar="FILE", help="show the error rate against these links of the first lines")
    add("--quiet", action="store_true", help="show no progress")
    align.set_defaults(action=run_align)


def run_align(options: Namespace) -> None:
    """Do what the arguments ask."""
    from bibletensor.commands.align.command import align_files

    align_files(AlignOptions(**{field.name: getattr(options, field.name) for field in fields(AlignOptions)}))
