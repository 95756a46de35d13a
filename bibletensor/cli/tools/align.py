"""`bibletensor align`."""

import sys
from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands, add_tool


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    align = add_tool(
        commands, "align", "word-align a bitext", "Write a line of zero-based source-target links for each line read."
    )
    align.add_argument("bitext", type=Path, nargs="?", default=Path("-"), help="'source ||| target' lines, tokenised")
    align.add_argument("--model", choices=["hmm", "ibm2"], help="default: hmm")
    align.add_argument(
        "--links",
        help="posterior (the default for hmm), forward, reverse, intersect, union, grow-diag, grow-diag-final "
        "or grow-diag-final-and (the default for ibm2)",
    )
    align.add_argument("--iterations", type=int, help="EM passes (default: 3 for hmm, after 3 of IBM-2; 5 for ibm2)")
    align.add_argument("--keep-case", action="store_true", help="treat 'The' and 'the' as different words")
    stored = align.add_mutually_exclusive_group()
    stored.add_argument("--save", type=Path, metavar="FILE", help="also keep the trained model")
    stored.add_argument("--load", type=Path, metavar="FILE", help="align with a kept model, and train nothing")
    align.add_argument("--overwrite", action="store_true", help="let --save replace a file")

    align.set_defaults(action=run_align)


def run_align(options: Namespace) -> None:
    """Do what the arguments ask."""
    from bibletensor.alignment.settings import ALIGNERS
    from bibletensor.commands.align import Aligner, align, link_mode
    from bibletensor.errors import UserError
    from bibletensor.formats.bitext import format_pharaoh, read_bitext

    settings = ALIGNERS[options.model or "hmm"](
        **({} if options.iterations is None else {"iterations": options.iterations})
    )
    link_mode(options.links, settings)
    if options.load and (options.model or options.iterations or options.keep_case):
        raise UserError("A model that is loaded keeps its settings. Leave out --model, --iterations and --keep-case.")
    if options.save and options.save.exists() and not options.overwrite:
        raise UserError(f"{options.save} exists. Choose another file, or add --overwrite.")
    bitext = read_bitext(options.bitext)
    if options.load:
        links = Aligner.load(options.load, options.device).align(*bitext, options.links)
    elif options.save:
        aligner = Aligner.train(*bitext, settings, options.device, options.keep_case)
        aligner.save(options.save)
        links = aligner.align(*bitext, options.links)
    else:
        links = align(*bitext, options.links, settings, options.device, options.keep_case)
    sys.stdout.writelines(format_pharaoh(sentence) + "\n" for sentence in links)
