"""Books and verse references. A reference is the integer BBCCCVVV, with Genesis = 1 and Matthew = 40."""

import re
import string
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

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
_OTHER_SPELLINGS = {
    "PSALM": "PSA", "PSM": "PSA", "SONGOFSONGS": "SNG", "CANTICLES": "SNG", "SOS": "SNG", "QOHELETH": "ECC",
    "DT": "DEU", "JDGS": "JDG", "MT": "MAT", "MK": "MRK", "LK": "LUK", "JN": "JHN", "ACTSOFTHEAPOSTLES": "ACT",
    "REVELATIONS": "REV", "REVELATIONOFJOHN": "REV", "APOCALYPSE": "REV",
}  # fmt: skip
# These are the books that some churches have beyond the 66, with their English and OSIS names.
OTHER_BOOKS = {
    "TOB": "Tobit Tobias", "JDT": "Judith", "ESG": "EsthGr EstherGreek GreekEsther AddEsth AdditionsToEsther",
    "WIS": "Wisdom WisdomOfSolomon", "SIR": "Sirach Ecclesiasticus", "BAR": "Baruch",
    "LJE": "EpJer LetterOfJeremiah EpistleOfJeremiah", "S3Y": "PrAzar PrayerOfAzariah SongOfTheThreeYoungMen",
    "SUS": "Susanna", "BEL": "BelAndTheDragon", "1MA": "1Macc 1Maccabees", "2MA": "2Macc 2Maccabees",
    "3MA": "3Macc 3Maccabees", "4MA": "4Macc 4Maccabees", "1ES": "1Esd 1Esdras", "2ES": "2Esd 2Esdras",
    "MAN": "PrMan PrayerOfManasseh PrayerOfManasses", "PS2": "AddPs Psalm151", "ODA": "Odes",
    "PSS": "PssSol PsalmsOfSolomon", "EZA": "4Ezra", "JUB": "Jubilees", "ENO": "Enoch 1Enoch",
    "DAG": "DanGr DanielGreek AddDan", "LAO": "EpLao Laodiceans",
}  # fmt: skip
BOOK_NUMBERS = {
    name.upper(): number
    for names in (BOOKS, OSIS_NAMES.split(), ENGLISH_NAMES.split())
    for number, name in enumerate(names, 1)
}
BOOK_NUMBERS |= {spelling: BOOK_NUMBERS[code] for spelling, code in (CES_SPELLINGS | _OTHER_SPELLINGS).items()}
ALL_BOOKS = range(1, len(BOOKS) + 1)
BOOK_GROUPS = {"ALL": ALL_BOOKS, "OT": range(1, 40), "NT": range(40, 67), "GOSPELS": range(40, 44)}
NAMED_BOOKS = 1000  # From here on, a book's number is its name in base 36.
CHAPTER_STEP = 1000  # A reference grows by this much from one chapter to the next.
BOOK_STEP = 1_000_000

DIRECTION_MARKS = "\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
DASHES = "-‐‑‒–—−~"

_BASE_36 = string.digits + string.ascii_uppercase
_OTHER_CODES = {name.upper(): code for code, names in OTHER_BOOKS.items() for name in (code, *names.split())}
_ORDINALS = {
    "I": "1", "II": "2", "III": "3", "IV": "4", "1ST": "1", "2ND": "2", "3RD": "3",
    "FIRST": "1", "SECOND": "2", "THIRD": "3",
}  # fmt: skip
_TITLE_WORDS = {"THE", "BOOK", "GOSPEL", "OF", "ACCORDING", "TO", "ST", "SAINT"}
_DIRECTION_MARK = re.compile(f"[{DIRECTION_MARKS}]")
_NUMBER = r"(\d{1,3})(?!\d)[^\W\d]?"
_SPAN = re.compile(rf"{_NUMBER}(?:\s*[{DASHES},]\s*{_NUMBER})*\.?")
_REFERENCE = re.compile(r"(\d?[\s.]*(?:S3Y|PS2|[^\W\d][^:]*?))[\s._]*(\d{1,3})\s*[:._：]\s*(\d.*)")
LONGEST_REFERENCE = 50  # This counts characters.


class Verse(NamedTuple):
    """The text of one verse, or of a bridge of several."""

    reference: int
    text: str
    spans: int = 1  # This counts the verse numbers that it covers.


class Span(NamedTuple):
    """The verse numbers that `5` or `5-7` stands for."""

    first: int
    length: int


class WrittenReference(NamedTuple):
    """A reference whose book is still as it was written, and so may not be known."""

    book: str
    chapter: int
    span: Span


def _book_key(name: str) -> str:
    """Reduce a book's name to capitals and digits, so that `I John` and `1john` are both `1JOHN`."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).upper())
    while len(words) > 1 and words[0] in _TITLE_WORDS:
        del words[0]
    if len(words) > 1:
        words[0] = _ORDINALS.get(words[0], words[0])
    return "".join(words)


@lru_cache(maxsize=4096)
def book_number(name: str) -> int:
    """Return the number for a code, an OSIS name or an English name. Any other book gets one that keeps its name."""
    key = _book_key(name)
    if key in BOOK_NUMBERS:
        return BOOK_NUMBERS[key]
    code = re.sub(r"[^A-Z0-9]", "", _OTHER_CODES.get(key, key))
    return NAMED_BOOKS + int(code[:20] or "0", 36)


def book_code(number: int) -> str:
    """Return the code of the book that has this number."""
    if number < NAMED_BOOKS:
        return BOOKS[number - 1] if number in ALL_BOOKS else str(number)
    code = ""
    rest = number - NAMED_BOOKS
    while rest or not code:
        rest, digit = divmod(rest, 36)
        code = _BASE_36[digit] + code
    return code


def is_book(name: str) -> bool:
    """Say whether this is the code or name of a book, among the 66 or beyond them."""
    key = _book_key(name)
    return key in BOOK_NUMBERS or key in _OTHER_CODES


@lru_cache(maxsize=4096)
def find_book(name: str) -> int | None:
    """Return the number of a book as a person types it: a code, a name, a number, or the start of only one name."""
    key = _book_key(name)
    if is_book(name):
        return book_number(name)
    if key.isdecimal():
        return int(key) if len(key) <= 2 else None
    books = {number for known, number in BOOK_NUMBERS.items() if known.startswith(key)}
    return books.pop() if len(books) == 1 and len(key) > 1 else None


def reference(book: int, chapter: int, verse: int) -> int:
    """Return a verse's reference. Some files give a one-chapter book the chapter 0, which counts as 1."""
    return book * BOOK_STEP + (chapter or 1) * CHAPTER_STEP + verse


def book_of(verse: int) -> int:
    """Return the number of a reference's book."""
    return verse // BOOK_STEP


def chapter_of(verse: int) -> int:
    """Return the number of a reference's chapter."""
    return verse % BOOK_STEP // CHAPTER_STEP


def format_reference(verse: int, spans: int = 1) -> str:
    """Write a reference as `MRK 1:1`, or as `MRK 1:1-2` for a bridge."""
    first = f"{book_code(book_of(verse))} {chapter_of(verse)}:{verse % CHAPTER_STEP}"
    return f"{first}-{(verse + spans - 1) % CHAPTER_STEP}" if spans > 1 else first


def without_direction_marks(text: str) -> str:
    """Remove the invisible marks that keep a reference in order among right-to-left text."""
    return text if text.isascii() else _DIRECTION_MARK.sub("", text)


@lru_cache(maxsize=4096)
def parse_span(text: str) -> Span | None:
    """Read a verse number such as `5`, `5a` or `5-7`."""
    match = _SPAN.fullmatch(without_direction_marks(text).strip())
    if not match:
        return None
    first = int(match[1])
    last = max(first, int(match[2] or first))
    return Span(first, last - first + 1)


def match_reference(text: str) -> WrittenReference | None:
    """Read what looks like `MRK 1:1`, `1 John 2:3-4` or `Mark.1.1`."""
    if len(text) > LONGEST_REFERENCE:
        return None
    match = _REFERENCE.fullmatch(without_direction_marks(text).strip())
    if not match or not (span := parse_span(match[3])):
        return None
    return WrittenReference(match[1], int(match[2]), span)


def parse_reference(text: str) -> int:
    """Return the first verse of a reference such as `MRK 1:1`."""
    written = match_reference(text)
    if not written or not (book := find_book(written.book)):
        raise UserError(f"'{text}' is not a verse reference. Write it like MRK 1:1.")
    return reference(book, written.chapter, written.span.first)


def select_books(books: str | Sequence[str]) -> list[int]:
    """Return the book numbers that a group's name, a book's code or a list of these stands for."""
    chosen: set[int] = set()
    for name in books if isinstance(books, list | tuple) else [books]:
        code = str(name).upper()
        if code not in BOOK_GROUPS and code not in BOOK_NUMBERS:
            raise UserError(f"books: '{name}' is not known. Use all, OT, NT, gospels or codes like [MRK,LUK].")
        chosen.update(BOOK_GROUPS.get(code) or [BOOK_NUMBERS[code]])
    if not chosen:
        raise UserError("books: the list is empty. Use all, OT, NT, gospels or codes like [MRK,LUK].")
    return sorted(chosen)
