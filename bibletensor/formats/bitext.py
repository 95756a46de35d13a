"""Bitexts as `source ||| target` lines, and their links in the Pharaoh format, as in `0-0 1-2 2-1`."""

from collections.abc import Iterable
from pathlib import Path

from bibletensor.corpus.text import Text
from bibletensor.errors import UserError
from bibletensor.runtime.files import describe, error_at, read_lines

SEPARATOR = "|||"
LONGEST_SIDE = 4096  # This counts tokens.


def read_bitext(path: Path, encoding: str | None = None) -> tuple[Text, Text]:
    """Read the sources and the targets, split at white space. A blank line is two empty sentences."""
    sources = []
    targets = []
    for number, line in read_lines(path, encoding=encoding):
        separators = line.count(SEPARATOR)
        if separators != 1 and line.strip():
            raise error_at(path, number, f"found {separators} of {SEPARATOR}. Write it as: source ||| target.")
        source, _, target = line.partition(SEPARATOR)
        if _is_too_long(source) or _is_too_long(target):
            raise error_at(path, number, f"a side has more than the limit of {LONGEST_SIDE} tokens. Split the line.")
        sources.append(source)
        targets.append(target)
    if not sources:
        raise UserError(f"{describe(path)} is empty. Give lines of the form: source ||| target.")
    return Text.from_sentences(map(str.split, sources)), Text.from_sentences(map(str.split, targets))


def _is_too_long(side: str) -> bool:
    """A token and its space take two characters, so most sides need no splitting."""
    return len(side) > 2 * LONGEST_SIDE and len(side.split()) > LONGEST_SIDE


def format_pharaoh(links: Iterable[tuple[int, int]]) -> str:
    """Write one sentence pair's (source, target) positions."""
    return " ".join(f"{source}-{target}" for source, target in links)
