"""The alignment tensor over the cache."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import torch

from bibletensor.alignment.census import Census
from bibletensor.alignment.pairs import PairAlignment, align_bibles
from bibletensor.alignment.settings import AlignerSettings
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible
from bibletensor.errors import UserError
from bibletensor.pipeline.inputs import load_bibles
from bibletensor.pipeline.plan import plan_run
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.memory import CELL_BYTES, Budget, Failed
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.scheduler import Scheduler, describe_failures
from bibletensor.runtime.team import Team

Pair = tuple[str, str]


def pair_sizes(pairs: Iterable[Pair], census: Census) -> dict[Pair, int]:
    """The bytes that it takes to align each."""
    return {pair: CELL_BYTES * census.cells(*pair) for pair in pairs}


class CachedPairs:
    """Aligns a pair once, in an order set by content, whichever side is asked for and however it is named."""

    def __init__(
        self, bibles: Mapping[str, Bible], settings: AlignerSettings, cache: Cache, budget: Budget | None = None
    ) -> None:
        self.bibles, self.settings, self.cache, self.budget = bibles, settings, cache, budget

    def ordered(self, names: Pair) -> Pair:
        first, second = sorted(names, key=lambda name: (self.bibles[name].digest, name))
        return first, second

    def _key(self, names: Pair) -> Any:
        return [self.bibles[name].digest for name in names], self.settings

    def is_stored(self, names: Pair) -> bool:
        return self.cache.path("links", self._key(names)).exists()

    def _align(self, pairs: Sequence[Pair]) -> list[PairAlignment]:
        return align_bibles([(self.bibles[first], self.bibles[second]) for first, second in pairs], self.settings)

    def _resident(self) -> dict[Pair, PairAlignment]:
        resident = self.budget.resident if self.budget else None
        return {} if resident is None else resident

    def __call__(self, target: str, other: str) -> PairAlignment:
        names, resident = self.ordered((target, other)), self._resident()
        if names not in resident:
            resident[names] = self.cache.get("links", self._key(names), PairAlignment, lambda: self._align([names])[0])
        return resident[names] if names[0] == target else resident[names].swapped()

    def _align_unclaimed(self, batch: list[Pair]) -> None:
        """Pass over the pairs that another job on this cache has taken."""
        with ExitStack() as stack:
            claimed = [
                names for names in batch if stack.enter_context(self.cache.claim("links", self._key(names), False))
            ]
            missing = [names for names in claimed if not self.is_stored(names)]
            for names, pair in zip(missing, self._align(missing), strict=True):
                self.cache.put("links", self._key(names), pair)
                self._resident()[names] = pair

    def _curves(self, batch: list[Pair]) -> list[Any]:
        pair = self(*batch[0])
        return torch.stack([pair.log_likelihood, pair.tension]).tolist()

    def align(self, sizes: Mapping[Pair, int], scheduler: Scheduler) -> set[frozenset[str]]:
        """Fill the cache with these ordered pairs, and report EM's curves. Returns the pairs that failed.

        Checking awaits the pairs of other jobs, and aligns singly those that are damaged or whose batch failed.
        """
        own, curves, failed = scheduler.own_share(sizes), [], []
        # In order of name, sizes are mixed, so the time left can be told from the time so far.
        missing = {names: own[names] for names in sorted(own) if not self.is_stored(names)}
        list(scheduler.run("Aligning", self._align_unclaimed, missing, len(sizes), together=True))
        for names, result in scheduler.run("Checking links", self._curves, own, len(sizes)):
            if isinstance(result, Failed):
                scheduler.fail(
                    min(names), f"Not aligned with {max(names)}, so neither votes for the other. {result.message}"
                )
                failed.append(names)
            elif result[0][0]:
                curves.append(result)
        curves = [curve for part in scheduler.team.gather(curves) for curve in part]
        if curves and scheduler.team.leads:
            for name, values in zip(("log_likelihood", "tension"), torch.tensor(curves).unbind(1), strict=True):
                for iteration, column in enumerate(values.flatten(0, 1).T, 1):
                    scheduler.monitor.spread(f"alignment/{name}", column, iteration)
        return {frozenset(names) for part in scheduler.team.gather(failed) for names in part}


def alignment_tensor(settings: TrainSettings) -> AlignmentTensor:
    """The tensor of a run's Bibles. Pairs are read from the cache, or aligned, when first looked up."""
    scheduler = Scheduler(settings, Team(), Monitor())
    cache = Cache(settings.cache, scheduler.device)
    bibles = load_bibles(settings, plan_run(settings, Monitor()), cache, scheduler).bibles
    if scheduler.failures:
        raise UserError(describe_failures(scheduler.failures))
    return AlignmentTensor(bibles, CachedPairs(bibles, settings.aligner, cache))
