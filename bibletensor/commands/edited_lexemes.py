"""A Bible's headwords and glosses, with people's corrections laid over them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bibletensor.commands.glossing import GlossedBible
from bibletensor.corpus.edits import Edits
from bibletensor.corpus.glosses import GLOSS, HEADWORD, TAG
from bibletensor.taggers.model import Model

_ALTERNATIVES = re.compile(r"\s*[,;]\s+")


@dataclass(frozen=True, eq=False)
class EditedLexemes:
    """What every export says of a word. Words are given by their keys, and need not be in the Bible."""

    glossed: GlossedBible
    model: Model | None

    @cached_property
    def edits(self) -> Edits:
        """The model's corrected headwords and glosses."""
        return self.model.edits if self.model else Edits()

    @cached_property
    def answers(self) -> Mapping[str, tuple[str, ...]]:
        """The tags that people gave to words."""
        return self.model.answers if self.model else {}

    def key(self, word: str) -> str:
        """Return the key of a word as it was typed."""
        return self.glossed.written.bible.tokeniser.key(word)

    def spelling(self, word: str) -> str:
        """Spell a word as the Bible usually does."""
        index = self.glossed.words.word_ids.get(word)
        return word if index is None else self.glossed.written.spellings[index]

    def heads(self, words: Sequence[str]) -> list[str]:
        """Return the key of each word's headword, before any correction."""
        known = self.glossed.words.words
        heads = dict(zip(known, map(known.__getitem__, self.glossed.heads.tolist()), strict=True))
        if unknown := [word for word in words if word not in heads]:
            heads |= zip(unknown, self.glossed.lexemes.headwords(unknown), strict=True)
        return [heads[word] for word in words]

    def headwords(self, words: Sequence[str]) -> list[str]:
        """Spell each word's headword."""
        heads = self.heads(words)
        return [self.edits.headword(word, head) or self.spelling(head) for word, head in zip(words, heads, strict=True)]

    def given_glosses(self, word: str) -> list[str] | None:
        """Return the glosses that people gave to a word, whatever its tag, or None if nobody did."""
        return self.edits.gloss_texts(word, self.glossed.gloss_language)

    def alternatives(self, word: str) -> list[str]:
        """List those glosses singly, since a person may write several together."""
        return [each for text in self.given_glosses(word) or () for each in _ALTERNATIVES.split(text)]

    def usual_glosses(self, words: Sequence[str]) -> list[str]:
        """Guess each word's gloss without a translation. A new form takes any gloss given to its headword."""
        guesses = self.glossed.gloss_forms(words)
        for index, (word, headword) in enumerate(zip(words, self.headwords(words), strict=True)):
            if word not in self.glossed.words.word_ids and (given := self.alternatives(self.key(headword))):
                guesses[index] = given[0]
        return guesses

    def glosses(self, word: str) -> list[str]:
        """Return a word's glosses, the best first."""
        given = self.given_glosses(word)
        if given is not None:
            return given
        index = self.glossed.words.word_ids.get(word)
        return [] if index is None else self.glossed.glosses(index)

    def given_gloss(self, word: str, tag: str, guess: str) -> str | None:
        """Return any gloss that a person gave. Of several, it is the one guessed for this token, or else the first."""
        given = self.edits.gloss(word, self.glossed.gloss_language, tag)
        if given is None:
            return None
        alternatives = _ALTERNATIVES.split(given)
        return next((each for each in alternatives if each.casefold() == guess.casefold()), alternatives[0])

    def checked(self, word: str) -> tuple[str, ...]:
        """Say which parts of a word's analysis a person gave."""
        is_given = {
            TAG: word in self.answers,
            GLOSS: self.given_glosses(word) is not None,
            HEADWORD: word in self.edits.headwords,
        }
        return tuple(part for part, given in is_given.items() if given)
