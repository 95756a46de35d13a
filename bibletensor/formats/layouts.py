"""How a file of text is laid out, told from its first lines."""

import re
from collections.abc import Collection, Sequence
from enum import Enum, auto
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bibletensor.formats.conllu import is_conllu
from bibletensor.formats.tables import Row, find_delimiter, split_rows
from bibletensor.formats.word_tables import find_columns, is_comment, is_header, is_identifier, known_tags, numbers_rows
from bibletensor.runtime.files import format_suffix

OPENING_LINES = 200  # This many lines tell a file's layout.
MOST_WORDS_IN_TAG = 2  # A tag may be written out, as "proper noun" is.
LONGEST_TAG = 24
LEAST_TAGS = 3  # Fewer things that look like tags may be chance.
MOST_SPACED_COLUMNS = 3  # A line with more spaces is no row of a table.
WHITE_SPACE = " "  # As a delimiter, this stands for any run of white space.

MARKUP_LINE = re.compile(r"</?[A-Za-z]\w*(?:\s[^<>]*)?>")  # Some corpora put such a line around each sentence.
_TEXT_TITLE = re.compile(r"(?:text|sentence|utterance|vernacular|transcription|baseline)s?", re.IGNORECASE)


class Kind(Enum):
    """The layouts that text comes in."""

    CONLLU = auto()
    WORD_TABLE = auto()  # It has a word to a row, with a tag or without.
    JOINED_TAGS = auto()  # It has a sentence to a line, of word/TAG or word_TAG.
    SENTENCE_TABLE = auto()  # It has a sentence or more to a row, beside a number, a gloss or a translation.
    TEXT = auto()


class Layout(NamedTuple):
    """A kind of layout, and the character that divides its cells or joins its tags."""

    kind: Kind
    mark: str = ""


def split_table(lines: Sequence[str], delimiter: str) -> list[Row]:
    """Split the lines of a table of words or sentences into rows. A line of markup counts as blank."""
    lines = ["" if "<" in line and MARKUP_LINE.fullmatch(line.strip()) else line for line in lines]
    if delimiter == WHITE_SPACE:
        return [Row(number, line.split()) for number, line in enumerate(lines, 1)]
    rows = split_rows(lines, delimiter, looks_like_row=lambda cells: len(cells) > 1)
    if delimiter == "\t":  # People line columns up with several tabs.
        return list(map(_without_gaps, rows)) if _is_lined_up(rows) else rows
    # A comma that is itself the word is seldom typed in quotation marks.
    return [Row(row.number, [delimiter, *row.cells[2:]]) if _starts_with_delimiter(row) else row for row in rows]


def _is_lined_up(rows: Sequence[Row]) -> bool:
    """Say whether the rows have two filled cells at most, with empty cells between them in some."""
    wide = [row for row in rows if len(row.cells) > 2]
    has_gaps = any(row.cell(0) and not row.cell(1) for row in wide)
    return has_gaps and all(len(_without_gaps(row).cells) <= 2 for row in wide)


def _without_gaps(row: Row) -> Row:
    return Row(row.number, [row.cells[0], *filter(str.strip, row.cells[1:])])


def _starts_with_delimiter(row: Row) -> bool:
    return not row.cell(0) and not row.cell(1) and row.cell(2).replace(".", "x").isalpha()


def _looks_like_tag(cell: str, word: str, known: Collection[str]) -> bool:
    is_code = cell.isupper() and cell.isascii() and " " not in cell and len(cell) <= LONGEST_TAG
    return (cell.upper() in known and cell != "x") or (is_code and not word.isupper())


def _mostly_longer(rows: Sequence[Row], column: int, words: int) -> bool:
    """Say whether most of the filled cells of a column have more than this many words."""
    lengths = [len(row.cell(column).split()) for row in rows if row.cell(column) and not row.cell(0).startswith("#")]
    return 2 * sum(length > words for length in lengths) > len(lengths)


def holds_words(rows: Sequence[Row], expected: Collection[str] | None) -> bool:
    """Say whether a table has a word to a row, and not a sentence, which may stand after a number or a speaker."""
    columns = find_columns(rows, expected)
    body = [row for row in rows[columns.first_row :] if not row.is_blank]
    known = known_tags(expected)
    if 2 * sum(row.cell(columns.tag).upper() in known for row in body) > len(body):
        return True  # Some languages have spaces in most of their words.
    return not (_mostly_longer(body, columns.word, 1) or _mostly_longer(body, columns.tag, MOST_WORDS_IN_TAG))


def _holds_tags(rows: Sequence[Row], expected: Collection[str] | None, needs_proof: bool) -> bool:
    """Say whether a table of words has a header that names tags, or tags in most of its rows.

    Spaces and commas also divide raw text, where "det" and "OK" are words. So with `needs_proof`, there must be
    standard tags in capitals, or else several different tags that are standard or that recur.
    """
    columns = find_columns(rows, expected)
    known = known_tags(expected)
    body = [row for row in rows[columns.first_row :] if not row.is_blank and not is_comment(row, known)]
    tags = [tag for row in body if _looks_like_tag(tag := row.cell(columns.tag), row.cell(columns.word), known)]
    is_varied = len(tags) >= LEAST_TAGS and len(set(tags)) > 1
    is_varied = is_varied and (len(set(tags)) < len(tags) or all(tag.upper() in known for tag in tags))
    if needs_proof and not is_varied and known.isdisjoint(tag for tag in tags if len(tag) > 1):
        return False
    is_headed = columns.first_row > 0 and is_header(rows[columns.first_row - 1].cells)
    return (2 * len(tags) > len(body) or (is_headed and bool(tags))) and holds_words(rows, expected)


def _joining_mark(lines: Sequence[str], known: Collection[str], may_be_raw: bool) -> str | None:
    """Return the mark that joins a tag to most tokens. A word or two of raw text, such as and/or, is not enough."""
    tokens = [token for line in lines for token in line.split()]
    marks = "_/|" if len(tokens) > len(lines) else "_/"  # With one token to a line, a bar divides columns.
    for mark in sorted(marks, key=lambda mark: -sum(mark in token[1:-1] for token in tokens)):
        tags = [token.rpartition(mark)[2] for token in tokens if mark in token[1:-1] and "://" not in token]
        if mark == "|":  # Then it must not divide the columns of a table of sentences.
            tags = [tag for tag in tags if _looks_like_tag(tag, "", known)]
        if may_be_raw:
            tags = [tag for tag in tags if not tag.isdigit()]
            if len(tags) < LEAST_TAGS and not all(_looks_like_tag(tag, "", known) for tag in tags):
                continue
        if 2 * len(tags) > len(tokens):
            return mark
    return None


def find_layout(path: Path, lines: Sequence[str], expected: Collection[str] | None, may_be_raw: bool) -> Layout:
    """Tell a file's layout from its first lines. Where it may be raw text, tags must look like tags."""
    opening = list(
        islice((line for line in lines if line.strip() and not MARKUP_LINE.fullmatch(line.strip())), OPENING_LINES)
    )
    if is_conllu(path, opening):
        return Layout(Kind.CONLLU)
    filled = [line.strip() for line in opening if not line.lstrip().startswith("# ")]
    if not filled:
        return Layout(Kind.TEXT)
    if mark := _joining_mark(filled, known_tags(expected), may_be_raw):
        return Layout(Kind.JOINED_TAGS, mark)

    tabbed = sum("\t" in line for line in filled)
    is_named_table = format_suffix(path) in (".csv", ".tsv")
    delimiter = find_delimiter(opening)
    rows = split_table(opening, delimiter)
    if _holds_tags(rows, expected, needs_proof=may_be_raw and delimiter != "\t"):
        return Layout(Kind.WORD_TABLE, delimiter)
    is_narrow = all(len(line.split()) <= MOST_SPACED_COLUMNS for line in filled[1:] or filled)
    if is_narrow and _holds_tags(split_table(opening, WHITE_SPACE), expected, needs_proof=may_be_raw):
        return Layout(Kind.WORD_TABLE, WHITE_SPACE)
    is_table = 2 * tabbed > len(filled) or (is_named_table and 2 * sum(len(row.cells) > 1 for row in rows) > len(rows))
    if is_table and (len(filled) > 1 or is_named_table or not may_be_raw or is_identifier(rows[-1].cell(0))):
        return Layout(Kind.WORD_TABLE if holds_words(rows, expected) else Kind.SENTENCE_TABLE, delimiter)
    is_partly_tagged = tabbed > 1 or (tabbed == 1 and not may_be_raw)
    if is_partly_tagged and holds_words(split_table(opening, "\t"), expected):
        return Layout(Kind.WORD_TABLE, "\t")
    if not may_be_raw and all(len(line.split()) <= 2 for line in filled):
        return Layout(Kind.WORD_TABLE, WHITE_SPACE)
    return Layout(Kind.TEXT)


class TextColumn(NamedTuple):
    """Where a table of sentences has its text."""

    column: int
    header_line: int  # This is 0 for a table without a header.


def find_text_column(rows: Sequence[Row]) -> TextColumn:
    """Find the column headed as the text or, without one, the first that holds more than numbers and labels."""
    filled = [row for row in rows if not row.is_blank and not row.cell(0).startswith("# ")][:OPENING_LINES]
    if not filled:
        return TextColumn(0, 0)
    first = filled[0]
    for column in range(len(first.cells)):
        if _TEXT_TITLE.fullmatch(first.cell(column)):
            return TextColumn(column, first.number)
    columns = range(max(len(row.cells) for row in filled))
    worded = [column for column in columns if not numbers_rows(filled, column)] or [0]
    lengths = {column: sum(len(row.cell(column)) for row in filled) for column in worded}
    column = next(column for column in worded if 4 * lengths[column] >= max(lengths.values()))
    is_headed = column > 0 and 0 not in worded and bool(first.cell(0)) and not is_identifier(first.cell(0))
    return TextColumn(column, first.number if is_headed else 0)
