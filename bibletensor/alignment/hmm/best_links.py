"""Reducing a block of link weights to what each token needs: its best link, and the sum of all its links."""

from typing import NamedTuple

from jaxtyping import Float, Int32
from torch import Tensor

from bibletensor.alignment.argmax import best_partners_
from bibletensor.alignment.directions import SOURCE, TARGET
from bibletensor.alignment.sums import ordered_sum
from bibletensor.runtime.kernels import fused


class BestLinks(NamedTuple):
    """The links of each slot of one language."""

    positions: Int32[Tensor, "*slot"]  # The best partner's place in its verse.
    weights: Float[Tensor, "*slot"]  # The weight of that link.
    pairs: Int32[Tensor, "*slot"]  # Its pair of words.
    linked: Float[Tensor, "*slot"]  # The sum of the weights of all the slot's links.


@fused("bibletensor.alignment.kernels.best_links")
def best_links(
    links: Float[Tensor, "source target column"], pairs: Int32[Tensor, "source target column"], language: int
) -> BestLinks:
    """Find the links of one language's slots, with the axes position and column."""
    axis = TARGET if language == SOURCE else SOURCE
    best = best_partners_(links.clone(), axis)
    return BestLinks(
        positions=best.positions.squeeze(axis),
        weights=best.weights.squeeze(axis),
        pairs=pairs.gather(axis, best.positions.long()).squeeze(axis),
        linked=ordered_sum(links, axis).squeeze(axis),
    )
