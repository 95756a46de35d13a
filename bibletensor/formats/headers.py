"""The names that a table's header may give its columns. Every reader of tables goes by these."""

import re
from enum import Enum
from functools import lru_cache

from bibletensor.corpus.references import without_direction_marks

_LONGEST_TITLE = 60
_NUMBERED = r"(?: ?(?:number|num|no|nr|id|#))?"


class Column(Enum):
    """What a column holds. Each value matches its titles, in lower case and with spaces for punctuation."""

    WORD = r"word|(?:word ?)?form|surface|entry"
    TOKEN = r"token"  # These are the words of running text.
    HEADWORD = r"headword|lemma"
    ANSWER = r"answer"
    UPOS = r"upos(?: ?tag)?|ud(?: tag)?|universal ?(?:pos|tag)"
    XPOS = r"xpos(?: ?tag)?"
    TAG = r"(?:gold ?)?(?:pos(?: ?tag)?|tag|label|parts? of speech|(?:word ?)?class|category)"
    DESCRIPTION = r"description|what it is"
    TRANSLATION = r"translation"
    GLOSS = r"gloss(?:es)?"
    EXPORTED = r"count|share|other tag|checked|example|exported"  # Our own tables have these beside a model's tags.

    TEXT = r"(?:(?:verse|bible) ?)?(?:text|content)|scripture|vernacular|utterance|transcription|baseline"
    SENTENCE = rf"sent(?:ence)?{_NUMBERED}"  # It holds sentences, or their numbers.
    POSITION = r"position"
    NOTE = (
        r".*\b(?:(?:foot)?note|comment|remark|status|checked|heading|gloss(?:es)?)|back ?translation"
        r"|bt|testament|version|language|translator|author|date|speaker"
    )

    REFERENCE = r"ref|reference"
    BOOK = rf"(?:b|bk|book){_NUMBERED}|book ?(?:name|code|abbr\w*)"
    CHAPTER = rf"(?:c|ch|chap|chapter){_NUMBERED}"
    VERSE = rf"(?:v|verse){_NUMBERED}"


_TITLES = re.compile("|".join(f"(?P<{column.name}>{column.value})s?" for column in Column))


def plain_title(cell: str) -> str:
    """Write a title in lower case, with one space between its words."""
    return " ".join(re.split(r"[\s_.-]+", without_direction_marks(cell).lower())).strip(" :")


def column_named(cell: str) -> Column | None:
    """Return what a cell would say of its column, if it stood in a header."""
    return _column_named(cell) if len(cell) <= _LONGEST_TITLE else None


@lru_cache(maxsize=1 << 14)
def _column_named(cell: str) -> Column | None:
    match = _TITLES.fullmatch(plain_title(cell))
    return Column[str(match.lastgroup)] if match else None
