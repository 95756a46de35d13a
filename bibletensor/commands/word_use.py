"""How a text uses each of its words: with which tags, and in which sentences that would show it well."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from bibletensor.corpus.text import Text, offsets_of

LEAST_TAG_SHARE = 0.1  # A word's further tags are listed down to this share.
BEST_LENGTH = 10  # An example of this many tokens shows enough, and is quickly read.
UNGLOSSED_COST = 15  # A sentence may be this many tokens further from that length, if it shows the usual gloss.


def leading_tags(weights: Float[Tensor, "word tag"], tagset: tuple[str, ...]) -> list[dict[str, float]]:
    """Give each word its best tag and any other of some weight, with their shares, the largest first."""
    shares, tags = (weights / weights.sum(dim=1, keepdim=True)).sort(dim=1, descending=True, stable=True)
    counts = (shares >= LEAST_TAG_SHARE).sum(dim=1).clamp(min=1).tolist()
    return [
        {tagset[tag]: share for tag, share in zip(word_tags[:count], word_shares, strict=False)}
        for word_tags, word_shares, count in zip(tags.tolist(), shares.tolist(), counts, strict=True)
    ]


def format_shares(shares: Mapping[str, float]) -> str:
    """Write tags with their shares, such as `PRON 30%, DET 12%`."""
    return ", ".join(f"{tag} {share:.0%}" for tag, share in shares.items())


class Place(NamedTuple):
    """Where a token is."""

    sentence: int
    position: int


class Concordance:
    """Finds the sentences that show a word best: short ones, and by choice those where it has its usual gloss."""

    def __init__(self, text: Text, has_usual_gloss: Bool[Tensor, " token"] | None = None) -> None:
        sentences = text.sentence_ids()
        costs = (text.lengths - BEST_LENGTH).abs()[sentences]
        if has_usual_gloss is not None:
            costs = torch.where(has_usual_gloss, costs, costs + UNGLOSSED_COST)
        order = costs.argsort(stable=True)
        order = order[text.tokens[order].argsort(stable=True)]
        self._sentences = sentences[order].tolist()
        self._positions = text.positions()[order].tolist()
        self._starts = offsets_of(text.word_counts()).tolist()

    def places(self, word: int, most: int) -> list[Place]:
        """Return a word's best places, each in another sentence."""
        found: dict[int, Place] = {}
        for index in range(self._starts[word], self._starts[word + 1]):
            sentence = self._sentences[index]
            found.setdefault(sentence, Place(sentence, self._positions[index]))
            if len(found) == most:
                break
        return list(found.values())
