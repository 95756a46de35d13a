"""Discriminative prediction (Hasan and Ng 2009): a tag is drawn straight from counts in the labelled text.

A token's tag comes from P(t | w_i) if the labelled text has that word, else from P(t | w_{i-2}, w_{i-1}), else from
P(t | w_{i-1}). If it has none of these contexts, the token is left to the sampler. Unlike the poster's, a draw is
limited to the tags that the lexicon allows.
"""

from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.text import NO_TAG, TaggedText, Text, count_pairs, look_up
from bibletensor.runtime.records import Stored

UNKNOWN = -1  # This stands for a word that is not listed or lies outside the sentence, and for a context with one.


class Prediction(NamedTuple):
    """The tokens that have a known context, and the log counts of the tags in that context."""

    tokens: Int[Tensor, "predicted"]
    logs: Float[Tensor, "predicted tag"]


class FixedTags(NamedTuple):
    """Some tokens, and the tags that they must take."""

    tokens: Int[Tensor, "fixed"]
    tags: Int[Tensor, "*chain fixed"]

    def impose(self, scores: Float[Tensor, "*chain token tag"]) -> Float[Tensor, "*chain token tag"]:
        """Copy the log scores, with every other tag of these tokens forbidden."""
        is_chosen = self.tags[..., None] == torch.arange(scores.shape[-1], device=scores.device)
        return scores.index_copy(-2, self.tokens, is_chosen.to(scores.dtype).log())


def _context_keys(text: Text, words: Int[Tensor, "token"], word_count: int) -> Int[Tensor, "level token"]:
    """Number each token's three contexts, in the order in which they are tried. No two levels share a number."""
    previous = text.shifted(words, -1, UNKNOWN)
    before_previous = text.shifted(words, -2, UNKNOWN)
    has_pair = (previous != UNKNOWN) & (before_previous != UNKNOWN)
    pair = torch.where(has_pair, before_previous * word_count + previous, UNKNOWN)
    levels = (words, pair, previous)
    keys = [torch.where(ids == UNKNOWN, UNKNOWN, len(levels) * ids + level) for level, ids in enumerate(levels)]
    return torch.stack(keys)


@dataclass(frozen=True, eq=False)
class Predictor:
    """The labelled text's words, the sorted keys of its contexts, and the counts of the tags in each context."""

    words: list[str]
    keys: Int[Tensor, "context"]
    counts: Float[Tensor, "context tag"]

    @classmethod
    def train(cls, labelled: TaggedText) -> Self:
        """Count the tags in every context. The text needs at least one tag."""
        text = labelled.text
        contexts = _context_keys(text, text.tokens, len(text.words))
        is_usable = (contexts != UNKNOWN) & (labelled.tags != NO_TAG)
        keys, rows = contexts[is_usable].unique(return_inverse=True)
        counts = count_pairs(rows, labelled.tags.expand_as(contexts)[is_usable], (len(keys), len(labelled.tagset)))
        return cls(text.words, keys, counts.float())

    def predict(self, text: Text, allowed: Bool[Tensor, "token tag"]) -> Prediction:
        """Find each token's first context that was seen with one of its allowed tags."""
        word_ids = look_up(text.words, dict(zip(self.words, count())), text.device)
        contexts = _context_keys(text, word_ids[text.tokens], len(self.words))
        rows = torch.searchsorted(self.keys, contexts).clamp_(max=len(self.keys) - 1)
        is_seen = self.keys[rows] == contexts
        counts = torch.where(is_seen[..., None] & allowed, self.counts[rows], 0)
        has_context, first_level = counts.any(-1).int().max(0)
        tokens = has_context.nonzero().squeeze(1)
        return Prediction(tokens, counts[first_level[tokens], tokens].log())

    def to_stored(self) -> Stored:
        """Describe the predictor as model files hold it."""
        return {"words": self.words, "keys": self.keys, "counts": self.counts}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the predictor that `to_stored` described."""
        return cls(words=stored["words"], keys=stored["keys"], counts=stored["counts"])
