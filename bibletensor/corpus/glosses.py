"""What a lexicon and an interlinear hold, whichever format they are written in."""

from typing import NamedTuple

import regex

_WORD_CHARACTER = regex.compile(r"[\p{L}\p{So}]")  # Unicode files some scripts' words among the symbols.


def is_word(token: str) -> bool:
    """Say whether a token belongs in a word list, as digits and punctuation do not."""
    return bool(_WORD_CHARACTER.search(token))


def is_punctuation(token: str) -> bool:
    """Say whether a token is neither a word nor a number."""
    return not is_word(token) and not any(map(str.isalnum, token))


class Example(NamedTuple):
    """A verse that shows a word in use."""

    reference: str
    text: str
    translation: str  # It is empty where the other Bible lacks the verse.


class Entry(NamedTuple):
    """One word of a lexicon."""

    word: str  # This is the lower-case form, by which all word lists join.
    headword: str  # This is its usual spelling, which for a name has a capital.
    frequency: int
    tags: dict[str, float]  # These are shares of its tokens, the largest first. Without a tagger, there are none.
    answer: tuple[str, ...]  # These are the tags that a person gave it, if any.
    glosses: list[str]
    example: Example | None  # A word that was answered need not be in the Bible.


class Lexicon(NamedTuple):
    """A language's words, the commonest first. Both languages are BCP 47 tags."""

    language: str
    gloss_language: str
    tagset: tuple[str, ...]
    entries: list[Entry]


class GlossedWord(NamedTuple):
    """One token of an interlinear."""

    form: str
    space_after: bool
    gloss: str  # It is empty where there is none.
    is_linked: bool  # The gloss is from this verse's translation. Otherwise it is the word's usual one.
    tag: str | None
    confidence: float | None
    is_checked: bool  # A person gave this word its tags.


class GlossedVerse(NamedTuple):
    """One verse of an interlinear."""

    reference: str
    words: list[GlossedWord]
    translation: str


class Interlinear(NamedTuple):
    """Verses with a gloss and a tag under each word. Both languages are BCP 47 tags."""

    title: str
    language: str
    gloss_language: str
    tagset: tuple[str, ...]
    verses: list[GlossedVerse]
