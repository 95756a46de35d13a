"""A user's own text, read for an interlinear: a FLExText, or anything that `tag` reads."""

from pathlib import Path
from typing import NamedTuple

import regex

from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.flex_texts import phrase_sentences
from bibletensor.data.texts import read_to_tag
from bibletensor.errors import UserError
from bibletensor.formats.conllu import Sentence
from bibletensor.formats.flextext_reading import FlexText, Phrase, read_flextext
from bibletensor.runtime.files import describe, format_suffix

_SENTENCE_ID = regex.compile(r"#\s*sent_id\s*=(.*)")


class OwnText(NamedTuple):
    """A text's sentences and, if it is a FLExText, the phrase of each."""

    name: str
    sentences: list[Sentence]
    document: FlexText | None
    phrases: list[Phrase]


def read_own_text(path: Path, tokeniser: Tokeniser, encoding: str | None) -> OwnText:
    """Read a text. A FLExText keeps its phrases, and the words of any that it has divided."""
    if format_suffix(path) == ".flextext":
        document = read_flextext(path, encoding)
        found = phrase_sentences(document, tokeniser)
        text = OwnText(path.stem, [sentence for _, sentence in found], document, [phrase for phrase, _ in found])
    else:
        text = OwnText(Path(describe(path)).stem, list(read_to_tag(path, tokeniser, encoding)), None, [])
    if not text.sentences:
        raise UserError(f"{describe(path)} is empty. Give a file with some text.")
    return text


def sentence_name(sentence: Sentence) -> str | None:
    """Return a sentence's id, if it has one."""
    matches = (_SENTENCE_ID.fullmatch(row[0]) for row in sentence.rows if len(row) == 1)
    return next((match[1].strip() for match in matches if match), None)


def spaces_after(sentence: Sentence) -> list[bool]:
    """Say of each word whether a space follows it. None does inside a multiword token."""
    return [
        token.spaced and place == len(token.words)
        for token in sentence.tokens()
        for place in range(1, len(token.words) + 1)
    ]
