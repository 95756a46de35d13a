"""The headwords and glosses that people have corrected. A model keeps them, and every export lays them over its own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

ANY = ""  # As a gloss's language or tag, this stands for every one.


class EditedGloss(NamedTuple):
    """What a person says that a word means."""

    text: str  # It is empty if the word is to have no gloss.
    language: str = ANY  # This is an ISO 639 code, as BCP 47 has it.
    tag: str = ANY  # The gloss holds where the word has this tag.

    def covers(self, language: str, tag: str) -> bool:
        """Say whether the gloss holds for a language and a tag."""
        return self.language in (ANY, language) and self.tag in (ANY, tag)


@dataclass(frozen=True)
class Edits:
    """Corrections to a lexicon, by the keys of its words."""

    headwords: dict[str, str] = field(default_factory=dict)  # The values are spelled as the person typed them.
    glosses: dict[str, list[EditedGloss]] = field(default_factory=dict)  # A word's latest come first.

    def headword(self, word: str, head: str) -> str | None:
        """Return the headword that a person gave to a word or else to `head`, the key of its lexeme's headword."""
        return self.headwords.get(word) or self.headwords.get(head)

    def glosses_in(self, word: str, language: str) -> list[EditedGloss]:
        """Return a word's glosses in the language of a BCP 47 tag, whatever tags they are for."""
        code = language.partition("-")[0]
        return [gloss for gloss in self.glosses.get(word, ()) if gloss.language in (ANY, code)]

    def gloss_texts(self, word: str, language: str) -> list[str] | None:
        """Return what people say that a word means, or None if nobody has said."""
        given = self.glosses_in(word, language)
        return list(dict.fromkeys(gloss.text for gloss in given if gloss.text)) if given else None

    def gloss(self, word: str, language: str, tag: str = ANY) -> str | None:
        """Return the gloss that a person gave to a word with this tag, if anyone did."""
        return next((gloss.text for gloss in self.glosses_in(word, language) if gloss.tag in (ANY, tag)), None)

    def followed_by(self, later: "Edits", key: Callable[[str], str]) -> "Edits":
        """Add a later round, which counts where the two differ. `key` gives the key of a word as it was typed.

        A word that is named as a headword becomes its own, and the forms under a headword follow it when it changes.
        """
        moved = {key(headword): headword for headword in later.headwords.values()} | later.headwords
        headwords = {word: moved.get(key(headword), headword) for word, headword in self.headwords.items()} | moved
        glosses = dict(self.glosses)
        for word, new in later.glosses.items():
            kept = [old for old in glosses.get(word, ()) if not any(each.covers(old.language, old.tag) for each in new)]
            glosses[word] = new + kept
        return Edits(headwords, glosses)

    def to_stored(self) -> dict[str, Any]:
        """Return what a model file holds."""
        glosses = [
            [word, gloss.text, gloss.language, gloss.tag] for word, found in self.glosses.items() for gloss in found
        ]
        return {"headwords": list(self.headwords.items()), "glosses": glosses}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Undo `to_stored`."""
        glosses: dict[str, list[EditedGloss]] = {}
        for word, text, language, tag in stored["glosses"]:
            glosses.setdefault(word, []).append(EditedGloss(text, language, tag))
        return cls(dict(stored["headwords"]), glosses)
