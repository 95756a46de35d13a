"""A language's lexemes: the headword of each form."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Self

from jaxtyping import Bool, Int
from torch import Tensor

from bibletensor.corpus.edits import Edits
from bibletensor.corpus.glosses import is_word
from bibletensor.corpus.text import Text, look_up
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.lexicon.unseen import NO_LEXEME, StemIndex
from bibletensor.runtime.records import Stored

MOST_NEW_FORMS = 50_000  # New forms are analysed this many at a time, which bounds the memory.


@dataclass(frozen=True, eq=False)
class Lexemes:
    """A Bible's forms, grouped under headwords. All words that go in or come out are keys: see `Tokeniser.key`."""

    forms: list[str]
    heads: Int[Tensor, " form"]  # This is the index of each form's headword, which is its own headword.
    capitalised: dict[str, str] = field(default_factory=dict)  # The Bible writes these forms with a capital.

    @cached_property
    def form_ids(self) -> dict[str, int]:
        """Each form's index."""
        return dict(zip(self.forms, count()))

    @cached_property
    def stem_index(self) -> StemIndex:
        """What the forms show of stems and affixes, by which new forms are placed."""
        return StemIndex.of(self.forms, self.heads)

    def heads_of(self, keys: Sequence[str]) -> Int[Tensor, " key"]:
        """Return the index of each word's headword. A word that the Bible lacks has a likely one, or NO_LEXEME."""
        forms = look_up(keys, self.form_ids, self.heads.device)
        heads = self.heads[forms].masked_fill_(forms < 0, NO_LEXEME)
        new = [place for place, key in enumerate(keys) if key not in self.form_ids and is_word(key)]
        for start in range(0, len(new), MOST_NEW_FORMS):
            places = new[start : start + MOST_NEW_FORMS]
            heads[places] = self.stem_index.heads_of([keys[place] for place in places])
        return heads

    def headwords(self, keys: Sequence[str]) -> list[str]:
        """Return each word's headword. A word that joins no lexeme is its own."""
        heads = self.heads_of(keys).tolist()
        return [key if head == NO_LEXEME else self.forms[head] for key, head in zip(keys, heads, strict=True)]

    def lemmas(self, text: Text, tokeniser: Tokeniser, is_name: Bool[Tensor, " token"], edits: Edits) -> list[str]:
        """Spell the headword of each token of a text as it was typed, or the one that a person gave it.

        A name that the Bible lacks stays as it is, and so does a token that is no word. Any other name keeps its
        capital, even if the Bible has the word only in lower case or at the start of a sentence.
        """
        keys = list(map(tokeniser.key, text.words))
        as_word = []
        as_name = []
        for typed, key, head in zip(text.words, keys, self.headwords(keys), strict=True):
            lemma = self.capitalised.get(head, head) if is_word(key) else typed
            given = edits.headword(key, head)
            as_word.append(given or lemma)
            if key not in self.form_ids:
                as_name.append(edits.headword(key, key) or typed)
            elif head in self.capitalised or not typed[:1].isupper() or head[:1] != tokeniser.key(typed[0]):
                as_name.append(given or lemma)
            else:
                as_name.append(given or typed[:1] + lemma[1:])
        choices = as_word + as_name
        return list(map(choices.__getitem__, (text.tokens + is_name * len(keys)).tolist()))

    def heads_within(self, text: Text) -> Int[Tensor, " word"]:
        """Give each word of a lower-case text its headword's index there. If the text lacks that, a form serves."""
        headwords = self.headwords(text.words)
        stand_ins = dict(zip(headwords, count())) | text.word_ids
        return look_up(headwords, stand_ins, text.device)

    def to_stored(self) -> Stored:
        """Return the lexemes as a model file holds them."""
        return {"forms": self.forms, "heads": self.heads.int(), "capitalised": list(self.capitalised.items())}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the lexemes that `to_stored` described."""
        return cls(list(stored["forms"]), stored["heads"].long(), dict(stored["capitalised"]))
