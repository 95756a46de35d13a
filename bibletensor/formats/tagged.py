"""Text with tags: CoNLL-U, a table with a word to a row, or lines of `word_TAG` or `word/TAG` tokens."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bibletensor.corpus.tagsets import UD_TO_UNIVERSAL
from bibletensor.corpus.text import TaggedText
from bibletensor.corpus.tokeniser import normalise
from bibletensor.errors import UserError
from bibletensor.formats.conllu import UPOS, XPOS, Sentence, read_conllu, tagged_words
from bibletensor.formats.layouts import MARKUP_LINE, Kind, find_layout, holds_words, split_table
from bibletensor.formats.tables import is_workbook, read_rows
from bibletensor.formats.word_tables import TaggedWords, read_word_table
from bibletensor.runtime.files import describe, read_lines

Sentences = list[TaggedWords]


def usual_spellings(tags: Collection[str], expected: Collection[str] | None = None) -> dict[str, str]:
    """Spell each tag as the expected tag that it is in another case.

    With none expected, tags are put in capitals if that makes all of them standard ones.
    """
    if expected is None:
        expected = UD_TO_UNIVERSAL if all(tag.upper() in UD_TO_UNIVERSAL for tag in tags) else ()
    by_capitals = {tag.upper(): tag for tag in expected}
    return {tag: tag if tag in expected else by_capitals.get(tag.upper(), tag) for tag in tags}


def respelled(sentences: Sentences, expected: Collection[str] | None) -> Sentences:
    """Give the sentences' tags their usual spellings."""
    spellings = usual_spellings({tag for sentence in sentences for _, tag in sentence if tag}, expected)
    if all(tag == spelling for tag, spelling in spellings.items()):
        return sentences
    return [[(word, tag and spellings[tag]) for word, tag in sentence] for sentence in sentences]


def tags_of_conllu(
    path: Path, sentences: Sequence[Sentence], expected: Collection[str] | None, xpos: bool = False
) -> Sentences:
    """Take the tags from the column with more of those expected. With none expected, UPOS comes first if filled."""
    capitals = {tag.upper() for tag in expected or ()}

    def usable_tags(column: int) -> tuple[int, bool]:
        tags = Counter(row[column] for sentence in sentences for row in sentence.words if row[column] != "_")
        return sum(count for tag, count in tags.items() if tag.upper() in capitals), bool(tags)

    column = XPOS if xpos else max((UPOS, XPOS), key=usable_tags)
    return respelled([tagged_words(path, sentence, column, None) for sentence in sentences], expected)


def read_joined_tags(lines: Iterable[str], mark: str) -> Iterator[TaggedWords]:
    """Read a sentence from each line of tokens such as `sea/NOUN`. A token without the mark has no tag."""
    for line in map(str.strip, lines):
        if line and not line.startswith("# ") and not MARKUP_LINE.fullmatch(line):
            parts = (token.rpartition(mark) for token in line.split())
            yield [(word, tag or None) if word else (joiner + tag, None) for word, joiner, tag in parts]


def read_if_tagged(
    path: Path, expected: Collection[str] | None, xpos: bool, encoding: str | None, may_be_raw: bool
) -> Sentences | None:
    """Read a file that gives its tokens, and return None for running text."""
    if is_workbook(path):
        rows = read_rows(path)
        is_word_table = bool(rows) and holds_words(rows, expected)
        return respelled(list(read_word_table(path, rows, expected)), expected) if is_word_table else None
    numbered = list(read_lines(path, encoding=encoding))
    lines = [line for _, line in numbered]
    if not any(map(str.strip, lines)):
        raise UserError(f"{describe(path)} is empty. Give a file with some text.")
    layout = find_layout(path, lines, expected, may_be_raw)
    if layout.kind is Kind.CONLLU:
        return tags_of_conllu(path, list(read_conllu(path, numbered)), expected, xpos)
    if layout.kind is Kind.JOINED_TAGS:
        return respelled(list(read_joined_tags(lines, layout.mark)), expected)
    if layout.kind is Kind.WORD_TABLE:
        return respelled(list(read_word_table(path, split_table(lines, layout.mark), expected)), expected)
    return None


def read_tagged(
    path: Path, *, expected: Collection[str] | None = None, xpos: bool = False, encoding: str | None = None
) -> Sentences:
    """Read (word, tag) pairs, with None where a word has no tag. A tag that is not expected is kept as it is."""
    sentences = read_if_tagged(path, expected, xpos, encoding, may_be_raw=False)
    if sentences is None:
        raise UserError(f"{describe(path)} has no tags. Give CoNLL-U, word<TAB>tag lines, word_TAG or word/TAG.")
    return sentences


def as_tagged(sentences: Sentences, tagset: Sequence[str]) -> TaggedText:
    """Turn sentences into tensors, with their words normalised."""
    tagged = TaggedText.from_sentences(sentences, tagset)
    return replace(tagged, text=tagged.text.map_words(normalise))
