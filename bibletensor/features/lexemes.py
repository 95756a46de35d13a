"""The forms of a lexeme share their votes. A rare form has few links, and many of those are wrong."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.corpus.text import look_up
from bibletensor.features.distributions import normalise, saturate, sharpen
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.runtime.sums import ordered_index_add_

SHARED_VOTES = 0.3  # The other forms of its lexeme add up to this many votes to a word's own.


class LexemeVotes:
    """The tags of each lexeme. Each of its forms counts once at most, however frequent it is."""

    def __init__(self, lexemes: Lexemes, votes: Float[Tensor, "form tag"]) -> None:
        self._lexemes = lexemes
        # The last row of each table is all 0, and serves the words that are not found.
        self._by_form = pad(sharpen(votes) * saturate(votes.sum(1, keepdim=True)), (0, 0, 0, 1))
        self._by_head = ordered_index_add_(torch.zeros_like(self._by_form), lexemes.heads, self._by_form[:-1])

    def of_other_forms(self, keys: Sequence[str]) -> Float[Tensor, "word tag"]:
        """Return the tags of the other forms of each word's lexeme. A word that the Bible lacks may join one."""
        forms = look_up(keys, self._lexemes.form_ids, self._by_form.device)
        return (self._by_head[self._lexemes.heads_of(keys)] - self._by_form[forms]).clamp_(min=0)

    def shared(self) -> Float[Tensor, "form tag"]:
        """Return the votes that each of the Bible's forms gets from the others."""
        others = (self._by_head[self._lexemes.heads] - self._by_form[:-1]).clamp_(min=0)
        return SHARED_VOTES * normalise(others, 1)
