"""What a lexicon, an interlinear and a concordance hold, whichever format they are written in."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

from bibletensor.corpus.tag_names import TagDescription

# These are the parts of an analysis that a person can check.
TAG = "tag"
GLOSS = "gloss"
HEADWORD = "headword"

_WORD_CHARACTER = regex.compile(r"[\p{L}\p{So}\p{Co}]")  # Some scripts' words are symbols, or private use.


def is_word(token: str) -> bool:
    """Say whether a token belongs in a word list, as digits and punctuation do not."""
    return bool(_WORD_CHARACTER.search(token))


def is_punctuation(token: str) -> bool:
    """Say whether a token is neither a word nor a number."""
    return not (token[:1].isalpha() or is_word(token) or any(map(str.isalnum, token)))


class Example(NamedTuple):
    """A verse that shows a word in use."""

    reference: str
    text: str
    translation: str  # It is empty where the other Bible lacks the verse.


class Entry(NamedTuple):
    """One form of a lexeme."""

    word: str  # This is in lower case, and all word lists join by it.
    spelling: str  # This is how it is usually written, which for a name is with a capital.
    headword: str
    frequency: int
    tags: dict[str, float]  # These are shares of its tokens, the largest first. Without a tagger, there are none.
    answer: tuple[str, ...]  # These are the tags that a person gave it, if any.
    glosses: list[str]
    checked: tuple[str, ...]  # A person gave these parts.
    example: Example | None  # A word that a person added need not be in the Bible.


class Sense(NamedTuple):
    """One meaning of a lexeme."""

    tag: str  # It is empty without a tagger.
    glosses: list[str]
    forms: list[str]  # These are the spellings of the forms that have this meaning.
    checked: tuple[str, ...]
    example: Example | None


class Lexeme(NamedTuple):
    """A headword with its forms and its senses."""

    key: str  # This is the key of one of its forms, which stays the same if the headword is corrected.
    headword: str
    forms: list[Entry]
    senses: list[Sense]
    checked: tuple[str, ...]


class Lexicon(NamedTuple):
    """A language's words, the commonest first, singly and by lexeme. Both languages are BCP 47 tags."""

    language: str
    gloss_language: str
    tags: dict[str, TagDescription]
    entries: list[Entry]
    lexemes: list[Lexeme]

    def summary(self) -> str:
        """Say how much it holds."""
        return f"{len(self.entries):,} words in {len(self.lexemes):,} lexemes"


class GlossedWord(NamedTuple):
    """One token of an interlinear."""

    form: str
    space_after: bool
    headword: str
    gloss: str  # It is empty where there is none.
    is_linked: bool  # The gloss is from this verse's translation. Otherwise it is the word's usual one.
    tag: str | None
    upos: str | None  # This is the tag again, unless the model has tags of its own.
    confidence: float | None
    checked: tuple[str, ...]  # A person gave these parts to the word, though perhaps not in this place.


class GlossedVerse(NamedTuple):
    """One verse of an interlinear, or one sentence of a user's text."""

    reference: str
    text: str
    words: list[GlossedWord]
    translation: str


class Interlinear(NamedTuple):
    """Verses with a gloss and a tag under each word. Both languages are BCP 47 tags."""

    title: str
    language: str
    gloss_language: str
    tags: dict[str, TagDescription]
    verses: list[GlossedVerse]
    is_bible: bool

    def distinct_words(self) -> list[GlossedWord]:
        """List the words, but only once where tokens that are alike share one object, as most in a Bible do."""
        return list({id(word): word for verse in self.verses for word in verse.words}.values())

    def word_writer(
        self, write: Callable[[GlossedWord], str], words: list[GlossedWord] | None = None
    ) -> Callable[[GlossedVerse], Iterator[str]]:
        """Return a function that writes each word of a verse. Pass the `distinct_words` if they are at hand."""
        written = {id(word): write(word) for word in words or self.distinct_words()}
        return lambda verse: map(written.__getitem__, map(id, verse.words))

    def summary(self) -> str:
        """Say how much it holds."""
        return f"{len(self.verses):,} {'verses' if self.is_bible else 'sentences'}"


class Occurrence(NamedTuple):
    """A token in its verse. Where a term of the translation has no counterpart, the whole verse is `before`."""

    word: GlossedWord | None
    reference: str
    before: str
    after: str
    translation: str


class Concordance(NamedTuple):
    """The occurrences of a lexeme or the renderings of a term, by headword and by form."""

    title: str
    language: str
    gloss_language: str
    occurrences: list[Occurrence]

    def summary(self) -> str:
        """Say how much it holds."""
        forms = {found.word.form for found in self.occurrences if found.word}
        return f"{len(self.occurrences):,} places, with {len(forms):,} forms"
