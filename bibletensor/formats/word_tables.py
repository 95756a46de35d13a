"""Tables with a word to a row: review sheets, word lists, dictionaries and tagged text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

from bibletensor.errors import UserError
from bibletensor.formats.headers import Column, column_named
from bibletensor.formats.labels import NO_TAG_MARK, Arrangement, KnownTags, Label, Labels, Purpose
from bibletensor.formats.rows import TAB, WHITE_SPACE, Row, is_comment
from bibletensor.formats.tables import Report, Table
from bibletensor.formats.tsv import unprotect

WORDS = (Column.WORD, Column.TOKEN, Column.HEADWORD)
TAGS = (Column.TAG, Column.UPOS, Column.XPOS)
MARKUP_LINE = re.compile(r"</?[A-Za-z]\w*(?:\s[^<>]*)?>")  # Some corpora put such a line around each sentence.

# This is a row's number or a verse's reference, such as 12, s3, 1.4 or MRK 1:2.
_IDENTIFIER = re.compile(r"(?:\d?[^\W\d_]{1,12}[ ._#-]?)?\(?\d+(?:[-.:_]\d+)*[a-z]?[.):]?")
_RANGE = re.compile(r"\d+-\d+")
_UNEXPECTED = (None, Column.TEXT, Column.SENTENCE)  # The name of any other column accounts for its not being read.


class _Columns(NamedTuple):
    """Where a table keeps what."""

    word: int
    tags: int | None
    numbers: int | None  # This column numbers the sentences, or the words of each.
    is_protected: bool = True  # It may come from a sheet of ours, in which `'=ka` stands for `=ka`.


def names_words_and_tags(named: set[Column]) -> bool:
    """Say whether a header names a column of words and one of tags."""
    return not named.isdisjoint(WORDS) and not named.isdisjoint((Column.ANSWER, *TAGS))


def is_numbering(cells: Sequence[str]) -> bool:
    """Say whether a column's filled cells are all numbers or references."""
    return bool(cells) and all(map(_IDENTIFIER.fullmatch, cells))


def read_word_table(table: Table, known: KnownTags, report: Report, purpose: Purpose) -> list[Labels]:
    """Read a table's words. A review sheet gives its list of words, and then any sentences that it has."""
    table = _without_comments(table)
    if table.header is None:
        table, columns = _unheaded(table, known, purpose)
    else:
        columns = _headed_columns(table, known, purpose)
        for row in table.rows:
            table.require_width(row)
        by_name = [column for column in range(table.width) if table.kind(column) not in _UNEXPECTED]
        table.report_unread(report, {*by_name, columns.word, columns.tags, columns.numbers})

    if table.columns(Column.ANSWER) and table.kind(columns.word) is not Column.TOKEN:
        return _sheet_labels(table, columns)
    groups = list(_groups(table, columns))
    is_text = table.kind(columns.word) is Column.TOKEN or (columns.numbers is not None and len(groups) > 1)
    arrangement = Arrangement.SENTENCES if is_text else Arrangement.UNSTATED
    return [Labels(table.name, groups, arrangement, lacks_header=table.header is None)]


def _without_comments(table: Table) -> Table:
    """Drop the comments, which are not a word such as `#` with its tag, and make a line of markup blank."""
    rows = []
    has_tags = table.width > 1
    for row in table.rows:
        first = row.cell(0)
        if first and not first.startswith(("<", "#")):
            rows.append(row)
        elif first.startswith("<") and MARKUP_LINE.fullmatch(" ".join(row.cells).strip()):
            rows.append(Row(row.number, []))
        elif table.delimiter in ",;" and row.filled == [2] and len(row.cells) == 3 and _is_narrow(table):
            rows.append(Row(row.number, [table.delimiter, row.cells[2]]))  # The word is a comma, typed bare.
        elif not (is_comment(first) and has_tags and _is_remark(row, table.delimiter)):
            rows.append(row)
    return replace(table, rows=rows)


def _is_narrow(table: Table) -> bool:
    return table.header is None or len(table.header.cells) == 2


def _is_remark(row: Row, delimiter: str) -> bool:
    if delimiter == WHITE_SPACE:
        return len(row.cells) != 2 or not row.cell(1).isupper()
    return " " in row.cell(0) or len(row.cells) == 1


def _holds_tags(cells: Sequence[str], known: KnownTags) -> bool:
    return 2 * sum(map(known.is_answer, cells)) > len(cells)


def _headed_columns(table: Table, known: KnownTags, purpose: Purpose) -> _Columns:
    named = table.columns(Column.WORD, Column.TOKEN) or table.columns(Column.HEADWORD)
    unnumbered = [column for column in named if not is_numbering(table.cells(column))]
    word = table.choose(unnumbered or named, "word", "words")
    tags = _tag_column(table, word, known, purpose)
    if tags is not None and table.kind(tags) in TAGS and purpose is not Purpose.ANY:
        _require_no_export(table, tags, purpose)
    before = [column for column in range(word) if table.kind(column) is not Column.EXPORTED and column != tags]
    numberings = (column for column in table.columns(Column.SENTENCE) + before if is_numbering(table.cells(column)))
    return _Columns(word, tags, next(numberings, None))


def _require_no_export(table: Table, tags: int, purpose: Purpose) -> None:
    """Refuse the tags of a table that looks like one of our own, without its column of answers."""
    if table.header and (exported := table.columns(Column.EXPORTED)):
        problem = f"there is no column 'answer', and the tags in {table.label(tags)} may be the model's own."
        cure = f"If they are a person's, head {', '.join(map(table.label, exported))} 'notes'."
        if purpose is Purpose.ANSWERS:
            cure = "Head the column that holds your tags 'answer'."
        raise table.error(table.header, f"{problem} {cure}")


def _tag_column(table: Table, word: int, known: KnownTags, purpose: Purpose) -> int | None:
    """Take the column headed `answer`, or else the one headed as tags. No other may hold tags that would be lost."""
    named = table.columns(Column.ANSWER) or table.columns(*TAGS)
    kinds = {table.kind(column): column for column in named}
    if len(named) == 2 and kinds.keys() == {Column.UPOS, Column.XPOS}:
        takes_xpos = known.takes_xpos(table.cells(kinds[Column.UPOS]), table.cells(kinds[Column.XPOS]))
        named = [kinds[Column.XPOS if takes_xpos else Column.UPOS]]
    elif len(named) > 1:  # A column such as `class` may hold something else.
        is_sheet = Column.ANSWER in kinds
        named = [column for column in named if is_sheet or _holds_tags(table.cells(column), known)] or named
    accounted = {word, table.titled("tag"), *named}  # Beside `answer`, the column `tag` is the model's.
    others = [column for column in range(table.width) if column not in accounted]
    unknown = {column: table.cells(column) for column in others if table.kind(column) in (None, Column.TAG)}
    rivals = [column for column, cells in unknown.items() if _holds_tags(cells, known) and not is_numbering(cells)]
    if named and len(named + rivals) > 1:
        raise table.several(sorted(named + rivals), purpose.title, "tags")
    return named[0] if named else None


def _unheaded(table: Table, known: KnownTags, purpose: Purpose) -> tuple[Table, _Columns]:
    """Bring a table with no header to a word and its tags, perhaps after a number. Any more is ambiguous."""
    rows = [_mended(row, table.delimiter, known) for row in table.rows]
    table = replace(table, rows=rows)
    used = [column for column in range(table.width) if any(row.cell(column) for row in rows)] or [0]
    numbers = used.pop(0) if len(used) > 2 and is_numbering(table.cells(used[0])) else None
    word, *further = used
    plain = []
    for row in rows:
        tags = [cell for column in further if (cell := row.cell(column))]  # People line tags up with several tabs.
        if len(tags) > 1:
            problem = f"and row {row.number} has more than a word and its tag"
            if table.delimiter == WHITE_SPACE:
                raise UserError(f"{table.name} has no tags, {problem}. Give CoNLL-U, word<TAB>tag lines or word/TAG.")
            raise table.needs_header(("word", purpose.title), problem)
        plain.append(Row(row.number, ["" if numbers is None else row.cell(numbers), row.cell(word), *tags]))
    table = replace(table, rows=plain)
    columns = _Columns(word=1, tags=2, numbers=None if numbers is None else 0, is_protected=purpose is Purpose.ANSWERS)
    second = table.cells(2)
    if second and not _holds_tags(second, known) and all(map(known.is_listed, table.cells(1))):
        return table, columns._replace(word=2, tags=1)
    return _without_title(table, known, purpose), columns


def _mended(row: Row, delimiter: str, known: KnownTags) -> Row:
    """Part a word from tags that were typed after a space, as in `dat PRON, SCONJ`, whatever the other rows have."""
    if len(row.cells) == 2 and " " not in row.cells[0]:
        return row
    if delimiter == WHITE_SPACE or len(row.cells) == 1 or (delimiter != TAB and row.cells[1:2] != [row.cell(1)]):
        word, _, rest = delimiter.join(row.cells).strip().partition(" ")
        if known.is_answer(rest) and delimiter not in word[1:]:
            return Row(row.number, [word, rest])
    return row


def _without_title(table: Table, known: KnownTags, purpose: Purpose) -> Table:
    """Drop a header that names only the tags, as `Wolof<TAB>POS` does. Refuse a first row that may be one."""
    first, *others = [row for row in table.rows if row.cell(2)] or [Row(0, [])]
    tag = first.cell(2)
    tags = {row.cell(2) for row in others}
    if not tags or tag in tags or known.is_listed(tag):
        return table
    if column_named(tag) in (Column.ANSWER, *TAGS):
        return replace(table, rows=[row for row in table.rows if row is not first])
    if not known.is_answer(tag) and all(map(known.is_code, tags - {NO_TAG_MARK})):
        raise table.needs_header(("word", purpose.title), f"and '{tag[:40]}' in row {first.number} is not a tag")
    return table


def _label(table: Table, row: Row, columns: _Columns) -> Label:
    tags = "" if columns.tags is None else unprotect(table.value(row, columns.tags))
    tags = "" if tags == NO_TAG_MARK else tags
    word = table.value(row, columns.word) if tags else row.cell(columns.word)
    if columns.is_protected:
        word = unprotect(word)
    if tags and not word:
        raise table.error(row, f"the tag '{tags}' has no word. Fill it in, or delete the row.")
    return Label(row.number, " ".join(word.split()), tags)


def _groups(table: Table, columns: _Columns) -> Iterator[list[Label]]:
    """Part the words at blank rows, at each new number of a sentence, and where the words' own numbers start again."""
    numbers = ["" if columns.numbers is None else row.cell(columns.numbers) for row in table.rows]
    of_words = [number for number, row in zip(numbers, table.rows, strict=True) if not row.is_blank]
    numbers_sentences = 2 * sum(second in ("", first) for first, second in pairwise(of_words)) >= len(of_words)
    if columns.numbers is not None and table.kind(columns.numbers) is Column.SENTENCE:
        numbers_sentences = True

    group: list[Label] = []
    previous = ""
    for number, row in zip(numbers, table.rows, strict=True):
        if number and numbers_sentences:
            is_break = number != previous
        elif number:
            is_break = number.isdecimal() and previous.isdecimal() and int(number) <= int(previous)
        else:
            is_break = row.is_blank
        if group and is_break:
            yield group
            group = []
        previous = number or previous
        label = _label(table, row, columns)
        is_multiword_token = not (label.tags or numbers_sentences) and _RANGE.fullmatch(number)
        if label.word and not is_multiword_token:
            group.append(label)
    if group:
        yield group


def _sheet_labels(table: Table, columns: _Columns) -> list[Labels]:
    """Read a sheet whose rows may be in any order. A row with the number of a sentence is one of that one's words."""
    is_numbered = columns.numbers is not None and table.kind(columns.numbers) is Column.SENTENCE
    position = next(iter(table.columns(Column.POSITION)), None)

    def sentence_of(row: Row) -> str:
        return row.cell(columns.numbers or 0) if is_numbered else ""

    def place_of(row: Row) -> tuple[int, str, int]:
        written = str(row.number) if position is None else row.cell(position)
        if not written.isdecimal():
            raise table.error(row, f"a word of sentence {sentence_of(row)} has no position. Fill it in.")
        return len(sentence_of(row)), sentence_of(row), int(written)

    rows = [row for row in table.rows if _label(table, row, columns).word]
    words = [[_label(table, row, columns)] for row in rows if not sentence_of(row)]
    in_order = sorted(filter(sentence_of, rows), key=place_of)
    sentences = [[_label(table, row, columns) for row in group] for _, group in groupby(in_order, sentence_of)]
    parts = (Labels(table.name, words, Arrangement.LIST), Labels(table.name, sentences, Arrangement.SENTENCES))
    return [part for part in parts if part.groups]
