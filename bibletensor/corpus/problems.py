"""The account of what was left out of a Bible, or was read with doubt."""

from collections import defaultdict
from typing import TypedDict

SHOWN_REFERENCES = 12


class Problem(TypedDict):
    """All the places in one file that have one thing wrong with them."""

    reason: str  # This is a plural phrase in lower case, such as "empty verses".
    file: str  # It is empty where the verses came from no file.
    references: list[str]  # Each is a verse such as "MRK 1:2", or else a chapter, a book or a line.


def describe_problem(problem: Problem, most_references: int | None = SHOWN_REFERENCES) -> str:
    """Write a problem on one line, such as `nld.usfm: empty verses (2): MRK 1:2, MRK 1:5`."""
    references = problem["references"]
    shown = references[:most_references]
    places = ", ".join(shown)
    if len(shown) < len(references):
        places += f" and {len(references) - len(shown):,} more"
    parts = [problem["file"], f"{problem['reason']} ({len(references):,})", places]
    return ": ".join(filter(None, parts))


class ProblemLog:
    """Gathers problems one place at a time."""

    def __init__(self) -> None:
        self._places: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)

    def add(self, reason: str, file: object, place: str) -> None:
        """Record one place. The same place is listed once for each reason and file."""
        self._places[reason, str(file)][place] = None

    def problems(self) -> list[Problem]:
        """Return a problem for each reason and file, in the order in which they first came up."""
        return [
            Problem(reason=reason, file=file, references=list(places))
            for (reason, file), places in self._places.items()
        ]
