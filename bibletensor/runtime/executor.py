"""Running the jobs of a stage. Only the executor knows about processes, memory, retries and progress.

A stage gives it a function and the bytes that each job needs, and gets back what was done and what failed.
"""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from multiprocessing import current_process
from threading import Event
from time import monotonic
from typing import Any, Generic, NamedTuple, Self, TypeVar

import torch

from bibletensor.runtime.cache import Results
from bibletensor.runtime.devices import is_wide, make_current, pooled_map, smaller_batches
from bibletensor.runtime.failures import OUT_OF_MEMORY, Failure, attempt
from bibletensor.runtime.memo import Memo as Memo
from bibletensor.runtime.memory import GIGABYTE, Budget, default_budget, split_into_batches
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.processes import ProcessGroup
from bibletensor.runtime.workers import Workers

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST_HALVINGS = 8  # A job that still does not fit with steps of 1/256 of the usual size has failed.
LARGE_STAGE_BYTES = 500 * 10**6  # Jobs that need less in all are done before a worker process would have started.

Watcher = Callable[[Any, Any], None]  # It is shown each job that is done, with its result.


class Outcome(NamedTuple, Generic[Job, Result]):
    """The results of the jobs that were done, and the messages of those that failed, in the jobs' order."""

    done: dict[Job, Result]
    failed: dict[Job, str]


class Executor:
    """Runs jobs side by side within a memory budget, in one process or several.

    Leaving it as a context stops the worker processes that a large stage has started.
    """

    def __init__(
        self, device: str, gigabytes: float | None, group: ProcessGroup | None = None, monitor: Monitor | None = None
    ) -> None:
        group = group or ProcessGroup()
        self.device = group.device(device)
        make_current(self.device)
        self.monitor = monitor or Monitor()
        self.seconds: dict[str, float] = {}  # This is the time that each stage has taken so far.
        if gigabytes is None:
            gigabytes = default_budget(self.device) / group.processes_on(self.device)
        self._budget = Budget(self.device, int(gigabytes * GIGABYTE))
        self._group = group
        self._memo = Memo()
        self._failures: dict[str, list[str]] = {}
        self._workers = Workers(self.device)
        self._may_have_workers = not current_process().daemon  # Python lets a daemon start no process.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._workers.resize(0)

    @property
    def budget(self) -> Budget:
        """The memory budget, less all that is set aside now."""
        return replace(self._budget, kept=self._memo.size, processes=1 + len(self._workers))

    def reserve(self, size: int) -> None:
        """Set aside bytes that stay in use for the rest of the run."""
        self._budget = replace(self._budget, reserved=self._budget.reserved + size)

    def memo(self, size: int) -> Memo:
        """Return the run's memo, for values of `size` bytes in all. It keeps none unless the budget has room."""
        self._memo.release()
        self._memo = Memo(self.budget.keeping(size).kept)
        return self._memo

    def expect(self, sizes: Mapping[Any, int]) -> None:
        """Start worker processes if jobs of these sizes are worth it, or stop those for which they leave no room."""
        wanted = 1 + len(self._workers)
        if self._may_have_workers and sum(sizes.values()) >= LARGE_STAGE_BYTES:
            wanted = max(wanted, len(sizes))
        processes = min(wanted, self._budget.most_processes(max(sizes.values(), default=0)))
        if processes > 1:
            self._memo.release()
        self._workers.resize(processes - 1)

    def once(self, function: Callable[[], Result]) -> Result:
        """Call a function once, however many processes there are. Its result must be a JSON value."""
        return self._group.once(function)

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
    ) -> Outcome[Job, Result]:
        """Run each job in one of the processes, the largest first. A result must be a JSON value.

        `sizes` has the bytes that each job needs. `stage_size` also counts the jobs that an earlier attempt did. It
        alone sets the threads of an operation, on which the last bits of a sum may depend. Unless `in_workers` is
        false, the function may be pickled, and what it changes in memory is then lost.
        """
        share = _select(sizes, self._group.share(_largest_first(sizes)))
        if in_workers:
            self.expect(share)
        batches = self._retry(_singly(function), share, stage_size or len(sizes), in_workers)
        return self._gather(sizes, self._run(stage, batches, len(share), watch))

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
        share = set(self._group.share(_largest_first(sizes)))
        in_order = {job: size for job, size in sizes.items() if job in share}
        self.expect(in_order)
        batches = self._retry(function, in_order, stage_size, in_workers=True, batch_bytes=self.budget.batch_bytes())
        return self._gather(sizes, self._run(stage, batches, len(in_order), watch))

    def map_everywhere(
        self, stage: str, function: Callable[[str], Result], sizes: Mapping[str, int]
    ) -> dict[str, Result]:
        """Run a job for each language in each of `torchrun`'s processes, and in no worker. Failures are recorded."""
        batches = self._retry(_singly(function), sizes, len(sizes), in_workers=False)
        results = self._run(stage, batches, len(sizes))
        failures = {name: result for name, result in results.items() if isinstance(result, Failure)}
        failed_anywhere = self._gather(sizes, failures).failed
        self.record_failures(failed_anywhere)
        return {name: results[name] for name in sizes if name not in failed_anywhere}

    def fill(self, stage: str, results: Results[Result], sizes: Mapping[str, int]) -> list[str]:
        """Compute the results that the cache lacks, each in one process. Return the languages that now have one.

        Failures are recorded.
        """
        missing = self.once(results.missing)
        if missing:
            self.expect(sizes)  # Later stages will have work for them, even if this one has little.
        failed = self.map(stage, results.store, _select(sizes, missing), len(sizes)).failed
        self.record_failures(failed)
        return [name for name in results if name not in failed]

    def rehearse(self, seconds: Callable[[list[Job]], float], sample: Mapping[Job, int], stage_size: int) -> float:
        """Return the seconds that all the processes together take for a byte of jobs like those of the sample.

        The function does a batch and times it.
        """
        results = self._retry(seconds, sample, stage_size, in_workers=True, batch_bytes=self.budget.batch_bytes())
        spent = sum(result for _, result in results if not isinstance(result, Failure))
        workers = 1 if is_wide(self.device) else self.budget.workers(max(sample.values()), stage_size)
        return spent / (workers * self._group.size) / sum(sample.values())

    def _gather(self, sizes: Mapping[Job, int], results: Mapping[Job, Any]) -> Outcome[Job, Any]:
        """Join the results of all processes. A job travels as its number, since it may not be a JSON value."""
        jobs = list(sizes)
        done = []
        failed = []
        for number, job in enumerate(jobs):
            if isinstance(results.get(job), Failure):
                failed.append((number, results[job].message))
            elif job in results:
                done.append((number, results[job]))

        def joined(entries: list[tuple[int, Any]]) -> dict[Job, Any]:
            by_number = {number: value for part in self._group.gather(entries) for number, value in part}
            return {jobs[number]: by_number[number] for number in sorted(by_number)}

        return Outcome(joined(done), joined(failed))

    def _run(
        self,
        stage: str,
        batches: Generator[tuple[list[Job], list[Any] | Failure], None, None],
        count: int,
        watch: Watcher | None = None,
    ) -> dict[Job, Any]:
        """Wait for this process's batches, and show their progress. Return a result or a `Failure` for each job."""
        started = monotonic()
        by_job = (
            (job, results if isinstance(results, Failure) else results[place])
            for batch, results in batches
            for place, job in enumerate(batch)
        )
        found = {}
        with closing(batches):
            for job, result in self.monitor.track(stage, by_job, count):
                found[job] = result
                if watch and self._group.is_first and not isinstance(result, Failure):
                    watch(job, result)
        if found:
            self.seconds[stage] = self.seconds.get(stage, 0) + monotonic() - started
        return found

    def _retry(
        self,
        function: Callable[[list[Job]], Result],
        sizes: Mapping[Job, int],
        stage_size: int,
        in_workers: bool,
        batch_bytes: int = 0,
    ) -> Generator[tuple[list[Job], Result | Failure], None, None]:
        """Yield each batch with its result. When memory runs out, the rest are tried again with less at once.

        First the memo is released, and the batches and workers are halved until one job runs alone. Then a GPU
        takes smaller steps within that job. If it still does not fit, it has failed, and the others go on.
        """
        threads_each = max(1, torch.get_num_threads() // max(1, stage_size))
        at_once = self.budget.workers(max(sizes.values(), default=0), stage_size, batched=batch_bytes > 0)
        halvings = 0
        while sizes:
            batches = split_into_batches(sizes, batch_bytes)
            task = partial(_attempt_batch, function, halvings)
            helping = min(len(self._workers), at_once - 1, len(batches) - 1) if in_workers else 0
            if helping:
                results = self._workers.map(task, batches, helping, threads_each, self.monitor)
            else:
                results = pooled_map(partial(_unless_out_of_memory, task, Event()), batches, at_once, threads_each)
            unfinished = []
            with closing(results):
                for result, batch in zip(results, batches, strict=True):
                    if result == OUT_OF_MEMORY:
                        unfinished.append(batch)
                    else:
                        yield batch, result
            torch.cuda.empty_cache()
            if not unfinished:
                return
            holds_more = self._memo.size > 0 or len(self._workers) > 0
            could_do_less = holds_more or at_once > 1 or len(unfinished[0]) > 1
            self._memo.release()
            if could_do_less:
                largest_batch = max(sum(sizes[job] for job in batch) for batch in unfinished)
                batch_bytes = min(batch_bytes, largest_batch) // 2
                at_once = (at_once + 1) // 2
                self._workers.resize(min(len(self._workers), at_once - 1))
            elif is_wide(self.device) and halvings < MOST_HALVINGS:
                halvings += 1
            else:
                halvings = 0
                yield unfinished.pop(0), OUT_OF_MEMORY
            sizes = {job: sizes[job] for batch in unfinished for job in batch}


def _attempt_batch(function: Callable[[list[Job]], Result], halvings: int, batch: list[Job]) -> Result | Failure:
    with smaller_batches(halvings):
        return attempt(lambda: function(batch))


def _unless_out_of_memory(task: Callable[[list[Job]], Result], ran_out: Event, batch: list[Job]) -> Result | Failure:
    """Run one batch, unless memory has already run out for another of the same try."""
    if ran_out.is_set():
        return OUT_OF_MEMORY
    result = task(batch)
    if result is OUT_OF_MEMORY:
        ran_out.set()
    return result


def _singly(function: Callable[[Job], Result]) -> Callable[[list[Job]], list[Result]]:
    return lambda batch: [function(batch[0])]


def _largest_first(sizes: Mapping[Job, int]) -> list[Job]:
    return sorted(sizes, key=lambda job: -sizes[job])


def _select(sizes: Mapping[Job, int], jobs: list[Job]) -> dict[Job, int]:
    return {job: sizes[job] for job in jobs}
