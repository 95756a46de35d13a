"""What runs in a worker process. This module imports nothing heavy, so that `start` acts before torch is used."""

import os
import pickle
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from threading import Lock, Thread
from typing import Any

from bibletensor.runtime.collection import collect_seldom

_parent: Connection
_sending = Lock()
_task: Callable[[Any], Any]


def start(parent: Connection) -> None:
    """Hide the GPUs, leave Ctrl-C to the parent, and end when it does."""
    global _parent
    _parent = parent
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_seldom()
    Thread(target=_end_with_parent, daemon=True).start()


def get_ready() -> None:
    """Load torch, so that no job waits for that while another process could do it."""
    import bibletensor.runtime.sending  # noqa: F401


def run(new_task: bytes | None, batch: Any) -> bytes:
    """Call the task on a batch of jobs. A task is sent only with the first batch that this process takes."""
    import torch

    from bibletensor.runtime.monitor import Relay
    from bibletensor.runtime.sending import unpack

    global _task
    if new_task is not None:
        _task = unpack(new_task, torch.device("cpu"), Relay(_send))
    return pickle.dumps(_task(batch))  # The executor's own pickler would put each tensor in shared memory.


def _send(event: Any) -> None:
    with _sending:
        _parent.send_bytes(pickle.dumps(event))


def _end_with_parent() -> None:
    """End as soon as the parent says so or is gone, so that no job of a killed run writes into a later one."""
    try:
        _parent.poll(None)
    finally:
        os._exit(0)
