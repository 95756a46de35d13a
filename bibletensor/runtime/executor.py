"""Running the jobs of a stage. Only the executor knows about processes, memory, retries and progress.

A stage gives it a function and the bytes that each job needs, and gets back what was done and what failed. The function
may be pickled for another process, and what it changes in memory is then lost.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from time import monotonic
from typing import Any, Generic, NamedTuple, Self, TypeVar

import torch

from bibletensor.runtime.cache import Results
from bibletensor.runtime.failures import Failure
from bibletensor.runtime.head_start import HeadStart
from bibletensor.runtime.memo import Memo
from bibletensor.runtime.memory import Budget
from bibletensor.runtime.monitor import Event, Monitor, Relay
from bibletensor.runtime.processes import ProcessGroup, led_group
from bibletensor.runtime.runner import Runner, Work
from bibletensor.runtime.sending import pack, unpack
from bibletensor.runtime.sizes import GIGABYTE

Job = TypeVar("Job")
Result = TypeVar("Result")

Watcher = Callable[[Any, Any], None]  # It is shown each job that is done, with its result.


class Outcome(NamedTuple, Generic[Job, Result]):
    """The results of the jobs that were done, and the messages of those that failed, in the jobs' order."""

    done: dict[Job, Result]
    failed: dict[Job, str]


class Executor:
    """Runs jobs side by side within a memory budget, and shares them among `torchrun`'s processes if there are any.

    Leaving it as a context stops the worker processes that a large stage has started.
    """

    def __init__(self, device: str, gigabytes: float | None, monitor: Monitor | None = None) -> None:
        self.monitor = monitor or Monitor()
        self.seconds: dict[str, float] = {}  # This is the time that each stage has taken so far.
        self._group = led_group()
        self._runner = Runner(device, gigabytes, self._group, self.monitor)
        self._place = _Place(device, gigabytes)
        self._failures: dict[str, list[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._runner.stop_workers()
        if error_type is None:
            with self._group.delegating(self._place.stop_workers):
                pass

    def __reduce__(self) -> tuple[Any, ...]:
        return _executor_of_a_job, (self.device, self.budget.limit, self.monitor)

    @property
    def device(self) -> torch.device:
        """The device that this process computes on."""
        return self._runner.device

    @property
    def budget(self) -> Budget:
        """The device's memory budget, less all that is set aside now."""
        return self._runner.budget

    def reserve(self, size: int) -> None:
        """Set aside bytes that each process may come to hold for the rest of the run."""
        self._runner.reserved += size

    def memo(self, size: int) -> Memo:
        """Return the run's memo, for values of `size` bytes in all. It keeps none unless the budget has room."""
        return self._runner.memo(size)

    def is_shared(self, path: Path) -> bool:
        """Say whether each of `torchrun`'s other processes can see a file."""
        with self._group.delegating(partial(_exists, path)) as answers:
            pass
        return all(answers)

    def record_failures(self, messages: Mapping[str, str]) -> None:
        """Keep a message for each of these languages, to be given at the end of the run."""
        for name, message in messages.items():
            recorded = self._failures.setdefault(name, [])
            if message not in recorded:
                recorded.append(message)

    @property
    def failures(self) -> dict[str, list[str]]:
        """The messages that have been recorded, by language."""
        return dict(sorted(self._failures.items()))

    def map(
        self,
        stage: str,
        function: Callable[[Job], Result],
        sizes: Mapping[Job, int],
        stage_size: int | None = None,
        watch: Watcher | None = None,
        in_workers: bool = True,
        text: bool = False,
        started: HeadStart[Job] | None = None,
    ) -> Outcome[Job, Result]:
        """Run each job in one of the processes, the largest first, or in this one if `in_workers` is false.

        `sizes` has the bytes that each job needs. `stage_size` also counts the jobs that an earlier attempt did.
        `text` marks jobs that gain nothing from a GPU. They go to its workers, whose device is the CPU.
        Those that were `started` early are only awaited.
        """
        largest_first = _select(sizes, sorted(sizes, key=lambda job: -sizes[job]))
        work = Work(_singly(function), largest_first, stage_size or len(sizes), is_text=text, in_workers=in_workers)
        return _outcome(sizes, self._run(stage, work, watch, started))

    def map_batches(
        self,
        stage: str,
        function: Callable[[list[Job]], list[Result]],
        sizes: Mapping[Job, int],
        stage_size: int,
        watch: Watcher | None = None,
    ) -> Outcome[Job, Result]:
        """Run the jobs as `map` does, but in batches that fill a GPU. The function gives a result for each job.

        They go in the order given. If that mixes their sizes, the time left can be told from the time so far.
        """
        return _outcome(sizes, self._run(stage, Work(function, sizes, stage_size, is_batched=True), watch))

    def head_start(
        self, function: Callable[[Job], Result], sizes: Mapping[Job, int], stage_size: int
    ) -> HeadStart[Job] | None:
        """Return a way to start text jobs early, to pass on to `map`. It is None unless a GPU's workers would."""
        if not sizes or self._group.size > 1:
            return None
        return self._runner.head_start(Work(_singly(function), sizes, stage_size, is_text=True))

    def fill(self, stage: str, results: Results[Result], sizes: Mapping[str, int], text: bool = False) -> list[str]:
        """Compute the results that the cache lacks, and record the failures. Return the languages that now have one."""
        missing = results.missing()
        if missing:  # Later stages will have work for the workers, even if this one has little.
            self._runner.expect(Work(_singly(results.store), sizes, len(sizes), is_text=text))
        failed = self.map(stage, results.store, _select(sizes, missing), len(sizes), text=text).failed
        self.record_failures(failed)
        return [name for name in results if name not in failed]

    def fill_ahead(self, results: Results[Any], sizes: Mapping[str, int]) -> bool:
        """Have a GPU's workers start on text jobs, in the order of `sizes`, while this process goes on to feed it.

        Looking up one of these results waits for it, and computes it here if that failed. Say whether any job started.
        """
        missing = set(results.missing())
        jobs = {name: size for name, size in sizes.items() if name in missing}
        started = self.head_start(results.store, jobs, len(sizes))
        if started is None:
            return False
        for name in jobs:
            started.start(name)
        results.expect({name: partial(started.wait_for, name) for name in jobs})
        return True

    def _run(
        self, stage: str, work: Work[Job], watch: Watcher | None, started: HeadStart[Job] | None = None
    ) -> dict[Job, Any]:
        """Return a result or a `Failure` for each job. The progress that is shown is that of this process's share."""
        found: dict[Job, Any] = {}

        def take(results: Iterable[tuple[Job, Any]]) -> None:
            for job, result in results:
                found[job] = result
                if watch and not isinstance(result, Failure):
                    watch(job, result)

        def run_own() -> Generator[tuple[Job, Any], None, None]:
            if started:
                yield from started.done()
            rest = [job for job in own.sizes if job not in found]
            yield from self._runner.run(replace(own, sizes=_select(own.sizes, rest)))

        group = self._group if work.in_workers and len(work.sizes) > 1 else ProcessGroup()
        own = _share(work, group)
        others_part = partial(self._place.do_share, pack(work) if group.size > 1 else b"", self._runner.reserved)
        with group.delegating(others_part) as shares, closing(run_own()) as own_results:
            take(self._tracked(stage, own_results, len(own.sizes)))
        for share in shares:
            for event in share.events:
                event.tell(self.monitor)
            take(share.results)
        return found

    def _tracked(self, stage: str, items: Iterable[Result], count: int) -> Iterable[Result]:
        started = monotonic()
        yield from self.monitor.track(stage, items, count)
        if count:
            self.seconds[stage] = self.seconds.get(stage, 0) + monotonic() - started


class _Share(NamedTuple):
    """What another of `torchrun`'s processes did in a stage."""

    results: list[tuple[Any, Any]]
    events: list[Event]


class _Place(NamedTuple):
    """The settings from which each other process of `torchrun` makes a runner. Its methods are called there."""

    device: str
    gigabytes: float | None

    def do_share(self, packed_work: bytes, reserved: int, group: ProcessGroup) -> _Share:
        runner, events = _runner_at(self, group)
        runner.reserved = reserved
        events.clear()
        work = unpack(packed_work, runner.device, runner.monitor)
        return _Share(list(runner.run(_share(work, group))), events)

    def stop_workers(self, group: ProcessGroup) -> None:
        runner, _ = _runner_at(self, group)
        runner.stop_workers()


@cache
def _runner_at(place: _Place, group: ProcessGroup) -> tuple[Runner, list[Event]]:
    events: list[Event] = []
    return Runner(place.device, place.gigabytes, group, Relay(events.append)), events


def _executor_of_a_job(device: torch.device, limit: int, monitor: Monitor) -> Executor:
    """Return what a job that was sent to another process has in place of the run's executor."""
    executor = Executor(str(device), limit / GIGABYTE, monitor)
    executor._runner.may_have_workers = False
    return executor


def _exists(path: Path, _: ProcessGroup) -> bool:
    return path.exists()


def _share(work: Work[Job], group: ProcessGroup) -> Work[Job]:
    """Return one process's part of the jobs. They are dealt out in turn, the largest first, and keep their order."""
    dealt = set(sorted(work.sizes, key=lambda job: -work.sizes[job])[group.rank :: group.size])
    return replace(work, sizes={job: size for job, size in work.sizes.items() if job in dealt})


def _outcome(jobs: Iterable[Job], results: Mapping[Job, Any]) -> Outcome[Job, Any]:
    done = {job: results[job] for job in jobs if not isinstance(results[job], Failure)}
    return Outcome(done, {job: results[job].message for job in jobs if job not in done})


def _singly(function: Callable[[Job], Result]) -> Callable[[list[Job]], list[Result]]:
    return lambda batch: [function(batch[0])]


def _select(sizes: Mapping[Job, int], jobs: Sequence[Job]) -> dict[Job, int]:
    return {job: sizes[job] for job in jobs}
