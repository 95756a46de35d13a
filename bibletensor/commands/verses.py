"""The work behind `verses`."""

from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.problems import describe_problem
from bibletensor.corpus.references import format_reference
from bibletensor.formats.bibles import BibleFiles
from bibletensor.formats.versification import read_mapping, remap

MOST_REFERENCES = 200  # This many are shown for one problem. The books beyond the 66 have thousands of verses.


class VerseListing(NamedTuple):
    """A Bible as it is read."""

    lines: list[str]  # Each is a reference, a tab and a verse.
    notes: list[str]  # These name every file that was passed over, and the places with a problem.


def list_verses(files: BibleFiles, versification: Path | None = None) -> VerseListing:
    """List a Bible's verses before any cleaning, in its own numbering or in the one that a table leads to."""
    verses, problems = files.listing()
    if versification:
        verses = remap(verses, read_mapping([versification]), {})
    lines = [f"{format_reference(verse.reference, verse.spans)}\t{verse.text}\n" for verse in verses]
    notes = [f"{passed['file']}: not read, as {passed['reason']}" for passed in files.passed_over()]
    return VerseListing(lines, notes + [describe_problem(problem, MOST_REFERENCES) for problem in problems])
