"""Any text to tag, as CoNLL-U sentences, a batch at a time: a file of any size, or a pipe as it comes."""

import re
import select
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bibletensor.corpus.paragraphs import LONGEST_RUN, ends_run, unwrap
from bibletensor.corpus.references import ALL_BOOKS, format_reference
from bibletensor.corpus.sentences import NO_LEXICON, Lexicon, SpacedTokens
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.flex_texts import phrase_sentences
from bibletensor.data.input_formats import (
    INPUT_FORMATS,
    TAGGED_SUFFIXES,
    find_header,
    format_of_name,
    format_of_opening,
    has_words,
    holds_verses,
    require_codes,
)
from bibletensor.errors import UserError, require_choice
from bibletensor.formats.bibles import BibleFiles
from bibletensor.formats.conllu import Sentence, new_sentence, read_conllu
from bibletensor.formats.flextext_reading import read_flextext
from bibletensor.formats.headers import Column
from bibletensor.formats.labels import KnownTags, Labels, Purpose
from bibletensor.formats.rows import TAB, is_workbook, read_sheets, sheet_name
from bibletensor.formats.tables import Report, Table, keep_headed, print_problem, table_of_lines
from bibletensor.formats.tagged import is_guide, labels_of, part_of_lines
from bibletensor.formats.text_tables import read_text_table
from bibletensor.formats.verse_tables import find_table, sheet_table
from bibletensor.formats.word_tables import WORDS, read_word_table
from bibletensor.runtime.files import STANDARD_INPUT, describe, format_suffix, read_line_batches

BURST_CHARACTERS = 1 << 18  # This much is read at a time, unless a pipe runs dry first.
PAUSE_SECONDS = 0.02  # A pipe that brings nothing for this long is answered.

Line = tuple[int, str]  # A line comes with its number.


class _Burst(NamedTuple):
    """Lines that came together."""

    lines: list[Line]
    is_paused: bool  # The writer may be waiting for an answer.


def _has_run_dry(path: Path) -> bool:
    """Say whether reading more of a pipe might have to wait. Where the system cannot tell, it might."""
    if path != STANDARD_INPUT:
        return not path.is_file()
    try:
        return not select.select([sys.stdin], [], [], PAUSE_SECONDS)[0]
    except OSError:
        return not sys.stdin.seekable()


def _read_bursts(path: Path, encoding: str | None) -> Iterator[_Burst]:
    lines: list[Line] = []
    size = 0
    for batch in read_line_batches(path, None, encoding):
        lines += batch
        size += sum(len(line) + 1 for _, line in batch)
        is_paused = bool(lines) and _has_run_dry(path)
        if is_paused or size >= BURST_CHARACTERS:
            yield _Burst(lines, is_paused)
            lines = []
            size = 0
    yield _Burst(lines, is_paused=True)


def _gather_opening(bursts: Iterator[_Burst]) -> _Burst:
    """Read on until there is more than comments, which say nothing of the layout."""
    lines: list[Line] = []
    for burst in bursts:
        lines += burst.lines
        if any(line.lstrip()[:1] not in ("", "#") for _, line in burst.lines):
            return _Burst(lines, burst.is_paused)
    return _Burst(lines, is_paused=True)


def _whole_blocks(bursts: Iterable[_Burst]) -> Iterator[list[Line]]:
    """Hold back the lines after the last blank one, which are an unfinished sentence of CoNLL-U."""
    held: list[Line] = []
    for burst in bursts:
        end = len(burst.lines)
        while end and burst.lines[end - 1][1].strip():
            end -= 1
        if end:
            yield held + burst.lines[:end]
            held = []
        held += burst.lines[end:]
    yield held


def _whole_runs(bursts: Iterable[_Burst]) -> Iterator[list[str]]:
    """Hold back the last lines of a burst while their sentence may go on, unless the writer is waiting."""
    held: list[str] = []
    for burst in bursts:
        lines = held + [line for _, line in burst.lines]
        end = len(lines)
        while not burst.is_paused and end > max(0, len(lines) - LONGEST_RUN) and not ends_run(lines[end - 1]):
            end -= 1
        yield lines[:end]
        held = lines[end:]
    yield held


def _all_lines(bursts: Iterable[_Burst]) -> list[str]:
    return [line for burst in bursts for _, line in burst.lines]


@dataclass
class TextReader:
    """Reads whatever holds text. It drops markup, and keeps the tokens that a file gives."""

    tokeniser: Tokeniser
    lexicon: Lexicon = NO_LEXICON
    encoding: str | None = None
    report: Report = print_problem  # It is told of whatever is not read.
    known: KnownTags = field(default_factory=KnownTags)
    expects_tags: bool = False  # The user has said that the text has tags, so none is prose.
    _numbers: Iterator[int] = field(default_factory=lambda: count(1), init=False)

    def batches(self, path: Path, input_format: str = "auto") -> Iterator[Iterable[Sentence]]:
        """Give a file's sentences. Each batch must be used before the next is asked for, since that may wait."""
        require_choice("format", input_format, INPUT_FORMATS)
        named = format_of_name(path, self.encoding)
        if is_workbook(path):
            yield self._workbook(path, input_format)
            return
        if named == "bible" and input_format in ("auto", "bible"):
            yield self._verses(path, self.encoding)
            return
        if named == "flextext" and input_format == "auto":
            yield (sentence for _, sentence in phrase_sentences(read_flextext(path, self.encoding), self.tokeniser))
            return
        named = named or ("tagged" if self.expects_tags else None)
        rest = _read_bursts(path, self.encoding)
        opening = _gather_opening(rest) if input_format == "auto" else _Burst([], is_paused=False)
        found = input_format
        if input_format == "auto":
            found = format_of_opening(path, [line for _, line in opening.lines], named, self.known, self.report)
        bursts = chain([opening], rest)

        if found == "conllu":
            yield from (read_conllu(path, lines) for lines in _whole_blocks(bursts))
        elif found == "text":
            yield from (self.paragraphs(unwrap(lines)) for lines in _whole_runs(bursts))
        elif found == "lines":
            for burst in bursts:
                split = (self.tokeniser.one_sentence(line, self.lexicon) for _, line in burst.lines)
                yield (self._sentence(tokens) for tokens in split if tokens.forms)
        elif found == "tokens":
            for burst in bursts:
                yield (self._given_tokens(forms) for _, line in burst.lines if (forms := line.split()))
        else:
            yield self._whole_file(path, _all_lines(bursts), found, is_stated=input_format != "auto")

    def paragraphs(self, paragraphs: Iterable[str]) -> Iterator[Sentence]:
        """Split paragraphs of running text into sentences."""
        for paragraph in paragraphs:
            yield from map(self._sentence, self.tokeniser.sentences(paragraph, self.lexicon))

    def _sentence(self, tokens: SpacedTokens, name: str | None = None) -> Sentence:
        words_of = self.tokeniser.words_of if self.tokeniser.splits else None
        return new_sentence(name or str(next(self._numbers)), tokens.forms, tokens.spaced, words_of)

    def _given_tokens(self, forms: Sequence[str]) -> Sentence:
        return new_sentence(str(next(self._numbers)), forms, [True] * len(forms))

    def _given_words(self, parts: Iterable[Labels]) -> Iterator[Sentence]:
        for group in chain.from_iterable(labels.groups for labels in parts):
            sentence = self._given_tokens([label.word for label in group])
            sentence.given_tags = [label.tags for label in group]
            yield sentence

    def _whole_file(self, path: Path, lines: list[str], input_format: str, is_stated: bool) -> Iterable[Sentence]:
        """Read the lines of a table, of tagged text or of a Bible."""
        if not any(map(str.strip, lines)):
            return []
        if input_format == "table":
            table = find_header(partial(table_of_lines, path, lines), self.known)
            if is_stated or has_words(table, self.known) or not holds_verses(find_table("", lines)):
                return self._table(table)
        elif input_format == "tagged":
            part = part_of_lines(path, lines, self.known)
            parts = labels_of([part], self.known, self.report, Purpose.ANY)
            if not (is_stated or self.expects_tags or format_suffix(path) in TAGGED_SUFFIXES):
                require_codes(parts, self.known)
            return self._given_words(parts)
        return self._verses_of_lines(path, lines)

    def _workbook(self, path: Path, input_format: str) -> Iterable[Sentence]:
        if input_format not in ("auto", "table", "tagged", "bible"):
            raise UserError(f"{path} is a workbook, whose headers say what it holds. Leave out --format.")
        sheets = read_sheets(path)
        headed = (partial(Table.of, sheet_name(path, name, sheets), rows, TAB) for name, rows in sheets.items())
        tables = [table for make in headed if not is_guide(table := find_header(make, self.known))]
        if input_format == "tagged":
            return self._given_words(labels_of(tables, self.known, self.report, Purpose.ANY))
        with_verses = {
            sheet_name(path, name, sheets) for name in sheets if holds_verses(sheet_table("", name, sheets[name]))
        }
        has_other_text = any(
            has_words(table, self.known) or (table.header and table.name not in with_verses) for table in tables
        )
        if input_format == "bible" or (input_format == "auto" and with_verses and not has_other_text):
            return self._verses(path, None)
        return chain.from_iterable(map(self._table, keep_headed(tables, lambda table: table.header, self.report)))

    def _table(self, table: Table) -> Iterator[Sentence]:
        """Take a table's words, or split its text. A row's other cells become a comment on its first sentence."""
        if has_words(table, self.known):
            if texts := table.columns(Column.TEXT):
                both = f"{table.label(texts[0])} and {table.label(table.columns(*WORDS)[0])}"
                raise UserError(f"{table.name} has both {both}. Head the one that is not to be tagged 'notes'.")
            yield from self._given_words(read_word_table(table, self.known, self.report, Purpose.ANY))
            return
        for row in list(read_text_table(table, self.report)):
            sentences = list(self.paragraphs(unwrap(row.text.split("\n"))))
            if sentences and row.others:
                sentences[0].rows.insert(2, [f"# other_columns = {' | '.join(row.others)}"])
            yield from sentences

    def _verses(self, path: Path, encoding: str | None, name: str | None = None) -> list[Sentence]:
        """Make a sentence of each verse of a Bible, named by its reference. A copy's problems get the given name."""
        cleaned = BibleFiles.at(path, encoding).cleaned(ALL_BOOKS)
        for problem in cleaned.problems:
            self.report(problem | {"file": name or problem["file"]})
        return [
            self._sentence(tokens, format_reference(verse.reference, verse.spans).replace(" ", "_"))
            for verse in cleaned.verses
            if (tokens := self.tokeniser.one_sentence(verse.text, self.lexicon)).forms
        ]

    def _verses_of_lines(self, path: Path, lines: list[str]) -> list[Sentence]:
        """Read a Bible whose name did not say what it is. The readers need a file, so they get a copy."""
        content = "\n".join(lines)
        is_xml = content.lstrip().startswith("<")
        with TemporaryDirectory() as folder:
            copy = Path(folder, "input.xml" if is_xml else "input.usfm" if content.lstrip()[0] == "\\" else "input.txt")
            copy.write_text(re.sub(r"\A\s*<\?xml[^>]*>", "", content), encoding="utf-8")
            try:
                return self._verses(copy, None, describe(path))
            except UserError as error:
                problem = str(error).replace(str(copy), describe(path))
                raise UserError(f"{problem} If it is no Bible, add --format text or --format table.") from None
