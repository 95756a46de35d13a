"""The alignment tensor over the cache."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from bibletensor.alignment.settings import AlignerSettings
from bibletensor.alignment.tensor import AlignmentTensor, PairAlignment, align_bibles
from bibletensor.alignment.versification import choose_pivot, renumber
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import select_books
from bibletensor.devices import parallel_map, resolve_device
from bibletensor.pipeline.cache import Cache
from bibletensor.pipeline.discovery import plan_run
from bibletensor.pipeline.inputs import load_bible
from bibletensor.pipeline.monitor import Monitor
from bibletensor.pipeline.settings import TrainSettings


class CachedPairs:
    """Aligns a pair once, in an order set by content, whichever side is asked for and however it is named."""

    def __init__(self, bibles: Mapping[str, Bible], settings: AlignerSettings, cache: Cache) -> None:
        self.bibles, self.settings, self.cache = bibles, settings, cache

    def _ordered(self, names: tuple[str, str]) -> tuple[str, str]:
        return names if self.bibles[names[0]].digest <= self.bibles[names[1]].digest else names[::-1]

    def _key(self, names: tuple[str, str]) -> Any:
        return [self.bibles[name].digest for name in names], self.settings

    def __call__(self, target: str, other: str) -> PairAlignment:
        first, second = names = self._ordered((target, other))
        pair = self.cache.get(
            "links",
            self._key(names),
            PairAlignment,
            lambda: align_bibles(self.bibles[first], self.bibles[second], self.settings),
        )
        return pair if first == target else pair.swapped()

    def align(self, wanted: Iterable[tuple[str, str]], monitor: Monitor) -> None:
        """Fill the cache, and report EM's curves as their spread over all the pairs."""
        pairs = sorted(set(map(self._ordered, wanted)))
        missing = [names for names in pairs if not self.cache.path("links", self._key(names)).exists()]
        monitor.note(f"Language pairs: {len(missing)} to align, {len(pairs) - len(missing)} cached.")

        def curves(names: tuple[str, str]) -> Tensor:
            pair = self(*names)
            return torch.stack([pair.log_likelihood, pair.tension]).cpu()

        aligned = parallel_map(curves, missing, self.cache.device)
        fresh = dict(zip(missing, monitor.track("Aligning", aligned, len(missing)), strict=True))
        traces = [fresh[names] if names in fresh else curves(names) for names in pairs]
        if traces := [trace for trace in traces if trace.numel()]:
            for name, values in zip(("log_likelihood", "tension"), torch.cat(traces, 1), strict=True):
                for iteration, column in enumerate(values.T, 1):
                    monitor.spread(f"alignment/{name}", column, iteration)


def renumbered(bible: Bible, pivot: Bible, cache: Cache) -> Bible:
    key = bible.digest, pivot.digest, bible.tokeniser, bible.skipped
    return cache.get("renumbered", key, Bible, lambda: renumber(bible, pivot))


def renumber_all(
    bibles: Mapping[str, Bible], sources: Sequence[str], cache: Cache, monitor: Monitor
) -> tuple[dict[str, Bible], str]:
    """In the numbering of the most typical source, so that adding a target changes no other Bible. Also its name."""
    pivot = choose_pivot({name: bibles[name] for name in sources if name in bibles} or bibles)
    results = parallel_map(lambda bible: renumbered(bible, bibles[pivot], cache), list(bibles.values()), cache.device)
    return dict(zip(bibles, monitor.track(f"Matching verses to {pivot}", results, len(bibles)), strict=True)), pivot


def alignment_tensor(settings: TrainSettings) -> AlignmentTensor:
    """The tensor of a run's Bibles. Pairs are read from the cache, or aligned, when first looked up."""
    cache, books = Cache(settings.cache, resolve_device(settings.device)), select_books(settings.books)
    plan = plan_run(settings, Monitor())
    bibles = {name: load_bible(translation.bible, books, cache) for name, translation in plan.translations.items()}
    bibles = renumber_all(bibles, plan.sources, cache, Monitor())[0] if settings.renumber else bibles
    return AlignmentTensor(bibles, CachedPairs(bibles, settings.aligner, cache))
