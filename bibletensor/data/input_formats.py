"""What a text to tag is. Its ending or its own signature says so, and any other plain text is prose."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from bibletensor.corpus.references import is_book
from bibletensor.formats import conllu
from bibletensor.formats.documents import BOOK_SUFFIXES, XML_SUFFIXES
from bibletensor.formats.ebible import is_ebible
from bibletensor.formats.headers import Column, column_named
from bibletensor.formats.labels import KnownTags, Labels
from bibletensor.formats.readers import first_line
from bibletensor.formats.rows import DELIMITER_LINE, DELIMITERS, TAB, Row
from bibletensor.formats.tables import (
    TABLE_SUFFIXES,
    HeaderTest,
    Report,
    Table,
    named_columns,
    opening_lines,
    report_places,
)
from bibletensor.formats.text_tables import names_text, text_columns
from bibletensor.formats.verse_columns import parse_cells
from bibletensor.formats.verse_tables import VerseTable
from bibletensor.formats.word_tables import MARKUP_LINE, TAGS, WORDS, is_numbering, names_words_and_tags
from bibletensor.runtime.files import describe, format_suffix

INPUT_FORMATS = ("auto", "text", "lines", "tokens", "conllu", "tagged", "table", "bible")
TAGGED_SUFFIXES = (".pos", ".tagged", *conllu.SUFFIXES)

LOOKS_TAGGED = "lines that look tagged and are read as prose; for their words alone, end the name in .pos"

_FORMATS_BY_ENDING = {
    ".flextext": "flextext",
    **dict.fromkeys(TABLE_SUFFIXES, "table"),
    **dict.fromkeys(TAGGED_SUFFIXES, "tagged"),
}
_BIBLE_MARKUP = re.compile(r"\\_?[a-z]+\d?(?:\s|$)|<(?:\?xml|osis|usx|usfx|cesDoc|xmlbible)\b", re.IGNORECASE)
_EVERYDAY_TAGS = ("X", "x", ".")  # Prose has these too.
_SPACED_PAIR = re.compile(r"^([^\s_/|]+) +([A-Z]+)$")
_TAG_AT_END = re.compile(r".+[_/|\t]\s*([^_/|\t]+)")


def format_of_name(path: Path, encoding: str | None) -> str | None:
    """Return the format that a file's ending gives, or that a `vref.txt` beside it does."""
    suffix = format_suffix(path)
    if path.is_dir() or suffix in (*BOOK_SUFFIXES, *XML_SUFFIXES, ".zip") or is_ebible(path, encoding):
        return "bible"
    return _FORMATS_BY_ENDING.get(suffix)


def format_of_opening(path: Path, lines: Sequence[str], named: str | None, known: KnownTags, report: Report) -> str:
    """Return the format of a text file, given its first lines and the format of its name."""
    opening = opening_lines(lines)
    first = first_line(lines)
    if conllu.is_conllu(path, lines):
        return "conllu"
    if named:
        return named
    if _BIBLE_MARKUP.match(first) or _starts_with_reference(first):
        return "bible"
    if _starts_with_header(opening):
        return "table"
    tags = _trailing_tags(opening)
    listed = [tag for tag in tags if known.is_listed(tag) and tag not in _EVERYDAY_TAGS]
    if 2 * len(listed) > len(tags):
        if all(tags) and all(map(known.is_spelled_as_listed, listed)):
            return "tagged"
        report_places(report, describe(path), LOOKS_TAGGED, ["the first lines"])
    return "text"


def _starts_with_reference(line: str) -> bool:
    """Say whether a line has a verse's reference or id, and then a tab."""
    cell, tab, _ = line.partition(TAB)
    written = parse_cells([cell])
    return bool(tab and written and (is_book(written.book) or written.book.isdecimal()))


def _starts_with_header(lines: Sequence[str]) -> bool:
    """Say whether the first line with a tab is a header, or the very first has nothing but names of columns."""
    tabbed = next((line for line in lines if TAB in line.strip()), "")
    named = named_columns(Row(0, tabbed.split(TAB)))
    if names_words_and_tags(named) or (names_text(named) and not re.search(r"[\d.!?]", tabbed)):
        return True
    for first in lines[:1]:
        cells = [cell.strip('"') for cell in re.split(f"[{DELIMITERS}]", first)]
        if DELIMITER_LINE.fullmatch(first) or (len(cells) > 1 and all(map(column_named, cells))):
            return True
    return False


def _trailing_tags(lines: Iterable[str]) -> list[str]:
    """Return what follows the last mark of each token, or the last tab of a line that has one. It may be nothing."""
    plain = [line.strip() for line in lines if not line.startswith("#") and not MARKUP_LINE.fullmatch(line.strip())]
    plain = [_SPACED_PAIR.sub("\\1\t\\2", line) for line in plain]
    tokens = [token for line in plain for token in ([line] if TAB in line else line.split())]
    return [match[1] if (match := _TAG_AT_END.fullmatch(token)) else "" for token in tokens]


def require_codes(parts: Iterable[Labels], known: KnownTags) -> None:
    """Refuse text that starts as tagged text does and goes on as prose, whose letters would be taken for tags."""
    for labels in parts:
        for group in labels.groups:
            tagged = [label for label in group if label.tags]
            if tagged and not any(known.is_code(label.tags) for label in tagged):
                cure = "Add --format tagged if it is one, or --format text if the file is prose."
                raise labels.error(tagged[0], f"'{tagged[0].tags[:40]}' does not look like a tag. {cure}")


def find_header(make_table: Callable[[HeaderTest], Table], known: KnownTags) -> Table:
    """Look for a header of words and tags before any other, since tagged text may have such words as `text`."""
    table = make_table(names_words_and_tags)
    if table.header or has_words(table, known):
        return table
    return make_table(lambda named: names_text(named) or not named.isdisjoint(WORDS))


def has_words(table: Table, known: KnownTags) -> bool:
    """Say whether a table has a word to a row: its header says so, or its last column is surely tags."""
    if table.header:
        return bool(table.columns(*WORDS)) and bool(table.columns(Column.ANSWER, *TAGS) or not text_columns(table))
    rows = [row for row in table.rows if len(row.filled) > 1 and not row.cell(0).startswith("# ")]
    tags = [tag for row in rows if (tag := row.cell(row.filled[-1])) != "_" and column_named(tag) not in TAGS]
    words = [row.cell(row.filled[-2]) for row in rows]
    if not tags or not all(map(known.is_code, tags)):
        return False
    # Speakers with short replies in capitals look the same, but are fewer than their replies.
    return all(map(known.is_listed, tags)) or (len(set(tags)) < len(set(words)) and not is_numbering(words))


def holds_verses(found: VerseTable | None) -> bool:
    """Say whether a table is a Bible."""
    return found is not None and found.is_surely_bible
