"""The eBible corpus: line n of a translation belongs to line n of `vref.txt`, in the original languages' numbering."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from bibletensor.corpus.references import Verse, parse_reference
from bibletensor.errors import UserError
from bibletensor.formats.collector import single_spaced
from bibletensor.runtime.files import decode_text, error_at, format_suffix, read_bytes, read_lines

_MOST_EXTRA_LINES = 8  # An editor may leave a few blank lines at the end.
_MOST_MEGABYTES = 16


def find_references(path: Path) -> Path | None:
    """Find `vref.txt`, beside a text file or in the corpus's metadata folder."""
    if format_suffix(path) != ".txt":
        return None
    folders = (path.parent, path.parent / "metadata", path.absolute().parent.parent / "metadata")
    candidates = (folder / name for folder in folders for name in ("vref.txt", "vref.txt.gz"))
    return next(filter(Path.is_file, candidates), None)


def is_ebible(path: Path, encoding: str | None) -> bool:
    """Say whether a text file has a `vref.txt` with as many lines as its own."""
    if not (references := find_references(path)):
        return False
    extra_lines = sum(1 for _ in read_lines(path, encoding=encoding)) - sum(1 for _ in read_lines(references))
    return 0 <= extra_lines <= _MOST_EXTRA_LINES


def has_english_numbers(verses: Sequence[Verse]) -> bool:
    """Say whether a user's own `vref.txt` has a fourth chapter of Malachi, which the original numbering lacks."""
    english_only = parse_reference("MAL 4:1")
    return any(verse.reference == english_only for verse in verses)


@lru_cache(maxsize=2)
def _parse_references(path: Path, content: bytes) -> list[int]:
    """Parse a `vref.txt`, which a thousand translations may share."""
    places = []
    for number, line in enumerate(decode_text(path, content).split("\n"), 1):
        try:
            places += [parse_reference(line)] if line.strip() else []
        except UserError as error:
            raise error_at(path, number, str(error)) from None
    return places


def read_ebible(path: Path, lines: Sequence[str], references: Path) -> list[Verse]:
    """Return a verse for each line, with the empty ones and those that say `<range>`."""
    places = _parse_references(references, read_bytes(references, _MOST_MEGABYTES))
    if len(lines) < len(places) or any(map(str.strip, lines[len(places) :])):
        raise UserError(
            f"{path} has {len(lines):,} lines and {references} has {len(places):,}, so its verses cannot be told. "
            "Get it again, and keep its empty lines."
        )
    return list(map(Verse, places, map(single_spaced, lines)))
