"""Books and verse references. A reference is the integer BBCCCVVV, with Genesis = 1 and Matthew = 40."""

from collections.abc import Sequence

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
BOOK_NUMBERS = {code: number for number, code in enumerate(BOOKS, 1)}
BOOK_NUMBERS |= {spelling: BOOK_NUMBERS[code] for spelling, code in CES_SPELLINGS.items()}
BOOK_GROUPS = {"ALL": range(1, 67), "OT": range(1, 40), "NT": range(40, 67), "GOSPELS": range(40, 44)}


def reference(book: int, chapter: int, verse: int) -> int:
    """Some files give a one-chapter book the chapter 0."""
    return book * 1_000_000 + max(chapter, 1) * 1000 + verse


def book_of(verse: int) -> int:
    return verse // 1_000_000


def format_reference(verse: int) -> str:
    return f"{BOOKS[book_of(verse) - 1]} {verse // 1000 % 1000}:{verse % 1000}"


def parse_reference(text: str) -> int:
    """From the form `MRK 1:1`."""
    try:
        book, place = text.split()
        chapter, verse = place.split(":")
        return reference(BOOK_NUMBERS[book.upper()], int(chapter), int(verse))
    except (KeyError, ValueError):
        raise UserError(f"'{text}' is not a verse reference. Write it like MRK 1:1.") from None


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
