"""`bibletensor align`."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, TextIO

from bibletensor.cli.options import Commands, add_output, add_tool, require_free, write_output
from bibletensor.errors import UserError, require_range

if TYPE_CHECKING:
    from bibletensor.commands.align.run import AlignedPart, AlignRun
    from bibletensor.evaluation.alignment import GoldLinks, Link
    from bibletensor.formats.sentence_pairs import Part

DEFAULT_GIGABYTES = 4.0  # It does not follow the machine, since a text that needs more is trained in other parts.
# The budget is shared between the part at work and the model's list of word pairs. The sizes are those at the peak.
PART_SHARE = 0.6
CELL_BYTES = 36
PAIR_BYTES = 160
GIGABYTE = 10**9

READ_AHEAD_BYTES = 500_000
SHOWN_BAD_LINES = 10
LINE_FILES = ("forward", "reverse", "scores")  # Like the links, these have a line for each line read.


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
    _check(options)
    with _reading(options) as parts:
        _align(options, parts)


def _is_pipe(options: Namespace) -> bool:
    return options.targets is None and not options.bitext.is_file()


def _reading(options: Namespace) -> "AbstractContextManager[Iterator[Part]]":
    """Read the bitext in parts. Large files are read in another process, from before torch is imported."""
    from bibletensor.formats.sentence_pairs import read_parts
    from bibletensor.runtime.read_ahead import read_ahead

    paths = [options.bitext, options.targets] if options.targets else [options.bitext]
    most_cells = PART_SHARE * options.memory * GIGABYTE / CELL_BYTES
    eager = bool(options.load) and _is_pipe(options)
    read = partial(read_parts, paths, options.encoding, most_cells, options.skip_bad, eager)
    # Another process could not open this one's /dev/stdin or /dev/fd/3, so it is given only files named outright.
    are_plain = all(path.is_file() and path.absolute().parts[1] not in ("dev", "proc") for path in paths)
    return read_ahead(read) if are_plain and paths[0].stat().st_size > READ_AHEAD_BYTES else nullcontext(read())


def _align(options: Namespace, read: "Iterator[Part]") -> None:
    from bibletensor.commands.align.aligner import link_mode
    from bibletensor.commands.align.results import table_lines
    from bibletensor.evaluation.alignment import describe_error, read_gold_links

    run = _make_run(options)
    mode = link_mode(options.links or (run.aligner.links if run.aligner else None), run.settings)
    gold = read_gold_links(options.gold) if options.gold else []
    read = _naming_bad_lines(read)
    keep_model = bool(options.save or options.table)
    parts = run.apply(read, quiet=_is_pipe(options)) if options.load else run.train(read, keep_model)

    found: list[list[Link]] = []
    with ExitStack() as stack:
        # These wait on disk until all is done, so that each file is written whole or not at all.
        wanted = [name for name in LINE_FILES if getattr(options, name)]
        spools = {name: stack.enter_context(TemporaryFile("w+", encoding="utf-8")) for name in wanted}
        parts = _saving(parts, run, options.save)
        write_output(options, _link_texts(_scoring(parts, mode, gold, found), mode, options.link_scores, spools))
        for name, spool in spools.items():
            spool.seek(0)
            _write(getattr(options, name), options, spool)
    if options.table and run.aligner:
        _write(options.table, options, table_lines(run.aligner))
    if options.gold:
        _tell(describe_error(found, gold, options.gold))


def _check(options: Namespace) -> None:
    if (options.load or options.start_from) and (options.model or options.iterations is not None or options.keep_case):
        raise UserError("A model that is loaded keeps its settings. Leave out --model, --iterations and --keep-case.")
    if options.load and options.save:
        raise UserError("--load trains nothing, so there is nothing to save. To go on training, use --start-from.")
    if options.bitext == options.targets == Path("-"):
        raise UserError("Only one of the two sides can come from standard input. Give a file for the other.")
    require_range("--memory", options.memory, 1e-6, 100)
    for name in ("out", "save", "table", *LINE_FILES):
        require_free(getattr(options, name), options.overwrite)


def _make_run(options: Namespace) -> "AlignRun":
    from bibletensor.alignment.settings import ALIGNERS
    from bibletensor.commands.align import Aligner
    from bibletensor.commands.align.run import AlignRun
    from bibletensor.runtime.devices import resolve_device

    model = ALIGNERS[options.model or "hmm"]
    settings = model() if options.iterations is None else model(iterations=options.iterations)
    stored = options.load or options.start_from
    aligner = Aligner.load(stored, options.device) if stored else None
    return AlignRun(
        settings=aligner.settings if aligner else settings,
        keep_case=aligner.keep_case if aligner else options.keep_case,
        device=resolve_device(options.device),
        most_pairs=int((1 - PART_SHARE) * options.memory * GIGABYTE / PAIR_BYTES),
        show_progress=(lambda _: None) if options.quiet else _tell,
        aligner=aligner,
    )


def _saving(parts: "Iterable[AlignedPart]", run: "AlignRun", path: Path | None) -> "Iterator[AlignedPart]":
    """Save the model before any link is written, since a reader such as `head` may then end the command."""
    for number, part in enumerate(parts):
        if number == 0 and path and run.aligner:
            run.aligner.save(path)
        yield part


def _scoring(
    parts: "Iterable[AlignedPart]", mode: str, gold: "list[GoldLinks]", found: "list[list[Link]]"
) -> "Iterator[AlignedPart]":
    """Add the links of the lines that have gold links to `found`."""
    from bibletensor.alignment.symmetrisation import symmetrise

    for part in parts:
        if len(found) < len(gold):
            source, target, alignment = part
            found += symmetrise(alignment, source, target, mode).by_sentence(source, target)[: len(gold) - len(found)]
        yield part


def _link_texts(
    parts: "Iterable[AlignedPart]", mode: str, with_scores: bool, spools: Mapping[str, TextIO]
) -> Iterator[str]:
    """Give each part's lines of links, and add its lines to the other files."""
    from bibletensor.commands.align.results import link_lines, score_lines

    for part in parts:
        for name, spool in spools.items():
            spool.write(score_lines(part) if name == "scores" else link_lines(part, name, with_scores))
        yield link_lines(part, mode, with_scores)
        sys.stdout.flush()  # The other end of a pipe may wait for these links before it sends more.


def _write(path: Path, options: Namespace, pieces: Iterable[str]) -> None:
    write_output(Namespace(out=path, overwrite=options.overwrite), pieces)


def _tell(message: str) -> None:
    print(message, file=sys.stderr)


def _naming_bad_lines(parts: "Iterable[Part]") -> "Iterator[Part]":
    """Name the first few lines that were passed over, and at the end count them all."""
    total = 0
    for part in parts:
        for problem in part.passed_over[: max(0, SHOWN_BAD_LINES - total)]:
            _tell(f"Passed over {problem}")
        total += len(part.passed_over)
        yield part
    if total:
        _tell(f"Lines passed over, each with an empty line of links: {total:,}")
