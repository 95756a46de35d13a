"""TnT's guess at an unknown word's tag from its last letters (Brants 2000)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bibletensor.taggers.spelling import capitalised, final_letters

CODE_BITS = 21


class SuffixModel:
    """A trie of endings with two roots, by capitalisation, stored level by level as sorted keys.

    P_k(t) = (P(t | last k letters) + θ P_{k-1}(t)) / (1 + θ), where P_0 is the tag prior and θ is its
    standard deviation.
    """

    def __init__(self, words: Sequence[str], counts: Tensor, prior: Tensor, length: int) -> None:
        self.prior, self.length = prior, length
        theta = prior.std().nan_to_num(0).clamp(min=1e-3)
        letters, node = final_letters(words, length, counts.device), capitalised(words, counts.device)
        probabilities = prior.expand(2, -1)
        self.levels: list[tuple[Tensor, Tensor]] = []
        for depth in range(length):
            going_on = letters[:, depth] > 0
            letters, node, counts = letters[going_on], node[going_on], counts[going_on]
            if len(node) == 0:
                break
            keys, node = (node << CODE_BITS | letters[:, depth]).unique(return_inverse=True)
            seen = counts.new_zeros(len(keys), len(prior)).index_add_(0, node, counts)
            probabilities = (seen / seen.sum(1, keepdim=True) + theta * probabilities[keys >> CODE_BITS]) / (1 + theta)
            self.levels.append((keys, probabilities))

    def predict(self, words: Sequence[str]) -> Tensor:
        """[word, tag] P(tag | the longest ending that was seen)."""
        device = self.prior.device
        letters, node = final_letters(words, self.length, device), capitalised(words, device)
        result, matching = self.prior.expand(len(words), -1), torch.ones_like(node, dtype=torch.bool)
        for depth, (keys, probabilities) in enumerate(self.levels):
            wanted = node << CODE_BITS | letters[:, depth]
            node = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
            matching &= keys[node] == wanted
            result = torch.where(matching[:, None], probabilities[node], result)
        return result
