"""Which form of a lexeme is its headword, and how that is spelled."""

from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Float, Int, Num
from torch import Tensor

from bibletensor.corpus.glosses import is_punctuation
from bibletensor.corpus.text import Text
from bibletensor.lexicon.spellings import MOST_LETTERS
from bibletensor.lexicon.tables import best_in_groups, pick

LETTER_COST = 5.0  # A headword that is one letter longer than another form must be this many times commoner.


def headword_merits(text: Text, words: Int[Tensor, " form"], counts: Num[Tensor, " form"]) -> Float[Tensor, " form"]:
    """Score some words of a text as headwords. A short and common form is most often the one that dictionaries list."""
    lengths = text.tokens.new_tensor(list(map(len, text.words)))
    return counts * LETTER_COST ** -lengths[words].clamp(max=MOST_LETTERS)


def choose_headwords(
    text: Text, clusters: Int[Tensor, " word"], centralities: Float[Tensor, " word"]
) -> Int[Tensor, " word"]:
    """Give each word of a text the best word of its cluster. Centrality keeps a short stray from being chosen."""
    merits = headword_merits(text, torch.arange(len(clusters), device=text.device), text.word_counts() * centralities)
    best = best_in_groups(clusters, merits, 1).items
    return torch.empty_like(clusters).index_copy_(0, clusters[best], best)[clusters]


def best_spellings(forms: Text, keys: Text, merits: Num[Tensor, " form"]) -> Int[Tensor, " key"]:
    """Choose the form of greatest merit for each word of `keys`, which has the same tokens under their keys."""
    key_of_form = torch.zeros_like(merits, dtype=torch.int64).scatter_(0, forms.tokens, keys.tokens)
    return best_in_groups(key_of_form, merits, 1).items


class UsualSpellings(NamedTuple):
    """How each word is mostly written where it does not open a sentence, or else in lower case if it ever is."""

    forms: list[str]
    is_name: list[bool]  # That form has a capital, and is found inside a sentence.

    @classmethod
    def of(cls, forms: Text, keys: Text) -> Self:
        """Spell the words of `keys`. Any token at the start of a verse or after a mark may open a sentence."""
        has_capital, is_mark = (
            torch.from_numpy(np.array(flags, dtype=np.bool_)).to(forms.device)
            for flags in ([form != form.lower() for form in forms.words], list(map(is_punctuation, forms.words)))
        )
        may_open_sentence = forms.shifted(pick(is_mark, forms.tokens), distance=-1, outside=True)
        inner_counts = forms.tokens[~may_open_sentence].bincount(minlength=len(forms.words))
        best = best_spellings(forms, keys, 2 * inner_counts + ~has_capital)
        return cls([forms.words[form] for form in best.tolist()], (has_capital & (inner_counts > 0))[best].tolist())

    def names(self) -> dict[int, str]:
        """Spell only the names."""
        return dict(compress(enumerate(self.forms), self.is_name))
