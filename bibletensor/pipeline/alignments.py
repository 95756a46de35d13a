"""The stage that aligns each target with its voters, and the training languages with one another."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import permutations
from math import inf
from statistics import fmean
from typing import NamedTuple

import torch

from bibletensor.alignment.pairs import LINK_BYTES, PairAlignment
from bibletensor.alignment.store import LinkStore
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.pipeline.bibles import match_verses, read_bibles
from bibletensor.pipeline.context import Context, find_files
from bibletensor.pipeline.forecast import announce
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.targets import SharedData, voters_of
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.failures import raise_failures
from bibletensor.runtime.head_start import HeadStart
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.sizes import cell_bytes

Pair = tuple[str, str]  # The names are in alphabetical order.
Curves = dict[str, list[list[float]]]  # Each has a row for each direction, and a column for each pass of EM.


def wanted_pairs(context: Context, shared: SharedData) -> list[Pair]:
    """Return every pair that the run reads. Those of one target come together, so that its Bible is loaded once."""
    settings = context.settings
    pairs = {(name, voter) for name, voters in shared.voted_on() for voter in voters}
    for name in shared.targets:
        pairs.update((name, voter) for voter in voters_of(name, settings.last_round, shared, settings.partners))
    ordered = sorted({(min(pair), max(pair)) for pair in pairs})
    return sorted(ordered, key=lambda pair: pair[1] if pair[0] in shared.sources else pair[0])


def missing_pairs(context: Context, pairs: Iterable[Pair], tensor: AlignmentTensor) -> list[Pair]:
    """Return the pairs that the cache lacks."""
    store = LinkStore(context.settings.aligner, context.cache)
    return [pair for pair in pairs if not store.has(*map(tensor.overlap.outline, pair))]


def aligning_bytes(context: Context, pairs: Iterable[Pair], tensor: AlignmentTensor) -> dict[Pair, int]:
    """Return the memory that it takes to align each pair."""
    return {pair: cell_bytes(context.cache.device.type) * tensor.overlap.cells(*pair) for pair in pairs}


def link_bytes(pairs: Iterable[Pair], tensor: AlignmentTensor) -> int:
    """Return the size of the packed links of all these pairs."""
    tokens = tensor.overlap.tokens
    return LINK_BYTES * sum(tokens(first, second) + tokens(second, first) for first, second in pairs)


class Plan(NamedTuple):
    """The pairs that a run reads, and those of them that the cache lacks."""

    pairs: list[Pair]
    missing: list[Pair]


def plan_alignment(context: Context, shared: SharedData) -> Plan:
    """Find what is left to align, tell the user, and check that the disk has room for it."""
    pairs = wanted_pairs(context, shared)
    missing = missing_pairs(context, pairs, shared.tensor)
    announce(context, len(missing), len(pairs) - len(missing), link_bytes(missing, shared.tensor))
    return Plan(pairs, missing)


def align_words(context: Context, shared: SharedData, plan: Plan, training: HeadStart[str] | None = None) -> SharedData:
    """Fill the cache with the run's links. The tensor that is returned knows which pairs failed.

    A target's `training` starts as soon as its own pairs are aligned. The second step reads back the pairs that the
    first did not align. It awaits those that another run on this cache has taken, and aligns singly those that are
    damaged or whose batch failed.
    """
    executor = context.executor
    bibles = shared.tensor.bibles
    pairs, missing = plan
    if training:
        missing = _longest_training_first(missing, shared)
    store = LinkStore(context.settings.aligner, context.cache, executor.memo(link_bytes(pairs, shared.tensor)))

    def read_curves(pair: Pair) -> Curves:
        return _curves_of(store(bibles[pair[0]], bibles[pair[1]]))

    def align_batch(batch: list[Pair]) -> list[Curves | None]:
        aligned = store.add([(bibles[first], bibles[second]) for first, second in batch])
        return [_curves_of(pair) if pair else None for pair in aligned]

    sizes = aligning_bytes(context, missing, shared.tensor)
    live = _LiveCurves(executor.monitor)
    waiting = _WaitingTargets(shared, missing, training)

    def take(pair: Pair, curves: Curves | None) -> None:
        if curves is not None:
            live.add(pair, curves)
            waiting.add(pair)

    fresh, _ = executor.map_batches("Aligning", align_batch, sizes, len(pairs), watch=take)
    unchecked = aligning_bytes(context, [pair for pair in pairs if fresh.get(pair) is None], shared.tensor)
    checked, failed = executor.map("Checking links", read_curves, unchecked, len(pairs), live.add)
    for (first, second), message in failed.items():
        executor.record_failures({first: f"Not aligned with {second}, so neither votes for the other. {message}"})
    curves = [found for found in (*fresh.values(), *checked.values()) if found]
    _log_passes(curves, executor.monitor)
    return replace(shared, tensor=AlignmentTensor(bibles, store, frozenset(map(frozenset, failed))))


def _longest_training_first(pairs: list[Pair], shared: SharedData) -> list[Pair]:
    """Put the sources' own pairs first, and then the targets' by falling size, so that no long job is left to last."""

    def size(pair: Pair) -> float:
        targets = [name for name in pair if name not in shared.sources]
        return max((shared.tensor.overlap.outline(name).tokens for name in targets), default=inf)

    return sorted(pairs, key=size, reverse=True)


class _WaitingTargets:
    """Starts each target's training once the cache has its links with all the sources."""

    def __init__(self, shared: SharedData, missing: list[Pair], training: HeadStart[str] | None) -> None:
        self._training = training
        absent = set(map(frozenset, missing))
        self._lacking = {
            name: {voter for voter in shared.source_voters(name) if frozenset((name, voter)) in absent}
            for name in (shared.targets if training else [])
        }
        for name in list(self._lacking):
            self._start_if_ready(name)

    def add(self, pair: Pair) -> None:
        for name, voter in permutations(pair):
            if name in self._lacking:
                self._lacking[name].discard(voter)
                self._start_if_ready(name)

    def _start_if_ready(self, name: str) -> None:
        if self._training and not self._lacking[name]:
            del self._lacking[name]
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
