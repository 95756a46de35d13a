"""CoNLL-U and CoNLL-X, in and out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bibletensor.corpus.tagsets import UD
from bibletensor.runtime.files import error_at

FORM, UPOS, XPOS, MISC, COLUMNS = 1, 3, 4, 9, 10

_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # a multiword token or an empty node
_FIRST_ROW = re.compile(r"\s*(?:1|1-\d+|0\.1)(?:\t[^\t]*){3}")


@dataclass
class Sentence:
    rows: list[list[str]] = field(default_factory=list)  # every line, split into columns
    words: list[list[str]] = field(default_factory=list)  # the rows of the syntactic words
    line_numbers: list[int] = field(default_factory=list)  # of `words`

    @property
    def forms(self) -> list[str]:
        return [row[FORM] for row in self.words]

    def __str__(self) -> str:
        return "".join("\t".join(row) + "\n" for row in self.rows) + "\n"


def starts_conllu(line: str) -> bool:
    """Whether this is the first row of a sentence."""
    return bool(_FIRST_ROW.match(line))


def tag_column(tagset: Sequence[str]) -> int:
    return UPOS if set(tagset) <= set(UD) else XPOS


def set_misc(row: list[str], key: str, value: str) -> None:
    kept = [item for item in row[MISC].split("|") if item != "_" and not item.startswith(f"{key}=")]
    row[MISC] = "|".join([f"{key}={value}", *kept])


def read_conllu(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[Sentence]:
    sentence = Sentence()
    for number, raw in lines:
        line = raw.strip()
        if not line:
            if sentence.words:
                yield sentence
                sentence = Sentence()
            continue
        row = [line] if line[0] == "#" else line.split("\t")
        if line[0] != "#":
            if len(row) != COLUMNS:
                problem = f"{len(row)} tab-separated columns, where CoNLL-U has {COLUMNS}."
                raise error_at(path, number, f"{problem} Mend the line or, if it is cut short, get the file again.")
            if row[0] == str(len(sentence.words) + 1):
                if not row[FORM].strip():
                    raise error_at(path, number, "the word is missing from the second column. Fill it in.")
                sentence.words.append(row)
                sentence.line_numbers.append(number)
            elif not _NOT_A_WORD.fullmatch(row[0]):
                problem = f"the id is '{row[0]}' where {len(sentence.words) + 1} is due."
                raise error_at(path, number, f"{problem} Count words from 1, with a blank line after a sentence.")
        sentence.rows.append(row)
    if sentence.words:
        yield sentence


def tagged_words(
    path: Path, sentence: Sentence, column: int, conversion: Mapping[str, str] | None
) -> list[tuple[str, str | None]]:
    """(word, tag) pairs, with None for `_`. Without a conversion, any tag is taken as it is."""
    pairs: list[tuple[str, str | None]] = []
    for number, row in zip(sentence.line_numbers, sentence.words, strict=True):
        tag = row[column].strip()
        if conversion is not None and tag != "_" and tag not in conversion:
            expected = " ".join(sorted(conversion)[:30])
            cure = "Mend it, or list it as fine<TAB>coarse in a file such as dan.map beside the treebank."
            raise error_at(path, number, f"the tag '{tag}' in column {column + 1} is not one of: {expected}. {cure}")
        pairs.append((row[FORM].strip(), None if tag == "_" else conversion[tag] if conversion else tag))
    return pairs


def new_sentence(name: str, forms: Sequence[str], spaced: Sequence[bool]) -> Sentence:
    text = "".join(form + " " * space for form, space in zip(forms, spaced, strict=True)).rstrip()
    words = [
        [str(number), form, *"_______", "_" if space else "SpaceAfter=No"]
        for number, (form, space) in enumerate(zip(forms, spaced, strict=True), 1)
    ]
    return Sentence([[f"# sent_id = {name}"], [f"# text = {text}"], *words], words)
