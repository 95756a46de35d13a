"""Words with their tags as a user's file has them, before the tags are checked."""

import re
from collections.abc import Collection, Sequence
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from bibletensor.corpus.tag_names import TagNames
from bibletensor.corpus.tagsets import UD, UD_TO_UNIVERSAL
from bibletensor.errors import UserError

NO_TAG_MARK = "_"

_CODE = re.compile(r"(?=.*[A-Z])[!-`{-~]{1,24}")  # Most tagsets are written in ASCII, with no small letters.


class Label(NamedTuple):
    """A word and what stands in the place of its tag, which may be several tags or nothing."""

    row: int
    word: str
    tags: str


class Arrangement(Enum):
    """What a file says of the order of its words."""

    LIST = auto()  # Each word stands for all its occurrences.
    SENTENCES = auto()
    UNSTATED = auto()


class Labels(NamedTuple):
    """The labelled words of one file or sheet, in the groups that blank lines or numbers part."""

    name: str
    groups: list[list[Label]]
    arrangement: Arrangement
    lacks_header: bool = False  # It is a table whose first row may be a header that was not understood.

    def error(self, label: Label, problem: str) -> UserError:
        """Return the error for a problem with one word."""
        return UserError(f"{self.name}, row {label.row}: {problem}")


class Purpose(Enum):
    """What a file's tags are wanted for. Only a person's may teach or score a model."""

    ANSWERS = auto()
    GOLD = auto()
    ANY = auto()

    @property
    def title(self) -> str:
        """The name that a message advises for the column of tags."""
        return "answer" if self is Purpose.ANSWERS else "tag"


class TagColumn(Enum):
    """Which tags to read from a file that has both UPOS and XPOS."""

    FITTING = auto()  # These are the ones with more expected tags, or else UPOS.
    XPOS = auto()
    XPOS_IF_FILLED = auto()


class KnownTags:
    """Tells tags from other cells: the standard ones, any that are expected, and codes such as `NNP`."""

    def __init__(self, expected: Collection[str] | None = None, column: TagColumn = TagColumn.FITTING) -> None:
        self._column = column
        self._expected = {tag.upper() for tag in expected or ()}
        self._spellings = {*UD_TO_UNIVERSAL, *(expected or ())}
        self._codes = self._expected | set(UD_TO_UNIVERSAL)
        self._parse = cache(TagNames((*UD, *(expected or ()))).parse)

    def is_listed(self, cell: str) -> bool:
        """Say whether a cell is one standard or expected tag, in any case."""
        return cell.upper() in self._codes

    def is_spelled_as_listed(self, cell: str) -> bool:
        """Say whether a cell is one standard or expected tag, in that tag's own case."""
        return cell in self._spellings

    def is_code(self, cell: str) -> bool:
        """Say whether a cell is a listed tag, or is written as tags are."""
        return self.is_listed(cell) or _CODE.fullmatch(cell) is not None

    def is_answer(self, cell: str) -> bool:
        """Say whether a cell holds nothing but tags, which may go by their names."""
        parts = cell.replace(",", " ").split()
        return self._parse(cell) is not None or (bool(parts) and all(map(self.is_code, parts)))

    def takes_xpos(self, upos: Sequence[str], xpos: Sequence[str]) -> bool:
        """Choose between two columns, given their cells."""

        def fit(cells: Sequence[str]) -> tuple[int, bool]:
            return sum(cell.upper() in self._expected for cell in cells), any(cell != NO_TAG_MARK for cell in cells)

        if self._column is TagColumn.FITTING:
            return fit(xpos) > fit(upos)
        return self._column is TagColumn.XPOS or fit(xpos)[1]
