"""Parallel Bible Corpus lines: `BBCCCVVV<TAB>text`, under a header of `#` lines."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from bibletensor.corpus.references import Verse, reference
from bibletensor.runtime.files import error_at

# A spreadsheet drops the leading zero of the first nine books.
VERSE_LINE = re.compile(r"\s*(\d{1,2})(\d{3})(\d{3})(?:\s(.*))?", re.DOTALL)


def read_pbc(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[Verse]:
    for number, line in lines:
        if match := VERSE_LINE.fullmatch(line):
            book, chapter, verse = map(int, match.groups()[:3])
            yield Verse(reference(book, chapter, verse), " ".join((match[4] or "").split()))
        elif line.strip() and not line.lstrip().startswith("#"):
            raise error_at(path, number, "expected a verse id such as 41001001, a tab and the verse's text.")
