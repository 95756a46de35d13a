"""HMM alignment with both directions trained to agree (Liang, Taskar and Klein 2006), started from IBM-2.

Both directions count the product of their link posteriors, so they share one table of counts c(e, f), and a
pass gathers and scatters each cell once for the two of them. Each divides by its own given word's total.
A count is discounted to c² / (c + 1), which starves the pairs that met by chance, as variational Bayes does.
"""

from math import log
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.alignment.cells import ONE, Cells, best_positions
from bibletensor.alignment.jumps import FARTHEST_JUMP, JUMP_UNIT, jump_posteriors
from bibletensor.alignment.links import NO_LINK, Alignment, Learned, Links
from bibletensor.alignment.settings import HmmSettings
from bibletensor.devices import parallel_map

LEAST_MASS = 1e-6
LEAST_POSTERIOR = 0.1
LEAST_UNLINKED = 200  # tokens; in a tiny text, null would otherwise explain common words best
ANY_JUMP = 0.003  # added to each jump's probability
MOST_SHARDS = 4  # each has a table of counts


class Direction(NamedTuple):
    """One direction's parameters, on one block's slots."""

    axis: int  # the given language's
    scales: Tensor  # per given slot: (1 - p0) over its word's total count, 0 for padding
    nulls: Tensor  # per emitted slot: p0 t(f | null), 1 for padding
    given: Tensor  # per given slot: 1, or 0 for padding
    emitted: Tensor  # per emitted slot, likewise


class Expected(NamedTuple):
    posteriors: Tensor  # [source, target, verse]
    log_likelihood: Tensor
    jumps: Tensor | int  # [jump] counts, or 0 from IBM-2


def expect_ibm2(mass: Tensor, prior: Tensor, direction: Direction) -> Expected:
    weights = (prior * direction.scales).mul_(mass)
    normaliser = prior.sum(direction.axis, keepdim=True).add_(1 - direction.emitted)
    total = weights.sum(direction.axis, keepdim=True).addcmul_(direction.nulls, normaliser)
    return Expected(weights.div_(total), (total / normaliser).log_().sum(), 0)


def expect_hmm(mass: Tensor, jumps: Tensor, direction: Direction) -> Expected:
    order = (1 - direction.axis, direction.axis, 2)  # the emitted axis first; it is its own inverse
    emissions = mass.new_empty([mass.shape[axis] for axis in order])
    torch.mul(mass, direction.scales, out=emissions.permute(order)).mul_(direction.emitted)
    found = jump_posteriors(emissions, direction.nulls.permute(order), direction.given.squeeze(order[0]), jumps)
    return Expected(found.posteriors.permute(order), found.log_likelihood, found.counts)


class BlockResult(NamedTuple):
    per_slot: list[tuple[Tensor, ...]]  # [direction] its linked share, or when decoding its best position and weight
    log_likelihood: Tensor  # [direction]
    jumps: list[Tensor | int]  # [direction]


class Parameters(NamedTuple):
    """Lists are by language: source, then target."""

    mass: Tensor | None  # [pair] discounted counts; None before the first pass
    totals: list[Tensor]  # [word] as the given word
    nulls: list[Tensor]  # [word] t(word | null)
    jumps: list[Tensor]  # [jump] when this language is given


def _first_parameters(cells: Cells) -> Parameters:
    ones = [torch.ones_like(side.word_counts, dtype=torch.float32) for side in cells.sides]
    widths = torch.arange(-FARTHEST_JUMP, FARTHEST_JUMP + 1, device=ones[0].device)
    jumps = (1 + (widths - 1).abs()) ** -1.5
    return Parameters(
        None, [ones[0] * len(ones[1]), ones[1] * len(ones[0])], [own / len(own) for own in ones], [jumps] * 2
    )


def _directions(cells: Cells, parameters: Parameters, null: float, axis: int) -> list[Direction]:
    given, emitted = cells.sides[axis], cells.sides[1 - axis]
    is_given, is_emitted = given.words.clamp(max=1).float(), emitted.words.clamp(max=1).float()
    scales = ((1 - null) / parameters.totals[axis]).index_select(0, given.words).mul_(is_given)
    nulls = torch.nn.functional.pad(null * parameters.nulls[1 - axis][1:], (1, 0), value=1).index_select(
        0, emitted.words
    )
    parts = given.split(scales), emitted.split(nulls), given.split(is_given), emitted.split(is_emitted)
    return [Direction(axis, *own) for own in zip(*parts, strict=True)]


def run_block(
    index: Tensor,
    prior: Tensor | None,
    directions: tuple[Direction, ...],
    parameters: Parameters,
    counts: Tensor | None,
) -> BlockResult:
    """IBM-2 if there is a `prior`, else the HMM. Adds to `counts`, or without them decodes."""
    mass = parameters.mass
    mass = (
        index.new_ones((), dtype=torch.float32) if mass is None else mass.index_select(0, index.view(-1)).view_as(index)
    )
    both = [
        expect_hmm(mass, parameters.jumps[own.axis], own) if prior is None else expect_ibm2(mass, prior, own)
        for own in directions
    ]
    agreed = torch.mul(both[0].posteriors, both[1].posteriors, out=mass.new_empty(index.shape))
    if counts is None or prior is not None:  # IBM-2 is too unsure for the product to leave enough
        agreed.sqrt_()
    if counts is None:
        per_slot: list[tuple[Tensor, ...]] = [best_positions(agreed.clone(), axis) for axis in (0, 1)]
    else:
        per_slot = [(agreed.sum(axis),) for axis in (0, 1)]
        counts.scatter_add_(0, index.view(-1).long(), agreed.mul_(ONE).view(-1).long())
    return BlockResult(per_slot, torch.stack([own.log_likelihood for own in both]), [own.jumps for own in both])


def _run_pass(
    cells: Cells, parameters: Parameters, settings: HmmSettings, markov: bool, decoding: bool
) -> tuple[list[BlockResult], Tensor | None]:
    device, places = cells.blocks[0].device, [side.split(side.places) for side in cells.sides]
    directions = list(
        zip(*(_directions(cells, parameters, settings.null_probability, axis) for axis in (0, 1)), strict=True)
    )
    shards = min(torch.get_num_threads(), MOST_SHARDS, len(cells.blocks)) if device.type == "cpu" else 1
    results: dict[int, BlockResult] = {}

    def run_shard(first: int) -> Tensor | None:
        counts = None if decoding else torch.zeros_like(cells.pair_words[0], dtype=torch.int64)
        for number in range(first, len(cells.blocks), shards):
            distance = None if markov else (places[0][number] - places[1][number]).abs_()
            prior = None if distance is None else distance.mul_(-settings.tension / log(2)).exp2_()
            results[number] = run_block(cells.blocks[number], prior, directions[number], parameters, counts)
        return counts

    counts, *others = parallel_map(run_shard, range(shards), device)
    for other in others:
        if counts is not None and other is not None:
            counts += other
    return [results[number] for number in range(len(results))], counts


def _estimate(cells: Cells, counts: Tensor, linked: list[Tensor], jumps: list[Tensor]) -> Parameters:
    """`linked` is each token's linked share, by language."""
    mass, totals, nulls = counts.float().mul_(1 / ONE), [], []
    for side, pair_words, shares in zip(cells.sides, cells.pair_words, linked, strict=True):
        totals.append(torch.zeros_like(side.word_counts).index_add_(0, pair_words, counts) / ONE + 1)
        unlinked = (1 - shares).clamp_(min=0).mul_(ONE).long()
        by_word = torch.zeros_like(side.word_counts).index_add_(
            0, side.words.index_select(0, side.token_slots), unlinked
        )
        nulls.append(
            (by_word + ONE / 1000) / (by_word.sum().clamp(min=LEAST_UNLINKED * ONE) + len(by_word) * ONE / 1000)
        )
    return Parameters(mass.mul_(mass / (mass + 1)).clamp_(min=LEAST_MASS), totals, nulls, jumps)


def _estimate_jumps(counts: Tensor) -> Tensor:
    """The outermost counts pool many widths, so each takes its neighbour's."""
    smoothed = torch.nn.functional.pad(counts[None, 1:-1] / JUMP_UNIT + 1, (1, 1), mode="replicate")[0]
    return smoothed / smoothed.sum() + ANY_JUMP


def train_hmm(cells: Cells, settings: HmmSettings, start: Learned | None = None) -> tuple[Alignment, Learned]:
    """A link's posterior is the geometric mean of the two directions'. With `start`, it only decodes."""
    parameters, likelihoods, first = _first_parameters(cells), [], -settings.ibm2_iterations
    if start is not None:
        totals, nulls = map(list, zip(*start.by_word, strict=True))
        parameters, first = Parameters(start.by_pair[0], totals, nulls, list(start.shared)), settings.iterations - 1
    for number in range(first, settings.iterations):
        results, counts = _run_pass(cells, parameters, settings, number >= 0, number == settings.iterations - 1)
        total = torch.stack([result.log_likelihood for result in results]).sum(0)
        likelihoods.append(torch.stack([total[axis] / len(cells.sides[1 - axis].token_slots) for axis in (0, 1)]))
        found = [
            [
                cells.sides[1 - axis].join(pieces)
                for pieces in zip(*(own.per_slot[axis] for own in results), strict=True)
            ]
            for axis in (0, 1)
        ]
        if counts is not None:
            jumps = [sum(result.jumps[axis] for result in results) for axis in (0, 1)]
            widths = [_estimate_jumps(own) for own in jumps if isinstance(own, Tensor)]
            parameters = _estimate(cells, counts, [found[1][0], found[0][0]], widths or parameters.jumps)
    forward, reverse = (
        Links(torch.where(weight >= LEAST_POSTERIOR, position.long(), NO_LINK), weight * (weight >= LEAST_POSTERIOR))
        for position, weight in found
    )
    trace = torch.stack(likelihoods, 1)
    assert parameters.mass is not None
    learned = Learned([parameters.mass], list(zip(parameters.totals, parameters.nulls, strict=True)), parameters.jumps)
    return Alignment(forward, reverse, trace, torch.full_like(trace, settings.tension)), learned
