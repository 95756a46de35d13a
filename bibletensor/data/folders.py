"""What a folder holds, which of it a run passes over, and where the fetched sources are kept."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs

from bibletensor.formats.bibles import PassedOver as PassedOver
from bibletensor.runtime.files import folder_files, naming_errors

MOST_NAMES_SHOWN = 20  # A note names this many files for each reason. The run's metrics name them all.


class Listing(NamedTuple):
    """A folder's entries in order, without hidden ones."""

    entries: list[Path]
    files: list[Path]  # Where `x` lies beside `x.gz`, only `x` is here.
    folders: list[Path]
    passed_over: list[PassedOver]


def sources_folder() -> Path:
    """Return the folder that `bibletensor fetch sources` fills. It holds `bibles` and `treebanks`."""
    return platformdirs.user_data_path("bibletensor", appauthor=False) / "sources"


def list_folder(folder: Path) -> Listing:
    """Sort a folder's entries into files to read, folders, and packed copies."""
    with naming_errors(folder):
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    files = folder_files(folder)
    folders = [path for path in entries if path.is_dir()]
    copies = sorted(set(entries).difference(files, folders))
    return Listing(entries, files, folders, pass_over(copies, "the unpacked file beside it is read instead"))


def pass_over(paths: Iterable[Path], reason: str) -> list[PassedOver]:
    """Record that these files are not read, and why."""
    return [PassedOver(file=str(path), reason=reason) for path in paths]


def describe_passed_over(passed_over: Sequence[PassedOver]) -> list[str]:
    """Return a line for each reason, with its files."""
    by_reason = defaultdict(list)
    for entry in passed_over:
        by_reason[entry["reason"]].append(entry["file"])
    lines = [f"Not read ({reason}): {list_some(files)}" for reason, files in by_reason.items()]
    if any(len(files) > MOST_NAMES_SHOWN for files in by_reason.values()):
        lines.append("The run's metrics.json lists them all, under passed_over.")
    return lines


def list_some(names: Sequence[str]) -> str:
    """Join names for a note, and count those that are too many to show."""
    shown = ", ".join(names[:MOST_NAMES_SHOWN])
    rest = len(names) - MOST_NAMES_SHOWN
    return f"{shown} and {rest} more" if rest > 0 else shown
