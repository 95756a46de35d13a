"""`bibletensor align`."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, TextIO

from bibletensor.cli.options import Commands, add_output, add_tool, require_free, write_output
from bibletensor.errors import UserError, require_range

if TYPE_CHECKING:
    from bibletensor.commands.align.run import AlignedPart, AlignRun
    from bibletensor.evaluation.alignment import GoldLinks, Link

DEFAULT_GIGABYTES = 4.0  # It does not follow the machine, since a text that needs more is trained in other parts.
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
    """Do what the arguments ask. All of them are checked before the bitext is read."""
    _check(options)
    from bibletensor.commands.align.aligner import link_mode
    from bibletensor.commands.align.results import table_lines
    from bibletensor.evaluation.alignment import describe_error, read_gold_links

    bad_lines = _BadLines(options.skip_bad)
    run = _make_run(options, bad_lines)
    mode = link_mode(options.links or (run.aligner.links if run.aligner else None), run.settings)
    gold = read_gold_links(options.gold) if options.gold else []
    parts = run.apply() if options.load else run.train(keep_model=bool(options.save or options.table))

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
    bad_lines.summarise()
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


def _make_run(options: Namespace, bad_lines: "_BadLines") -> "AlignRun":
    from bibletensor.alignment.settings import ALIGNERS
    from bibletensor.commands.align import Aligner
    from bibletensor.commands.align.run import AlignRun
    from bibletensor.runtime.devices import resolve_device

    model = ALIGNERS[options.model or "hmm"]
    settings = model() if options.iterations is None else model(iterations=options.iterations)
    stored = options.load or options.start_from
    aligner = Aligner.load(stored, options.device) if stored else None
    return AlignRun(
        paths=[options.bitext, options.targets] if options.targets else [options.bitext],
        encoding=options.encoding,
        settings=aligner.settings if aligner else settings,
        keep_case=aligner.keep_case if aligner else options.keep_case,
        device=resolve_device(options.device),
        gigabytes=options.memory,
        on_bad_line=bad_lines.meet,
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


class _BadLines:
    """Stops at a bad line, or else names the first few and counts them all."""

    def __init__(self, skip: bool) -> None:
        self._skip = skip
        self._count = 0

    def meet(self, error: UserError) -> None:
        if not self._skip:
            raise UserError(f"{error} To pass over such lines, add --skip-bad.")
        self._count += 1
        if self._count <= SHOWN_BAD_LINES:
            _tell(f"Passed over {error}")

    def summarise(self) -> None:
        if self._count:
            _tell(f"Lines passed over, each with an empty line of links: {self._count:,}")
