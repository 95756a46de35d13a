"""What a worker process does: it is sent a task, and then batches of jobs to call it on.

This module imports nothing heavy, so that a worker is deaf to Ctrl-C before it loads torch.
"""

import os
import pickle
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any

from bibletensor.runtime.collection import collect_seldom

# A message is one of these names and a value. The first two go to a worker, and the others come from it.
TASK = "task"  # The value is the function for the next batches, or None at the end of a stage.
BATCH = "batch"
READY = "ready"
EVENT = "event"  # The value is the name of a method of the run's monitor, and its arguments.
RESULT = "result"
ERROR = "error"

_connection: Connection
_sending = Lock()


def send(kind: str, value: Any = None) -> None:
    """Send a message from any of this worker's threads to the process that started it."""
    with _sending:
        _connection.send_bytes(pickle.dumps((kind, value)))


def serve(connection: Connection, pickled_set_up: bytes) -> None:
    """Call the set-up, which returns a function that frees memory after a stage. Then work until the line is closed."""
    global _connection
    _connection = connection
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_seldom()
    inbox: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(inbox,), daemon=True).start()
    free_memory = pickle.loads(pickled_set_up)()
    send(READY)

    task: Callable[[Any], Any] | None = None
    while True:
        try:
            kind, value = pickle.loads(inbox.get())
            if kind == TASK:
                task = value
                free_memory()
            elif task is not None:
                send(RESULT, task(value))
        except Exception as error:
            task = None
            send(ERROR, error)


def _listen(inbox: SimpleQueue[bytes]) -> None:
    """End the process as soon as its parent is gone, so that no job of a killed run writes into a later one."""
    try:
        while True:
            inbox.put(_connection.recv_bytes())
    finally:
        os._exit(0)
