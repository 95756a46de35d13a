"""Tag dictionaries: tables with a word and its tags to a row, or Wiktextract's JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.tokeniser import normalise
from bibletensor.errors import UserError
from bibletensor.formats.layouts import OPENING_LINES, WHITE_SPACE, split_table
from bibletensor.formats.tables import Row, find_delimiter, is_workbook, read_rows
from bibletensor.formats.tagged import usual_spellings
from bibletensor.formats.tsv import unprotect
from bibletensor.formats.word_tables import find_columns, is_comment, known_tags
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


def _read_table(path: Path, rows: Sequence[Row]) -> Iterator[_Entry]:
    """Read a table's words and tags. Under a header one column has tags, and without one all after the word may."""
    known = known_tags(None)
    columns = find_columns(rows, None)
    for row in rows[columns.first_row :]:
        word = unprotect(row.cell(columns.word))
        if (not word and row.is_blank) or is_comment(row, known):
            continue
        tags = _tags_in(row.cell(columns.tag))
        if columns.first_row == 0 and len(row.cells) > 2:
            further = [tag for cell in row.cells[columns.word + 1 :] for tag in _tags_in(cell.strip())]
            may_have_glosses = all(tag.upper() in known for tag in tags)
            tags += [tag for tag in further if not may_have_glosses or tag.upper() in known or tag == tag.upper()]
        if not word or not tags:
            raise error_at(path, row.number, f"'{word}' has no tag. Give a word, a tab and its tag.")
        for tag in tags:
            yield _Entry(word, tag)


def _delimiter(opening: Sequence[str]) -> str:
    """Find what follows the word. A comma may also divide the tags of a line whose word is followed by a space."""
    delimiter = find_delimiter(opening)
    if 2 * sum(delimiter in line.split()[0] for line in opening) > len(opening):
        return delimiter
    return "\t" if any("\t" in line for line in opening) else WHITE_SPACE


def _with_tab(line: str) -> str:
    """Mend a line that was typed with a space, among lines with tabs."""
    return line if "\t" in line or line.startswith("#") else line.strip().replace(" ", "\t", 1)


def _read_entries(path: Path, encoding: str | None, is_wanted: LanguageTest | None) -> list[_Entry]:
    if is_workbook(path):
        return list(_read_table(path, read_rows(path)))
    rest = read_lines(path, MOST_MEGABYTES, encoding)
    first_lines = list(islice(rest, OPENING_LINES))
    lines = chain(first_lines, rest)
    opening = [line.strip() for _, line in first_lines if line.strip()]
    if opening and re.match(r'\{\s*"\w', opening[0]):
        return _read_wiktextract(path, lines, is_wanted)
    delimiter = _delimiter(opening)
    texts = [_with_tab(line) if delimiter == "\t" else line for _, line in lines]
    return list(_read_table(path, split_table(texts, delimiter)))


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
