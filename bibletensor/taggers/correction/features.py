"""The features of a token by which an answer reaches other tokens.

A feature's scale is the prior standard deviation of its weights.
"""

import unicodedata
from functools import lru_cache
from typing import NamedTuple

import regex
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.text import Text
from bibletensor.features.linear import NO_FEATURE
from bibletensor.features.spelling import capitalised, prefixes, shape, suffixes

WORD_SLOT = 0
NEIGHBOUR_SLOTS = 2
DISTANCES = (-1, 1, -2, 2)
LONGEST_LENGTH = 10
REMEMBERED_WORDS = 8192  # Training and each fold of its validation name the features of the same words.

NEIGHBOUR_TAG_SCALE = 0.7
USAGE_SCALE = 1.2

_QUOTATION_MARK = regex.compile(r"\p{Quotation_Mark}")


class Template(NamedTuple):
    """A kind of sparse feature."""

    slots: int
    scale: float
    is_specific: bool = False  # It nearly names the word, so a new word is unlikely to have it.


TEMPLATES = {
    "word": Template(slots=1, scale=1.5, is_specific=True),
    "shape": Template(slots=2, scale=1.0),
    "length": Template(slots=1, scale=0.4),
    "short affixes": Template(slots=5, scale=0.7),
    "long affixes": Template(slots=5, scale=0.7, is_specific=True),
    "letters": Template(slots=8, scale=0.25),
    "inner n-grams": Template(slots=12, scale=0.25),
    "for the next word": Template(slots=NEIGHBOUR_SLOTS, scale=0.5),
    "for the previous word": Template(slots=NEIGHBOUR_SLOTS, scale=0.5),
}
SLOTS = [template for template in TEMPLATES.values() for _ in range(template.slots)]


def script(word: str) -> str:
    """Name the script of a word's first letter, or else the kind of its first character."""
    first = word[:1] or " "
    if _QUOTATION_MARK.match(first):
        return "quotation mark"
    return unicodedata.name(first, "").partition(" ")[0] if first.isalpha() else unicodedata.category(first)


def spelling_features(text: Text, form: str) -> list[str]:
    """Name a word's features, in the order of `SLOTS`."""
    return _spelling_features(form, text.key(form))


@lru_cache(REMEMBERED_WORDS)
def _spelling_features(form: str, key: str) -> list[str]:
    inner_ngrams = [f"g:{key[at : at + size]}" for size in (2, 3) for at in range(1, len(key) - size)]
    return [
        f"w:{key}",
        f"shape:{shape(form)}",
        f"script:{script(form)}",
        f"length:{min(len(key), LONGEST_LENGTH)}",
        *suffixes(key, longest=3),
        *prefixes(key, longest=2),
        *suffixes(key, longest=5, shortest=4),
        *prefixes(key, longest=5, shortest=3),
        *_filled("letters", [f"l:{letter}" for letter in dict.fromkeys(key)]),
        *_filled("inner n-grams", inner_ngrams),
        f"-1w:{key}",
        f"-1s:{key[-2:]}",
        f"+1w:{key}",
        f"+1s:{key[-2:]}",
    ]


def _filled(template: str, names: list[str]) -> list[str]:
    slots = TEMPLATES[template].slots
    return (names + [""] * slots)[:slots]


class TokenFeatures(NamedTuple):
    """Sparse features, and dense ones, which are already scaled."""

    slots: Int[Tensor, "token slot"]
    own: Float[Tensor, "token own"]
    neighbours: Float[Tensor, "token neighbour_tag"]

    def dense(self) -> Float[Tensor, "token dense"]:
        """Return the features that every token has."""
        return torch.cat([self.own, self.neighbours], 1)

    def select(self, places: Int[Tensor, " chosen"], has_context: Bool[Tensor, " chosen"]) -> "TokenFeatures":
        """Return some tokens' features, without those of made-up neighbours."""
        slots = self.slots[places]
        slots[~has_context, -2 * NEIGHBOUR_SLOTS :] = NO_FEATURE
        return TokenFeatures(slots, self.own[places], self.neighbours[places] * has_context[:, None])


def token_features(
    text: Text,
    word_slots: Int[Tensor, "word slot"],
    usage: Float[Tensor, "word usage"],
    base: Float[Tensor, "token upos"],
    tags: Float[Tensor, "token tag"],
) -> TokenFeatures:
    """Describe each token. `tags` is what the tagger and the constraints say, before anything is learned."""
    slots = word_slots[text.tokens].T
    own, for_next, for_previous = slots.split([len(slots) - 2 * NEIGHBOUR_SLOTS, NEIGHBOUR_SLOTS, NEIGHBOUR_SLOTS])
    slots = torch.cat([own, text.shifted(for_next, -1, NO_FEATURE), text.shifted(for_previous, 1, NO_FEATURE)])
    has_inner_capital = capitalised(text.words, text.device)[text.tokens] * (text.positions() > 0)
    of_word = torch.cat([base.sqrt(), USAGE_SCALE * usage[text.tokens], has_inner_capital[:, None]], 1)
    roots = NEIGHBOUR_TAG_SCALE * tags.sqrt().T
    neighbours = torch.cat([text.shifted(roots, distance, 0) / abs(distance) for distance in DISTANCES])
    return TokenFeatures(slots.T.contiguous(), of_word, neighbours.T)
