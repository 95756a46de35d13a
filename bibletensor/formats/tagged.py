"""A file that is given for its tags: CoNLL-U, a table with a word to a row, or lines of `word/TAG` tokens."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from bibletensor.corpus.characters import normalise
from bibletensor.corpus.tagsets import UD_TO_UNIVERSAL
from bibletensor.corpus.text import TaggedText
from bibletensor.errors import UserError
from bibletensor.formats.conllu import FORM, UPOS, XPOS, Sentence, is_conllu, read_conllu
from bibletensor.formats.headers import Column
from bibletensor.formats.labels import NO_TAG_MARK, Arrangement, KnownTags, Label, Labels, Purpose, TagColumn
from bibletensor.formats.rows import DELIMITERS, TAB, WHITE_SPACE, is_workbook
from bibletensor.formats.tables import (
    HeaderTest,
    Report,
    Table,
    keep_headed,
    opening_lines,
    print_problem,
    read_tables,
    report_places,
    table_of_lines,
)
from bibletensor.formats.word_tables import MARKUP_LINE, names_words_and_tags, read_word_table
from bibletensor.runtime.files import describe, format_suffix, read_lines

Sentences = list[list[tuple[str, str | None]]]  # A word without a tag has None.

_JOINED = re.compile(r"(?P<word>.+)(?P<mark>[_/|])(?P<tag>[^_/|]+)")


def read_parts(
    path: Path, known: KnownTags, encoding: str | None, is_header: HeaderTest = names_words_and_tags
) -> Sequence[Labels | Table]:
    """Read a file's tables, or else its sentences."""
    if is_workbook(path):
        return read_tables(path, is_header)
    return [part_of_lines(path, [line for _, line in read_lines(path, encoding=encoding)], known, is_header)]


def part_of_lines(
    path: Path, lines: Sequence[str], known: KnownTags, is_header: HeaderTest = names_words_and_tags
) -> Labels | Table:
    """Read lines as CoNLL-U if they start as that does, as joined tokens if they have those, and else as a table."""
    if not any(map(str.strip, lines)):
        raise UserError(f"{describe(path)} is empty. Give a file with some text.")
    if is_conllu(path, lines):
        return conllu_labels(path, list(read_conllu(path, enumerate(lines, 1))), known)
    lines = ["" if "<" in line and MARKUP_LINE.fullmatch(line.strip()) else line for line in lines]
    table = table_of_lines(path, lines, is_header, DELIMITERS + WHITE_SPACE)
    if table.header or table.delimiter == TAB or format_suffix(path) == ".csv":
        return table
    numbered = [(number, line.split()) for number, line in enumerate(lines, 1) if not line.startswith("# ")]
    mark = joining_mark(opening_lines(" ".join(tokens) for _, tokens in numbered), known)
    return _joined_labels(path, numbered, mark) if mark else table


def joining_mark(lines: Iterable[str], known: KnownTags) -> str | None:
    """Return the mark that joins tags to the tokens: to most of them or, where few are tagged, a known tag to some."""
    tokens = [token for line in lines for token in line.split()]
    # In a table's `dat PRON/SCONJ` or `dat,PRON/SCONJ`, the mark stands between two tags.
    matches = [match for match in map(_JOINED.fullmatch, tokens) if match and not _ends_in_tag(match["word"], known)]
    if 2 * len(matches) <= len(tokens):
        matches = [match for match in matches if known.is_listed(match["tag"])]
    return Counter(match["mark"] for match in matches).most_common(1)[0][0] if matches else None


def _ends_in_tag(text: str, known: KnownTags) -> bool:
    last = re.split("[,;/|]", text)[-1]
    return last.isupper() and known.is_listed(last)


def _joined_labels(path: Path, lines: Sequence[tuple[int, list[str]]], mark: str) -> Labels:
    """Read a sentence from each line. Where each has one token, blank lines part them as they do in a table."""

    def label(number: int, token: str) -> Label:
        word, _, tag = token.rpartition(mark)
        return Label(number, word, tag) if word else Label(number, token, "")

    groups = [[label(number, token) for token in tokens] for number, tokens in lines]
    if any(len(group) > 1 for group in groups):
        return Labels(describe(path), list(filter(None, groups)), Arrangement.SENTENCES)
    runs = [[group[0] for group in run] for is_filled, run in groupby(groups, bool) if is_filled]
    return Labels(describe(path), runs, Arrangement.UNSTATED)


def conllu_labels(path: Path, sentences: Sequence[Sentence], known: KnownTags) -> Labels:
    """Take the words of CoNLL-U, with the tags of UPOS or XPOS."""
    rows = [row for sentence in sentences for row in sentence.words]
    column = XPOS if known.takes_xpos([row[UPOS] for row in rows], [row[XPOS] for row in rows]) else UPOS

    def label(number: int, row: list[str]) -> Label:
        tag = row[column].strip()
        return Label(number, row[FORM].strip(), "" if tag == NO_TAG_MARK else tag)

    groups = [list(map(label, sentence.line_numbers, sentence.words)) for sentence in sentences]
    return Labels(describe(path), groups, Arrangement.SENTENCES)


def labels_of(parts: Sequence[Labels | Table], known: KnownTags, report: Report, purpose: Purpose) -> list[Labels]:
    """Read the words of a file's parts. Of a workbook, take the sheets with answers, or else those with a header."""
    tables = [part for part in parts if isinstance(part, Table) and not is_guide(part)]
    tables = keep_headed(tables, lambda table: table.columns(Column.ANSWER), report)
    tables = keep_headed(tables, lambda table: table.header, report)
    of_tables = [labels for table in tables for labels in read_word_table(table, known, report, purpose)]
    return [part for part in parts if isinstance(part, Labels)] + of_tables


def is_guide(table: Table) -> bool:
    """Say whether this is the page of our own workbook that explains the tags."""
    header = table.header or next(iter(table.rows), None)
    return header is not None and "what it is" in header.cells


def usual_spellings(tags: Collection[str], expected: Collection[str] | None = None) -> dict[str, str]:
    """Spell each tag as the expected tag that it is in another case.

    With none expected, tags are put in capitals if that makes all of them standard ones.
    """
    if expected is None:
        expected = UD_TO_UNIVERSAL if all(tag.upper() in UD_TO_UNIVERSAL for tag in tags) else ()
    by_capitals = {tag.upper(): tag for tag in expected}
    return {tag: tag if tag in expected else by_capitals.get(tag.upper(), tag) for tag in tags}


def respelled(sentences: Sentences, expected: Collection[str] | None) -> Sentences:
    """Give the sentences' tags their usual spellings."""
    spellings = usual_spellings({tag for sentence in sentences for _, tag in sentence if tag}, expected)
    if all(tag == spelling for tag, spelling in spellings.items()):
        return sentences
    return [[(word, tag and spellings[tag]) for word, tag in sentence] for sentence in sentences]


def as_sentences(parts: Iterable[Labels], expected: Collection[str] | None) -> Sentences:
    """Return (word, tag) pairs. A tag that is not expected is kept as it is."""
    groups = (group for labels in parts for group in labels.groups)
    return respelled([[(label.word, label.tags or None) for label in group] for group in groups], expected)


def read_tagged(
    path: Path,
    *,
    expected: Collection[str] | None = None,
    column: TagColumn = TagColumn.FITTING,
    encoding: str | None = None,
    report: Report = print_problem,
) -> Sentences:
    """Read tagged running text. The words of a review sheet or of a list of answers are no such text."""
    known = KnownTags(expected, column)
    parts = labels_of(read_parts(path, known, encoding), known, report, Purpose.GOLD)
    running = [labels for labels in parts if labels.arrangement is not Arrangement.LIST]
    if parts and not running:
        raise UserError(
            f"{describe(path)} lists answers for words, and is not tagged text. Give it as a dictionary (evaluate "
            "--dictionary, or bhmm lexicon=). If its rows are the words of sentences, head their column 'token'."
        )
    for labels in parts:
        if labels.arrangement is Arrangement.LIST:
            rows = [f"row {group[0].row}" for group in labels.groups if group[0].tags]
            report_places(report, labels.name, "answers for words outside any sentence, which are not read", rows)
    return as_sentences(running, expected)


def as_tagged(sentences: Sentences, tagset: Sequence[str]) -> TaggedText:
    """Turn sentences into tensors, with their words normalised."""
    tagged = TaggedText.from_sentences(sentences, tagset)
    return replace(tagged, text=tagged.text.map_words(normalise))
