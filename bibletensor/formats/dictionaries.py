"""Tag dictionaries: `word<TAB>tag` lines, or Wiktextract's JSON Lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from bibletensor.corpus.tokeniser import normalise
from bibletensor.formats.tagged import is_header
from bibletensor.runtime.files import error_at, read_lines

MOST_MEGABYTES = 8192  # Wiktextract's English file holds about 3 GB

# Wiktionary's parts of speech as UD tags. Affixes, phrases and characters have none.
_WIKTIONARY = {
    "noun": "NOUN", "name": "PROPN", "verb": "VERB", "adj": "ADJ", "adv": "ADV", "pron": "PRON", "det": "DET",
    "article": "DET", "prep": "ADP", "postp": "ADP", "circumpos": "ADP", "num": "NUM", "conj": "CONJ",
    "particle": "PART", "intj": "INTJ", "punct": "PUNCT", "symbol": "SYM",
}  # fmt: skip
_FIGURE = re.compile(r"\d+[.,]\d+")
_NOT_FORMS = {"table-tags", "inflection-template", "class", "romanization", "auxiliary", "canonical"}


def _from_wiktextract(path: Path, number: int, line: str) -> Iterator[tuple[str, str]]:
    try:
        entry = json.loads(line)
        if tag := _WIKTIONARY.get(entry.get("pos")):
            forms = [form["form"] for form in entry.get("forms", []) if not _NOT_FORMS & set(form.get("tags", []))]
            yield from ((word.strip(), tag) for word in (entry["word"], *forms) if word != "-")
    except (ValueError, KeyError, TypeError, AttributeError):
        raise error_at(path, number, 'expected a JSON object with "word" and "pos". Get the file again.') from None


def read_dictionary(path: Path) -> dict[str, set[str]]:
    """Each word's tags. A line may list several, apart by tabs or spaces. Decimal figures are passed over."""
    entries: dict[str, set[str]] = {}
    for number, raw in read_lines(path, MOST_MEGABYTES):
        line = raw.strip()
        if not line or (not entries and is_header(" ".join(line.split()[:2]))):
            continue
        if line.startswith('{"'):
            pairs = list(_from_wiktextract(path, number, line))
        else:
            word, _, tags = line.partition("\t" if "\t" in line else " ")
            pairs = [(word.strip(), tag) for tag in tags.split() if not _FIGURE.fullmatch(tag)]
            if not pairs:
                raise error_at(path, number, f"'{word}' has no tag. Give a word, a tab and its tag.")
        for word, tag in pairs:
            entries.setdefault(normalise(word), set()).add(tag)
    return entries
