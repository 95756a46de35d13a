"""Whatever a user hands back to improve a tagger: review sheets, lexicons, word lists and tagged sentences."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.answers import Answers
from bibletensor.corpus.tag_names import TagNames
from bibletensor.corpus.tagsets import conversion
from bibletensor.corpus.tokeniser import normalise
from bibletensor.errors import UserError
from bibletensor.formats.conllu import COLUMNS
from bibletensor.formats.layouts import Kind, find_layout
from bibletensor.formats.sheets import ANSWER
from bibletensor.formats.tables import OPENING_ROWS, Row, is_workbook, read_rows, read_sheets
from bibletensor.formats.tagged import Sentences, read_tagged
from bibletensor.formats.tsv import unprotect
from bibletensor.runtime.files import describe, read_lines

_WORD_TITLES = ("word", "form", "token")
_TAG_TITLES = ("tag", "upos", "pos", "part of speech", "label")
_EXPORTED_TITLES = {"count", "share", "other tag", "checked", "example"}  # Beside these, `tag` is the model's.
_NO_ANSWER = {"", "_", "-", "–", "—", "?"}
_MOST_PLACED_TAGS = 20  # Only the first bad tag is reported, so not all need their rows found.
_LEAST_REPEATED = 0.1  # Running text repeats at least this share of its words, and a list does not.


class _Columns(NamedTuple):
    """Where a table has its words and its answers."""

    word: int
    tags: int
    start: int  # This is the index of the first row below the header.
    is_sheet: bool  # The answers are headed `answer`, so the rows are never running text.


class _Line(NamedTuple):
    """A word with its tags as they were written. Without a word, it is a gap between sentences."""

    row: int | None
    word: str
    written: str


def answer_key(word: str) -> str:
    """Return the form under which a word is asked about and answered."""
    return normalise(word).lower()


def read_answers(paths: Iterable[Path], tagset: Sequence[str], encoding: str | None = None) -> Answers:
    """Read files of any of these kinds. Sentences add up, and a later file's answer for a word replaces an earlier one.

    A sheet in which nothing has been answered yet gives nothing, and is no error.
    """
    names = TagNames(tagset)
    words: dict[str, tuple[str, ...]] = {}
    sentences: Sentences = []
    for path in paths:
        found = _read_workbook(path, names) if is_workbook(path) else _read_text_file(path, names, encoding)
        words |= found.words
        sentences += found.sentences
    return Answers(words, sentences)


def _read_workbook(path: Path, names: TagNames) -> Answers:
    """Read every page that has a column of answers or, if none has, the first page that has words and tags."""
    pages = list(read_sheets(path).values())
    sheets = [(rows, columns) for rows in pages if (columns := _find_header(rows)) and columns.is_sheet]
    if sheets:
        lines = [line for rows, columns in sheets for line in _table_lines(path, rows, columns, names)]
        return _as_word_list(path, lines, names)
    for rows in pages:
        if columns := _find_header(rows) or _unheaded_columns(rows, names):
            lines = _table_lines(path, rows, columns, names)
            groups = _groups(lines)
            return _as_sentences(path, groups, names) if _is_running_text(groups) else _as_word_list(path, lines, names)
    return _read_tagged_text(path, pages[0] if pages else [], names, encoding=None)


def _read_text_file(path: Path, names: TagNames, encoding: str | None) -> Answers:
    """Read a sheet or a word list from its rows, where a word may have several tags. Anything else is tagged text."""
    rows = read_rows(path, encoding)
    if columns := _find_header(rows) or _unheaded_columns(rows, names):
        lines = _table_lines(path, rows, columns, names)
        if columns.is_sheet or not _is_running_text(_groups(lines)):
            return _as_word_list(path, lines, names)
    return _read_tagged_text(path, rows, names, encoding)


def _read_tagged_text(path: Path, rows: Sequence[Row], names: TagNames, encoding: str | None) -> Answers:
    """Read any layout of tagged text. A table that turns out to have no sentences is a word list."""
    expected = conversion(names.tagset)
    tagged = read_tagged(path, expected=expected, encoding=encoding)
    written = dict.fromkeys(tag for sentence in tagged for _, tag in sentence if tag)
    if not written:
        raise UserError(f"{describe(path)} holds no tags. Give a review sheet, word<TAB>tag lines or tagged sentences.")
    # That reader keeps no line numbers, so a tag that may be refused is looked for again.
    refused = [tag for tag in written if len(names.parse(tag) or ()) != 1]
    places = {tag: _first_row_with(tag, rows) for tag in refused[:_MOST_PLACED_TAGS]}
    groups = [[_Line(places.get(tag or ""), word, tag or "") for word, tag in sentence] for sentence in tagged]
    is_list = all(len(group) == 1 for group in groups)
    if is_list or (not _is_running_text(groups) and _is_table(path, expected, encoding)):
        return _as_word_list(path, chain.from_iterable(groups), names)
    return _as_sentences(path, groups, names)


def _is_table(path: Path, expected: Collection[str], encoding: str | None) -> bool:
    if is_workbook(path):
        return True
    lines = [line for _, line in read_lines(path, encoding=encoding)]
    return find_layout(path, lines, expected, may_be_raw=False).kind is Kind.WORD_TABLE


def _first_row_with(tag: str, rows: Sequence[Row]) -> int | None:
    """Find the first row that has a tag as a cell, or at the end of a token such as `word_TAG`."""
    for row in rows:
        pieces = [*map(str.strip, row.cells), *" ".join(row.cells).split()]
        if any(piece == tag or piece.endswith((f"_{tag}", f"/{tag}")) for piece in pieces):
            return row.number
    return None


def _titles(row: Row) -> list[str]:
    """Read a row as a header: in lower case, in the singular and without a colon."""
    titles = [" ".join(cell.lower().split()).removesuffix(":") for cell in row.cells]
    return [title if title in _TAG_TITLES else title.removesuffix("s") for title in titles]


def _find_header(rows: Sequence[Row]) -> _Columns | None:
    """Find the row that names the columns, below any title. `answer` comes before any other column of tags."""
    for index, row in enumerate(rows[:OPENING_ROWS]):
        titles = _titles(row)
        word = next((title for title in _WORD_TITLES if title in titles), None)
        tags = next((title for title in (ANSWER, *_TAG_TITLES) if title in titles), None)
        if word and tags:
            return _Columns(titles.index(word), titles.index(tags), index + 1, is_sheet=tags == ANSWER)
    return None


def _unheaded_columns(rows: Sequence[Row], names: TagNames) -> _Columns | None:
    """Say that words come first and tags second, if most of the rows that have a second cell have a tag there."""
    pairs = [_unheaded_line(row, names) for row in rows if 0 < len(row.cells) < COLUMNS]
    written = [line.written for line in pairs if line.written not in _NO_ANSWER][:OPENING_ROWS]
    if written and 2 * sum(names.parse(tags) is not None for tags in written) >= len(written):
        return _Columns(word=0, tags=1, start=0, is_sheet=False)
    return None


def _unheaded_line(row: Row, names: TagNames) -> _Line:
    """Read a typed line, which may have a space for its tab, and further tags in further cells."""
    word, _, rest = row.cell(0).partition(" ")
    written = [rest, row.cell(1)]
    if row.cell(0).startswith("#") and not names.parse(row.cell(1)):
        return _Line(row.number, "", "")
    if not names.parse(rest) or (row.cell(1) and not rest.isupper()):
        word = row.cell(0)
        written = [row.cell(1)]
    written += [cell.strip() for cell in row.cells[2:] if cell.strip() in names.tagset]
    return _Line(row.number, unprotect(word), ", ".join(filter(None, written)))


def _table_lines(path: Path, rows: Sequence[Row], columns: _Columns, names: TagNames) -> list[_Line]:
    """Take the word and the answer from each row below the header."""
    if columns.start == 0:
        return [_unheaded_line(row, names) for row in rows]
    header = rows[columns.start - 1]
    titles = _titles(header)
    if not columns.is_sheet and _EXPORTED_TITLES.intersection(titles):
        raise _error(
            path,
            header.number,
            f"there is no column '{ANSWER}', and the tags in '{header.cell(columns.tags)}' may be the model's own. "
            f"Head the column that holds your tags '{ANSWER}'.",
        )
    return [
        _Line(row.number, unprotect(row.cell(columns.word)), unprotect(row.cell(columns.tags)))
        for row in rows[columns.start :]
        if _titles(row) != titles  # Sheets that were pasted together repeat the header.
    ]


def _groups(lines: Sequence[_Line]) -> list[list[_Line]]:
    """Split lines at the gaps between them."""
    return [list(group) for is_filled, group in groupby(lines, lambda line: bool(line.word)) if is_filled]


def _is_mark(word: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in word)


def _is_running_text(groups: Sequence[Sequence[_Line]]) -> bool:
    """Tell sentences from a list of words, which may have gaps too: they end in punctuation, or repeat their words."""
    pairs = [(line.word, line.written) for group in groups for line in group]
    repeats = len(pairs) - len(set(pairs))
    sentences = [group for group in groups if len(group) > 1]
    if any(_is_mark(sentence[-1].word) for sentence in sentences):
        return True
    if len(sentences) > 1:
        return repeats >= _LEAST_REPEATED * len(pairs)
    return bool(sentences) and repeats > 1 and any(_is_mark(word) for word, _ in pairs)


def _as_word_list(path: Path, lines: Iterable[_Line], names: TagNames) -> Answers:
    """Gather each word's tags. A word on several rows of one file gets the tags of them all."""
    words: dict[str, tuple[str, ...]] = {}
    for line in lines:
        if tags := _tags(path, line, names):
            if not line.word:
                raise _error(path, line.row, f"the answer '{line.written}' has no word. Fill it in, or clear the row.")
            key = answer_key(line.word)
            words[key] = tuple(dict.fromkeys([*words.get(key, ()), *tags]))
    return Answers(words, [])


def _as_sentences(path: Path, groups: Iterable[Sequence[_Line]], names: TagNames) -> Answers:
    def tagged_word(line: _Line) -> tuple[str, str | None]:
        tags = _tags(path, line, names)
        if len(tags) > 1:
            problem = f"'{line.written}' stands for {' and '.join(tags)}, but a word in a sentence has one tag."
            raise _error(path, line.row, f"{problem} Choose one, or leave it empty.")
        return normalise(line.word), tags[0] if tags else None

    return Answers({}, [list(map(tagged_word, group)) for group in groups])


def _tags(path: Path, line: _Line, names: TagNames) -> tuple[str, ...]:
    if line.written in _NO_ANSWER and line.written not in names.tagset:
        return ()
    if tags := names.parse(line.written):
        return tags
    problem = f"'{line.written[:60]}', given for '{line.word[:60]}', is not a tag."
    raise _error(path, line.row, f"{problem} Leave it empty, or use one or more of: {' '.join(names.tagset)}")


def _error(path: Path, row: int | None, problem: str) -> UserError:
    place = describe(path) if row is None else f"{describe(path)}, row {row}"
    return UserError(f"{place}: {problem}")
