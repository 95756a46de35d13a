"""Running text from any file that holds some: a Bible, a tagged file or plain text."""

from collections.abc import Sequence
from pathlib import Path

from bibletensor.corpus.bible import choose_verses
from bibletensor.corpus.references import select_books
from bibletensor.corpus.tagsets import conversion
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.corpus.tokeniser import Tokeniser, normalise
from bibletensor.errors import UserError
from bibletensor.formats.bibles import is_bible, read_verses
from bibletensor.formats.tagged import Sentences, as_tagged, read_tagged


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


def read_labelled(paths: Sequence[Path], tagset: Sequence[str]) -> TaggedText:
    """Sentences that a user tagged, wholly or in part."""
    known, sentences = conversion(tagset), []
    for path in paths:
        found = read_tagged(path, expected=known)
        tags = {tag for pairs in found for _, tag in pairs if tag}
        if not tags:
            raise UserError(f"{path} holds no tagged sentences. Give CoNLL-U or word<TAB>tag lines.")
        if foreign := sorted(tags - known.keys()):
            raise UserError(f"{path} has the tags {' '.join(foreign[:10])}. Convert them to these: {' '.join(tagset)}.")
        sentences += [[(word, tag and known[tag]) for word, tag in pairs] for pairs in found]
    return as_tagged(sentences, tagset)
