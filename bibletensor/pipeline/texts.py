"""Running text from any file that holds some: a Bible, a tagged file or plain text."""

from pathlib import Path

from bibletensor.corpus.bible import choose_verses
from bibletensor.corpus.references import select_books
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser, normalise
from bibletensor.formats.bibles import is_bible, read_verses
from bibletensor.formats.tagged import Sentences, read_tagged


def read_sentences(path: Path, tokeniser: Tokeniser, xpos: bool = False) -> Sentences:
    if not is_bible(path):
        return read_tagged(path, tokeniser, xpos=xpos)
    verses, _ = choose_verses(read_verses(path), set(select_books("all")))
    return [[(word, None) for word in tokeniser.tokenise(verse.text)] for verse in verses]


def read_text(path: Path, tokeniser: Tokeniser) -> Text:
    """Any tags are dropped."""
    return Text.from_sentences([[word for word, _ in pairs] for pairs in read_sentences(path, tokeniser)]).map_words(
        normalise
    )
