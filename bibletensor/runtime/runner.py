"""Running jobs on one device and its host's cores, within their memory, and trying again when that runs out."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import current_process
from threading import Event
from typing import Any, Generic, TypeVar

import torch

from bibletensor.runtime.devices import is_wide, make_current, pooled_map, smaller_batches, torch_threads
from bibletensor.runtime.failures import OUT_OF_MEMORY, Failure, attempt
from bibletensor.runtime.head_start import HeadStart
from bibletensor.runtime.memo import Memo
from bibletensor.runtime.memory import HOST, Budget, default_budget, most_processes, split_into_batches
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.processes import ProcessGroup
from bibletensor.runtime.sending import pack, unpack
from bibletensor.runtime.sizes import GIGABYTE
from bibletensor.runtime.workers import Workers

Job = TypeVar("Job")

MOST_HALVINGS = 8  # A job that still does not fit with steps of 1/256 of the usual size has failed.
LARGE_STAGE_BYTES = 500 * 10**6  # Jobs that need less in all are done before a worker process would have started.
LARGE_STAGE_JOBS = 200  # That is, unless there are this many of them.


@dataclass(frozen=True)
class Work(Generic[Job]):
    """Some jobs of a stage, and how they may be run."""

    function: Callable[[list[Job]], list[Any]]  # It gives a result for each job of a batch.
    sizes: Mapping[Job, int]  # These are the bytes that each job needs, in the order in which they are to go.
    stage_size: int  # This counts all the stage's jobs, wherever and whenever they are done.
    is_batched: bool = False  # If not, each batch is one job.
    is_text: bool = False  # Such jobs gain nothing from a GPU, and always run on the host.
    in_workers: bool = True

    @property
    def threads(self) -> int:
        """The threads of each operation, on which the last bits of a sum may depend."""
        return max(1, torch.get_num_threads() // max(1, self.stage_size))


class Runner:
    """On a CPU, this process and its workers all take jobs. A GPU is fed by this process alone, and they do text."""

    def __init__(self, device: str, gigabytes: float | None, group: ProcessGroup, monitor: Monitor) -> None:
        self.device = group.device(device)
        make_current(self.device)
        self.monitor = monitor
        self.reserved = 0  # Each process may come to hold this many bytes for the whole run.
        self.may_have_workers = not current_process().daemon  # Python lets a daemon start no process.
        self._limit, self._host_limit = (
            int(GIGABYTE * (gigabytes or default_budget(place) / group.processes_on(place)))
            for place in (self.device, HOST)
        )
        self._memo = Memo()
        self._workers = Workers(monitor)

    def stop_workers(self) -> None:
        """End the worker processes that a large stage has started."""
        self._workers.resize(0)

    @property
    def budget(self) -> Budget:
        """The device's memory budget, less all that is set aside now."""
        processes = 1 if is_wide(self.device) else 1 + len(self._workers)
        return Budget(self.device, self._limit, self.reserved, self._memo.size, processes)

    def memo(self, size: int) -> Memo:
        """Return the run's memo, for values of `size` bytes in all. It keeps none unless the budget has room."""
        self._memo.release()
        self._memo = Memo(self.budget.keeping(size).kept)
        return self._memo

    def expect(self, work: Work[Any]) -> bool:
        """Start workers if these jobs are worth it, or stop those that do not fit. Say whether any would take them."""
        feeds_a_gpu = is_wide(self.device)
        if not work.in_workers or (feeds_a_gpu and not work.is_text):
            return False
        own_part = 0 if feeds_a_gpu else 1
        wanted = own_part + len(self._workers)
        is_large = sum(work.sizes.values()) >= LARGE_STAGE_BYTES or len(work.sizes) >= LARGE_STAGE_JOBS
        if self.may_have_workers and is_large:
            wanted = max(wanted, len(work.sizes))
        limit = self._host_limit - (self.reserved if feeds_a_gpu else 0)
        processes = min(wanted, most_processes(limit, self.reserved + max(work.sizes.values(), default=0)))
        self._workers.resize(processes - own_part if processes > 1 else 0)
        if processes > 1 and not feeds_a_gpu:
            self._memo.release()
        return processes > 1

    def head_start(self, work: Work[Job]) -> HeadStart[Job] | None:
        """Return a way to give a GPU's workers these jobs before their stage, or None if there are no such workers."""
        if not (is_wide(self.device) and self.expect(work)):
            return None
        task = partial(_with_threads, partial(_attempt_batch, work.function, 0), work.threads)
        return HeadStart(self._workers, task, work.sizes)

    def run(self, work: Work[Job]) -> Generator[tuple[Job, Any], None, None]:
        """Yield each job with its result or its `Failure`. When memory runs out, the rest are tried with less at once.

        First the memo is released, and the batches and workers are halved until one job runs alone. Then a GPU
        takes smaller steps within that job. If it still does not fit, it has failed, and the others go on.
        """
        if not work.sizes:
            return
        has_workers = self.expect(work)
        batch_bytes = self.budget.batch_bytes() if work.is_batched else 0
        at_once = self.budget.workers(max(work.sizes.values()), work.stage_size)
        halvings = 0
        while True:
            batches = split_into_batches(work.sizes, batch_bytes)
            task = partial(_attempt_batch, work.function, halvings)
            if has_workers and len(self._workers) and len(batches) > 1:
                takes_part = not is_wide(self.device)
                results = self._workers.map(partial(_with_threads, task, work.threads), batches, takes_part)
            else:
                if work.is_text and self.device != HOST:  # Such a job gives the same bits here as in a worker.
                    task = unpack(pack(task), HOST, self.monitor)
                results = pooled_map(partial(_unless_out_of_memory, task, Event()), batches, at_once, work.threads)
            unfinished = []
            with closing(results):
                for result, batch in zip(results, batches, strict=True):
                    if result == OUT_OF_MEMORY:
                        unfinished.append(batch)
                    else:
                        yield from zip(
                            batch, [result] * len(batch) if isinstance(result, Failure) else result, strict=True
                        )
            torch.cuda.empty_cache()
            if not unfinished:
                return
            shares_memory = has_workers or not is_wide(self.device)  # Workers take none of a GPU's memory.
            holds_more = self._memo.size > 0 or (shares_memory and len(self._workers) > 0)
            self._memo.release()
            if holds_more or has_workers or at_once > 1 or len(unfinished[0]) > 1:
                largest_batch = max(sum(work.sizes[job] for job in batch) for batch in unfinished)
                batch_bytes = min(batch_bytes, largest_batch) // 2
                at_once = (at_once + 1) // 2
                if shares_memory:
                    self._workers.resize(len(self._workers) // 2)
                has_workers = has_workers and len(self._workers) > 0
            elif is_wide(self.device) and halvings < MOST_HALVINGS:
                halvings += 1
            else:
                halvings = 0
                yield unfinished.pop(0)[0], OUT_OF_MEMORY
            work = replace(work, sizes={job: work.sizes[job] for batch in unfinished for job in batch})


def _attempt_batch(function: Callable[[list[Job]], list[Any]], halvings: int, batch: list[Job]) -> list[Any] | Failure:
    with smaller_batches(halvings):
        return attempt(lambda: function(batch))


def _with_threads(task: Callable[[list[Job]], Any], threads: int, batch: list[Job]) -> Any:
    with torch_threads(threads):
        return task(batch)


def _unless_out_of_memory(task: Callable[[list[Job]], Any], ran_out: Event, batch: list[Job]) -> Any:
    """Run one batch, unless memory has already run out for another of the same try."""
    if ran_out.is_set():
        return OUT_OF_MEMORY
    result = task(batch)
    if result is OUT_OF_MEMORY:
        ran_out.set()
    return result
