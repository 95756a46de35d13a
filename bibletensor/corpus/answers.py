"""What people have said about a language: the tags that words may take, tagged sentences, and what their tags mean."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Self

from bibletensor.corpus.text import TaggedText

TaggedWords = list[tuple[str, str | None]]  # A word that was left untagged has None.
Key = Callable[[str], str]  # It gives all spellings of a word the same key.


class OwnTag(NamedTuple):
    """What a user says of a tag of their own."""

    upos: str | None = None  # This is UD's tag for the same words.
    description: str = ""


def _words_of(sentence: TaggedWords) -> tuple[str, ...]:
    return tuple(word for word, _ in sentence)


def _without_retagged(sentence: TaggedWords, later: TaggedWords | None) -> TaggedWords:
    if later is None:
        return sentence
    return [(word, None if new else old) for (word, old), (_, new) in zip(sentence, later, strict=True)]


def _united(entries: Iterable[tuple[str, Iterable[str]]]) -> dict[str, tuple[str, ...]]:
    """Gather each word's tags, in the order in which they come."""
    united: dict[str, tuple[str, ...]] = {}
    for word, tags in entries:
        united[word] = tuple(dict.fromkeys([*united.get(word, ()), *tags]))
    return united


class Answers(NamedTuple):
    """A person's answers, with the words spelled as they were given."""

    words: dict[str, tuple[str, ...]]  # A word may take these tags, the commonest first.
    sentences: list[TaggedWords]
    tags: Mapping[str, OwnTag] = {}

    def by_key(self, key: Key) -> dict[str, tuple[str, ...]]:
        """Return the tags that each answered word may take, whatever its spelling."""
        return _united((key(word), tags) for word, tags in self.words.items())

    def used_tags(self) -> list[str]:
        """Return every tag that is given or described, in order of first use."""
        of_words = [tag for tags in self.words.values() for tag in tags]
        of_tokens = [tag for sentence in self.sentences for _, tag in sentence if tag]
        return list(dict.fromkeys([*self.tags, *of_words, *of_tokens]))

    def followed_by(self, later: Self, key: Key = str.lower) -> "Answers":
        """Add later answers, which count where the two disagree.

        An answer for a word replaces an earlier one, and so do tags for the same sentence. A tag that a later sentence
        gives to an answered word is added to that word's answer.
        """
        answered_again = later.by_key(key)
        words = {word: tags for word, tags in self.words.items() if key(word) not in answered_again} | later.words
        seen = _united((key(word), [tag]) for sentence in later.sentences for word, tag in sentence if tag)
        widened = _united((word, [*tags, *seen.get(key(word), ())]) for word, tags in words.items())

        retagged = {_words_of(sentence): sentence for sentence in later.sentences}
        kept = [_without_retagged(sentence, retagged.get(_words_of(sentence))) for sentence in self.sentences]
        kept = [sentence for sentence in kept if any(tag for _, tag in sentence)]
        return Answers(widened, kept + later.sentences, {**self.tags, **later.tags})

    def in_forms(self, form: Callable[[str], str]) -> "Answers":
        """Spell each word as a tagger looks it up."""
        words = _united((form(word), tags) for word, tags in self.words.items())
        sentences = [[(form(word), tag) for word, tag in sentence] for sentence in self.sentences]
        return Answers(words, sentences, self.tags)

    def as_text(self, tagset: tuple[str, ...]) -> TaggedText:
        """Return the sentences, followed by a sentence of one word for each tag of each answered word."""
        lone_words: list[TaggedWords] = [[(word, tag)] for word, tags in self.words.items() for tag in tags]
        return TaggedText.from_sentences(self.sentences + lone_words, tagset)
