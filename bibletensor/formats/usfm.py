"""USFM, as people type it. A fault never swallows text: a note ends with its verse at the latest.

A book is read in two steps. Patterns first remove what is surely not verse text, which is closed notes, milestones
and attributes. One pass over the remaining markers then gives every other piece of text to a collector.
"""

import codecs
import re
from pathlib import Path
from typing import NamedTuple

import regex

from bibletensor.corpus.characters import SPACELESS
from bibletensor.corpus.cleaning import LETTER
from bibletensor.corpus.references import DASHES, DIRECTION_MARKS, Verse, book_number
from bibletensor.errors import UserError
from bibletensor.formats.collector import UNCLOSED_NOTE, UNKNOWN_MARKER, Collector, Reading, Role
from bibletensor.formats.markers import NOTES, marker_role
from bibletensor.runtime.files import CHUNK_BYTES

JOINED_WORDS = "verses with a marker between two letters, which are read as one word"
INTRODUCTION = "verses with a paragraph that is marked as an introduction, which is left out"
LONG_HEADING = "verses with a heading or remark that runs on to further lines, which are left out too"

# An escaped character is hidden as a noncharacter while the markup is read.
_ESCAPES = {"\\\\": "\ufdd0", "\\|": "\ufdd1", "\\~": "\ufdd2", "\\/": "\ufdd3", '\\"': "\ufdd4"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_UNESCAPES = str.maketrans({hidden: escape[1] for escape, hidden in _ESCAPES.items()})

_CAPITAL_MARKER = re.compile(r"\\([A-Z]{1,4}[0-9]?)(?=[\s*])")
_BOOK_START = re.compile(r"\\(?<!\\\\)id\s+([1-4]?\s?[^\W_]*)[^\\\n]*", re.IGNORECASE)
_CODE_PAGE = re.compile(rb"\\ide\s+(?:CP|Windows)?[- ]?(125[0-8])\b", re.IGNORECASE)
_VERSE_MARKER = re.compile(r"\\v[\s\d]")

# A note is closed if its end comes before the next verse, chapter or paragraph, and before the next note of its kind.
_CLOSED_NOTE = re.compile(
    rf"\\\+?({'|'.join(NOTES)})(?![a-z*])(?:[^\\]++|\\(?!\+?\1(?![a-z])|[cvpqm][\s\d]))*+\\\+?\1\*"
    r"|\\esb(?!e)(?:[^\\]++|\\(?!esb|[cv][\s\d]))*+\\esbe"
)
_MILESTONE = re.compile(r"\\[a-z][\w-]*+\s*+(?:\|[^\\]*+)?\\\*")
# A bar is a letter or a full stop in many orthographies. It starts attributes only if they have names, or if it comes
# after the word in one of the few markers that take an attribute with no name.
_ATTRIBUTES = re.compile(
    r'\|(?:(?:\s*+[a-z][\w-]*+\s*+=\s*+"[^"\\]*+")++(?:[^\S\n]*+(?=\\\+?[a-z\d-]*\*))?'
    r"|(?<!\\w\s\|)(?<!\\\+w\s\|)[^|\\]*+(?=\\\+?(?:w|rb|jmp|ref)\*))"
)
_OLD_STYLE = re.compile(r"\|(?:[biu]|sc)(?=\w)([^|\\]*+)(?<=\S)\|r(?!\w)")  # Before USFM, |iword|r was in italics.
_SPACE = re.compile(r"~|(?<!\s)//|//(?![^\W\d])")  # At the start of a word, // is a click.

_MARKER = re.compile(r"\\\+?(?P<name>[cv](?![a-z])|[a-z]+[0-9]*(?:-(?:[se]\b|[0-9]+))?)(?:(?P<end>\*)|(?P<gap>\s*))")
_ODD_MARKS = f"[{DIRECTION_MARKS}\u200b\ufeff]*"
_PART = r"\d{1,3}(?!\d)(?:[a-fабвαβγأابאב](?![^\s\d,.)\-–]))?"  # A verse's part has one of an alphabet's first letters.
_NUMBER = re.compile(
    rf"{_ODD_MARKS}(?P<number>{_PART}(?:[{DIRECTION_MARKS}]*[{DASHES},][{DIRECTION_MARKS}]*{_PART})*)"
    rf"{_ODD_MARKS}(?:[.:)](?![.\d]))?"
)
_SPACED_LETTER = regex.compile(rf"(?![{SPACELESS}])[\p{{L}}\p{{M}}]")
_CLOSING_MARK = re.compile("[.,;:!?”»)]")
_NOTE_CALLER = re.compile(r"[+\-?*](?!\S)|\S\s*$")
_NOTE_ORIGIN = re.compile(r"[\d\s:.,\-–]*")


class UsfmBook(NamedTuple):
    """The text that follows one `\\id` line, with its escaped characters hidden."""

    book: int
    text: str


def is_usfm(first_line: str) -> bool:
    """Say whether a text file starts with a marker that a book may start with."""
    return re.match(r"\\(?:ide?|usfm|rem|h|mt1?|c)\s", first_line, re.IGNORECASE) is not None


def declared_books(text: str) -> list[int]:
    """Return the book of each `\\id` line."""
    return list(map(book_number, _BOOK_START.findall(text)))


def declared_encoding(path: Path, content: bytes) -> str | None:
    """Return the Windows code page that an `\\ide` line gives.

    The line is often left over from before a file was converted, so a file that contradicts it is refused.
    """
    match = _CODE_PAGE.search(content, endpos=CHUNK_BYTES)
    if not match or content.startswith(codecs.BOM_UTF8):
        return None
    encoding = f"windows-{match[1].decode()}"
    if not content.isascii() and content.decode(errors="ignore").encode() == content:
        raise UserError(f"{path} is UTF-8 text, but its \\ide line says {encoding}. Change it to \\ide UTF-8.")
    return encoding


def split_books(reading: Reading, text: str, named_book: int | None) -> list[UsfmBook]:
    """Split a file at its `\\id` lines. Where it has at most one, the given book takes that line's place."""
    text = _ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], text)
    text = _CAPITAL_MARKER.sub(_lower_case_marker, text)
    preamble, *pieces = _BOOK_START.split(text)
    books = [UsfmBook(book_number(code), body) for code, body in zip(pieces[::2], pieces[1::2], strict=True)]
    if named_book and len(books) <= 1:
        return [UsfmBook(named_book, "".join([preamble, *pieces[1:]]))]
    if _VERSE_MARKER.search(preamble):
        raise UserError(
            f"{reading.path} has verses before any \\id line. Start it with the book's code, such as \\id MRK."
        )
    return books


def _lower_case_marker(marker: re.Match[str]) -> str:
    name = marker[1].lower()
    return f"\\{name}" if name in ("c", "v") or marker_role(name) else marker[0]


def read_usfm(reading: Reading, books: list[UsfmBook]) -> list[Verse]:
    """Return the verses of a file's books."""
    verses = []
    for book in books:
        if reading.skips(book.book):
            continue
        found = _UsfmCollector(reading).read(book.book, _without_notes_and_attributes(book.text))
        if any(hidden in book.text for hidden in _ESCAPES.values()):
            found = [verse._replace(text=verse.text.translate(_UNESCAPES)) for verse in found]
        verses += found
    return verses


def _without_notes_and_attributes(text: str) -> str:
    # An empty marker stays in the place of a note, so that the marker before it does not take the space after it.
    text = _CLOSED_NOTE.sub(r"\\f*", text)
    if "\\*" in text:
        text = _MILESTONE.sub(r"\\no*", text)
    if "|" in text:
        text = _OLD_STYLE.sub(r"\1", _ATTRIBUTES.sub("", text))
    return _SPACE.sub(" ", text) if "~" in text or "//" in text else text


class _UsfmCollector(Collector):
    def read(self, book: int, text: str) -> list[Verse]:
        """Return the verses of one book, whose closed notes are gone."""
        first, *pieces = _MARKER.split(text)
        markers = list(zip(pieces[::4], pieces[1::4], pieces[2::4], pieces[3::4], strict=True))
        closed_names = {name for name, end, _, _ in markers if end}
        self.open_book(book)
        self.add(first)
        at_line_start = True
        is_after_note = False
        for name, end, gap, following in markers:
            if end:
                if marker_role(name) is Role.HEADING:
                    self.in_heading = False
                self._add_text(following)
            elif name == "v":
                self._start_verse(following)
            elif name == "c":
                self._start_chapter(following)
            elif role := marker_role(name):
                if role is Role.INLINE and name != "w" and gap:
                    self._check_join(following, is_after_note)
                self._start_marker(name, role, gap, following)
            elif name in closed_names or (name.startswith("z") and not at_line_start):  # It is a project's own style.
                self._add_text(following)
            else:
                self._keep_unknown_marker(name, gap, following, at_line_start)
            is_after_note = not following and (is_after_note or (name == "f" and bool(end)))
            at_line_start = (following or gap or "").endswith("\n")
        return self.verses()

    def _add_text(self, text: str) -> None:
        if self.in_heading and self.in_verse and LETTER.search(text.partition("\n")[2]):
            self.report(LONG_HEADING)
        self.add(text)

    def _check_join(self, text: str, is_after_note: bool) -> None:
        """Look at two words that only a marker's own space parts. A note ends a word, and otherwise they may be one."""
        if self.in_heading or not _SPACED_LETTER.match(text):
            return
        before = self.last_character
        if is_after_note and (_SPACED_LETTER.match(before) or _CLOSING_MARK.match(before)):
            self.add(" ")
        elif _SPACED_LETTER.match(before):
            self.report(JOINED_WORDS)

    def _start_verse(self, text: str) -> None:
        number = _NUMBER.match(text)
        self.open_verse(number["number"] if number else _first_word(text))
        self.add(text[number.end() :] if number else text)

    def _start_chapter(self, text: str) -> None:
        number = _NUMBER.match(text)
        self.open_chapter(number["number"] if number else _first_word(text))
        self.in_heading = False
        self.add(text[number.end() :] if number else text)

    def _start_marker(self, name: str, role: Role, gap: str, text: str) -> None:
        if role is Role.NOTE and not self.in_heading:
            self.report(UNCLOSED_NOTE)
            caller = _NOTE_CALLER.match(text) if name in ("f", "fe", "ef", "efe", "x", "ex") else None
            text = " " + text[caller.end() if caller else 0 :]
        elif role in (Role.BLOCK, Role.HEADING):
            if name.startswith(("ip", "im", "iq")) and self.in_verse and not self.in_heading:
                self.report(INTRODUCTION)
            self.in_heading = False
            self.add(" ")
            self.in_heading = role is Role.HEADING
            text = gap + text
        if name in ("fr", "xo"):  # An unclosed note repeats its verse's number here.
            text = " " + _NOTE_ORIGIN.sub("", text, count=1)
        self._add_text(text)

    def _keep_unknown_marker(self, name: str, gap: str, text: str, at_line_start: bool) -> None:
        """Take it for a paragraph at the start of a line, and otherwise for a word with a backslash typed in it."""
        if at_line_start and gap:
            self.in_heading = False
            self.add(f" {text}")
        else:
            self._add_text(f"\\{name}{gap}{text}")
        if self.in_verse and not self.in_heading:
            self.report(UNKNOWN_MARKER)


def _first_word(text: str) -> str:
    return "".join(text.split(maxsplit=1)[:1])
