"""The processes that `torchrun` started, or this one alone.

Links and models pass through the cache and the run folder, so the processes exchange only small JSON messages.
"""

import atexit
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self, TypeVar

import torch
import torch.distributed as distributed

from bibletensor.errors import RunStopped

Item = TypeVar("Item")

PATIENCE = timedelta(days=7)  # for the slowest process to finish a stage


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    local_rank: int = 0  # on this machine
    local_size: int = 1

    @classmethod
    def join(cls) -> Self:
        if not (distributed.is_available() and distributed.is_torchelastic_launched()):
            return cls()
        if not distributed.is_initialized():
            distributed.init_process_group("gloo", timeout=PATIENCE)
            atexit.register(distributed.destroy_process_group)
        return cls(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")))

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def device_name(self, name: str) -> str:
        """Unless one is named, each process takes its own GPU."""
        gpus = torch.cuda.device_count() if self.size > 1 and name in ("auto", "cuda") else 0
        return f"cuda:{self.local_rank % gpus}" if gpus else name

    def share(self, items: Sequence[Item]) -> list[Item]:
        return list(items[self.rank :: self.size])

    def gather(self, value: Any = None) -> list[Any]:
        """Every process's JSON value, once all have come this far."""
        if self.size == 1:
            return [value]
        message = json.dumps(value).encode()
        longest = torch.tensor(len(message))
        try:
            distributed.all_reduce(longest, distributed.ReduceOp.MAX)
            own = torch.frombuffer(bytearray(message.ljust(int(longest))), dtype=torch.uint8)
            messages = [torch.empty_like(own) for _ in range(self.size)]
            distributed.all_gather(messages, own)
        except RuntimeError:
            raise RunStopped("Another process of this run has stopped. Give the same command to resume.") from None
        return [json.loads(received.numpy().tobytes()) for received in messages]

    def leaders(self, value: Any) -> Any:
        """The first process's value."""
        return self.gather(value if self.leads else None)[0]
