"""Text with or without tags: CoNLL-U, `word<TAB>tag` lines, `word_TAG` or `word/TAG` tokens, or plain text."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from bibletensor.corpus.text import TaggedText
from bibletensor.corpus.tokeniser import Tokeniser, normalise
from bibletensor.errors import UserError
from bibletensor.formats.conllu import UPOS, XPOS, read_conllu, starts_conllu, tagged_words
from bibletensor.runtime.files import describe, error_at, read_lines

Sentences = list[list[tuple[str, str | None]]]
Lines = list[tuple[int, str]]

_MARKUP_LINE = re.compile(r"</?[A-Za-z]\w*(?:\s[^<>]*)?>")
_HEADER = re.compile(r"(?:word|token|form)s?\s+(?:tag|u?pos|label)s?", re.IGNORECASE)


def is_header(line: str) -> bool:
    return bool(_HEADER.fullmatch(line))


def _from_conllu(path: Path, lines: Lines, expected: Collection[str] | None, xpos: bool) -> Sentences:
    sentences = list(read_conllu(path, lines))

    def usable(column: int) -> int:
        tags = Counter(row[column] for sentence in sentences for row in sentence.words if row[column] != "_")
        return bool(tags) if expected is None else sum(count for tag, count in tags.items() if tag in expected)

    column = XPOS if xpos else max((UPOS, XPOS), key=usable)
    return [tagged_words(path, sentence, column, None) for sentence in sentences]


def _column_pair(path: Path, number: int, line: str) -> tuple[str, str | None]:
    word, *tags = [field.strip() for field in line.split("\t") if field.strip()] if "\t" in line else line.split()
    if len(tags) > 1:
        raise error_at(path, number, f"found {len(tags) + 1} columns. Give a word, a tab and its tag.")
    return word, tags[0] if tags and tags[0] != "_" else None


def _from_columns(path: Path, lines: Lines) -> Iterator[list[tuple[str, str | None]]]:
    for filled, group in groupby(lines, lambda item: bool(item[1])):
        if filled:
            yield [_column_pair(path, number, line) for number, line in group]


def _joined_pair(token: str, separator: str) -> tuple[str, str | None]:
    word, _, tag = token.rpartition(separator)
    return (word, tag or None) if word else (token, None)


def read_tagged(
    path: Path, tokeniser: Tokeniser | None = None, expected: Collection[str] | None = None, xpos: bool = False
) -> Sentences:
    """(word, tag) pairs, with None where a word has no tag. Plain text needs a tokeniser.

    CoNLL-U's tags come from the column with more of those `expected`; failing that from UPOS, if it is filled.
    """
    lines = [(number, line.strip()) for number, line in read_lines(path)]
    if starts_conllu(next((line for _, line in lines if line and line[0] != "#"), "")):
        return _from_conllu(path, lines, expected, xpos)
    lines = [(number, "" if _MARKUP_LINE.fullmatch(line) else line) for number, line in lines]
    filled = [line for _, line in lines if line]
    if not filled:
        raise UserError(f"{describe(path)} is empty. Give a file with some text.")
    tokens = [token for line in filled for token in line.split()]
    joined = {mark: sum(mark in token[1:-1] for token in tokens) for mark in "_/"}
    separator = max(joined, key=joined.__getitem__)
    if 2 * joined[separator] > len(tokens):
        return [[_joined_pair(token, separator) for token in line.split()] for line in filled]
    tabbed = 2 * sum("\t" in line for line in filled) > len(filled)
    if tabbed or (len(tokens) <= 2 * len(filled) and (tokeniser is None or len(tokens) == len(filled))):
        body = [item for item in lines if not (item[1] is filled[0] and is_header(item[1]))]
        return list(_from_columns(path, body))
    if tokeniser is None:
        raise UserError(f"{describe(path)} has no tags. Give CoNLL-U, word<TAB>tag lines, word_TAG or word/TAG.")
    return [[(word, None) for word in words] for line in filled for words, _ in tokeniser.sentences(line)]


def as_tagged(sentences: Sentences, tagset: Sequence[str]) -> TaggedText:
    tagged = TaggedText.from_sentences(sentences, tagset)
    return replace(tagged, text=tagged.text.map_words(normalise))
