"""Tag dictionaries: tables with a word and its tags to a row, or Wiktextract's JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.characters import normalise
from bibletensor.errors import UserError
from bibletensor.formats.labels import Arrangement, KnownTags, Purpose
from bibletensor.formats.rows import DELIMITERS, WHITE_SPACE, Row, is_workbook
from bibletensor.formats.tables import OPENING_ROWS, Table, print_problem, read_tables, table_of_lines
from bibletensor.formats.tagged import labels_of, usual_spellings
from bibletensor.formats.word_tables import is_numbering, names_words_and_tags
from bibletensor.runtime.files import describe, error_at, read_lines

MOST_MEGABYTES = 8192  # Wiktextract's English file holds about 3 GB.

# These are Wiktionary's parts of speech as UD's tags. Affixes, phrases and characters have none.
_WIKTIONARY_TAGS = {
    "noun": "NOUN", "name": "PROPN", "verb": "VERB", "adj": "ADJ", "adv": "ADV", "pron": "PRON", "det": "DET",
    "article": "DET", "prep": "ADP", "postp": "ADP", "circumpos": "ADP", "num": "NUM", "conj": "CONJ",
    "particle": "PART", "intj": "INTJ", "punct": "PUNCT", "symbol": "SYM",
}  # fmt: skip
# Wiktextract lists among a word's forms some things that are not forms of it, and marks them so.
_NOT_FORMS = {"table-tags", "inflection-template", "class", "romanization", "auxiliary", "canonical"}
_FIGURE = re.compile(r"'?\d+(?:[.,]\d+)?%?")
_BETWEEN_TAGS = re.compile(r"\s*[,;]\s+|\s+|(?<=\w)[,;](?=[^\W\d])")

LanguageTest = Callable[[str], bool]  # It says whether a language code is the one that is wanted.


class _Entry(NamedTuple):
    word: str
    tag: str


def _read_wiktextract(path: Path, lines: Iterable[tuple[int, str]], is_wanted: LanguageTest | None) -> list[_Entry]:
    """Read the entries of one language. A whole Wiktionary has thousands, each under its `lang_code`."""
    entries = []
    codes = Counter[str]()
    wanted_codes: dict[str, bool] = {"": True}
    for number, line in lines:
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            tag = _WIKTIONARY_TAGS.get(entry.get("pos"))
            if tag is None:
                continue
            code = entry.get("lang_code") or ""
            codes[code] += 1
            if code not in wanted_codes:
                wanted_codes[code] = is_wanted is None or is_wanted(code)
            if wanted_codes[code]:
                forms = [form["form"] for form in entry.get("forms", []) if _NOT_FORMS.isdisjoint(form.get("tags", []))]
                entries += [_Entry(word.strip(), tag) for word in (entry["word"], *forms) if word != "-"]
        except (ValueError, KeyError, TypeError, AttributeError):
            raise error_at(path, number, 'expected a JSON object with "word" and "pos". Get the file again.') from None
        if is_wanted is None and len(wanted_codes) > 2:
            break
    del codes[""]
    listed = ", ".join(code for code, _ in codes.most_common(8))
    if is_wanted is None and len(codes) > 1:
        raise UserError(f"{describe(path)} has words of several languages (lang_code {listed}). Give one language's.")
    if codes and not entries:
        raise UserError(f"{describe(path)} has no word of the model's language, only lang_code {listed}. Give another.")
    return entries


def _tags_in(cell: str) -> list[str]:
    if cell.isalpha():
        return [cell]
    return [tag for tag in _BETWEEN_TAGS.split(cell) if tag and not _FIGURE.fullmatch(tag)]


def _with_tags_in_one_cell(table: Table, known: KnownTags) -> Table:
    """In a dictionary with no header, a word may be followed by several cells of tags and figures."""

    def joined(row: Row) -> Row:
        further = [cell for cell in map(str.strip, row.cells[1:]) if cell and not _FIGURE.fullmatch(cell)]
        are_tags = len(further) == 1 or table.delimiter == WHITE_SPACE or all(map(known.is_answer, further))
        return Row(row.number, [row.cells[0], " ".join(further)]) if are_tags else row

    if table.header or table.width <= 2 or is_numbering(table.cells(0)):
        return table
    return replace(
        table, rows=[row if len(row.cells) <= 2 or row.cell(0) == "#" else joined(row) for row in table.rows]
    )


def _read_entries(path: Path, encoding: str | None, is_wanted: LanguageTest | None) -> list[_Entry]:
    known = KnownTags()
    if is_workbook(path):
        tables = read_tables(path, names_words_and_tags)
    else:
        rest = read_lines(path, MOST_MEGABYTES, encoding)
        opening = list(islice(rest, OPENING_ROWS))
        numbered = chain(opening, rest)
        if re.match(r'\s*\{\s*"\w', "".join(line for _, line in opening)):
            return _read_wiktextract(path, numbered, is_wanted)
        tables = [table_of_lines(path, [line for _, line in numbered], names_words_and_tags, DELIMITERS + WHITE_SPACE)]
    tables = [_with_tags_in_one_cell(table, known) for table in tables]
    entries = []
    for labels in labels_of(tables, known, print_problem, Purpose.ANY):
        for label in chain.from_iterable(labels.groups):
            tags = _tags_in(label.tags)
            if not tags and labels.arrangement is Arrangement.UNSTATED:
                raise labels.error(label, f"'{label.word}' has no tag. Give a word, a tab and its tag.")
            entries += [_Entry(label.word, tag) for tag in tags]
    return entries


def read_dictionary(
    path: Path, encoding: str | None = None, is_wanted: LanguageTest | None = None
) -> dict[str, set[str]]:
    """Read each word's tags. A row may list several, and its figures are passed over.

    `is_wanted` chooses a language from a Wiktextract file. Without it, the file must be of one language.
    """
    entries = _read_entries(path, encoding, is_wanted)
    spellings = usual_spellings({entry.tag for entry in entries})
    tags: dict[str, set[str]] = {}
    for entry in entries:
        tags.setdefault(normalise(entry.word), set()).add(spellings[entry.tag])
    return tags
