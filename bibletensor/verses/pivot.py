"""Choosing the pivot: the Bible whose verse numbering all the others take."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from jaxtyping import Int
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import CHAPTER_STEP, book_number, book_of, reference
from bibletensor.formats.versification import scheme_table
from bibletensor.runtime.files import read_lines

ENGLISH = "eng"  # This names both the language and the standard table of its verse numbers.


class PivotMerit(NamedTuple):
    """How well one Bible would serve as the pivot, whatever the others are. Each field outranks those after it."""

    book_count: int  # Nothing is matched in a book that the pivot lacks.
    is_english: bool
    has_plain_name: bool  # A second Bible in one language is named like eng-WEB.
    standard_chapters: int  # These end on the verse that the standard English table gives.


def choose_pivot(bibles: Mapping[str, Bible]) -> str:
    """Choose the Bible whose numbering the others take: the one of greatest merit, and of equals the first by name.

    No Bible's merit depends on another. So an English Bible that has every book stays the pivot whatever is added,
    and the Bibles that were there already keep their numbers and their links.
    """
    return max(sorted(bibles), key=lambda name: _pivot_merit(name, bibles[name]))


def _pivot_merit(name: str, bible: Bible) -> PivotMerit:
    language, _, edition = name.partition("-")
    _, verse_counts = chapters_of(bible.references).unique_consecutive(return_counts=True)
    chapter_ends = bible.ends[verse_counts.cumsum(0) - 1].tolist()
    return PivotMerit(
        book_count=len(set(map(book_of, chapter_ends))),
        is_english=language == ENGLISH,
        has_plain_name=not edition,
        standard_chapters=len(_standard_chapter_ends().intersection(chapter_ends)),
    )


@cache
def _standard_chapter_ends() -> frozenset[int]:
    """Read the last verse of every chapter from the English table, whose lines are like `RUT 1:22 2:23 3:18 4:22`."""
    table = scheme_table(ENGLISH)
    assert table is not None, "The usfmtc package ships this table."
    ends = set()
    for _, line in read_lines(table):
        if "=" not in line and not line.startswith("#"):
            book, _, chapters = line.partition(" ")
            for chapter, verse in re.findall(r"(\d+):(\d+)", chapters):
                ends.add(reference(book_number(book), int(chapter), int(verse)))
    return frozenset(ends)


def chapters_of(references: Int[Tensor, "verse"]) -> Int[Tensor, "verse"]:
    """Give each verse a number that is the same for its whole chapter, and rises through the Bible."""
    return references // CHAPTER_STEP
