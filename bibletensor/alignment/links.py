"""What an aligner returns."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

NO_LINK = -1


class Links(NamedTuple):
    """One direction: each token's best partner in the other language's verse."""

    positions: Tensor  # [token] the partner's place in its verse, or NO_LINK
    posteriors: Tensor  # [token] the probability of that link, 0 without one

    def spread(self, tokens: Tensor, token_count: int) -> "Links":
        """As links of a longer text, in which these belong to `tokens` and the rest have none."""
        return Links(
            self.positions.new_full((token_count,), NO_LINK).scatter_(0, tokens, self.positions),
            self.posteriors.new_zeros(token_count).scatter_(0, tokens, self.posteriors),
        )


class Alignment(NamedTuple):
    """A batch's has its members' tokens in turn, and the member as a last axis of its curves."""

    forward: Links  # per target token
    reverse: Links  # per source token
    log_likelihood: Tensor  # [direction, pass] per token, under the parameters that the pass began with
    tension: Tensor  # [direction, pass]


def no_links(token_count: int, device: torch.device) -> Links:
    return Links(torch.full((token_count,), NO_LINK, device=device), torch.zeros(token_count, device=device))


class Learned(NamedTuple):
    """The parameters of an aligner's last pass, numbered as its cells are. Only a batch of one is kept."""

    pair_words: Sequence[Tensor]  # [language] of [pair]
    by_pair: Sequence[Tensor]  # each [pair]
    by_word: Sequence[Sequence[Tensor]]  # [language] of several [word]
    shared: Sequence[Tensor]  # [direction]
