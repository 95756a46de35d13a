"""TnT's guess at an unknown word's tag from its last letters (Brants 2000)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.features.spelling import capitalised, final_letters
from bibletensor.runtime.sums import ordered_index_add_

CODE_POINT_BITS = 21
LEAST_THETA = 1e-3  # This keeps some smoothing when all tags are equally common.


class TrieLevel(NamedTuple):
    """The endings of one length.

    Attributes:
        keys: Each ending's parent in the level before, followed by the bits of its added letter. They are sorted.
        probabilities: P_k(tag) for each ending.
    """

    keys: Int[Tensor, "ending"]
    probabilities: Float[Tensor, "ending tag"]


class SuffixModel:
    """A trie of endings, with one root for capitalised words and one for the others.

    An ending of k letters is smoothed by the ending that is one letter shorter:

        P_k(t) = (f(t | last k letters) + θ P_{k-1}(t)) / (1 + θ),

    where f is a relative frequency, P_0 is the prior over tags, and θ is the standard deviation of that prior.
    """

    def __init__(
        self, words: Sequence[str], counts: Float[Tensor, "word tag"], prior: Float[Tensor, "tag"], length: int
    ) -> None:
        self.prior = prior
        self.length = length
        self.levels: list[TrieLevel] = []
        theta = prior.std().nan_to_num(0).clamp(min=LEAST_THETA)
        letters = final_letters(words, length, counts.device)
        nodes = capitalised(words, counts.device)
        probabilities = prior.expand(2, -1)
        for depth in range(length):
            long_enough = letters[:, depth].nonzero().squeeze(1)
            letters, nodes, counts = (values.index_select(0, long_enough) for values in (letters, nodes, counts))
            if len(nodes) == 0:
                break
            keys, nodes = (nodes << CODE_POINT_BITS | letters[:, depth]).unique(return_inverse=True)
            seen = ordered_index_add_(counts.new_zeros(len(keys), len(prior)), nodes, counts)
            shorter = probabilities.index_select(0, keys >> CODE_POINT_BITS)
            probabilities = seen.div_(seen.sum(1, keepdim=True)).add_(shorter.mul_(theta)).div_(1 + theta)
            self.levels.append(TrieLevel(keys, probabilities))

    def predict(self, words: Sequence[str]) -> Float[Tensor, "word tag"]:
        """Give each word the tag probabilities of its longest ending that was seen."""
        letters = final_letters(words, self.length, self.prior.device)
        nodes = capitalised(words, self.prior.device)
        guesses = self.prior.repeat(len(words), 1)
        matching = torch.arange(len(words), device=self.prior.device)
        for depth, level in enumerate(self.levels):
            wanted = nodes << CODE_POINT_BITS | letters[matching, depth]
            nodes = torch.searchsorted(level.keys, wanted).clamp_(max=len(level.keys) - 1)
            found = (level.keys[nodes] == wanted).nonzero().squeeze(1)
            matching = matching[found]
            nodes = nodes[found]
            guesses.index_copy_(0, matching, level.probabilities.index_select(0, nodes))
        return guesses
