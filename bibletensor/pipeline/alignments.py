"""The stage that aligns each target with its voters, in words and in pieces, and training languages with each other."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import torch

from bibletensor.alignment.pairs import LINK_BYTES, PairAlignment
from bibletensor.alignment.store import LinkStore
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible
from bibletensor.features.vocabulary import Segmentation
from bibletensor.pipeline.bibles import match_verses, read_bibles
from bibletensor.pipeline.context import Context, find_files
from bibletensor.pipeline.forecast import announce
from bibletensor.pipeline.pieces import PIECE_VOTERS, piece_voters
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.targets import SharedData, voters_of
from bibletensor.runtime.cache import Cache, Results
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.failures import raise_failures
from bibletensor.runtime.head_start import HeadStart
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.sizes import cell_bytes

PIECES_TO_A_WORD = 1.4

Curves = dict[str, list[list[float]]]  # Each has a row for each direction, and a column for each pass of EM.


class Pair(NamedTuple):
    """Two Bibles to align. Their names are in alphabetical order, unless the first is cut into pieces."""

    first: str
    second: str
    in_pieces: bool = False


def wanted_pairs(context: Context, shared: SharedData) -> list[Pair]:
    """Return the run's pairs of whole words. Those of one target come together, so that its Bible is loaded once."""
    settings = context.settings
    pairs = {(name, voter) for name, voters in shared.voted_on() for voter in voters}
    for name in shared.targets:
        pairs.update((name, voter) for voter in voters_of(name, settings.last_round, shared, settings.partners))
    ordered = sorted({Pair(min(pair), max(pair)) for pair in pairs})
    return sorted(ordered, key=lambda pair: pair.second if pair.first in shared.sources else pair.first)


def _missing_pieces(shared: SharedData, segmentations: Results[Segmentation], store: LinkStore) -> list[Pair]:
    """Return the pairs in pieces that the cache lacks, or may lack since their Bible is still being cut."""
    uncut = set(segmentations.missing())

    def is_missing(name: str, voter: str) -> bool:
        if name in uncut:
            return True
        pieces = segmentations[name].in_pieces
        return pieces is not None and not store.has(pieces, shared.tensor.overlap.outline(voter))

    pairs = {(name, voter) for name, voters in shared.voted_on() for voter in piece_voters(name, voters, shared)}
    return [Pair(*pair, in_pieces=True) for pair in sorted(pairs) if is_missing(*pair)]


def _aligning_bytes(context: Context, pairs: Iterable[Pair], tensor: AlignmentTensor) -> dict[Pair, int]:
    def cells(pair: Pair) -> float:
        return tensor.overlap.cells(pair.first, pair.second) * (PIECES_TO_A_WORD if pair.in_pieces else 1)

    return {pair: round(cell_bytes(context.cache.device.type) * cells(pair)) for pair in pairs}


def _link_bytes(pairs: Iterable[Pair], tensor: AlignmentTensor) -> int:
    tokens = tensor.overlap.tokens
    return LINK_BYTES * sum(tokens(first, second) + tokens(second, first) for first, second, _ in pairs)


def align(
    context: Context,
    shared: SharedData,
    segmentations: Results[Segmentation] | None,
    training: HeadStart[str] | None = None,
) -> SharedData:
    """Fill the cache with the run's links. The tensor that is returned knows which pairs failed.

    A target's `training` starts as soon as its own pairs are aligned. The second step reads back the pairs that the
    first did not align. It awaits those that another run on this cache has taken, and aligns singly those that are
    damaged or whose batch failed. A pair in pieces that fails is tried again by its target.
    """
    executor = context.executor
    tensor = shared.tensor
    pairs = wanted_pairs(context, shared)
    store = LinkStore(context.settings.aligner, context.cache, executor.memo(_link_bytes(pairs, tensor)))
    outline = tensor.overlap.outline
    missing = [pair for pair in pairs if not store.has(outline(pair.first), outline(pair.second))]
    announce(context, len(missing), len(pairs) - len(missing), _link_bytes(missing, tensor))
    if segmentations:
        missing += _missing_pieces(shared, segmentations, store)
    if training:
        missing.sort(key=lambda pair: max(shared.turn(pair.first), shared.turn(pair.second)))

    def bibles_of(pair: Pair) -> tuple[Bible, Bible] | None:
        first = segmentations[pair.first].in_pieces if segmentations and pair.in_pieces else tensor.bibles[pair.first]
        return None if first is None else (first, tensor.bibles[pair.second])

    def align_batch(batch: list[Pair]) -> list[Curves | None]:
        bibles = {pair: found for pair in batch if (found := bibles_of(pair))}
        aligned = dict(zip(bibles, store.add(list(bibles.values())), strict=True))
        curves = {pair: _curves_of(links) for pair, links in aligned.items() if links and not pair.in_pieces}
        return list(map(curves.get, batch))

    def read_curves(pair: Pair) -> Curves:
        stored = store.stored(outline(pair.first), outline(pair.second))
        return _curves_of(stored or store(tensor.bibles[pair.first], tensor.bibles[pair.second]))

    live = _LiveCurves(executor.monitor)
    waiting = _WaitingTargets(shared, missing, training) if training else None

    def watch(pair: Pair, curves: Curves | None) -> None:
        if curves:
            live.add(pair, curves)
        if waiting and (curves or pair.in_pieces):
            waiting.add(pair)

    sizes = _aligning_bytes(context, missing, tensor)
    stage_size = len(pairs) + (PIECE_VOTERS * len(segmentations) if segmentations else 0)
    fresh, _ = executor.map_batches("Aligning", align_batch, sizes, stage_size, watch)
    unchecked = _aligning_bytes(context, [pair for pair in pairs if fresh.get(pair) is None], tensor)
    checked, failed = executor.map("Checking links", read_curves, unchecked, stage_size, live.add)
    for (first, second, _), message in failed.items():
        executor.record_failures({first: f"Not aligned with {second}, so neither votes for the other. {message}"})
    _log_passes([curves for curves in (*fresh.values(), *checked.values()) if curves], executor.monitor)
    unaligned = frozenset(frozenset((pair.first, pair.second)) for pair in failed)
    return replace(shared, tensor=AlignmentTensor(tensor.bibles, store, unaligned))


class _WaitingTargets:
    """Starts each target's training once the cache has its links with all the sources."""

    def __init__(self, shared: SharedData, missing: list[Pair], training: HeadStart[str]) -> None:
        self._training = training
        self._lacking: dict[str, set[Pair]] = {name: set() for name in sorted(shared.targets, key=shared.turn)}
        for pair in missing:
            if pair.second in shared.sources:
                self._lacking.get(pair.first, set()).add(pair)
            if pair.first in shared.sources and not pair.in_pieces:
                self._lacking.get(pair.second, set()).add(pair)
        for name, lacking in self._lacking.items():
            if not lacking:
                training.start(name)

    def add(self, pair: Pair) -> None:
        for name in (pair.first, pair.second):
            lacking = self._lacking.get(name, set())
            if pair in lacking:
                lacking.remove(pair)
                if not lacking:
                    self._training.start(name)


def _curves_of(aligned: PairAlignment) -> Curves:
    return {"log_likelihood": aligned.log_likelihood.tolist(), "tension": aligned.tension.tolist()}


class _LiveCurves:
    """Shows each pair as it is done: its log likelihood at each pass of EM, against the number of pairs so far."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._count = 0

    def add(self, pair: Pair, curves: Curves) -> None:
        self._count += 1
        for number, directions in enumerate(zip(*curves["log_likelihood"], strict=True), 1):
            self._monitor.scalar(f"alignment_by_pair/log_likelihood/pass_{number}", fmean(directions), self._count)


def _log_passes(pairs: list[Curves], monitor: Monitor) -> None:
    """Show each pass of EM over all pairs and directions. A quantity that EM does not change gets no curve."""
    for name in ("log_likelihood", "tension"):
        # A pair with no verse that could be aligned has no passes.
        directions = [direction for curves in pairs for direction in curves[name] if direction]
        if any(len(set(direction)) > 1 for direction in directions):
            for number, values in enumerate(zip(*directions, strict=False), 1):
                monitor.spread(f"alignment/{name}", torch.tensor(values), number)


def alignment_tensor(settings: TrainSettings) -> AlignmentTensor:
    """Return the tensor of every Bible in `settings.data`, whether or not it is a source or a target.

    A pair is read from the cache, or aligned, when it is first looked up.
    """
    every_bible = replace(settings, languages=None, data=replace(settings.data, raw=None, labelled=None))
    with Executor(settings.device, settings.memory) as executor:
        cache = Cache(settings.cache, executor.device)
        context = Context(settings, find_files(every_bible, need_sources=False), cache, executor)
        bibles, _ = match_verses(context, read_bibles(context))
    raise_failures(executor.failures)
    return AlignmentTensor(dict(bibles), LinkStore(settings.aligner, cache))
