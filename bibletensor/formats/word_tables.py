"""Tables with a word to a row and a column of tags, with the titles, comments and further columns that people add."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.tagsets import UD_TO_UNIVERSAL
from bibletensor.formats.tables import Row
from bibletensor.runtime.files import error_at

TaggedWords = list[tuple[str, str | None]]  # A word without a tag has None.

HEADER_ROWS = 6  # A header is among this many first rows that are not blank.
SAMPLED_ROWS = 2000  # This many rows tell which column is which.
NO_TAG_MARKS = ("", "_")
SHORTEST_TITLE = 3
TYPO_LIKENESS = 0.7  # A cell that is this much like a tag, by difflib's ratio, is a mistyped one.

_WORD_TITLE = re.compile(r"(?:word|token|(?:word ?)?form|surface|entry|headword)s?", re.IGNORECASE)
_TAG_TITLE = re.compile(
    r"(?:(?:gold|universal)[ _-]?)?(?:[ux]?pos(?:[ _-]?tag)?|tag|label|parts?[ _-]of[ _-]speech|(?:word[ _-]?)?class"
    r"|category)s?",
    re.IGNORECASE,
)
# This is a row's number or a verse's reference, such as 12, s3, 1.4 or MRK 1:2.
_IDENTIFIER = re.compile(r"(?:\d?[^\W\d_]{1,12}[ ._#-]?)?\(?\d+(?:[-.:_]\d+)*[a-z]?[.):]?")
_RANGE = re.compile(r"\d+-\d+")


class Columns(NamedTuple):
    """Where a table keeps what."""

    word: int
    tag: int
    identifier: int | None  # This column numbers the words or the sentences.
    first_row: int  # This is the index of the first row after any titles and header.


def is_identifier(cell: str) -> bool:
    """Say whether a cell looks like a row's number or a verse's reference."""
    return bool(_IDENTIFIER.fullmatch(cell))


def numbers_rows(rows: Sequence[Row], column: int) -> bool:
    """Say whether a column holds only numbers or references, but perhaps for a title."""
    cells = [cell for row in rows if (cell := row.cell(column))]
    return all(map(is_identifier, cells[1:] if len(cells) > 2 else cells))


def is_header(cells: Sequence[str]) -> bool:
    """Say whether a row titles a column of tags, and is no word with a tag such as the Penn Treebank's POS."""
    titles = [cell.strip() for cell in cells if _TAG_TITLE.fullmatch(cell.strip())]
    others = [cell.strip() for cell in cells if cell.strip() and cell.strip() not in titles]
    is_word_first = bool(_WORD_TITLE.fullmatch(others[0])) if others else False
    starts_with_title = bool(titles) and cells[0].strip() in titles
    return bool(titles and others) and others[0][0] not in "'’" and (is_word_first or not starts_with_title)


def known_tags(expected: Collection[str] | None) -> set[str]:
    """Return the expected tags and the standard ones, in capitals. Marks are left out, since they are words too."""
    return {tag.upper() for tag in (*UD_TO_UNIVERSAL, *(expected or ())) if any(map(str.isalnum, tag))}


def is_comment(row: Row, known: Collection[str]) -> bool:
    """Say whether a row is a comment, and not the word `#` or a hashtag with its tag."""
    if not row.cell(0).startswith("#"):
        return False
    cells = [cell.strip() for cell in row.cells if cell.strip()]
    if len(cells) == 1 or " " in cells[0]:
        return True
    return not any(cell.upper() in known or cell.isupper() or cell in ("#", "_", ".") for cell in cells[1:])


def _tag_column(body: Sequence[Row], known: Collection[str]) -> int:
    """Choose the column with most known tags. Failing any, it is the filled column with the fewest distinct cells."""
    width = max(len(row.cells) for row in body)
    columns = [[cell for row in body if (cell := row.cell(column))] for column in range(max(width, 2))]
    known_counts = [sum(cell.upper() in known for cell in cells) for cells in columns]
    best = max(range(len(columns)), key=lambda column: (known_counts[column], column == 1))
    if known_counts[best] and 2 * known_counts[best] >= len(columns[best]):
        return best
    first_word = 1 if len(columns) > 2 and numbers_rows(body, 0) else 0
    filled = [column for column in range(first_word + 1, len(columns)) if 2 * len(columns[column]) >= len(body)]
    return min(filled, key=lambda column: len(set(columns[column])), default=first_word + 1)


def _is_unnamed_header(body: Sequence[Row], tag: int, known: Collection[str]) -> bool:
    """Say whether the first row is a header in some other language, and not a word with a mistyped tag."""
    title, *tags = (row.cell(tag) for row in body)
    tags = [cell for cell in tags if cell not in NO_TAG_MARKS and any(map(str.isalpha, cell))]
    if not tags or len(title) < SHORTEST_TITLE or title in tags:
        return False
    has_remark = title.split()[0] in known  # A tag may have a remark after it, as in "DET (I think)".
    if has_remark or get_close_matches(title.upper(), known, cutoff=TYPO_LIKENESS):
        return False
    return not title.isupper() and all(cell.isupper() or cell.upper() in known for cell in tags)


def find_columns(rows: Sequence[Row], expected: Collection[str] | None) -> Columns:
    """Find the words and the tags of a table, by its header or by what its cells hold."""
    known = known_tags(expected)
    filled = list(islice((index for index, row in enumerate(rows) if not row.is_blank), SAMPLED_ROWS))
    header = None
    for index in filled[:HEADER_ROWS]:
        if any(cell.strip().upper() in known for cell in rows[index].cells[1:]):
            break
        if is_header(rows[index].cells):
            header = index
            break
    first_row = 0 if header is None else header + 1
    titles = [] if header is None else [cell.strip() for cell in rows[header].cells]
    places = [index for index in filled if index >= first_row and not is_comment(rows[index], known)]
    body = [rows[index] for index in places]
    if not body:
        return Columns(0, 1, None, len(rows))

    tag = _tag_column(body, known)
    titled = [column for column, title in enumerate(titles) if _TAG_TITLE.fullmatch(title)]
    if titled and tag not in titled:
        tag = titled[0]
    if header is None and _is_unnamed_header(body, tag, known):
        first_row = places[0] + 1
        body = body[1:]

    others = [column for column in range(max(len(row.cells) for row in body)) if column != tag]
    others = [column for column in others if any(row.cell(column) for row in body)] or [0 if tag else 1]
    numbered = [column for column in others if numbers_rows(body, column)]
    titled = [column for column, title in enumerate(titles) if _WORD_TITLE.fullmatch(title) and column not in numbered]
    word = next((column for column in titled + others if column not in numbered), others[-1])
    identifier = next((column for column in numbered if column < word), None)
    return Columns(word, tag, identifier, first_row)


def _names_sentences(identifiers: Sequence[str], rows: Sequence[Row]) -> bool:
    """Say whether a column numbers the sentences and not the words, so that it mostly stays the same or is empty."""
    filled = [identifier for identifier, row in zip(identifiers, rows, strict=True) if not row.is_blank]
    return 2 * sum(second in ("", first) for first, second in pairwise(filled)) >= len(filled)


def _starts_sentence(identifier: str, previous: str, names_sentences: bool) -> bool:
    if names_sentences:
        return identifier != previous
    return identifier.isdecimal() and previous.isdecimal() and int(identifier) <= int(previous)


def read_word_table(path: Path, rows: Sequence[Row], expected: Collection[str] | None) -> Iterator[TaggedWords]:
    """Read sentences from a table. A blank row ends one, and so does a new sentence number or a word number of 1."""
    known = known_tags(expected)
    columns = find_columns(rows, expected)
    header = rows[columns.first_row - 1].cells if columns.first_row else None
    body = [row for row in rows[columns.first_row :] if row.cells != header and not is_comment(row, known)]
    numbered = columns.identifier is not None
    identifiers = [row.cell(columns.identifier or 0) if numbered else "" for row in body]
    names_sentences = numbered and _names_sentences(identifiers, body)

    sentence: TaggedWords = []
    previous = ""
    for identifier, row in zip(identifiers, body, strict=True):
        word = row.cell(columns.word)
        cell = row.cell(columns.tag)
        tag = None if cell in NO_TAG_MARKS else cell
        is_break = _starts_sentence(identifier, previous, names_sentences) if identifier else not word and row.is_blank
        if sentence and is_break:
            yield sentence
            sentence = []
        previous = identifier or previous
        is_multiword_token = not (tag or names_sentences) and _RANGE.fullmatch(identifier)
        if word and not is_multiword_token:
            sentence.append((word, tag))
        elif tag:
            raise error_at(path, row.number, f"the tag '{tag}' has no word. Fill it in, or delete the row.")
    if sentence:
        yield sentence
