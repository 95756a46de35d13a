"""Parallel Bible Corpus lines: `BBCCCVVV<TAB>text`, under a header of `#` lines."""

import re
from collections.abc import Sequence

from bibletensor.corpus.references import ALL_BOOKS, BOOK_STEP, CHAPTER_STEP, Verse
from bibletensor.formats.collector import Reading, single_spaced
from bibletensor.formats.rows import is_comment
from bibletensor.runtime.files import error_at

# A spreadsheet drops the leading zero of the first nine books.
_VERSE_ID = re.compile(r"\s*(\d{7,8})(?!\S)")

_SAMPLED_LINES = 200


def is_pbc(lines: Sequence[str]) -> bool:
    """Say whether the lines are ids and texts, with no further column and none of a spreadsheet's quoting."""
    sample = [line.strip() for line in lines[:_SAMPLED_LINES] if line.strip() and not is_comment(line)]
    if not sample or not _VERSE_ID.match(sample[0]):
        return False
    texts = [line.partition("\t")[2] for line in sample]
    has_more_columns = 2 * sum("\t" in text for text in texts) > len(texts)
    with_quotes = [text for text in texts if '"' in text]
    is_quoted = bool(with_quotes) and all(text[0] == text[-1] == '"' for text in with_quotes)
    return not (has_more_columns or is_quoted)


def read_pbc(reading: Reading, lines: Sequence[str]) -> list[Verse]:
    """Return a verse for each line that is not blank or a comment."""
    verses = []
    skipped = {book for book in ALL_BOOKS if reading.skips(book)}
    for number, line in enumerate(lines, 1):
        if match := _VERSE_ID.match(line):
            place = int(match[1])
            if place // BOOK_STEP not in skipped:
                if place % BOOK_STEP < CHAPTER_STEP:
                    place += CHAPTER_STEP  # Some files give a one-chapter book the chapter 0.
                verses.append(Verse(place, single_spaced(line[match.end() :])))
        elif line.strip() and not is_comment(line):
            raise error_at(reading.path, number, "expected a verse id such as 41001001, a tab and the verse's text.")
    return verses
