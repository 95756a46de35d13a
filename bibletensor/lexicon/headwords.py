"""Which form of a lexeme is its headword, and how that is spelled."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.glosses import is_punctuation
from bibletensor.corpus.text import Text
from bibletensor.lexicon.affixes import MOST_LETTERS
from bibletensor.lexicon.tables import best_in_groups

LETTER_COST = 6.0  # A headword that is one letter longer than another form must be this many times commoner.


def headword_merits(text: Text, words: Int[Tensor, " form"], counts: Int[Tensor, " form"]) -> Float[Tensor, " form"]:
    """Score some words of a text as headwords. A short and common form is most often the one that dictionaries list."""
    lengths = text.tokens.new_tensor(list(map(len, text.words)))
    return counts * LETTER_COST ** -lengths[words].clamp(max=MOST_LETTERS)


def choose_headwords(text: Text, clusters: Int[Tensor, " word"]) -> Int[Tensor, " word"]:
    """Give each word of a text the best word of its cluster."""
    merits = headword_merits(text, torch.arange(len(clusters), device=text.device), text.word_counts())
    best = best_in_groups(clusters, merits, 1).items
    return torch.empty_like(clusters).index_copy_(0, clusters[best], best)[clusters]


def usual_spellings(forms: Text, keyed: Text) -> list[str]:
    """Spell each word of a lower-case text as `forms` mostly writes its tokens.

    A capital at the start of a verse or after a mark says nothing, so those tokens do not count.
    """
    is_mark = forms.tokens.new_tensor([is_punctuation(form) for form in forms.words])
    may_open_sentence = forms.shifted(is_mark[forms.tokens], distance=-1, outside=1).bool()
    inner_counts = forms.tokens[~may_open_sentence].bincount(minlength=len(forms.words))
    is_lower_case = forms.tokens.new_tensor([form == form.lower() for form in forms.words])
    words = torch.zeros_like(inner_counts).scatter_(0, forms.tokens, keyed.tokens)
    best = best_in_groups(words, 2 * inner_counts + is_lower_case, 1).items
    spelling_of = dict(zip(words[best].tolist(), best.tolist(), strict=True))
    return [forms.words[spelling_of[word]] if word in spelling_of else key for word, key in enumerate(keyed.words)]
