"""The features of a token by which an answer reaches other tokens."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.text import Text
from bibletensor.features.linear import NO_FEATURE
from bibletensor.features.spelling import capitalised, prefixes, shape, suffixes

LONGEST_SUFFIX = 5
LONGEST_PREFIX = 4
NEIGHBOUR_SUFFIX = 2
NEIGHBOUR_SLOTS = 2
WORD_SLOT = 0
DISTANCES = (-1, 1, -2, 2)

# A feature's scale is the prior standard deviation of its weights.
WORD_SCALE = 2.0
SHAPE_SCALE = 1.0
AFFIX_SCALE = 0.7
NEIGHBOUR_WORD_SCALE = 0.5
CAPITAL_SCALE = 1.0
OWN_TAG_SCALE = 1.0
NEIGHBOUR_TAG_SCALE = 0.7


def spelling_features(text: Text, form: str) -> list[str]:
    """Name a word's own features, and then those that it gives to the next word, and to the word before."""
    key = text.key(form)
    own = [f"w:{key}", f"shape:{shape(form)}", *suffixes(key, LONGEST_SUFFIX), *prefixes(key, LONGEST_PREFIX)]
    ending = key[-NEIGHBOUR_SUFFIX:]
    return [*own, f"-1w:{key}", f"-1s:{ending}", f"+1w:{key}", f"+1s:{ending}"]


def slot_scales() -> list[float]:
    """Return the scale of each of `spelling_features`."""
    affixes = [AFFIX_SCALE] * (LONGEST_SUFFIX + LONGEST_PREFIX)
    return [WORD_SCALE, SHAPE_SCALE, *affixes, *[NEIGHBOUR_WORD_SCALE] * 2 * NEIGHBOUR_SLOTS]


class TokenFeatures(NamedTuple):
    """Sparse features, and dense ones, which are already scaled."""

    slots: Int[Tensor, "token slot"]
    own: Float[Tensor, "token own"]
    neighbours: Float[Tensor, "token neighbour_tag"]

    def dense(self) -> Float[Tensor, "token dense"]:
        """Return the features that every token has."""
        return torch.cat([self.own, self.neighbours], 1)

    def select(
        self, places: Int[Tensor, " chosen"], has_context: Bool[Tensor, " chosen"]
    ) -> tuple[Int[Tensor, "chosen slot"], Float[Tensor, "chosen dense"]]:
        """Return some tokens' sparse and dense features, without those of made-up neighbours."""
        slots = self.slots[places]
        slots[~has_context, -2 * NEIGHBOUR_SLOTS :] = NO_FEATURE
        return slots, TokenFeatures(slots, self.own[places], self.neighbours[places] * has_context[:, None]).dense()


def token_features(
    text: Text,
    word_slots: Int[Tensor, "word slot"],
    base: Float[Tensor, "token upos"],
    tags: Float[Tensor, "token tag"],
) -> TokenFeatures:
    """Describe each token. `tags` is what the tagger and the constraints say, before anything is learned."""
    slots = word_slots[text.tokens].T
    own, for_next, for_previous = slots.split([len(slots) - 2 * NEIGHBOUR_SLOTS, NEIGHBOUR_SLOTS, NEIGHBOUR_SLOTS])
    slots = torch.cat([own, text.shifted(for_next, -1, NO_FEATURE), text.shifted(for_previous, 1, NO_FEATURE)])
    roots = NEIGHBOUR_TAG_SCALE * tags.sqrt().T
    neighbours = torch.cat([text.shifted(roots, distance, 0) / abs(distance) for distance in DISTANCES])
    capitals = capitalised(text.words, text.device)[text.tokens]
    inside = capitals * (text.positions() > 0)
    own = torch.cat([OWN_TAG_SCALE * base.sqrt(), CAPITAL_SCALE * inside[:, None]], 1)
    return TokenFeatures(slots.T.contiguous(), own, neighbours.T)
