"""What people have said about a language: the tags that words may take, and tagged sentences."""

from collections.abc import Callable
from typing import NamedTuple, Self

from bibletensor.corpus.text import TaggedText

TaggedWords = list[tuple[str, str | None]]  # A word that was left untagged has None.


def _words_of(sentence: TaggedWords) -> tuple[str, ...]:
    return tuple(word for word, _ in sentence)


def _without_retagged(sentence: TaggedWords, later: TaggedWords | None) -> TaggedWords:
    if later is None:
        return sentence
    return [(word, None if new else old) for (word, old), (_, new) in zip(sentence, later, strict=True)]


class Answers(NamedTuple):
    """Answers in a model's tagset. All words are normalised."""

    words: dict[str, tuple[str, ...]]  # A word in lower case may take these tags, in the order given.
    sentences: list[TaggedWords]

    def followed_by(self, later: Self) -> "Answers":
        """Add a later round. Its answer for a word replaces this one's, and so do its tags for the same sentence."""
        retagged = {_words_of(sentence): sentence for sentence in later.sentences}
        kept = [_without_retagged(sentence, retagged.get(_words_of(sentence))) for sentence in self.sentences]
        kept = [sentence for sentence in kept if any(tag for _, tag in sentence)]
        return Answers(self.words | later.words, kept + later.sentences)

    def in_forms(self, form: Callable[[str], str]) -> "Answers":
        """Spell each word as a tagger looks it up."""
        words = {form(word): tags for word, tags in self.words.items()}
        return Answers(words, [[(form(word), tag) for word, tag in sentence] for sentence in self.sentences])

    def as_text(self, tagset: tuple[str, ...]) -> TaggedText:
        """Return the sentences, followed by a sentence of one word for each tag of each answered word."""
        lone_words: list[TaggedWords] = [[(word, tag)] for word, tags in self.words.items() for tag in tags]
        return TaggedText.from_sentences(self.sentences + lone_words, tagset)
