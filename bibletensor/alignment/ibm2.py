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

from bibletensor.alignment.cells import ONE, Cells, best_positions
from bibletensor.alignment.diagonal import DiagonalPrior
from bibletensor.alignment.links import NO_LINK, Alignment, Learned, Links
from bibletensor.alignment.settings import Ibm2Settings
from bibletensor.devices import batch_elements, parallel_map

LEAST_PROBABILITY = 1e-24  # keeps products clear of float32's slow subnormal range


class Block(NamedTuple):
    """One block as one direction sees it."""

    cells: Tensor  # [source, target, verse]
    given_places: Tensor
    emitted_places: Tensor
    axis: int  # the given language's


def _link_weights(block: Block, table: Tensor | None, tension: Tensor) -> tuple[Tensor, Tensor]:
    """[source, target, verse] exp(-tension * distance) t(f | e), and the distance. No table means t = 1."""
    distance = (block.given_places - block.emitted_places).abs_()
    weights = (distance * (tension / -log(2))).exp2_()
    if table is not None:
        weights.mul_(table.index_select(0, block.cells.view(-1)).view_as(weights))
    return weights, distance


def count_block(
    block: Block, table: Tensor | None, tension: Tensor, null_weight: Tensor, counts: Tensor
) -> tuple[Tensor, Tensor]:
    """Add the block's posteriors to `counts`. Returns each emitted slot's total weight and mean distance."""
    weights, distance = _link_weights(block, table, tension)
    total = weights.sum(block.axis, keepdim=True).add_(null_weight)
    weights.mul_(ONE / total)
    counts.scatter_add_(0, block.cells.view(-1).long(), weights.view(-1).long())
    return total, distance.mul_(weights).sum(block.axis, keepdim=True)


def decode_block(block: Block, table: Tensor | None, tension: Tensor, null_weight: Tensor) -> tuple[Tensor, ...]:
    """Each emitted slot's total weight, best position and that position's weight."""
    weights, _ = _link_weights(block, table, tension)
    return weights.sum(block.axis, keepdim=True).add_(null_weight), *best_positions(weights, block.axis)


def exp_digamma(value: Tensor) -> Tensor:
    """exp(ψ(x)) to a relative 1e-4 for x > 0.02 and 0 below, several times as fast as `torch.digamma`.

    ψ(x) = ψ(x + 2) - 1/x - 1/(x + 1), and exp(ψ(y + 1/2)) is close to sqrt(y² + 1/12 - c/y²).
    """
    square = (value + 1.5).square_()
    head = square.reciprocal().mul_(-0.009).add_(square).add_(1 / 12).sqrt_()
    exponent = (value + 1).reciprocal_().add_(value.reciprocal()).mul_(-1 / log(2))
    return head.mul_(torch.threshold_(exponent, -80, -torch.inf).exp2_())


def estimate_table(counts: Tensor, given_words: Tensor, partners: Tensor, settings: Ibm2Settings) -> Tensor:
    """[pair] the M-step for t(f | e). `partners` counts the words that each given word meets."""
    totals = torch.zeros_like(partners, dtype=torch.int64).index_add_(0, given_words, counts).double() / ONE
    if settings.variational_bayes:
        totals = (totals + settings.alpha * partners.clamp(min=1)).digamma().exp()
    scales = totals.clamp_(min=LEAST_PROBABILITY).reciprocal_().float()
    table = torch.empty_like(counts, dtype=torch.float32)
    size = batch_elements(counts.device) // 4
    for piece, count, given in zip(table.split(size), counts.split(size), given_words.split(size), strict=True):
        mass = count.float().mul_(1 / ONE)
        if settings.variational_bayes:
            mass = exp_digamma(mass.add_(settings.alpha))
        torch.clamp(mass.mul_(scales.index_select(0, given)), LEAST_PROBABILITY, 1, out=piece)
    return table


class Trained(NamedTuple):
    links: Links
    likelihoods: Tensor
    tensions: Tensor
    table: Tensor
    null_table: Tensor
    tension: Tensor


def _train_direction(
    cells: Cells, axis: int, prior: DiagonalPrior, settings: Ibm2Settings, start: Learned | None
) -> Trained:
    given, emitted = cells.sides[axis], cells.sides[1 - axis]
    given_words, slots, device = cells.pair_words[axis], emitted.token_slots, emitted.words.device
    blocks = [
        Block(*parts, axis)
        for parts in zip(cells.blocks, given.split(given.places), emitted.split(emitted.places), strict=True)
    ]
    words, vocabulary = emitted.words.index_select(0, slots), len(emitted.word_counts) - 1
    partners = torch.zeros_like(given.word_counts, dtype=torch.int32)
    null_row = torch.zeros_like(emitted.word_counts), partners.new_full((1,), vocabulary)
    null_odds = settings.null_probability / (1 - settings.null_probability)

    table, null_table = None, torch.ones(vocabulary + 1, device=device)
    tension = torch.tensor(settings.tension, dtype=torch.float64, device=device)
    counts = torch.zeros_like(given_words, dtype=torch.int64)
    likelihoods, tensions = [], []
    if start is not None:
        table, (null_table,), tension = start.by_pair[axis], start.by_word[1 - axis], start.shared[axis][0]
    for iteration in range(0 if start is None else settings.iterations - 1, settings.iterations):
        # Every weight of a token is scaled by Z / (1 - p0), which spares dividing the cells.
        normaliser = prior.normalisers(tension).float().index_select(0, prior.token_settings)
        null_weight = null_table.index_select(0, words).mul_(normaliser).mul_(null_odds)
        null_weights = emitted.split(torch.ones_like(emitted.places).scatter_(0, slots, null_weight))
        decoding, strength = iteration == settings.iterations - 1, tension.float()
        results = [
            decode_block(block, table, strength, null)
            if decoding
            else count_block(block, table, strength, null, counts)
            for block, null in zip(blocks, null_weights, strict=True)
        ]
        total, *found = (emitted.join(pieces) for pieces in zip(*results, strict=True))
        scale = (1 - settings.null_probability) / (vocabulary if table is None else 1)
        likelihoods.append((total / normaliser).mul_(scale).log_().mean())
        tensions.append(strength)
        if decoding:
            break
        null_counts = (null_weight / total).mul_(ONE).long()
        if iteration == 0:
            partners.index_add_(0, given_words, counts.bool().int())
        elif settings.learn_tension:
            linked = torch.zeros_like(prior.spacing, dtype=torch.int64)
            linked.index_add_(0, prior.token_settings, int(ONE) - null_counts)
            tension = prior.step(tension, linked.double(), found[0].long().sum().double())
        table = estimate_table(counts, given_words, partners, settings)
        counts.zero_()
        by_word = torch.zeros_like(emitted.word_counts).index_add_(0, words, null_counts)
        null_table = estimate_table(by_word, *null_row, settings)

    position, weight = found
    linked = weight > null_weight
    links = Links(torch.where(linked, position.long(), NO_LINK), weight / total * linked)
    table = null_table.new_ones(len(counts)) if table is None else table
    return Trained(links, torch.stack(likelihoods), torch.stack(tensions), table, null_table, tension[None])


def train_ibm2(
    cells: Cells, lengths: Sequence[Tensor], settings: Ibm2Settings, start: Learned | None = None
) -> tuple[Alignment, Learned]:
    """`lengths` are each language's sentences'. With `start`, it only decodes."""

    def train(axis: int) -> Trained:
        return _train_direction(cells, axis, DiagonalPrior.of(lengths[axis], lengths[1 - axis]), settings, start)

    links, likelihoods, tensions, tables, nulls, last = zip(
        *parallel_map(train, (0, 1), lengths[0].device), strict=True
    )
    return Alignment(links[0], links[1], torch.stack(likelihoods), torch.stack(tensions)), Learned(
        tables, [nulls[1:], nulls[:1]], last
    )
