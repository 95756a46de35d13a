"""Letters that keyboards and fonts give in several ways, and the one way in which a Bible's words are looked up.

Some variants are the same in every language, such as a Malayalam chillu that is typed with a joiner. Lookalikes, such
as the Arabic and the Persian yeh, are one letter in most languages and two in a few, so the Bible decides: each is
looked up as the commonest of its set, unless the Bible uses the two side by side, in different words.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import regex
import torch

from bibletensor.corpus.text import Text

OWN_WORD_SHARE = 0.9  # A word is a letter's own if this share of its uses are spelled with that letter.


class Lookalikes(NamedTuple):
    """A set of letters that are typed for each other. The first stands for all in a Bible that has none of them."""

    letters: str
    context: str = ""  # This lookahead or lookbehind must hold after the letter.
    may_contrast: bool = True


LOOKALIKES = {
    "apostrophe": Lookalikes("'ʼꞌʻ", r"(?:(?<=[\p{L}\p{M}]'*.)|(?='*\p{L}))", may_contrast=False),
    "joined yeh": Lookalikes("\u064a\u06cc", r"(?=\p{M}*\p{L})", may_contrast=False),
    "final yeh": Lookalikes("\u064a\u06cc", r"(?!\p{M}*\p{L})"),  # Only here do the two differ in shape.
    "kaf": Lookalikes("\u0643\u06a9", may_contrast=False),
    "heh": Lookalikes("\u0647\u06c1"),
    "s with a tail": Lookalikes("şș"),
    "t with a tail": Lookalikes("ţț"),
    "d with a bar": Lookalikes("đðɖ"),  # Their capitals are alike.
    "schwa": Lookalikes("\u0259\u01dd\u04d9"),
    "ash": Lookalikes("\u00e6\u04d5"),
    "open e": Lookalikes("\u03b5\u025b"),
}

# Before Unicode had these letters, they were typed as a consonant, a virama and a joiner.
_JOINED_CONSONANTS = {"ണ": "ൺ", "ന": "ൻ", "ര": "ർ", "ല": "ൽ", "ള": "ൾ", "ക": "ൿ", "ত": "ৎ", "र": "ऱ्"}
_JOINED_CONSONANT = regex.compile(f"([{''.join(_JOINED_CONSONANTS)}])[\u0d4d\u09cd\u094d]\u200d")
_PRESENTATION_FORMS = "\ufb00-\ufbff\ufe80-\ufefc"
_PRESENTATION_FORM = regex.compile(f"[{_PRESENTATION_FORMS}]")
# These change only how a word is drawn. Sinhala spells with the joiner, and Arabic script with the non-joiner.
_DRAWING_HINT = regex.compile(
    r"(?<=[\p{L}\p{M}])(?:(?<!\p{Sinhala})\u200d|(?<!\p{Arabic}\p{M}*)\u200c|\u200c(?!\p{L})|\u0640+)"
    r"|(?<=\p{L})[\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
_MAY_HAVE_VARIANT = f"\u200c\u200d\u0640\ufe00-\ufe0f\U000e0100-\U000e01ef{_PRESENTATION_FORMS}"
_DANDAS = {"|": "।", "||": "॥"}


def _both_cases(letters: str) -> str:
    return letters + letters.upper()


def _unify(form: str) -> str:
    """Give a word the one encoding that it has in every language."""
    form = _PRESENTATION_FORM.sub(lambda match: unicodedata.normalize("NFKC", match[0]), form)
    form = _JOINED_CONSONANT.sub(lambda match: _JOINED_CONSONANTS[match[1]], form)
    return unicodedata.normalize("NFC", _DRAWING_HINT.sub("", form))


def _pattern(name: str, letters: str) -> regex.Pattern[str]:
    """Match some of a set's letters, in the set's context."""
    return regex.compile(f"[{_both_cases(letters)}]{LOOKALIKES[name].context}")


class _Merger(NamedTuple):
    """Lookalikes that are looked up as one letter."""

    pattern: regex.Pattern[str]
    letter: str

    def apply(self, form: str) -> str:
        return self.pattern.sub(lambda match: self.letter.upper() if match[0].isupper() else self.letter, form)


@dataclass(frozen=True)
class Variants:
    """How one Bible's variant letters are looked up."""

    merged: dict[str, str]  # For each set of LOOKALIKES, this is the usual letter and then those that stand for it.

    @classmethod
    def learn(cls, text: Text) -> Self:
        """Learn from a Bible's verses, whose words are normalised."""
        spellings = "".join(text.words)
        return cls({name: "".join(_merged_letters(name, text, spellings)) for name in LOOKALIKES})

    def respell(self, form: str) -> str:
        """Write a normalised word with the usual letters."""
        if not self._may_change.search(form):
            return form
        form = _DANDAS.get(form) or _unify(form)
        for merger in self._mergers:
            form = merger.apply(form)
        return unicodedata.normalize("NFC", form)

    def respell_text(self, text: Text) -> Text:
        """Respell a text's words. Most Bibles need no change."""
        return text.map_words(self.respell) if self._may_change.search("".join(text.words)) else text

    def to_stored(self) -> dict[str, Any]:
        """Return what a model file holds."""
        return {"merged": list(self.merged.items())}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Undo `to_stored`."""
        return cls(dict(stored["merged"]))

    @cached_property
    def _mergers(self) -> list[_Merger]:
        return [_Merger(_pattern(name, found[1:]), found[0]) for name, found in self.merged.items() if found[1:]]

    @cached_property
    def _may_change(self) -> re.Pattern[str]:
        replaced = "".join(letters[1:] for letters in self.merged.values())
        return re.compile(f"[|{_MAY_HAVE_VARIANT}{_both_cases(replaced)}]")


def _merged_letters(name: str, text: Text, spellings: str) -> Iterator[str]:
    """Give the commonest letter of a set of lookalikes, and then those that the Bible does not contrast with it."""
    letters = LOOKALIKES[name].letters
    used = [letter for letter in letters if letter in spellings]
    contrasted = []
    usual = (used or letters)[0]
    if len(used) > 1:
        has_letter = {letter: _words_matching(_pattern(name, letter), text) for letter in used}
        counts = text.word_counts()
        usual = max(used, key=lambda letter: (int(counts[has_letter[letter]].sum()), spellings.count(letter)))
        contrasted = [
            letter
            for letter in used
            if LOOKALIKES[name].may_contrast
            and _share_verses(text, has_letter[letter], has_letter[usual])
            and _has_own_words(text, has_letter[letter], _Merger(_pattern(name, letter), usual))
        ]
    yield usual
    yield from (letter for letter in letters if letter != usual and letter not in contrasted)


def _words_matching(pattern: regex.Pattern[str], text: Text) -> torch.Tensor:
    return torch.tensor([bool(pattern.search(word)) for word in text.words])


def _share_verses(text: Text, has_rarer: torch.Tensor, has_usual: torch.Tensor) -> bool:
    """Say whether the verses with the rarer letter have the usual one nearly as often as any verse does.

    They do not where the two come from different typists.
    """
    verses = text.sentence_ids()
    with_rarer, with_usual = (
        verses[has_letter[text.tokens]].bincount(minlength=text.sentence_count) > 0
        for has_letter in (has_rarer, has_usual)
    )
    return bool(2 * with_usual[with_rarer].double().mean() > with_usual.double().mean())


def _has_own_words(text: Text, has_letter: torch.Tensor, merger: _Merger) -> bool:
    """Say whether most uses of a letter are in words that are hardly ever spelled with the usual one."""
    counts = Counter(dict(zip(text.words, text.word_counts().tolist(), strict=True)))
    words = [text.words[word] for word in has_letter.nonzero().squeeze(1).tolist()]
    own = [word for word in words if counts[word] >= OWN_WORD_SHARE * (counts[word] + counts[merger.apply(word)])]
    return 2 * sum(map(counts.__getitem__, own)) > sum(map(counts.__getitem__, words))
