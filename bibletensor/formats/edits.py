"""What a person changed in an export that comes back.

An export holds guesses, and `correct` has no Bible to make them again. So each row, entry or word carries a check code
of what was written in it, and whatever no longer fits its code is the person's.
"""

import re
import unicodedata
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from bibletensor.corpus.answers import TaggedWords
from bibletensor.corpus.edits import EditedGloss
from bibletensor.corpus.glosses import GLOSS, HEADWORD, TAG

EXPORTED = "exported"  # This names the column, field or item that holds the check code.
CHECKED = "checked"
WORD = "word"
NOTHING_CHECKED = "no"

_CHECK_LENGTH = 6
_AS_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")  # No spreadsheet takes letters for a number or a date.
_CODE = re.compile(rf"([a-z]{{2,3}})((?: [a-s]{{{_CHECK_LENGTH}}})+)((?: \| .+)?)")
_FORM_SEPARATOR = " | "


def tidy(text: str) -> str:
    """Undo what saving a file may do to text: another Unicode normalisation, and other white space."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _check(part: str, value: str) -> str:
    return f"{zlib.crc32(f'{part} {tidy(value)}'.encode()):08x}"[:_CHECK_LENGTH].translate(_AS_LETTERS)


def check_code(gloss_language: str, values: Iterable[tuple[str, str]], forms: Sequence[str] = ()) -> str:
    """Write the code for some (part, value) pairs, such as `en gkbdqa`. Any forms that they hold for follow it."""
    checks = dict.fromkeys(_check(part, value) for part, value in values)
    return _FORM_SEPARATOR.join([" ".join([gloss_language.partition("-")[0], *checks]), *forms])


def row_code(gloss_language: str, cells: Mapping[str, object]) -> str:
    """Write the code for a sheet's row, whose cells are given by their titles."""
    parts = filter(cells.__contains__, (WORD, TAG, GLOSS, HEADWORD))
    return check_code(gloss_language, [(part, str(cells[part])) for part in parts])


class CheckCode(NamedTuple):
    """A code that was read back."""

    language: str  # This is the language of the glosses.
    checks: list[str]
    forms: list[str]

    @classmethod
    def parse(cls, written: str) -> Self | None:
        """Undo `check_code`. Any other text gives None."""
        match = _CODE.fullmatch(tidy(written))
        return cls(match[1], match[2].split(), match[3].split(_FORM_SEPARATOR)[1:]) if match else None

    def fits(self, part: str, value: str) -> bool:
        """Say whether a part still has the value that it was exported with."""
        return _check(part, value) in self.checks


def damaged_code(written: str) -> str:
    """Say what is wrong with a code that cannot be read."""
    return (
        f"'{EXPORTED}' holds '{written[:40]}', which was not exported. Put back what it held, as it shows your edits."
    )


def format_checked(parts: Sequence[str]) -> str:
    """Say which parts of an analysis a person gave."""
    return ", ".join(parts) or NOTHING_CHECKED


def parse_checked(written: str) -> list[str]:
    """Return the parts that a cell such as `tag, gloss` names."""
    return re.findall(r"\w+", written.lower())


@dataclass
class HandedBack:
    """What a person gave in one file. Words are as they were typed, and tags are still names of categories."""

    headwords: dict[str, str] = field(default_factory=dict)
    glosses: dict[str, list[EditedGloss]] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)
    sentences: list[TaggedWords] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # These tell of what was not read.

    def add_gloss(self, word: str, gloss: EditedGloss) -> None:
        """Give a word a further gloss."""
        self.glosses.setdefault(word, []).append(gloss)
