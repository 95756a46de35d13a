"""Which form of a lexeme is its headword, and how that is spelled."""

import torch
from jaxtyping import Float, Int, Num
from torch import Tensor

from bibletensor.corpus.glosses import is_punctuation
from bibletensor.corpus.text import Text
from bibletensor.lexicon.affixes import MOST_LETTERS
from bibletensor.lexicon.tables import best_in_groups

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


def capitalised_spellings(text: Text) -> dict[int, str]:
    """Spell the words of `text.keyed` that mostly have a capital, not counting the tokens that may open a sentence."""
    words = torch.zeros_like(text.word_counts()).scatter_(0, text.tokens, text.keyed.tokens)
    has_capital = text.tokens.new_tensor([form != form.lower() for form in text.words])
    is_word = text.tokens.new_tensor([form[-1:].isalpha() or not is_punctuation(form) for form in text.words])
    follows_word = text.shifted(is_word[text.tokens], distance=-1, outside=0).bool()
    inner_counts = text.tokens[follows_word].bincount(minlength=len(text.words))
    best = best_in_groups(words, 2 * inner_counts + 1 - has_capital, 1).items
    names = best[(has_capital * inner_counts)[best] > 0]
    return {word: text.words[form] for word, form in zip(words[names].tolist(), names.tolist(), strict=True)}
