"""Hasan and Ng's discriminative prediction: a tag drawn straight from counts in the labelled text."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from bibletensor.corpus.text import NO_TAG, TaggedText, Text, count_pairs, look_up
from bibletensor.runtime.records import Stored


def _contexts(text: Text, tokens: Tensor, size: int) -> Tensor:
    """[level, token] keys for the word, the two words before it, and the one before it; -1 for no key."""
    previous, second = text.shifted(tokens, -1, -1), text.shifted(tokens, -2, -1)
    pair = torch.where((previous >= 0) & (second >= 0), second * size + previous, -1)
    return torch.stack(
        [torch.where(key >= 0, 3 * key + level, -1) for level, key in enumerate((tokens, pair, previous))]
    )


@dataclass(frozen=True, eq=False)
class Predictor:
    words: list[str]
    keys: Tensor  # [context] rising
    counts: Tensor  # [context, tag]

    @classmethod
    def train(cls, labelled: TaggedText) -> Self:
        """`labelled` needs at least one tag."""
        text = labelled.text
        contexts = _contexts(text, text.tokens, len(text.words))
        usable = (contexts >= 0) & (labelled.tags != NO_TAG)
        keys, rows = contexts[usable].unique(return_inverse=True)
        counts = count_pairs(rows, labelled.tags.expand_as(contexts)[usable], (len(keys), len(labelled.tagset)))
        return cls(text.words, keys, counts.float())

    def predict(self, text: Text, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens with a context that was seen with one of their `allowed` [token, tag] tags.

        Also [such token, tag] the log counts of those tags, from the first such context.
        """
        ids = look_up(text.words, {word: index for index, word in enumerate(self.words)}, text.device)
        contexts = _contexts(text, ids[text.tokens], len(self.words))
        rows = torch.searchsorted(self.keys, contexts).clamp_(max=len(self.keys) - 1)
        counts = self.counts[rows] * (self.keys[rows] == contexts)[..., None] * allowed
        seen, level = counts.any(-1).int().max(0)
        tokens = seen.nonzero().squeeze(1)
        return tokens, counts[level[tokens], tokens].log()

    def to_stored(self) -> Stored:
        """Describe the predictor as model files hold it."""
        return {"words": self.words, "keys": self.keys, "counts": self.counts}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the predictor that `to_stored` described."""
        return cls(words=stored["words"], keys=stored["keys"], counts=stored["counts"])


def fix_tags(evidence: Tensor, tokens: Tensor, tags: Tensor) -> Tensor:
    """Log scores [..., token, tag] in which `tokens` can have only `tags` [..., such token]."""
    chosen = tags[..., None] == torch.arange(evidence.shape[-1], device=tags.device)
    return evidence.index_copy(-2, tokens, chosen.to(evidence.dtype).log())
