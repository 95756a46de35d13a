"""Books and verse references. A reference is the integer BBCCCVVV, with Genesis = 1 and Matthew = 40."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bibletensor.errors import UserError

BOOKS = (
    "GEN", "EXO", "LEV", "NUM", "DEU", "JOS", "JDG", "RUT", "1SA", "2SA", "1KI", "2KI", "1CH", "2CH", "EZR", "NEH",
    "EST", "JOB", "PSA", "PRO", "ECC", "SNG", "ISA", "JER", "LAM", "EZK", "DAN", "HOS", "JOL", "AMO", "OBA", "JON",
    "MIC", "NAM", "HAB", "ZEP", "HAG", "ZEC", "MAL", "MAT", "MRK", "LUK", "JHN", "ACT", "ROM", "1CO", "2CO", "GAL",
    "EPH", "PHP", "COL", "1TH", "2TH", "1TI", "2TI", "TIT", "PHM", "HEB", "JAS", "1PE", "2PE", "1JN", "2JN", "3JN",
    "JUD", "REV",
)  # fmt: skip
CES_SPELLINGS = {
    "SON": "SNG", "EZE": "EZK", "JOE": "JOL", "NAH": "NAM", "MAR": "MRK", "JOH": "JHN", "PHI": "PHP",
    "JAM": "JAS", "1JO": "1JN", "2JO": "2JN", "3JO": "3JN",
}  # fmt: skip
OSIS_NAMES = (
    "Gen Exod Lev Num Deut Josh Judg Ruth 1Sam 2Sam 1Kgs 2Kgs 1Chr 2Chr Ezra Neh Esth Job Ps Prov Eccl Song Isa Jer "
    "Lam Ezek Dan Hos Joel Amos Obad Jonah Mic Nah Hab Zeph Hag Zech Mal Matt Mark Luke John Acts Rom 1Cor 2Cor Gal "
    "Eph Phil Col 1Thess 2Thess 1Tim 2Tim Titus Phlm Heb Jas 1Pet 2Pet 1John 2John 3John Jude Rev"
)
ENGLISH_NAMES = (
    "Genesis Exodus Leviticus Numbers Deuteronomy Joshua Judges Ruth 1Samuel 2Samuel 1Kings 2Kings 1Chronicles "
    "2Chronicles Ezra Nehemiah Esther Job Psalms Proverbs Ecclesiastes SongOfSolomon Isaiah Jeremiah Lamentations "
    "Ezekiel Daniel Hosea Joel Amos Obadiah Jonah Micah Nahum Habakkuk Zephaniah Haggai Zechariah Malachi Matthew Mark "
    "Luke John Acts Romans 1Corinthians 2Corinthians Galatians Ephesians Philippians Colossians 1Thessalonians "
    "2Thessalonians 1Timothy 2Timothy Titus Philemon Hebrews James 1Peter 2Peter 1John 2John 3John Jude Revelation"
)
_SHORT_NAMES = {"PSALM": "PSA", "SONGOFSONGS": "SNG", "MT": "MAT", "MK": "MRK", "LK": "LUK", "JN": "JHN"}
OTHER_BOOKS = (
    "TOB", "JDT", "ESG", "WIS", "SIR", "BAR", "LJE", "S3Y", "SUS", "BEL", "1MA", "2MA", "3MA", "4MA", "1ES", "2ES",
    "MAN", "PS2", "ODA", "PSS", "EZA", "JUB", "ENO", "DAG",
)  # fmt: skip
BOOK_NUMBERS = {
    name.upper(): number
    for names in (BOOKS, OSIS_NAMES.split(), ENGLISH_NAMES.split())
    for number, name in enumerate(names, 1)
}
BOOK_NUMBERS |= {spelling: BOOK_NUMBERS[code] for spelling, code in (CES_SPELLINGS | _SHORT_NAMES).items()}
BOOK_GROUPS = {"ALL": range(1, 67), "OT": range(1, 40), "NT": range(40, 67), "GOSPELS": range(40, 44)}
NAMED_BOOKS = 1000  # from here on, a book's number is its name in base 36

_SPAN = re.compile(r"(\d{1,3})(?!\d)[^\W\d]?(?:\s*[-–—,]\s*(\d{1,3})(?!\d)[^\W\d]?)*")
_REFERENCE = re.compile(r"(\d?[\s.]*[^\W\d][^:]*?)[\s.]*(\d{1,3})\s*[:.]\s*(\d.*)")


class Verse(NamedTuple):
    reference: int
    text: str
    spans: int = 1  # the verse numbers that it covers: more than one for a bridge


def book_number(name: str) -> int:
    """From a code, an OSIS name or an English name. Any other book gets a number that keeps its name."""
    code = re.sub(r"[^A-Z0-9]", "", name.upper())
    return BOOK_NUMBERS.get(code) or NAMED_BOOKS + int(code[:20] or "0", 36)


def book_code(number: int) -> str:
    if number >= NAMED_BOOKS:
        return np.base_repr(number - NAMED_BOOKS, 36)
    return BOOKS[number - 1] if 1 <= number <= len(BOOKS) else str(number)


def is_book(name: str) -> bool:
    return book_code(book_number(name)) in BOOKS + OTHER_BOOKS


def reference(book: int, chapter: int, verse: int) -> int:
    """Some files give a one-chapter book the chapter 0."""
    return book * 1_000_000 + max(chapter, 1) * 1000 + verse


def book_of(verse: int) -> int:
    return verse // 1_000_000


def format_reference(verse: int, spans: int = 1) -> str:
    last = f"-{(verse + spans - 1) % 1000}" * (spans > 1)
    return f"{book_code(book_of(verse))} {verse // 1000 % 1000}:{verse % 1000}{last}"


def parse_span(text: str) -> tuple[int, int] | None:
    """The first verse number of `5`, `5a` or `5-7`, and how many it covers."""
    match = _SPAN.fullmatch(re.sub(r"[\u200e\u200f\u061c]", "", text).strip())
    return match and (int(match[1]), max(1, int(match[2] or 0) - int(match[1]) + 1))


def match_reference(text: str) -> tuple[str, int, str] | None:
    """The book, chapter and verse of what looks like `MRK 1:1`, `1 John 2:3-4` or `Mark.1.1`."""
    match = _REFERENCE.fullmatch(text.strip()) if len(text) < 50 else None
    return (match[1], int(match[2]), match[3]) if match and parse_span(match[3]) else None


def parse_reference(text: str) -> int:
    """The first verse of a reference such as `MRK 1:1`."""
    if not ((parts := match_reference(text)) and is_book(parts[0]) and (span := parse_span(parts[2]))):
        raise UserError(f"'{text}' is not a verse reference. Write it like MRK 1:1.")
    return reference(book_number(parts[0]), parts[1], span[0])


def select_books(books: str | Sequence[str]) -> list[int]:
    """The book numbers that a group's name, a book's code or a list of these stands for."""
    chosen: set[int] = set()
    for name in books if isinstance(books, list | tuple) else [books]:
        code = str(name).upper()
        if code not in BOOK_GROUPS and code not in BOOK_NUMBERS:
            raise UserError(f"books: '{name}' is not known. Use all, OT, NT, gospels or codes like [MRK,LUK].")
        chosen.update(BOOK_GROUPS.get(code) or [BOOK_NUMBERS[code]])
    if not chosen:
        raise UserError("books: the list is empty. Use all, OT, NT, gospels or codes like [MRK,LUK].")
    return sorted(chosen)
