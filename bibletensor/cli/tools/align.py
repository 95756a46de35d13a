"""`bibletensor align`."""

from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands, add_output, add_tool, require_free, write_output
from bibletensor.errors import UserError


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    align = add_tool(
        commands, "align", "word-align a bitext", "Write a line of zero-based source-target links for each line read."
    )
    align.add_argument("bitext", type=Path, nargs="?", default=Path("-"), help="'source ||| target' lines, tokenised")
    align.add_argument("--encoding", metavar="NAME", help="of a bitext with no byte-order mark (default: UTF-8)")
    align.add_argument("--model", choices=["hmm", "ibm2"], help="default: hmm")
    align.add_argument(
        "--links",
        help="grow-posterior (the default for hmm), posterior, forward, reverse, intersect, union, grow-diag, "
        "grow-diag-final or grow-diag-final-and (the default for ibm2)",
    )
    align.add_argument("--iterations", type=int, help="EM passes (default: 2 for hmm, after 2 of IBM-2; 5 for ibm2)")
    align.add_argument("--keep-case", action="store_true", help="treat 'The' and 'the' as different words")
    stored = align.add_mutually_exclusive_group()
    stored.add_argument("--save", type=Path, metavar="FILE", help="also keep the trained model")
    stored.add_argument("--load", type=Path, metavar="FILE", help="align with a kept model, and train nothing")
    add_output(align)
    align.set_defaults(action=run_align)


def run_align(options: Namespace) -> None:
    """Do what the arguments ask. All of them are checked before the bitext is read."""
    from bibletensor.alignment.settings import ALIGNERS
    from bibletensor.commands.align import Aligner, align, link_mode
    from bibletensor.formats.bitext import format_pharaoh, read_bitext

    if options.load and (options.model or options.iterations is not None or options.keep_case):
        raise UserError("A model that is loaded keeps its settings. Leave out --model, --iterations and --keep-case.")
    model = ALIGNERS[options.model or "hmm"]
    settings = model() if options.iterations is None else model(iterations=options.iterations)
    link_mode(options.links, settings)
    require_free(options.save, options.overwrite)
    require_free(options.out, options.overwrite)

    sources, targets = read_bitext(options.bitext, options.encoding)
    if options.load:
        links = Aligner.load(options.load, options.device).align(sources, targets, options.links)
    elif options.save:
        aligner = Aligner.train(sources, targets, settings, options.device, options.keep_case)
        aligner.save(options.save)
        links = aligner.align(sources, targets, options.links)
    else:
        links = align(sources, targets, options.links, settings, options.device, options.keep_case)
    write_output(options, (format_pharaoh(sentence) + "\n" for sentence in links))
