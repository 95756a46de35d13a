"""What an aligner returns."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

NO_LINK = -1


class Links(NamedTuple):
    """Each token's best partner in the other language's verse."""

    positions: Int[Tensor, "token"]  # The partner's place in its verse, or NO_LINK.
    posteriors: Float[Tensor, "token"]  # The probability of that link, or 0 without one.

    def spread(self, tokens: Int[Tensor, "token"], token_count: int) -> "Links":
        """Return the links of a longer text, in which these belong to `tokens` and the other tokens have none."""
        positions = self.positions.new_full((token_count,), NO_LINK)
        posteriors = self.posteriors.new_zeros(token_count)
        return Links(positions.scatter_(0, tokens, self.positions), posteriors.scatter_(0, tokens, self.posteriors))

    def split(self, token_counts: list[int]) -> list["Links"]:
        """Cut the links into consecutive runs of these many tokens."""
        return list(map(Links, self.positions.split(token_counts), self.posteriors.split(token_counts)))


def no_links(token_count: int, device: torch.device) -> Links:
    """Return the links of a text in which no token has one."""
    return Links(torch.full((token_count,), NO_LINK, device=device), torch.zeros(token_count, device=device))


class Alignment(NamedTuple):
    """A bitext's links in both directions, and the curves of its training.

    The alignment of a batch has its members' tokens in turn, and the member as a last axis of its curves.
    """

    forward: Links  # Of the target's tokens.
    reverse: Links  # Of the source's tokens.
    log_likelihood: Float[Tensor, "direction iteration *member"]  # Per token, as the pass began.
    tension: Float[Tensor, "direction iteration *member"]
    verse_scores: Float[Tensor, "direction verse"]  # The log likelihood per token, or NaN for a verse not aligned.
