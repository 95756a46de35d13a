"""CoNLL-U and CoNLL-X, in and out."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from bibletensor.corpus.splitting import GoldToken
from bibletensor.corpus.tagsets import UD
from bibletensor.runtime.files import error_at, format_suffix

ID = 0
FORM = 1
LEMMA = 2
UPOS = 3
XPOS = 4
HEAD = 6
DEPREL = 7
MISC = 9
COLUMNS = 10
LEAST_COLUMNS = 8  # A row with this many is CoNLL-U that is cut short, and not a table of some other kind.
SUFFIXES = (".conllu", ".conll", ".conllx")

_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # This is the id of a multiword token or of an empty node.
_FIRST_ID = re.compile(r"\d+|\d+-\d+|0\.1")
_TEXT_COMMENT = re.compile(r"#\s*text\s*=(.*)")
_NO_SPACE = "SpaceAfter=No"


@dataclass
class Sentence:
    """One sentence, with every line that it had."""

    rows: list[list[str]] = field(default_factory=list)  # Each line is split into columns. A comment has one.
    words: list[list[str]] = field(default_factory=list)  # These are the rows of the syntactic words.
    line_numbers: list[int] = field(default_factory=list)  # These are of `words`, if they came from CoNLL-U.
    given_tags: list[str] = field(default_factory=list)  # These are of `words`, if they came from other tagged text.

    @property
    def forms(self) -> list[str]:
        """The syntactic words."""
        return [row[FORM].strip() for row in self.words]

    @property
    def text(self) -> str | None:
        """The sentence as it was written, if a comment gives it."""
        matches = (_TEXT_COMMENT.fullmatch(row[0]) for row in self.rows if len(row) == 1)
        return next((match[1].strip() for match in matches if match), None)

    @property
    def shows_spacing(self) -> bool:
        """Whether the sentence says how its tokens were written."""
        return self.text is not None or any(_NO_SPACE in row[MISC] for row in self.rows if len(row) > 1)

    @property
    def starts_paragraph(self) -> bool:
        """Whether a comment says that a paragraph or a document starts here."""
        return any(row[0].lstrip("# ").startswith(("newpar", "newdoc")) for row in self.rows if len(row) == 1)

    def tokens(self) -> list[GoldToken]:
        """Return the tokens with their words. The spaces come from the text, if it fits them, or else from MISC."""
        forms = self.forms
        tokens = []
        covered = 0
        for row in self.rows:
            if len(row) == 1 or "." in row[ID]:
                continue
            last = min(int(row[ID].rpartition("-")[2]), len(forms))
            if last > covered:
                tokens.append(GoldToken(row[FORM].strip(), tuple(forms[covered:last]), _NO_SPACE not in row[MISC]))
                covered = last
        return _spaced_as_in(self.text or "", tokens) or tokens

    def __str__(self) -> str:
        """Write the sentence, with the blank line that ends it."""
        return "\n".join(map("\t".join, self.rows)) + "\n\n"


def _spaced_as_in(text: str, tokens: Sequence[GoldToken]) -> list[GoldToken] | None:
    """Give the tokens the spaces that they have in a text, or return None if they do not spell it."""
    spaced_tokens = []
    for token in tokens:
        if not text.startswith(token.form):
            return None
        rest = text[len(token.form) :]
        spaced_tokens.append(token._replace(spaced=rest[0].isspace()) if rest else token)
        text = rest.lstrip()
    return spaced_tokens


def is_conllu(path: Path, lines: Iterable[str]) -> bool:
    """Say whether these are a file's first lines of CoNLL-U, even with too few columns or with spaces for tabs."""
    first = next((line.strip() for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    fields = first.split("\t") if "\t" in first else first.split()
    if not fields or not _FIRST_ID.fullmatch(fields[0].strip()):
        return False
    if format_suffix(path) in SUFFIXES:
        return len(fields) > UPOS
    return len(fields) >= LEAST_COLUMNS and ("_" in fields or fields[UPOS] in UD)


def tag_column(tagset: Sequence[str]) -> int:
    """Return the column that these tags belong in."""
    return UPOS if set(tagset) <= set(UD) else XPOS


def set_misc(row: list[str], key: str, value: str) -> None:
    """Set one attribute in a word's MISC column."""
    kept = [item for item in row[MISC].split("|") if item != "_" and not item.startswith(f"{key}=")]
    row[MISC] = "|".join([f"{key}={value}", *kept])


def add_flat_tree(sentence: Sentence) -> None:
    """Make every word depend on the first, unless all have heads already. Some tools refuse words without heads."""
    if all(row[HEAD] != "_" for row in sentence.words):
        return
    for row in sentence.words:
        row[HEAD : DEPREL + 1] = ("0", "root") if row[ID] == "1" else ("1", "dep")


def _wrong_columns(line: str) -> str:
    count = line.count("\t") + 1
    if count < LEAST_COLUMNS <= len(line.split()):
        return "the tabs are missing: CoNLL-U's columns need tabs, not spaces. Put them back."
    problem = f"{count} tab-separated columns, where CoNLL-U has {COLUMNS}."
    return f"{problem} Mend the line or, if it is cut short, get the file again."


def read_conllu(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[Sentence]:
    """Read sentences from the numbered lines of a file."""
    sentence = Sentence()
    for number, raw in lines:
        line = raw.strip()
        if not line:
            if sentence.words:
                yield sentence
                sentence = Sentence()
        elif line[0] == "#":
            sentence.rows.append([line])
        else:
            row = line.split("\t")
            if len(row) != COLUMNS:
                raise error_at(path, number, _wrong_columns(line))
            sentence.rows.append(row)
            due = len(sentence.words) + 1
            if row[ID] == str(due):
                if not row[FORM].strip():
                    raise error_at(path, number, "the word is missing from the second column. Fill it in.")
                sentence.words.append(row)
                sentence.line_numbers.append(number)
            elif not _NOT_A_WORD.fullmatch(row[ID]):
                problem = f"the id is '{row[ID]}' where {due} is due."
                raise error_at(path, number, f"{problem} Count words from 1, with a blank line after a sentence.")
    if sentence.words:
        yield sentence


def tagged_words(
    path: Path, sentence: Sentence, column: int, conversion: Mapping[str, str] | None
) -> list[tuple[str, str | None]]:
    """Return (word, tag) pairs, with None for `_`. Without a conversion, any tag is taken as it is."""
    pairs: list[tuple[str, str | None]] = []
    if conversion is not None and "_" not in conversion:
        with suppress(KeyError):  # Most sentences have only tags that are spelled as the conversion has them.
            return [(row[FORM].strip(), conversion[row[column]]) for row in sentence.words]
    for number, row in zip(sentence.line_numbers, sentence.words, strict=True):
        tag: str | None = row[column].strip()
        if not tag or tag == "_":
            tag = None
        elif conversion is not None:
            tag = conversion.get(tag) or conversion.get(tag.upper())
            if tag is None:
                problem = f"the tag '{row[column]}' in column {column + 1} is not one of:"
                cure = "Mend it, or list it as fine<TAB>coarse in a file such as dan.map beside the treebank."
                raise error_at(path, number, f"{problem} {' '.join(sorted(conversion)[:30])}. {cure}")
        pairs.append((row[FORM].strip(), tag))
    return pairs


def _new_row(word_id: str, form: str, spaced: bool) -> list[str]:
    return [word_id, form, "_", "_", "_", "_", "_", "_", "_", "_" if spaced else _NO_SPACE]


def new_sentence(
    name: str, forms: Sequence[str], spaced: Sequence[bool], words_of: Callable[[str], Sequence[str]] | None = None
) -> Sentence:
    """Make an untagged sentence from its tokens. `words_of` gives the words of any that are multiword tokens."""
    text = "".join([f"{form} " if space else form for form, space in zip(forms, spaced, strict=True)]).rstrip()
    comments = [[f"# sent_id = {name}"], [f"# text = {text}"]]
    if words_of is None:
        words = list(map(_new_row, map(str, count(1)), forms, spaced))
        return Sentence(comments + words, words)
    sentence = Sentence(comments)
    for form, space in zip(forms, spaced, strict=True):
        first = len(sentence.words) + 1
        parts = words_of(form)
        if len(parts) > 1:
            sentence.rows.append(_new_row(f"{first}-{first + len(parts) - 1}", form, space))
        words = [_new_row(str(number), part, space or len(parts) > 1) for number, part in enumerate(parts, first)]
        sentence.rows += words
        sentence.words += words
    return sentence
