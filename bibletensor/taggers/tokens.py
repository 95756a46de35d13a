"""The forms in which `Model.tag` and `Model.annotate` take text, and where each of its words is."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from bibletensor.corpus.sentences import SpacedTokens
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.errors import UserError

_ENDS_A_SENTENCE = regex.compile(r"[\p{L}\p{M}][^\p{L}\p{M}]*\p{Sentence_Terminal}[\p{P}\s]*$")


class Token(NamedTuple):
    """A tagged word of raw text. The words of a multiword token all have that token's place."""

    text: str
    tag: str
    start: int  # The token is `raw_text[start:end]`.
    end: int
    space_after: bool  # White space follows it in the raw text.
    confidence: float | None  # This is the tag's probability, if the tagger gives one.
    upos: str  # This is `tag`, unless the model has a user's own tags.
    lemma: str | None


class PlacedWord(NamedTuple):
    """A word with its place in a text."""

    text: str
    start: int
    end: int
    space_after: bool


def require_tokens(strings: Sequence[str]) -> None:
    """Refuse a list of sentences where one of tokens is due. A token may hold a space or a stop, but few do."""
    phrases = [string for string in strings if len(string.split()) > 1]
    word_count = sum(len(string.split()) for string in strings)
    if (
        word_count >= 2 * len(strings)
        or any(map(_ENDS_A_SENTENCE.search, phrases))
        or all(map(_ENDS_A_SENTENCE.search, strings))
    ):
        raise UserError(
            f"A list of strings is one sentence's tokens, but {(phrases or strings)[0][:60]!r} looks like a sentence. "
            "Give each sentence by itself as a string or, if these are tokens, put their list in another list."
        )


def place_words(text: str, sentences: Iterable[SpacedTokens], tokeniser: Tokeniser) -> Iterator[list[PlacedWord]]:
    """Find each token in the text. One with a space in it may have been written with any white space."""
    end = 0
    for sentence in sentences:
        placed = []
        for form in sentence.forms:
            start = text.index(form.partition(" ")[0], end)
            end = start
            for part in form.split(" "):
                end = text.index(part, end) + len(part)
            words = tokeniser.words_of(form)
            placed += [PlacedWord(word, start, end, False) for word in words[:-1]]
            placed.append(PlacedWord(words[-1], start, end, text[end : end + 1].isspace()))
        yield placed


def place_tokens(sentences: Iterable[Sequence[str]]) -> Iterator[list[PlacedWord]]:
    """Place ready-made tokens as if each sentence were written with a space between them."""
    for sentence in sentences:
        placed = []
        start = 0
        for number, token in enumerate(sentence, 1):
            placed.append(PlacedWord(token, start, start + len(token), number < len(sentence)))
            start += len(token) + 1
        yield placed
