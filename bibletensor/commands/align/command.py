"""`bibletensor align`: read a bitext in parts, align them, and write what was asked for."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from bibletensor.commands.align.options import AlignOptions
from bibletensor.formats.sentence_pairs import Part, read_parts
from bibletensor.runtime.read_ahead import read_ahead

READ_AHEAD_BYTES = 500_000
SHOWN_BAD_LINES = 10


def align_files(options: AlignOptions) -> None:
    """Run the command. Torch is imported only once the reading has begun."""
    with _reading(options) as parts:
        from bibletensor.commands.align.parts import PartAligner
        from bibletensor.commands.align.results import write_results

        aligner = PartAligner.of(options, show_progress=(lambda _: None) if options.quiet else _tell)
        if score := write_results(options, aligner, _naming_bad_lines(parts)):
            _tell(score)


def _reading(options: AlignOptions) -> AbstractContextManager[Iterator[Part]]:
    """Read the bitext in parts. Large files are read in another process."""
    paths = options.inputs
    eager = bool(options.load) and options.reads_a_pipe
    read = partial(read_parts, paths, options.encoding, options.most_cells, options.skip_bad, eager)
    # Another process could not open this one's /dev/stdin or /dev/fd/3, so it is given only files named outright.
    are_plain = all(path.is_file() and path.absolute().parts[1] not in ("dev", "proc") for path in paths)
    return read_ahead(read) if are_plain and paths[0].stat().st_size > READ_AHEAD_BYTES else nullcontext(read())


def _naming_bad_lines(parts: Iterable[Part]) -> Iterator[Part]:
    """Name the first few lines that were passed over, and at the end count them all."""
    total = 0
    for part in parts:
        for problem in part.passed_over[: max(0, SHOWN_BAD_LINES - total)]:
            _tell(f"Passed over {problem}")
        total += len(part.passed_over)
        yield part
    if total:
        _tell(f"Lines passed over, each with an empty line of links: {total:,}")


def _tell(message: str) -> None:
    print(message, file=sys.stderr)
