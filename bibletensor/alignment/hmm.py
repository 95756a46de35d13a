"""HMM alignment with both directions trained to agree (Liang, Taskar and Klein 2006), started from IBM-2.

Both directions count the product of their link posteriors, so they share one table of counts c(e, f), and a
pass gathers and scatters each cell once for the two of them. Each divides by its own given word's total.
A count is discounted to c² / (c + 1), which starves the pairs that met by chance, as variational Bayes does.
"""

from collections.abc import Iterable, Sequence
from math import log
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.alignment.cells import ONE, Cells, best_positions, join_slots
from bibletensor.alignment.jumps import FARTHEST_JUMP, JUMP_UNIT, jump_posteriors
from bibletensor.alignment.links import NO_LINK, Alignment, Learned, Links
from bibletensor.alignment.settings import HmmSettings
from bibletensor.corpus.text import run_sums
from bibletensor.runtime.devices import ordered_sum

LEAST_MASS = 1e-6
LEAST_POSTERIOR = 0.1
LEAST_UNLINKED = 200  # tokens; in a tiny text, null would otherwise explain common words best
ANY_JUMP = 0.003  # added to each jump's probability


class Direction(NamedTuple):
    """One direction's parameters, on one block's slots. Its verse axis is cut in two: [tile, verse]."""

    axis: int  # the given language's
    scales: Tensor  # per given slot: (1 - p0) over its word's total count, 0 for padding
    nulls: Tensor  # per emitted slot: p0 t(f | null), 1 for padding
    given: Tensor  # per given slot: 1, or 0 for padding
    emitted: Tensor  # per emitted slot, likewise
    jumps: Tensor  # [tile, jump]


class Expected(NamedTuple):
    posteriors: Tensor  # [source, target, tile, verse]
    log_likelihood: Tensor  # [tile]
    jumps: Tensor | None  # [tile, jump] counts, or none from IBM-2


def expect_ibm2(mass: Tensor, prior: Tensor, direction: Direction) -> Expected:
    weights = (prior * direction.scales).mul_(mass)
    normaliser = ordered_sum(prior, direction.axis).add_(1 - direction.emitted)
    total = ordered_sum(weights, direction.axis).addcmul_(direction.nulls, normaliser)
    return Expected(weights.div_(total), (total / normaliser).log_().sum((0, 1, 3)), None)


def expect_hmm(mass: Tensor, direction: Direction) -> Expected:
    there = (1 - direction.axis, 2, direction.axis, 3)  # emitted, tile, given, verse
    back = tuple(map(there.index, range(4)))
    emissions = mass.new_empty([mass.shape[axis] for axis in there])
    torch.mul(mass, direction.scales, out=emissions.permute(back)).mul_(direction.emitted)
    nulls, present = direction.nulls.permute(there), direction.given.permute(there)[0]
    found = jump_posteriors(emissions, nulls, present, direction.jumps)
    return Expected(found.posteriors.permute(back), found.log_likelihood, found.counts)


class BlockResult(NamedTuple):
    """One direction's."""

    per_slot: tuple[Tensor, ...]  # its linked share, or when decoding its best position and weight
    log_likelihood: Tensor  # [tile]
    jumps: Tensor | None


class Parameters(NamedTuple):
    """Lists are by language: source, then target."""

    mass: Tensor | None  # [pair] discounted counts; None before the first pass
    totals: list[Tensor]  # [word] as the given word
    nulls: list[Tensor]  # [word] t(word | null)
    jumps: list[Tensor]  # [member, jump] when this language is given


def _first_parameters(cells: Cells) -> Parameters:
    members = [side.lexicon.members for side in cells.sides]
    sizes = [side.lexicon.offsets.diff().float() for side in cells.sides]
    widths = torch.arange(-FARTHEST_JUMP, FARTHEST_JUMP + 1, device=cells.device)
    jumps = ((1 + (widths - 1).abs()) ** -1.5).expand(cells.member_count, -1)
    totals = [sizes[1 - axis][members[axis]] for axis in (0, 1)]
    return Parameters(None, totals, [1 / sizes[axis][members[axis]] for axis in (0, 1)], [jumps] * 2)


def _in_tiles(cells: Cells, blocks: Sequence[Tensor]) -> list[Tensor]:
    return [block.unflatten(-1, (-1, shape.tile)) for block, shape in zip(blocks, cells.layout.shapes, strict=True)]


def _directions(cells: Cells, owners: Tensor, parameters: Parameters, null: float, axis: int) -> list[Direction]:
    """`owners` is [tile] its member."""
    given, emitted = cells.sides[axis], cells.sides[1 - axis]
    is_given, is_emitted = given.lexicon.counts > 0, emitted.lexicon.counts > 0
    by_word = (
        (given, (1 - null) / parameters.totals[axis] * is_given),
        (emitted, torch.where(is_emitted, null * parameters.nulls[1 - axis], 1)),
        (given, is_given.float()),
        (emitted, is_emitted.float()),
    )
    parts = [_in_tiles(cells, side.split(values.index_select(0, side.words))) for side, values in by_word]
    jumps = parameters.jumps[axis][owners].split([shape.verse // shape.tile for shape in cells.layout.shapes])
    return [Direction(axis, *own) for own in zip(*parts, jumps, strict=True)]


def run_block(
    index: Tensor, prior: Tensor | None, directions: Sequence[Direction], table: Tensor | None, counts: Tensor | None
) -> list[BlockResult]:
    """IBM-2 if there is a `prior`, else the HMM. Adds to `counts`, or without them decodes."""
    mass = (
        index.new_ones((), dtype=torch.float32)
        if table is None
        else table.index_select(0, index.view(-1)).view_as(index)
    )
    both = [expect_hmm(mass, own) if prior is None else expect_ibm2(mass, prior, own) for own in directions]
    agreed = torch.mul(both[0].posteriors, both[1].posteriors, out=mass.new_empty(index.shape)).flatten(2)
    if counts is None or prior is not None:  # IBM-2 is too unsure for the product to leave enough
        agreed.sqrt_()
    if counts is None:
        per_slot: list[tuple[Tensor, ...]] = [best_positions(agreed.clone(), axis) for axis in (0, 1)]
    else:
        per_slot = [(ordered_sum(agreed, axis),) for axis in (0, 1)]
        counts.scatter_add_(0, index.view(-1).long(), agreed.mul_(ONE).view(-1).long())
    return [BlockResult(slots, own.log_likelihood, own.jumps) for slots, own in zip(per_slot, both, strict=True)]


def _run_pass(
    cells: Cells, owners: Tensor, parameters: Parameters, settings: HmmSettings, number: int, tables: Tensor
) -> list[tuple[BlockResult, ...]]:
    """By direction and block. Passes of IBM-2 have negative numbers."""
    places, indices = (
        [_in_tiles(cells, side.split(side.places)) for side in cells.sides],
        _in_tiles(cells, cells.blocks),
    )
    directions = [_directions(cells, owners, parameters, settings.null_probability, axis) for axis in (0, 1)]

    def run(block: int, counts: Tensor) -> list[BlockResult]:
        distance = None if number >= 0 else (places[0][block] - places[1][block]).abs_()
        prior = None if distance is None else distance.mul_(-settings.tension / log(2)).exp2_()
        both, decoding = [own[block] for own in directions], number == settings.iterations - 1
        return run_block(indices[block], prior, both, parameters.mass, None if decoding else counts)

    return list(zip(*cells.map_blocks(run, tables), strict=True))


def _estimate(cells: Cells, counts: Tensor, linked: list[Tensor], jumps: list[Tensor]) -> Parameters:
    """`linked` is each slot's linked share, by language."""
    mass, totals, nulls = counts.float().mul_(1 / ONE), [], []
    for side, pair_words, shares in zip(cells.sides, cells.pair_words, linked, strict=True):
        words, unlinked = side.lexicon, (1 - shares).clamp_(min=0).mul_(ONE).long()
        totals.append(torch.zeros_like(words.counts).index_add_(0, pair_words, counts) / ONE + 1)
        by_word = torch.zeros_like(words.counts).index_add_(0, side.words, unlinked).mul_(words.counts.sign())
        whole = run_sums(by_word, words.offsets).clamp(min=LEAST_UNLINKED * ONE) + words.offsets.diff() * (ONE / 1000)
        nulls.append((by_word + ONE / 1000) / whole[words.members])
    return Parameters(mass.mul_(mass / (mass + 1)).clamp_(min=LEAST_MASS), totals, nulls, jumps)


def _estimate_jumps(counts: Tensor) -> Tensor:
    """[member, jump]. The outermost counts pool many widths, so each takes its neighbour's."""
    smoothed = torch.cat([counts[:, 1:2], counts[:, 1:-1], counts[:, -2:-1]], 1) + JUMP_UNIT
    return smoothed / smoothed.sum(1, keepdim=True) + ANY_JUMP


def train_hmm(cells: Cells, settings: HmmSettings, start: Learned | None = None) -> tuple[Alignment, Learned]:
    """A link's posterior is the geometric mean of the two directions'. With `start`, it only decodes."""
    parameters, likelihoods, first = _first_parameters(cells), [], -settings.ibm2_iterations
    if start is not None:
        totals, nulls = map(list, zip(*start.by_word, strict=True))
        jumps = [own[None] for own in start.shared]
        parameters, first = Parameters(start.by_pair[0], totals, nulls, jumps), settings.iterations - 1
    columns = cells.layout.members.split([shape.verse for shape in cells.layout.shapes])
    owners, tables = torch.cat([tiles[:, 0] for tiles in _in_tiles(cells, columns)]), cells.count_tables()
    token_counts = torch.stack([side.token_offsets.diff() for side in reversed(cells.sides)])

    def by_member(pieces: Iterable[Tensor | None]) -> Tensor:
        values = torch.cat([piece for piece in pieces if piece is not None])
        return values.new_zeros(cells.member_count, *values.shape[1:]).index_add_(0, owners, values)

    for number in range(first, settings.iterations):
        results = _run_pass(cells, owners, parameters, settings, number, tables)
        likelihoods.append(
            torch.stack([by_member(one.log_likelihood for one in own) for own in results]) / token_counts
        )
        found = [list(map(join_slots, zip(*(one.per_slot for one in own), strict=True))) for own in results]
        if number < settings.iterations - 1:
            jumps = [_estimate_jumps(by_member(one.jumps for one in own)) for own in results if number >= 0]
            for other in tables[1:]:
                tables[0] += other
            parameters = _estimate(cells, tables[0], [found[1][0], found[0][0]], jumps or parameters.jumps)
            tables.zero_()
    ordered = (map(side.in_token_order, own) for side, own in zip(reversed(cells.sides), found, strict=True))
    forward, reverse = (
        Links(torch.where(weight >= LEAST_POSTERIOR, position.long(), NO_LINK), weight * (weight >= LEAST_POSTERIOR))
        for position, weight in ordered
    )
    trace, by_word = torch.stack(likelihoods, 1), list(zip(parameters.totals, parameters.nulls, strict=True))
    assert parameters.mass is not None
    learned = Learned(cells.pair_words, [parameters.mass], by_word, [own[0] for own in parameters.jumps])
    return Alignment(forward, reverse, trace, torch.full_like(trace, settings.tension)), learned
