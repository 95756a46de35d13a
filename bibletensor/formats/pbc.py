"""Parallel Bible Corpus lines: `BBCCCVVV<TAB>text`, under a header of `#` lines."""

import re
from collections.abc import Sequence

from bibletensor.corpus.references import Verse, reference
from bibletensor.formats.collector import Reading
from bibletensor.formats.rows import is_comment
from bibletensor.runtime.files import error_at

# A spreadsheet drops the leading zero of the first nine books.
VERSE_LINE = re.compile(r"\s*(?P<book>\d{1,2})(?P<chapter>\d{3})(?P<verse>\d{3})(?:\s(?P<text>.*))?", re.DOTALL)

_SAMPLED_LINES = 200


def is_pbc(lines: Sequence[str]) -> bool:
    """Say whether the lines are ids and texts, with no further column and none of a spreadsheet's quoting."""
    sample = [line.strip() for line in lines[:_SAMPLED_LINES] if line.strip() and not is_comment(line)]
    if not sample or not VERSE_LINE.fullmatch(sample[0]):
        return False
    texts = [line.partition("\t")[2] for line in sample]
    has_more_columns = 2 * sum("\t" in text for text in texts) > len(texts)
    with_quotes = [text for text in texts if '"' in text]
    is_quoted = bool(with_quotes) and all(text[0] == text[-1] == '"' for text in with_quotes)
    return not (has_more_columns or is_quoted)


def read_pbc(reading: Reading, lines: Sequence[str]) -> list[Verse]:
    """Return a verse for each line that is not blank or a comment."""
    verses = []
    for number, line in enumerate(lines, 1):
        if match := VERSE_LINE.fullmatch(line):
            book = int(match["book"])
            if not reading.skips(book):
                place = reference(book, int(match["chapter"]), int(match["verse"]))
                verses.append(Verse(place, " ".join((match["text"] or "").split())))
        elif line.strip() and not is_comment(line):
            raise error_at(reading.path, number, "expected a verse id such as 41001001, a tab and the verse's text.")
    return verses
