"""IBM model 2 as in fast_align (Dyer, Chahuneau and Smith 2013), in both directions over one cell index.

An emitted token f links to given token i with posterior q(i) ∝ (1 - p0) prior(i) t(f | e_i), or to the null
word with q(0) ∝ p0 t(f | null). Expected counts are fixed-point integers, so their sums do not depend on
the order in which threads or CUDA's atomics add them.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.alignment.cells import ONE, Cells, best_positions, join_slots
from bibletensor.alignment.diagonal import DiagonalPrior
from bibletensor.alignment.links import NO_LINK, Alignment, Learned, Links
from bibletensor.alignment.settings import Ibm2Settings
from bibletensor.alignment.translation import (
    LEAST_PROBABILITY,
    TranslationTable,
    count_units,
    halves,
    interleaved,
    numerators,
    scales,
)
from bibletensor.corpus.text import run_sums
from bibletensor.runtime.devices import is_wide, ordered_sum, parallel_map

PRUNED_PASS = 2  # by now, variational Bayes has starved about 7 word pairs in 8
CACHED_ENTRIES = 1 << 19
LOG_UNIT = float(1 << 20)  # a token's log-likelihood of 1, in fixed point


class View(NamedTuple):
    """One direction's parameters on one block."""

    nulls: Tensor  # per emitted slot: the null link's weight
    units: Tensor  # per emitted slot: a count of 1


class Block(NamedTuple):
    cells: Tensor  # [source, target, verse]
    places: Sequence[Tensor]  # [language] per slot
    rates: Sequence[Tensor]  # per verse, -tension / log 2: for each direction, or one for both
    views: Sequence[View]  # [given language]


def _link_weights(block: Block, table: Tensor | None) -> tuple[list[Tensor], Tensor]:
    """Each direction's exp(-tension * distance) t(f | e), and the distance. No table means t = 1."""
    distance = (block.places[0] - block.places[1]).abs_()
    priors = [(distance * rates).exp2_() for rates in block.rates]
    if table is None:
        return [priors[0].clone(), priors[-1]], distance
    entries = table.index_select(0, block.cells.view(-1)).view_as(block.cells)
    forward, reverse = halves(entries, torch.float32)
    return ([priors[0].mul_(forward) if len(priors) > 1 else priors[0] * forward, priors[-1].mul_(reverse)], distance)


def count_block(block: Block, table: Tensor | None, counts: Tensor, measuring: bool) -> list[list[Tensor]]:
    """Add the posteriors to `counts`. By direction, each emitted slot's total weight and, if asked, distance."""
    (both, distance), found = _link_weights(block, table), []
    rounding = distance.new_full((), 0.5)
    for axis, (weights, view) in enumerate(zip(both, block.views, strict=True)):
        total = ordered_sum(weights, axis).add_(view.nulls)
        found.append([total, ordered_sum(distance * weights, axis)] if measuring else [total])
        torch.addcmul(rounding, weights, view.units / total, out=weights)
    entries = interleaved(*both).int().view(torch.int64).view(-1)
    if len(counts) < CACHED_ENTRIES:
        counts.index_add_(0, block.cells.view(-1), entries)
    else:  # this overlaps its cache misses better, which repays widening the index
        counts.scatter_add_(0, block.cells.view(-1).long(), entries)
    return found


def decode_block(block: Block, table: Tensor | None) -> list[list[Tensor]]:
    """By direction, each emitted slot's total weight, best position and that position's weight."""
    return [
        [ordered_sum(weights, axis).add_(view.nulls), *best_positions(weights, axis)]
        for axis, (weights, view) in enumerate(zip(_link_weights(block, table)[0], block.views, strict=True))
    ]


class Direction:
    """What one direction learns besides the table: the null word's row, and the tension."""

    def __init__(self, cells: Cells, axis: int, settings: Ibm2Settings, start: Learned | None) -> None:
        self.cells, self.settings, self.emitted = cells, settings, cells.sides[1 - axis]
        emitted, members = self.emitted, cells.layout.members[cells.layout.columns]
        self.prior = DiagonalPrior.of(cells.sides[axis].lengths, emitted.lengths, members)
        self.slot_settings = torch.zeros_like(emitted.words).scatter_(
            0, emitted.token_slots, self.prior.token_settings.int()
        )
        self.units = emitted.split(count_units(emitted.lexicon.counts).index_select(0, emitted.words))
        self.vocabulary = emitted.lexicon.offsets.diff() - 1
        self.null_table = torch.ones_like(emitted.lexicon.counts, dtype=torch.float32)
        self.tension = torch.full_like(self.vocabulary, settings.tension, dtype=torch.float64)
        if start is not None:
            (self.null_table,), self.tension = start.by_word[1 - axis], start.shared[axis]
        self.likelihoods, self.tensions = list[Tensor](), list[Tensor]()
        self._normalise()
        self._set_views()

    def _normalise(self) -> None:
        self.normalisers = self.prior.normalisers(self.tension).float().index_select(0, self.slot_settings)
        rates = (self.tension / -log(2)).float()
        # One value for a whole block multiplies faster than a row of them.
        self.rates = [rates] * len(self.units) if len(rates) == 1 else self.cells.by_column(rates)

    def _set_views(self) -> None:
        # Every weight of a token is scaled by Z / (1 - p0), which spares dividing the cells.
        odds = self.settings.null_probability / (1 - self.settings.null_probability)
        by_word = torch.where(self.emitted.lexicon.counts > 0, self.null_table * odds, 1)
        self.nulls = by_word.index_select(0, self.emitted.words).mul_(self.normalisers)
        self.views = list(map(View, self.emitted.split(self.nulls), self.units))

    def record(self, total: Tensor, uniform: bool) -> None:
        """The pass's point on the curves."""
        logs = self.emitted.member_sums((total / self.normalisers).log_().mul_(LOG_UNIT).long())
        mean = logs / self.emitted.token_offsets.diff() / LOG_UNIT + log(1 - self.settings.null_probability)
        self.likelihoods.append(mean - self.vocabulary.log() if uniform else mean)
        self.tensions.append(self.tension.float())

    def estimate(self, total: Tensor, distance: Tensor | None = None) -> None:
        emitted, lexicon = self.emitted, self.emitted.lexicon
        null_counts = (self.nulls / total).mul_(ONE).long()  # exactly ONE for padding
        if distance is not None:
            linked = torch.zeros_like(self.prior.members).index_add_(0, self.slot_settings, int(ONE) - null_counts)
            travelled = emitted.member_sums(distance.div_(total).mul_(ONE).long())
            self.tension = self.prior.step(self.tension, linked, travelled)
            self._normalise()
        by_word = torch.zeros_like(lexicon.counts).index_add_(0, emitted.words, null_counts).mul_(lexicon.counts.sign())
        scale = scales(run_sums(by_word, lexicon.offsets), self.vocabulary, self.settings)[lexicon.members]
        self.null_table = numerators(by_word / ONE, self.settings).mul_(scale).clamp_(LEAST_PROBABILITY, 1)
        self._set_views()

    def links(self, total: Tensor, position: Tensor, weight: Tensor) -> Links:
        linked, ordered = weight > self.nulls, self.emitted.in_token_order
        return Links(ordered(position.add_(1).mul_(linked)).long() + NO_LINK, ordered(weight.div_(total).mul_(linked)))


def train_ibm2(cells: Cells, settings: Ibm2Settings, start: Learned | None = None) -> tuple[Alignment, Learned]:
    """With `start`, it only decodes."""
    directions = list(parallel_map(lambda axis: Direction(cells, axis, settings, start), (0, 1), cells.device))
    places = list(zip(*(side.split(side.places) for side in cells.sides), strict=True))
    table = TranslationTable(cells, settings)
    if start is not None:
        torch.stack(list(start.by_pair), 1, out=table.entries[:, None].view(torch.float32))

    def run_pass(iteration: int) -> list[Links | None]:
        first, last = iteration == 0, iteration == settings.iterations - 1
        entries, has_one_tension = None if first else table.entries, iteration < 2 or not settings.learn_tension

        def expect(number: int, counts: Tensor) -> list[list[Tensor]]:
            rates = [own.rates[number] for own in (directions[:1] if has_one_tension else directions)]
            block = Block(cells.blocks[number], places[number], rates, [own.views[number] for own in directions])
            measuring = settings.learn_tension and not first
            return decode_block(block, entries) if last else count_block(block, entries, counts, measuring)

        def conclude(axis: int) -> Links | None:
            found = [join_slots(pieces) for pieces in zip(*(own[axis] for own in results), strict=True)]
            directions[axis].record(found[0], first)
            if last:
                return directions[axis].links(*found)
            directions[axis].estimate(*found)
            return None

        results = table.cells.map_blocks(expect, table.counts)
        if not last:
            table.estimate()
        elif first:
            table.entries.view(torch.float32).fill_(1)
        return list(parallel_map(conclude, (0, 1), cells.device))

    for iteration in range(0 if start is None else settings.iterations - 1, settings.iterations):
        if iteration == PRUNED_PASS < settings.iterations - 1 and not is_wide(cells.device):
            table.prune()
        forward, reverse = run_pass(iteration)
    assert forward is not None
    assert reverse is not None
    likelihoods = torch.stack([torch.stack(own.likelihoods) for own in directions])
    tensions = torch.stack([torch.stack(own.tensions) for own in directions])
    by_word = [[own.null_table] for own in reversed(directions)]
    learned = Learned(
        table.cells.pair_words, halves(table.entries, torch.float32), by_word, [own.tension for own in directions]
    )
    return Alignment(forward, reverse, likelihoods, tensions), learned
