"""Reducing a block of link weights to each token's best link."""

from typing import NamedTuple

from jaxtyping import Float, Int32
from torch import Tensor

from bibletensor.alignment.argmax import best_partners_
from bibletensor.alignment.directions import SOURCE, TARGET


class BestLinks(NamedTuple):
    """The best link of each slot of one language."""

    positions: Int32[Tensor, "slot"]  # The best partner's place in its verse.
    weights: Float[Tensor, "slot"]  # The weight of that link.
    pairs: Int32[Tensor, "slot"]  # Its pair of words.


def best_links(
    links: Float[Tensor, "source target column"], pairs: Int32[Tensor, "source target column"], language: int
) -> BestLinks:
    """Find the best links of one language's slots."""
    axis = TARGET if language == SOURCE else SOURCE
    best = best_partners_(links.clone(), axis)
    return BestLinks(
        positions=best.positions.flatten(),
        weights=best.weights.flatten(),
        pairs=pairs.gather(axis, best.positions.long()).flatten(),
    )
