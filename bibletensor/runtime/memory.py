"""The arithmetic of the memory budget: how many jobs run at once, and how many share a batch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import psutil
import torch

from bibletensor.runtime.devices import is_wide, shard_count
from bibletensor.runtime.sizes import GIGABYTE

Job = TypeVar("Job")

HOST = torch.device("cpu")
GPU_SHARE = 0.8  # The default budget is this share of a GPU's free memory.
HOST_SHARE = 0.5  # It is a smaller share of the host's, which other programs need too.
MOST_BATCH_BYTES = 18 << 30  # The indices of a batch of this size still fit in int32.
MOST_BATCH_JOBS = 128  # Each job of a batch holds a file lock.
WORKER_BYTES = 500 * 10**6  # A worker process takes this much for Python and torch.
MOST_PROCESSES = 32
WIDE_WORKERS = 3  # While one thread is in Python or writes to disk, the others keep the GPU busy.
MOST_KEPT_ON_HOST = 500 * 10**6  # Beyond this, reading results again from the system's file cache costs as little.


def default_budget(device: torch.device) -> float:
    """Return the gigabytes that a run may use on a device, if the user gives no figure."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        free_bytes, _ = torch.cuda.mem_get_info(device)
        return GPU_SHARE * free_bytes / GIGABYTE
    return HOST_SHARE * psutil.virtual_memory().available / GIGABYTE


def most_processes(limit: int, bytes_each: int) -> int:
    """Return how many processes have a core, and room in the host's memory. The first one's Python is not counted."""
    fitting = (limit + WORKER_BYTES) // (bytes_each + WORKER_BYTES)
    return max(1, min(MOST_PROCESSES, torch.get_num_threads(), fitting))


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
        is_worth_it = is_wide(self.device) or size <= MOST_KEPT_ON_HOST
        return replace(self, kept=size if has_room and is_worth_it else 0)

    def workers(self, largest_job: int, job_count: int) -> int:
        """Return how many jobs of a stage may run side by side in one process. It is at least one."""
        most = WIDE_WORKERS if is_wide(self.device) else shard_count(self.device, job_count)
        return max(1, min(most, self.free // max(1, largest_job)))

    def batch_bytes(self) -> int:
        """Return the size of a batch of jobs that can share launches. On a CPU it is 0, so each job goes alone."""
        return min(MOST_BATCH_BYTES, self.free // WIDE_WORKERS) if is_wide(self.device) else 0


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
