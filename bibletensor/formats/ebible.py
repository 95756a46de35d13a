"""The eBible corpus: line n of a translation belongs to line n of `vref.txt`."""

from collections.abc import Sequence
from pathlib import Path

from bibletensor.corpus.references import Verse, parse_reference
from bibletensor.errors import UserError
from bibletensor.runtime.files import error_at, read_lines


def find_references(path: Path) -> Path | None:
    """`vref.txt`, beside a translation or in the corpus's metadata folder."""
    folders = path.parent, path.parent / "metadata", path.absolute().parent.parent / "metadata"
    return next(
        (file for folder in folders for name in ("vref.txt", "vref.txt.gz") if (file := folder / name).is_file()), None
    )


def read_ebible(path: Path, lines: Sequence[str], references: Path) -> list[Verse]:
    places = []
    for number, line in read_lines(references):
        try:
            places += [parse_reference(line)] if line.strip() else []
        except UserError as error:
            raise error_at(references, number, str(error)) from None
    if len(lines) < len(places) or any(map(str.strip, lines[len(places) :])):
        raise UserError(
            f"{path} has {len(lines):,} lines and {references} has {len(places):,}, so its verses cannot be told. "
            "Get it again, and keep its empty lines."
        )
    return [Verse(place, " ".join(line.split())) for place, line in zip(places, lines, strict=False)]
