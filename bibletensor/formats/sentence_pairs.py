"""Tokenised sentence pairs: `source ||| target` lines, tab-separated lines, or a file for each side.

This module does not import torch, so that a file can be read while torch loads.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, zip_longest
from math import inf
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.characters import normalise
from bibletensor.errors import UserError
from bibletensor.runtime.files import describe, error_at, read_line_batches, read_lines

BARS = "|||"
SEPARATORS = {BARS: (BARS, f"source {BARS} target"), "\t": ("the tab", "source, a tab, target")}  # A name, and a form.
LONGEST_SIDE = 4096  # This counts tokens.
TOKEN_CELLS = 3  # A token takes about as much memory as this many cells, which are pairs of tokens.


class NumberedSide(NamedTuple):
    """One language's sentences."""

    words: list[str]  # These are normalised, so some may be equal.
    tokens: "array[int]"  # Each is an index into `words`, of 64 bits.
    lengths: list[int]


class Part(NamedTuple):
    """Some consecutive sentence pairs."""

    source: NumberedSide
    target: NumberedSide
    passed_over: list[str]  # This says what is wrong with each line that counts as blank.


class _Line(NamedTuple):
    number: int
    source: str
    target: str
    problem: UserError | None = None


def read_parts(
    paths: Sequence[Path],
    encoding: str | None = None,
    most_cells: float = inf,
    skip_bad: bool = False,
    eager: bool = False,
) -> Iterator[Part]:
    """Read one file, or a source's and a target's, in parts of about `most_cells` cells.

    If `eager`, a part of a single file also ends with the last line that has arrived, so that a pipe can be answered.
    """
    lines = _split_lines(paths[0], encoding) if len(paths) == 1 else _paired_lines(paths, encoding)
    part = _GrowingPart()
    is_empty = True
    for line in lines:
        if line is not None:
            source = line.source.split()
            target = line.target.split()
            problem = line.problem
            if len(source) > LONGEST_SIDE or len(target) > LONGEST_SIDE:
                path = paths[0] if len(source) > LONGEST_SIDE else paths[-1]
                too_long = f"a side has more than the limit of {LONGEST_SIDE} tokens. Split the line."
                problem = error_at(path, line.number, too_long)
            if problem and not skip_bad:
                raise UserError(f"{problem} To pass over such lines, add --skip-bad.")
            if problem:
                part.passed_over.append(str(problem))
                source = target = []
            part.add(source, target)
            is_empty = False
        if part.cells >= most_cells or (line is None and eager and part.cells):
            yield part.finished()
            part = _GrowingPart()
    if is_empty:
        raise UserError(f"{describe(paths[0])} is empty. Give lines of the form: source {BARS} target.")
    if part.cells:
        yield part.finished()


def _split_lines(path: Path, encoding: str | None) -> Iterator[_Line | None]:
    """Give None after the lines that arrived together. The first separator that is met holds for the whole file."""
    separator = None
    for batch in read_line_batches(path, megabytes=None, encoding=encoding):
        for number, line in batch:
            if separator is None and line.strip():
                separator = next((candidate for candidate in SEPARATORS if candidate in line), None)
            sides = line.split(separator or BARS)
            if len(sides) == 2:
                yield _Line(number, sides[0], sides[1])
            elif line.strip():
                name, form = SEPARATORS[separator or BARS]
                problem = error_at(path, number, f"found {len(sides) - 1} of {name}. Write it as: {form}.")
                yield _Line(number, "", "", problem)
            else:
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


class _GrowingSide:
    """One language's sentences so far, which are numbered as they come so that no strings pile up."""

    def __init__(self) -> None:
        self.ids: defaultdict[str, int] = defaultdict(count().__next__)
        self.tokens = array("q")
        self.lengths: list[int] = []

    def add(self, words: list[str]) -> None:
        self.tokens.fromlist(list(map(self.ids.__getitem__, words)))
        self.lengths.append(len(words))

    def finished(self) -> NumberedSide:
        return NumberedSide(list(map(normalise, self.ids)), self.tokens, self.lengths)


class _GrowingPart:
    """The sentence pairs that have been read, and their size."""

    def __init__(self) -> None:
        self.source = _GrowingSide()
        self.target = _GrowingSide()
        self.passed_over: list[str] = []
        self.cells = 0

    def add(self, source: list[str], target: list[str]) -> None:
        self.source.add(source)
        self.target.add(target)
        self.cells += (len(source) + TOKEN_CELLS) * (len(target) + TOKEN_CELLS)

    def finished(self) -> Part:
        return Part(self.source.finished(), self.target.finished(), self.passed_over)
