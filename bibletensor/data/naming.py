"""Which language a Bible is in, from what it declares and from its name."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.references import is_book
from bibletensor.data.languages import (
    code_of_name,
    is_code,
    is_major,
    is_named_after,
    is_variety,
    matching_key,
    three_letters,
)
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles

UNDETERMINED = "und"

# These name a part of the Bible, and are not one book's name in one word.
_OTHER_PART = re.compile(r"\b(?:(?:old|new) ?testament|ot|nt|part|song of \w+)\b", re.IGNORECASE)
_SERIAL_NUMBER = re.compile(r"\d{1,3}|I{1,3}")
_SEPARATOR = re.compile(r"[-_.,()\s]+|(?<=[a-z])(?=[A-Z0-9])")
_NUMBERED_BOOK = re.compile(r"\d{0,2}(\d?[^\W\d]+)")  # Paratext writes the book's number first, as in 631JN.

# These are codes too, but `my-bible.txt` is not Burmese.
_EVERYDAY_WORDS = frozenset({"my", "our", "the", "new", "old", "all", "raw", "src", "tmp"})
# After a language's name, these make it another language's.
_OTHER_LANGUAGE_WORDS = frozenset({"creole", "kriol", "pidgin", "patois", "dialect", "sign"})


class Naming(NamedTuple):
    """A Bible's language, and how that was decided."""

    code: str  # This is an ISO 639-3 code, or the Bible's name in lower case where nothing gives one.
    named_by: str  # This phrase completes "named by ...".
    is_doubtful: bool = False  # Its header and name disagree, or neither gives a language.


class Title(NamedTuple):
    """A file's name without the words that tell which part of a Bible it holds."""

    words: tuple[str, ...]
    names_a_part: bool


class NameEvidence(NamedTuple):
    """The language that a name points to."""

    code: str
    word: str
    is_certain: bool  # The name is a major language's three-letter code or English name, and nothing else.


def plain_name(path: Path) -> str:
    """Return a folder's name, or a file's without its endings."""
    name = path.resolve().name if path.name in ("", "..") else path.name
    return name if path.is_dir() else Path(name.removesuffix(".gz")).stem


def is_book_word(word: str) -> bool:
    """Say whether a word of a file's name is a book's code or English name, perhaps after a number."""
    match = _NUMBERED_BOOK.fullmatch(word)
    return match is not None and (is_book(match[1]) or is_book(word[-len(match[1]) - 1 :]))


def name_words(path: Path) -> list[str]:
    """Split a name at its punctuation and where capitals or digits follow small letters."""
    return [word for word in _SEPARATOR.split(plain_name(path)) if word]


def title_of(path: Path, among_books: bool = False) -> Title:
    """Leave the testaments, books and serial numbers out of a name.

    `dan`, `heb` and `Dan` are languages as well as books. At the start of a name they are taken for languages,
    unless the file lies `among_books`.
    """
    name, other_parts = _OTHER_PART.subn(" ", " ".join(name_words(path)))
    words = name.split()
    books = [word for word in words if is_book_word(word)]
    if books and books[0] == words[0] and not among_books:
        is_name = words[0].istitle() and code_of_name(words[0]) is not None
        if is_code(words[0]) or is_name:
            books.pop(0)
    for book in books:
        del words[len(words) - 1 - words[::-1].index(book)]
    kept = tuple(word for word in words if not _SERIAL_NUMBER.fullmatch(word))
    return Title(kept, names_a_part=bool(other_parts or books))


def language_in(words: tuple[str, ...]) -> NameEvidence | None:
    """Find a code or a language's English name at the start of a title."""
    if not words:
        return None
    is_alone = len(words) == 1
    first = words[0]
    if first.lower() not in _EVERYDAY_WORDS and is_code(first):
        return NameEvidence(three_letters(first), first, is_alone and len(first) == 3 and is_major(first))
    for length in range(len(words), 0, -1):
        start = words[:length]
        if code := code_of_name(" ".join(start)) or code_of_name(" ".join(reversed(start))):
            if any(map(_changes_the_language, words[length:])):
                return None
            return NameEvidence(code, " ".join(start), length == len(words) and is_major(code))
    if len(first) == 3 and first.lower() not in _EVERYDAY_WORDS and is_code(first.lower()):
        return NameEvidence(three_letters(first.lower()), first, is_certain=False)
    return None


def _changes_the_language(word: str) -> bool:
    """Short words are left aside, since a translation's initials are often some language's name."""
    return word.lower() in _OTHER_LANGUAGE_WORDS or (len(word) > 4 and code_of_name(word) is not None)


def name_language(bible: BibleFiles, title: Title | None = None) -> Naming:
    """Decide a Bible's language. What it declares comes first, and then its name or the `title` given."""
    words = (title or title_of(bible.place)).words
    named = language_in(words)
    declared = None
    with suppress(UserError):  # Reading the file will report the fault.
        declared = bible.declared_language()

    if declared and bible.is_project:
        return Naming(three_letters(declared), "its project's settings")
    if declared and named:
        return _reconcile(three_letters(declared), named)
    if declared:
        return Naming(three_letters(declared), "its header")
    if named:
        return Naming(named.code, f"'{named.word}' in its name")
    cure = "start the name with the language's ISO 639 code"
    named_by = f"its name alone, as nothing gives its language ({cure})"
    return Naming(_stand_in(bible.place, words), named_by, is_doubtful=True)


def _stand_in(place: Path, words: tuple[str, ...]) -> str:
    """Make a name that no one takes for a language's: the start of the file's name if that will do, or its title."""
    start = re.split(r"[-_.]", plain_name(place))[0]
    candidates = [start] if words and start.startswith(words[0]) else []
    for text in [*candidates, " ".join(words)]:
        name = re.sub(r"\W+", "_", text.lower()).strip("_")
        if name and not is_code(name) and not code_of_name(name):
            return name
    return UNDETERMINED


def _reconcile(declared: str, named: NameEvidence) -> Naming:
    """Choose between a header and a name. Some published headers are wrong, so a certain name overrules them."""
    in_name = f"'{named.word}' in its name"
    if is_variety(named.code, declared):
        return Naming(named.code, f"{in_name}, a variety of its header's {declared}")
    if matching_key(declared) == matching_key(named.code):
        return Naming(named.code if is_major(named.code) else declared, f"its header and {in_name}")
    if is_variety(declared, named.code) or code_of_name(named.word) == declared:
        return Naming(declared, "its header")
    if named.is_certain or not is_code(declared) or is_named_after(named.code, declared):
        return Naming(named.code, f"{in_name}, although its header says {declared}", is_doubtful=True)
    return Naming(declared, f"its header, although {in_name} would mean {named.code}", is_doubtful=True)
