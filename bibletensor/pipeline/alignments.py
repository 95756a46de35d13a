"""The stage that aligns each target with its voters, and the training languages with one another."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean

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


def align_words(context: Context, shared: SharedData) -> SharedData:
    """Fill the cache with the run's links. The tensor that is returned knows which pairs failed.

    The second step reads back the pairs that the first did not align. It awaits those that another run on this cache
    has taken, and aligns singly those that are damaged or whose batch failed.
    """
    executor = context.executor
    bibles = shared.tensor.bibles
    pairs = wanted_pairs(context, shared)
    missing = missing_pairs(context, pairs, shared.tensor)
    announce(context, len(missing), len(pairs) - len(missing), link_bytes(missing, shared.tensor))
    store = LinkStore(context.settings.aligner, context.cache, executor.memo(link_bytes(pairs, shared.tensor)))

    def read_curves(pair: Pair) -> Curves:
        return _curves_of(store(bibles[pair[0]], bibles[pair[1]]))

    def align_batch(batch: list[Pair]) -> list[Curves | None]:
        aligned = store.add([(bibles[first], bibles[second]) for first, second in batch])
        return [_curves_of(pair) if pair else None for pair in aligned]

    sizes = aligning_bytes(context, missing, shared.tensor)
    live = _LiveCurves(executor.monitor)
    fresh, _ = executor.map_batches("Aligning", align_batch, sizes, len(pairs), watch=live.add)
    unchecked = aligning_bytes(context, [pair for pair in pairs if fresh.get(pair) is None], shared.tensor)
    checked, failed = executor.map("Checking links", read_curves, unchecked, len(pairs), live.add)
    for (first, second), message in failed.items():
        executor.record_failures({first: f"Not aligned with {second}, so neither votes for the other. {message}"})
    curves = [found for found in (*fresh.values(), *checked.values()) if found]
    _log_passes(curves, executor.monitor)
    return replace(shared, tensor=AlignmentTensor(bibles, store, frozenset(map(frozenset, failed))))


def _curves_of(aligned: PairAlignment) -> Curves:
    return {"log_likelihood": aligned.log_likelihood.tolist(), "tension": aligned.tension.tolist()}


class _LiveCurves:
    """Shows each pair as it is done: its log likelihood at each pass of EM, against the number of pairs so far."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._count = 0

    def add(self, pair: Pair, curves: Curves | None) -> None:
        if curves is None:
            return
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
