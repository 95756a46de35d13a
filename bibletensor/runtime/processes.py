"""The processes that `torchrun` started, or this one alone.

The first process runs the program. The others wait for it to hand them work, so no stage knows that they exist.
Links and models pass through the cache and the run folder, and the messages between the processes are small.
"""

import atexit
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from math import ceil
from typing import Any, NamedTuple, Self, TypeVar

import torch
import torch.distributed as distributed

from bibletensor.errors import RunStopped, UserError
from bibletensor.runtime.devices import resolve_device

Result = TypeVar("Result")

TIMEOUT = timedelta(days=7)  # The slowest process has this long to finish a stage.


class _Ended(NamedTuple):
    """What a function returned in another process, or the message of the error that stopped it."""

    result: Any = None
    error: str | None = None

    def value(self) -> Any:
        if self.error is not None:
            raise RunStopped(self.error)
        return self.result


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

    def device(self, name: str) -> torch.device:
        """Return this process's device. Unless one GPU is named, the processes of a machine take its GPUs in turn."""
        if self.size > 1 and name in ("auto", "cuda") and resolve_device(name).type == "cuda":
            name = f"cuda:{self.local_rank % torch.cuda.device_count()}"
        return resolve_device(name)

    def processes_on(self, device: torch.device) -> int:
        """Return how many processes share the memory of a device like this one."""
        devices = torch.cuda.device_count() if device.type == "cuda" else 1
        return ceil(self.local_size / devices)

    @contextmanager
    def delegating(self, function: Callable[["ProcessGroup"], Result]) -> Iterator[list[Result]]:
        """Have each other process call a function beside the enclosed code. The list then gets their results."""
        results: list[Result] = []
        if self.size == 1:
            yield results
            return
        self._broadcast(function)
        try:
            yield results
        except Exception:
            self._gather(_Ended())  # The others are then ready for the next job of a sweep.
            raise
        results += [reply.value() for reply in self._gather(_Ended())[1:]]

    def _serve(self) -> Any:
        """Call the functions that the first process sends, until it says how its program ended."""
        while not isinstance(message := self._broadcast(None), _Ended):
            try:
                reply = _Ended(message(self))
            except UserError as error:
                reply = _Ended(error=str(error))
            self._gather(reply)
        return message.value()

    def _broadcast(self, message: Any) -> Any:
        messages = [message]
        with _noticing_a_stop():
            distributed.broadcast_object_list(messages, src=0)
        return messages[0]

    def _gather(self, reply: _Ended) -> list[_Ended]:
        replies = [_Ended()] * self.size
        with _noticing_a_stop():
            distributed.gather_object(reply, replies if self.rank == 0 else None, dst=0)
        return replies


_led_group: ContextVar[ProcessGroup] = ContextVar("led_group")


def led_group() -> ProcessGroup:
    """Return the processes to which this one may hand work. Outside `lead` it is alone."""
    return _led_group.get(ProcessGroup())


def lead(program: Callable[[], Result]) -> Result:
    """Run a program in the first process, while any others work for it. Each gets its result or its `UserError`."""
    group = ProcessGroup.join()
    if group.size == 1 or group == led_group():
        return program()
    if group.rank > 0:
        return group._serve()
    token = _led_group.set(group)
    try:
        result = program()
    except UserError as error:
        group._broadcast(_Ended(error=str(error)))
        raise
    finally:
        _led_group.reset(token)
    group._broadcast(_Ended(result))
    return result


@contextmanager
def _noticing_a_stop() -> Iterator[None]:
    try:
        yield
    except RuntimeError:
        raise RunStopped("Another process of this run has stopped. Give the same command to resume.") from None
