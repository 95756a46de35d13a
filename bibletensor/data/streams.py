"""Any text to tag, as CoNLL-U sentences, a batch at a time: a file of any size, or a pipe as it comes."""

import re
import select
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bibletensor.corpus.paragraphs import LONGEST_RUN, ends_run, unwrap
from bibletensor.corpus.problems import Problem
from bibletensor.corpus.references import ALL_BOOKS, format_reference
from bibletensor.corpus.sentences import NO_LEXICON, Lexicon, SpacedTokens
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.errors import UserError, require_choice
from bibletensor.formats.bibles import BibleFiles, is_bible
from bibletensor.formats.conllu import Sentence, new_sentence, read_conllu
from bibletensor.formats.layouts import OPENING_LINES, Kind, find_layout, find_text_column, holds_words, split_table
from bibletensor.formats.tables import Row, is_workbook, read_rows
from bibletensor.formats.tagged import read_joined_tags
from bibletensor.formats.word_tables import TaggedWords, read_word_table
from bibletensor.runtime.files import STANDARD_INPUT, describe, read_line_batches

INPUT_FORMATS = ("auto", "text", "lines", "tokens", "conllu")
BURST_CHARACTERS = 1 << 18  # This much is read at a time, unless a pipe runs dry first.
PAUSE_SECONDS = 0.02  # A pipe that brings nothing for this long is answered.
LEAST_LISTED_WORDS = 3  # Fewer lines of one word each are taken for sentences.

_BIBLE_MARKUP = re.compile(r"\\_?[a-z]+\d?(?:\s|$)|<(?:\?xml|osis|usx|usfx|cesDoc|xmlbible)\b", re.IGNORECASE)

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
    """Reads whatever holds text. It drops markup and any tags, and keeps the tokens that a file gives."""

    tokeniser: Tokeniser
    lexicon: Lexicon = NO_LEXICON
    encoding: str | None = None
    report: Callable[[Problem], None] | None = None  # It is told of the verses that are left out of a Bible.
    _numbers: Iterator[int] = field(default_factory=lambda: count(1), init=False)

    def batches(self, path: Path, input_format: str = "auto") -> Iterator[Iterable[Sentence]]:
        """Give a file's sentences. Each batch must be used before the next is asked for, since that may wait."""
        require_choice("format", input_format, INPUT_FORMATS)
        can_be_read_twice = path != STANDARD_INPUT and (path.is_file() or path.is_dir())
        if input_format == "auto" and can_be_read_twice and is_bible(path, self.encoding):
            yield self._verses(path, self.encoding)
        elif is_workbook(path):
            rows = read_rows(path)
            is_word_table = bool(rows) and holds_words(rows, None)
            yield self._given_words(read_word_table(path, rows, None)) if is_word_table else self._cells(rows)
        else:
            yield from self._text_file(path, _read_bursts(path, self.encoding), input_format)

    def _text_file(self, path: Path, bursts: Iterator[_Burst], input_format: str) -> Iterator[Iterable[Sentence]]:
        if input_format == "auto":
            yield from self._any_layout(path, bursts)
        elif input_format == "conllu":
            yield from (read_conllu(path, lines) for lines in _whole_blocks(bursts))
        elif input_format == "text":
            yield from (self.paragraphs(unwrap(lines)) for lines in _whole_runs(bursts))
        elif input_format == "lines":
            for burst in bursts:
                found = (self.tokeniser.one_sentence(line, self.lexicon) for _, line in burst.lines)
                yield (self._sentence(tokens) for tokens in found if tokens.forms)
        else:
            yield from (self._given_tokens(line.split() for _, line in burst.lines) for burst in bursts)

    def _any_layout(self, path: Path, rest: Iterator[_Burst]) -> Iterator[Iterable[Sentence]]:
        opening = _gather_opening(rest)
        bursts = chain([opening], rest)
        lines = [line for _, line in opening.lines[: 2 * OPENING_LINES]]
        first = next(filter(None, map(str.strip, lines)), "")
        layout = find_layout(path, lines, None, may_be_raw=True)
        if _BIBLE_MARKUP.match(first):
            yield self._piped_verses(path, _all_lines(bursts))
        elif layout.kind is Kind.CONLLU:
            yield from self._text_file(path, bursts, "conllu")
        elif layout.kind is Kind.JOINED_TAGS:
            yield from (self._given_words(read_joined_tags(_all_lines([burst]), layout.mark)) for burst in bursts)
        elif layout.kind is Kind.WORD_TABLE:
            yield self._given_words(read_word_table(path, split_table(_all_lines(bursts), layout.mark), None))
        elif layout.kind is Kind.SENTENCE_TABLE:
            yield from self._table_of_sentences(bursts, lines, layout.mark)
        elif self._has_a_word_to_a_line(lines):
            yield self._given_tokens(block.split() for block in re.split(r"\n\s*\n", "\n".join(_all_lines(bursts))))
        else:
            yield from self._text_file(path, bursts, "text")

    def paragraphs(self, paragraphs: Iterable[str]) -> Iterator[Sentence]:
        """Split paragraphs of running text into sentences."""
        for paragraph in paragraphs:
            yield from map(self._sentence, self.tokeniser.sentences(paragraph, self.lexicon))

    def _sentence(self, tokens: SpacedTokens, name: str | None = None) -> Sentence:
        words_of = self.tokeniser.words_of if self.tokeniser.splits else None
        return new_sentence(name or str(next(self._numbers)), tokens.forms, tokens.spaced, words_of)

    def _given_tokens(self, sentences: Iterable[list[str]]) -> Iterator[Sentence]:
        for forms in filter(None, sentences):
            yield new_sentence(str(next(self._numbers)), forms, [True] * len(forms))

    def _given_words(self, sentences: Iterable[TaggedWords]) -> Iterator[Sentence]:
        return self._given_tokens([" ".join(word.split()) for word, _ in sentence] for sentence in sentences)

    def _has_a_word_to_a_line(self, lines: list[str]) -> bool:
        """Say whether the lines are the tokens of sentences, as a blank line or a lone punctuation mark shows."""
        filled = [line.strip() for line in lines if line.strip()]
        if len(filled) < LEAST_LISTED_WORDS or any(len(line.split()) > 1 for line in filled):
            return False
        whole_tokens = sum(len(self.tokeniser.tokenise(line)) == 1 for line in filled)
        has_blank_line = not all(map(str.strip, "\n".join(lines).strip().split("\n")))
        has_lone_mark = any(not any(map(str.isalnum, line)) for line in filled)
        return 4 * whole_tokens > 3 * len(filled) and (has_blank_line or has_lone_mark)

    def _table_of_sentences(
        self, bursts: Iterable[_Burst], opening: list[str], delimiter: str
    ) -> Iterator[Iterable[Sentence]]:
        if delimiter != "\t":  # A quoted cell may have several lines, so the table is read whole.
            yield self._cells(split_table(_all_lines(bursts), delimiter))
            return
        text = find_text_column(split_table(opening, delimiter))
        for burst in bursts:
            lines = [line for number, line in burst.lines if number != text.header_line]
            yield self._column(split_table(lines, delimiter), text.column)

    def _cells(self, rows: list[Row]) -> Iterator[Sentence]:
        text = find_text_column(rows)
        return self._column((row for row in rows if row.number != text.header_line), text.column)

    def _column(self, rows: Iterable[Row], column: int) -> Iterator[Sentence]:
        """Split one column of a table. A row's other cells become a comment on its first sentence."""
        for row in rows:
            is_one_cell = len(row.cells) == 1  # Such a row is a title or a comment.
            sentences = list(self.paragraphs([row.cell(0 if is_one_cell else column)]))
            others = [" ".join(cell.split()) for place, cell in enumerate(row.cells) if place != column]
            if sentences and any(others) and not is_one_cell:
                sentences[0].rows.insert(2, [f"# other_columns = {' | '.join(filter(None, others))}"])
            yield from sentences

    def _verses(self, path: Path, encoding: str | None) -> list[Sentence]:
        """Make a sentence of each verse of a Bible, named by its reference."""
        cleaned = BibleFiles.at(path, encoding).cleaned(ALL_BOOKS)
        if self.report:
            for problem in cleaned.problems:
                self.report(problem)
        return [
            self._sentence(tokens, format_reference(verse.reference, verse.spans).replace(" ", "_"))
            for verse in cleaned.verses
            if (tokens := self.tokeniser.one_sentence(verse.text, self.lexicon)).forms
        ]

    def _piped_verses(self, path: Path, lines: list[str]) -> list[Sentence]:
        """Read a Bible whose name did not say what it is. The readers need a file, so they get a copy."""
        content = "\n".join(lines).lstrip()
        with TemporaryDirectory() as folder:
            copy = Path(folder, "input.xml" if content.startswith("<") else "input.usfm")
            copy.write_text(re.sub(r"\A<\?xml[^>]*>", "", content), encoding="utf-8")
            try:
                return self._verses(copy, None)
            except UserError as error:
                problem = str(error).replace(str(copy), describe(path))
                raise UserError(f"{problem} If it is plain text and no Bible, add --format text.") from None
