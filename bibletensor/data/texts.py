"""Running text from any file that holds some: a Bible, a tagged file, a table or plain text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from bibletensor.corpus.answers import Answers, Key
from bibletensor.corpus.splitting import GoldToken, LearnedSplits
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.streams import TextReader
from bibletensor.errors import UserError
from bibletensor.formats.answers import read_answers
from bibletensor.formats.conllu import Sentence, is_conllu, read_conllu
from bibletensor.formats.labels import KnownTags
from bibletensor.formats.rows import is_workbook
from bibletensor.formats.sheets import ANSWER
from bibletensor.formats.tagged import Sentences, as_sentences, conllu_labels, respelled
from bibletensor.runtime.files import describe, read_lines


def read_to_tag(path: Path, tokeniser: Tokeniser, encoding: str | None = None) -> Iterator[Sentence]:
    """Read any text as `tag` does. CoNLL-U keeps all of its columns."""
    return chain.from_iterable(TextReader(tokeniser, encoding=encoding).batches(path))


def given_tags(path: Path, sentences: Sequence[Sentence], known: KnownTags) -> Sentences:
    """Pair the words that were read from a file with any tags that it has for them."""
    if any(sentence.line_numbers for sentence in sentences):
        return as_sentences([conllu_labels(path, sentences, known)], None)
    pairs = (zip_longest(sentence.forms, sentence.given_tags) for sentence in sentences)
    return respelled([[(word, tag or None) for word, tag in sentence] for sentence in pairs], None)


def read_text(path: Path, tokeniser: Tokeniser, encoding: str | None = None) -> Text:
    """Read the words of any text in their lookup forms, without tags."""
    text = Text.from_sentences(sentence.forms for sentence in read_to_tag(path, tokeniser, encoding))
    if not text.words:
        raise UserError(f"{describe(path)} is empty. Give a file with some text.")
    return tokeniser.looked_up(text)


def read_labelled(
    paths: Sequence[Path],
    tagset: Sequence[str],
    encoding: str | None = None,
    *,
    key: Key = str.lower,
    own_tags: bool = False,
) -> Answers:
    """Read a user's sheets, word lists, tagged sentences and tables of tags. Together they must say something."""
    answers = read_answers(paths, tagset, encoding, key=key, own_tags=own_tags)
    if not any(answers):
        files = ", ".join(map(describe, paths))
        raise UserError(f"{files} has no answers. In a review sheet, put the right tags in the column '{ANSWER}'.")
    return answers


def _gold_tokens(path: Path, encoding: str | None) -> list[list[GoldToken]]:
    """Read the tokens of a CoNLL-U file. No other format says how its tokens were written."""
    if is_workbook(path):
        return []
    if not is_conllu(path, (line for _, line in read_lines(path, encoding=encoding))):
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
