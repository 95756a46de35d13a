"""Running the jobs of a stage. Only the executor knows about processes, memory, retries and progress.

A stage gives it a function and the bytes that each job needs, and gets back what was done and what failed.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any, Generic, NamedTuple, TypeVar

import torch

from bibletensor.runtime.devices import is_wide, pooled_map, shard_count, smaller_batches
from bibletensor.runtime.failures import OUT_OF_MEMORY, Failure, attempt
from bibletensor.runtime.memory import GIGABYTE, Budget, default_budget, split_into_batches
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.processes import ProcessGroup

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST_HALVINGS = 8  # A job that still does not fit with steps of 1/256 of the usual size has failed.


class Outcome(NamedTuple, Generic[Job, Result]):
    """The results of the jobs that were done, and the messages of those that failed, in the jobs' order."""

    done: dict[Job, Result]
    failed: dict[Job, str]


class Memo:
    """Values that are worth keeping on the device, for as long as the executor has room for them."""

    def __init__(self, size: int = 0) -> None:
        self.size = size  # The bytes that are set aside. With none, nothing is kept.
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable) -> Any:
        """Return the value that was kept under a key, or None."""
        return self._values.get(key)

    def put(self, key: Hashable, value: Any) -> None:
        """Keep a value, if there is room."""
        if self.size:
            self._values[key] = value

    def release(self) -> None:
        """Let go of every value, and keep no more."""
        self.size = 0
        self._values = {}


class Executor:
    """Runs jobs side by side within a memory budget, in one process or several."""

    def __init__(
        self, device: str, gigabytes: float | None, group: ProcessGroup | None = None, monitor: Monitor | None = None
    ) -> None:
        group = group or ProcessGroup()
        self.device = group.device(device)
        self.monitor = monitor or Monitor()
        if gigabytes is None:
            gigabytes = default_budget(self.device) / group.processes_on(self.device)
        self._budget = Budget(self.device, int(gigabytes * GIGABYTE))
        self._group = group
        self._memo = Memo()
        self._failures: dict[str, list[str]] = {}

    @property
    def budget(self) -> Budget:
        """The memory budget, less all that is set aside now."""
        return replace(self._budget, kept=self._memo.size)

    def reserve(self, size: int) -> None:
        """Set aside bytes that stay in use for the rest of the run."""
        self._budget = replace(self._budget, reserved=self._budget.reserved + size)

    def memo(self, size: int) -> Memo:
        """Return the run's memo, for values of `size` bytes in all. It keeps none unless the budget has room."""
        self._memo.release()
        self._memo = Memo(self._budget.keeping(size).kept)
        return self._memo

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
        self, stage: str, function: Callable[[Job], Result], sizes: Mapping[Job, int], stage_size: int | None = None
    ) -> Outcome[Job, Result]:
        """Run each job in one of the processes, the largest first. A result must be a JSON value.

        `sizes` has the bytes that each job needs. `stage_size` also counts the jobs that an earlier attempt did. It
        alone sets the threads of an operation, on which the last bits of a sum may depend.
        """
        share = self._group.share(_largest_first(sizes))
        results = self._run(stage, _singly(function), _select(sizes, share), stage_size or len(sizes))
        return self._gather(sizes, results)

    def map_batches(
        self, stage: str, function: Callable[[list[Job]], None], sizes: Mapping[Job, int], stage_size: int
    ) -> Outcome[Job, None]:
        """Run the jobs as `map` does, but in batches that fill a GPU.

        They go in the order given. If that mixes their sizes, the time left can be told from the time so far.
        """
        share = set(self._group.share(_largest_first(sizes)))
        in_order = {job: size for job, size in sizes.items() if job in share}
        return self._gather(sizes, self._run(stage, function, in_order, stage_size, self.budget.batch_bytes()))

    def map_everywhere(
        self, stage: str, function: Callable[[str], Result], sizes: Mapping[str, int]
    ) -> dict[str, Result]:
        """Run a job for each language in every process, for results that they all need. Failures are recorded.

        A process starts with its own share, and then finds the work of the others in the cache.
        """
        share_first = _select(sizes, self._group.share(_largest_first(sizes))) | dict(sizes)
        results = self._run(stage, _singly(function), share_first, len(sizes))
        failures = {name: result for name, result in results.items() if isinstance(result, Failure)}
        failed_anywhere = self._gather(sizes, failures).failed
        self.record_failures(failed_anywhere)
        return {name: results[name] for name in sizes if name not in failed_anywhere}

    def rehearse(self, seconds: Callable[[list[Job]], float], sample: Mapping[Job, int], stage_size: int) -> float:
        """Return the seconds that all the processes together take for a byte of jobs like those of the sample.

        The function does a batch and times it. It runs in this process alone.
        """
        results = self._retry(seconds, sample, stage_size, self.budget.batch_bytes())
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
        function: Callable[[list[Job]], Any],
        sizes: Mapping[Job, int],
        stage_size: int,
        batch_bytes: int = 0,
    ) -> dict[Job, Any]:
        """Run jobs in this process and show their progress. Return a result or a `Failure` for each."""
        batches = self._retry(function, sizes, stage_size, batch_bytes)
        results = ((job, result) for batch, result in batches for job in batch)
        return dict(self.monitor.track(stage, results, len(sizes)))

    def _retry(
        self, function: Callable[[list[Job]], Result], sizes: Mapping[Job, int], stage_size: int, batch_bytes: int
    ) -> Iterator[tuple[list[Job], Result | Failure]]:
        """Yield each batch with its result. When memory runs out, the rest are tried again with less at once.

        First the memo is released, and the batches and workers are halved until one job runs alone. Then a GPU
        takes smaller steps within that job. If it still does not fit, it has failed, and the others go on.
        """
        threads_each = torch.get_num_threads() // shard_count(self.device, stage_size)
        workers = self.budget.workers(max(sizes.values(), default=0), stage_size)
        halvings = 0
        while sizes:
            batches = split_into_batches(sizes, batch_bytes)
            run_batch = partial(_attempt_batch, function, halvings, Event())
            unfinished = []
            for result, batch in zip(pooled_map(run_batch, batches, workers, threads_each), batches, strict=True):
                if result is OUT_OF_MEMORY:
                    unfinished.append(batch)
                else:
                    yield batch, result
            if not unfinished:
                return
            could_do_less = self._memo.size > 0 or workers > 1 or len(unfinished[0]) > 1
            self._memo.release()
            torch.cuda.empty_cache()
            if could_do_less:
                largest_batch = max(sum(sizes[job] for job in batch) for batch in unfinished)
                batch_bytes = min(batch_bytes, largest_batch) // 2
                workers = (workers + 1) // 2
            elif is_wide(self.device) and halvings < MOST_HALVINGS:
                halvings += 1
            else:
                halvings = 0
                yield unfinished.pop(0), OUT_OF_MEMORY
            sizes = {job: sizes[job] for batch in unfinished for job in batch}


def _attempt_batch(
    function: Callable[[list[Job]], Result], halvings: int, ran_out: Event, batch: list[Job]
) -> Result | Failure:
    """Run one batch, unless memory has already run out for another of the same try."""
    if ran_out.is_set():
        return OUT_OF_MEMORY
    with smaller_batches(halvings):
        result = attempt(lambda: function(batch))
    if result is OUT_OF_MEMORY:
        ran_out.set()
    return result


def _singly(function: Callable[[Job], Result]) -> Callable[[list[Job]], Result]:
    return lambda batch: function(batch[0])


def _largest_first(sizes: Mapping[Job, int]) -> list[Job]:
    return sorted(sizes, key=lambda job: -sizes[job])


def _select(sizes: Mapping[Job, int], jobs: list[Job]) -> dict[Job, int]:
    return {job: sizes[job] for job in jobs}
