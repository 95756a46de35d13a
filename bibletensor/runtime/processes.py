"""The processes that `torchrun` started, or this one alone.

Links and models pass through the cache and the run folder, so the processes exchange only small JSON messages.
Every process runs the same program, and must call `gather` and `once` in the same order.
"""

import atexit
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import ceil
from typing import Any, Self, TypeVar

import torch
import torch.distributed as distributed

from bibletensor.errors import RunStopped, UserError
from bibletensor.runtime.devices import resolve_device

Item = TypeVar("Item")
Result = TypeVar("Result")

TIMEOUT = timedelta(days=7)  # The slowest process has this long to finish a stage.


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among those of a run. The local fields count the processes on this machine."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @classmethod
    def join(cls) -> Self:
        """Join the processes that `torchrun` started, or make a group of one."""
        if not (distributed.is_available() and distributed.is_torchelastic_launched()):
            return cls()
        if not distributed.is_initialized():
            distributed.init_process_group("gloo", timeout=TIMEOUT)
            atexit.register(distributed.destroy_process_group)
        return cls(
            rank=int(os.environ["RANK"]),
            size=int(os.environ["WORLD_SIZE"]),
            local_rank=int(os.environ["LOCAL_RANK"]),
            local_size=int(os.environ["LOCAL_WORLD_SIZE"]),
        )

    @property
    def is_first(self) -> bool:
        """Whether this is the process that speaks for the group."""
        return self.rank == 0

    def device(self, name: str) -> torch.device:
        """Return this process's device. Unless one GPU is named, the processes of a machine take its GPUs in turn."""
        if self.size > 1 and name in ("auto", "cuda") and torch.cuda.is_available():
            name = f"cuda:{self.local_rank % torch.cuda.device_count()}"
        return resolve_device(name)

    def processes_on(self, device: torch.device) -> int:
        """Return how many processes share the memory of a device like this one."""
        devices = torch.cuda.device_count() if device.type == "cuda" else 1
        return ceil(self.local_size / devices)

    def share(self, items: Sequence[Item]) -> list[Item]:
        """Return this process's part of the items, which are dealt out in turn."""
        return list(items[self.rank :: self.size])

    def gather(self, value: Any) -> list[Any]:
        """Wait for every process, and return the JSON value that each one gave."""
        if self.size == 1:
            return [value]
        message = json.dumps(value).encode()
        longest = torch.tensor(len(message))
        try:
            distributed.all_reduce(longest, distributed.ReduceOp.MAX)
            sent = torch.frombuffer(bytearray(message.ljust(int(longest))), dtype=torch.uint8)
            received = [torch.empty_like(sent) for _ in range(self.size)]
            distributed.all_gather(received, sent)
        except RuntimeError:
            raise RunStopped("Another process of this run has stopped. Give the same command to resume.") from None
        return [json.loads(part.numpy().tobytes()) for part in received]

    def once(self, function: Callable[[], Result]) -> Result:
        """Call a function in the first process alone. Every process gets its JSON result, or its `UserError`."""
        if not self.is_first:
            reply = self.gather(None)[0]
            if "error" in reply:
                raise RunStopped(reply["error"])
            return reply["result"]
        try:
            result = function()
        except UserError as error:
            self.gather({"error": str(error)})
            raise
        self.gather({"result": result})
        return result
