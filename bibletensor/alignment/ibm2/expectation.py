"""IBM-2's E-step and decoding, on a group of blocks.

Every weight of an emitted token is multiplied by Z / (1 - p0), which leaves its posteriors as they are and spares
dividing the cells. So a cell weighs exp(-tension distance) t(f | e), and the null link Z t(f | null) p0 / (1 - p0).
"""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int, Int64
from torch import Tensor

from bibletensor.alignment.argmax import BestPartners, best_partners_
from bibletensor.alignment.directions import DIRECTIONS, LANGUAGES, BothSides, BothWays
from bibletensor.alignment.groups import BlockGroup, cell_grids, join_results, slot_grids
from bibletensor.alignment.ibm2.entries import count_entries, halves
from bibletensor.alignment.sums import ordered_sum
from bibletensor.runtime.kernels import fused

CACHED_ENTRIES = 1 << 19  # A table of fewer entries fits a CPU's cache.


class SlotParameters(NamedTuple):
    """One direction's parameters. A group's are flat, and a block's are shaped to broadcast against its cells."""

    rates: Float[Tensor, "#verse"]  # -tension / log 2, since `exp2` is faster than `exp`.
    nulls: Float[Tensor, "*slot"]  # Per emitted slot, the weight of the null link.
    units: Float[Tensor, "*slot"]  # Per emitted slot, the integer that stands for a count of 1.


class StepInputs(NamedTuple):
    """A group's cells, with the parameters of a pass."""

    group: BlockGroup
    places: BothSides[Float[Tensor, "slot"]]
    entries: Int64[Tensor, "pair"] | None  # Both directions' t(f | e). None stands for all ones.
    parameters: BothWays[SlotParameters]
    has_one_tension: bool  # If the directions have the same tension, they share their prior.


class SlotSums(NamedTuple):
    """What one direction's E-step finds for each emitted slot."""

    totals: Float[Tensor, "slot"]  # The weight of all its links, with the null link.
    distances: Float[Tensor, "slot"] | None  # Σ weight * distance, if it was asked for.


class SlotLinks(NamedTuple):
    """What one direction's decoding finds for each emitted slot."""

    totals: Float[Tensor, "slot"]
    best: BestPartners


class _Block(NamedTuple):
    pairs: Int[Tensor, "source target verse"]
    places: BothSides[Float[Tensor, "#source #target verse"]]
    parameters: BothWays[SlotParameters]
    entries: Int64[Tensor, "pair"] | None
    has_one_tension: bool


@fused("bibletensor.alignment.kernels.ibm2")
def count_group(inputs: StepInputs, pair_counts: Int64[Tensor, "pair"], measure_distances: bool) -> BothWays[SlotSums]:
    """Run the E-step, and add both directions' posteriors to `pair_counts`."""
    return join_results([_count_block(block, pair_counts, measure_distances) for block in _blocks(inputs)])


@fused("bibletensor.alignment.kernels.ibm2", trials="decoding_trials")
def decode_group(inputs: StepInputs) -> BothWays[SlotLinks]:
    """Find each emitted slot's best partner in both directions."""
    return join_results(list(map(_decode_block, _blocks(inputs))))


def _blocks(inputs: StepInputs) -> list[_Block]:
    shapes = inputs.group.shapes
    parameters = []
    for direction, (rates, nulls, units) in zip(DIRECTIONS, inputs.parameters, strict=True):
        block_rates = [rates] * len(shapes) if len(rates) == 1 else rates.split([shape.verse for shape in shapes])
        grids = (slot_grids(values, shapes, direction.emitted) for values in (nulls, units))
        parameters.append(map(SlotParameters, block_rates, *grids))
    places = (slot_grids(inputs.places[language], shapes, language) for language in LANGUAGES)
    parts = zip(
        cell_grids(inputs.group.pairs, shapes), map(BothSides, *places), map(BothWays, *parameters), strict=True
    )
    return [_Block(*part, inputs.entries, inputs.has_one_tension) for part in parts]


def _count_block(block: _Block, pair_counts: Int64[Tensor, "pair"], measure_distances: bool) -> BothWays[SlotSums]:
    distances = _distances(block)
    both_weights = _link_weights(block, distances)
    half = distances.new_full((), 0.5)  # Adding this makes the counts round to the nearest integer.
    sums = []
    for direction, weights, parameters in zip(DIRECTIONS, both_weights, block.parameters, strict=True):
        totals = ordered_sum(weights, direction.given).add_(parameters.nulls)
        weighted_distances = ordered_sum(distances * weights, direction.given).flatten() if measure_distances else None
        sums.append(SlotSums(totals.flatten(), weighted_distances))
        torch.addcmul(half, weights, parameters.units / totals, out=weights)  # The weights become counts.

    counts = count_entries(both_weights)
    if len(pair_counts) < CACHED_ENTRIES:
        pair_counts.index_add_(0, block.pairs.view(-1), counts)
    else:
        # This overlaps its cache misses better, which repays widening the index.
        pair_counts.scatter_add_(0, block.pairs.view(-1).long(), counts)
    return BothWays(*sums)


def _decode_block(block: _Block) -> BothWays[SlotLinks]:
    both_weights = _link_weights(block, _distances(block))
    links = []
    for direction, weights, parameters in zip(DIRECTIONS, both_weights, block.parameters, strict=True):
        totals = ordered_sum(weights, direction.given).add_(parameters.nulls)
        best = best_partners_(weights, direction.given)
        links.append(SlotLinks(totals.flatten(), BestPartners(best.positions.flatten(), best.weights.flatten())))
    return BothWays(*links)


def _distances(block: _Block) -> Float[Tensor, "source target verse"]:
    """Return each cell's distance |i/n - j/m| from the diagonal."""
    return (block.places.source - block.places.target).abs_()


def _link_weights(
    block: _Block, distances: Float[Tensor, "source target verse"]
) -> BothWays[Float[Tensor, "source target verse"]]:
    """Return exp(-tension distance) t(f | e), in a new tensor for each direction."""
    forward = (distances * block.parameters.forward.rates).exp2_()
    reverse = forward if block.has_one_tension else (distances * block.parameters.reverse.rates).exp2_()
    if block.entries is None:
        return BothWays(forward.clone(), reverse)
    entries = block.entries.index_select(0, block.pairs.view(-1)).view_as(block.pairs)
    probabilities = halves(entries, torch.float32)
    # A prior that is shared must outlive the first product.
    forward = forward * probabilities.forward if block.has_one_tension else forward.mul_(probabilities.forward)
    return BothWays(forward, reverse.mul_(probabilities.reverse))
