"""The arithmetic of the memory budget: how many jobs run at once, and how many share a batch."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import psutil
import torch

from bibletensor.runtime.devices import is_wide, shard_count

Job = TypeVar("Job")

GIGABYTE = 10**9
GPU_SHARE = 0.8  # The default budget is this share of a GPU's free memory.
HOST_SHARE = 0.5  # It is a smaller share of the host's, which other programs need too.
MOST_BATCH_BYTES = 18 << 30  # The indices of a batch of this size still fit in int32.
MOST_BATCH_JOBS = 128  # Each job of a batch holds a file lock.
WORKER_BYTES = 500 * 10**6  # A worker process takes this much for Python and torch, or for its context on a GPU.
MOST_PROCESSES = 32
MOST_GPU_PROCESSES = 8  # They take turns on the device, so more would mostly wait.
WIDE_WORKERS = 3  # While one is in Python or writes to disk, the others keep the GPU busy.


def default_budget(device: torch.device) -> float:
    """Return the gigabytes that a run may use on a device, if the user gives no figure."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        free_bytes, _ = torch.cuda.mem_get_info(device)
        return GPU_SHARE * free_bytes / GIGABYTE
    return HOST_SHARE * psutil.virtual_memory().available / GIGABYTE


@dataclass(frozen=True)
class Budget:
    """The bytes that a process may use on its device. They are planned for, and are not a hard limit."""

    device: torch.device
    limit: int
    reserved: int = 0  # These bytes are in use for the whole run.
    kept: int = 0  # These hold results that could be read again, for as long as memory lasts.
    processes: int = 1  # Each of them may come to hold all that is reserved.

    @property
    def free(self) -> int:
        """The bytes that are left for jobs."""
        return self.limit - self.processes * self.reserved - (self.processes - 1) * WORKER_BYTES - self.kept

    def keeping(self, size: int) -> Self:
        """Return a budget that keeps results of this size, if that leaves as much again to work in.

        It keeps none if there are workers, since those could not read them.
        """
        has_room = self.processes == 1 and 2 * size <= self.limit - self.reserved
        return replace(self, kept=size if has_room else 0)

    def most_processes(self, largest_job: int) -> int:
        """Return how many processes have a core, and room for a job of this size."""
        most = MOST_GPU_PROCESSES if is_wide(self.device) else MOST_PROCESSES
        fitting = (self.limit + WORKER_BYTES) // (self.reserved + WORKER_BYTES + largest_job)
        return max(1, min(most, torch.get_num_threads(), fitting))

    def workers(self, largest_job: int, job_count: int, batched: bool = False) -> int:
        """Return how many jobs of a stage may run side by side. It is at least one."""
        if self.processes > 1:
            most = min(self.processes, WIDE_WORKERS if batched and is_wide(self.device) else job_count)
        else:
            most = WIDE_WORKERS if is_wide(self.device) else shard_count(self.device, job_count)
        return max(1, min(most, self.free // max(1, largest_job)))

    def batch_bytes(self) -> int:
        """Return the size of a batch of jobs that can share launches. On a CPU it is 0, so each job goes alone."""
        return min(MOST_BATCH_BYTES, self.free // WIDE_WORKERS) if is_wide(self.device) else 0

    def peak(self, sizes: Collection[int], batched: bool = False) -> int:
        """Return the bytes in use while jobs of these sizes run."""
        largest = max(sizes, default=0)
        if batched:
            largest = max(largest, self.batch_bytes())
        workers = self.workers(largest, len(sizes), batched)
        return self.limit - self.free + min(sum(sizes), largest * workers)


def split_into_batches(sizes: Mapping[Job, int], batch_bytes: int) -> list[list[Job]]:
    """Cut jobs, in their order, into batches that stay under a size. A larger job is a batch by itself."""
    batches: list[list[Job]] = []
    filled = 0
    for job, size in sizes.items():
        if not batches or filled + size >= batch_bytes or len(batches[-1]) == MOST_BATCH_JOBS:
            batches.append([])
            filled = 0
        batches[-1].append(job)
        filled += size
    return batches
