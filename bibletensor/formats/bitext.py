"""Tokenised sentence pairs: `source ||| target` lines, tab-separated lines, or a file for each side."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, zip_longest
from math import inf
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import torch

from bibletensor.corpus.text import Text, offsets_of
from bibletensor.errors import UserError
from bibletensor.runtime.files import describe, error_at, read_line_batches, read_lines

BARS = "|||"
SEPARATORS = {BARS: (BARS, f"source {BARS} target"), "\t": ("the tab", "source, a tab, target")}  # A name, and a form.
LONGEST_SIDE = 4096  # This counts tokens.
TOKEN_CELLS = 3  # A token takes about as much memory as this many cells, which are pairs of tokens.

BadLineHandler = Callable[[UserError], None]  # If it returns, the line counts as blank.


class _Line(NamedTuple):
    number: int
    source: str
    target: str


def refuse(error: UserError) -> NoReturn:
    """Stop at a bad line."""
    raise error


def read_bitext(path: Path, encoding: str | None = None) -> tuple[Text, Text]:
    """Read all the sources and the targets, split at white space. A blank line is two empty sentences."""
    (whole,) = read_parts([path], encoding)
    return whole


def read_parts(
    paths: Sequence[Path],
    encoding: str | None = None,
    most_cells: float = inf,
    on_bad_line: BadLineHandler = refuse,
    eager: bool = False,
) -> Iterator[tuple[Text, Text]]:
    """Read one file, or a source's and a target's, in parts of about `most_cells` cells.

    If `eager`, a part of a single file also ends with the last line that has arrived, so that a pipe can be answered.
    """
    lines = _split_lines(paths[0], encoding, on_bad_line) if len(paths) == 1 else _paired_lines(paths, encoding)
    part = _Part()
    is_empty = True
    for line in lines:
        if line is not None:
            source = line.source.split()
            target = line.target.split()
            if len(source) > LONGEST_SIDE or len(target) > LONGEST_SIDE:
                path = paths[0] if len(source) > LONGEST_SIDE else paths[-1]
                problem = f"a side has more than the limit of {LONGEST_SIDE} tokens. Split the line."
                on_bad_line(error_at(path, line.number, problem))
                source = target = []
            part.add(source, target)
            is_empty = False
        if part.cells >= most_cells or (line is None and eager and part.cells):
            yield part.texts()
            part = _Part()
    if is_empty:
        raise UserError(f"{describe(paths[0])} is empty. Give lines of the form: source {BARS} target.")
    if part.cells:
        yield part.texts()


def _split_lines(path: Path, encoding: str | None, on_bad_line: BadLineHandler) -> Iterator[_Line | None]:
    """Give None after the lines that arrived together. The first separator that is met holds for the whole file."""
    separator = None
    for batch in read_line_batches(path, megabytes=None, encoding=encoding):
        for number, line in batch:
            if separator is None and line.strip():
                separator = next((candidate for candidate in SEPARATORS if candidate in line), None)
            sides = line.split(separator or BARS)
            if len(sides) == 2:
                yield _Line(number, sides[0], sides[1])
                continue
            if line.strip():
                name, form = SEPARATORS[separator or BARS]
                on_bad_line(error_at(path, number, f"found {len(sides) - 1} of {name}. Write it as: {form}."))
            yield _Line(number, "", "")
        yield None


def _paired_lines(paths: Sequence[Path], encoding: str | None) -> Iterator[_Line]:
    """Blank lines at the end of either file need no partners."""
    for source, target in zip_longest(*(read_lines(path, megabytes=None, encoding=encoding) for path in paths)):
        if source and target:
            yield _Line(source[0], source[1], target[1])
            continue
        number, line = source or target
        if line.strip():
            longer, shorter = paths if source else paths[::-1]
            raise error_at(longer, number, f"{describe(shorter)} has no such line. Give both a line for each pair.")


class _Side:
    """One language's sentences so far, which are numbered as they come so that no strings pile up."""

    def __init__(self) -> None:
        self.ids: defaultdict[str, int] = defaultdict(count().__next__)
        self.tokens = array("q")
        self.lengths: list[int] = []

    def add(self, words: list[str]) -> None:
        self.tokens.fromlist(list(map(self.ids.__getitem__, words)))
        self.lengths.append(len(words))

    def text(self) -> Text:
        tokens = torch.from_numpy(np.frombuffer(self.tokens, np.int64))
        return Text(list(self.ids), tokens, offsets_of(torch.tensor(self.lengths)))


class _Part:
    """The sentence pairs that have been read, and their size."""

    def __init__(self) -> None:
        self.source = _Side()
        self.target = _Side()
        self.cells = 0

    def add(self, source: list[str], target: list[str]) -> None:
        self.source.add(source)
        self.target.add(target)
        self.cells += (len(source) + TOKEN_CELLS) * (len(target) + TOKEN_CELLS)

    def texts(self) -> tuple[Text, Text]:
        return self.source.text(), self.target.text()
