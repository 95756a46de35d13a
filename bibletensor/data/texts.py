"""Running text from any file that holds some: a Bible, a tagged file, a table or plain text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from bibletensor.corpus.answers import Answers
from bibletensor.corpus.splitting import GoldToken, LearnedSplits
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.streams import TextReader
from bibletensor.errors import UserError
from bibletensor.formats.answers import read_answers
from bibletensor.formats.bibles import is_bible
from bibletensor.formats.conllu import Sentence, is_conllu, read_conllu
from bibletensor.formats.layouts import OPENING_LINES
from bibletensor.formats.sheets import ANSWER
from bibletensor.formats.tables import is_workbook
from bibletensor.formats.tagged import Sentences, read_if_tagged
from bibletensor.runtime.files import describe, read_lines


def read_to_tag(path: Path, tokeniser: Tokeniser, encoding: str | None = None) -> Iterator[Sentence]:
    """Read any text as `tag` does. CoNLL-U keeps all of its columns."""
    return chain.from_iterable(TextReader(tokeniser, encoding=encoding).batches(path))


def read_sentences(path: Path, tokeniser: Tokeniser, xpos: bool = False, encoding: str | None = None) -> Sentences:
    """Read the words that `read_to_tag` gives, with any tags that the file has."""
    if not is_bible(path, encoding):
        tagged = read_if_tagged(path, None, xpos, encoding, may_be_raw=True)
        if tagged is not None:
            return tagged
    return [[(word, None) for word in sentence.forms] for sentence in read_to_tag(path, tokeniser, encoding)]


def read_text(path: Path, tokeniser: Tokeniser, encoding: str | None = None) -> Text:
    """Read the words of any text in their lookup forms, without tags."""
    text = Text.from_sentences(sentence.forms for sentence in read_to_tag(path, tokeniser, encoding))
    if not text.words:
        raise UserError(f"{describe(path)} is empty. Give a file with some text.")
    return text.map_words(tokeniser.lookup_form)


def read_labelled(paths: Sequence[Path], tagset: Sequence[str], encoding: str | None = None) -> Answers:
    """Read a user's review sheets, word lists and tagged sentences. Together they must say something."""
    answers = read_answers(paths, tagset, encoding)
    if not answers.words and not answers.sentences:
        files = ", ".join(map(describe, paths))
        raise UserError(f"{files} has no answers. In a review sheet, put the right tags in the column '{ANSWER}'.")
    return answers


def _gold_tokens(path: Path, encoding: str | None) -> list[list[GoldToken]]:
    """Read the tokens of a CoNLL-U file. No other format says how its tokens were written."""
    if is_workbook(path):
        return []
    opening = [line for _, line in islice(read_lines(path, encoding=encoding), OPENING_LINES)]
    if not is_conllu(path, opening):
        return []
    return [sentence.tokens() for sentence in read_conllu(path, read_lines(path, encoding=encoding))]


def learn_splitting(tokeniser: Tokeniser, paths: Sequence[Path], encoding: str | None = None) -> Tokeniser:
    """Teach a tokeniser how some labelled files divide their words. What it learned before still counts elsewhere.

    Files that show nothing of this, such as word lists, leave it as it is.
    """
    sentences = [sentence for path in paths for sentence in _gold_tokens(path, encoding)]
    if not sentences:
        return tokeniser
    splits = LearnedSplits.learn(sentences, tokeniser.tokenise, tokeniser.splits)
    return replace(tokeniser, splits=None if splits.changes_nothing else splits)
