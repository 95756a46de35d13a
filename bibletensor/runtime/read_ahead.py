"""Reading in another process, while this one imports torch or computes. This module does not import torch."""

import multiprocessing
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from bibletensor.errors import UserError

Item = TypeVar("Item")


@contextmanager
def read_ahead(read: Callable[[], Iterable[Item]]) -> Iterator[Iterator[Item]]:
    """Start `read` at once in a new process, which stays one item ahead. It and its items must be picklable."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_all, args=(read, sender), daemon=True)
    process.start()
    sender.close()
    with receiver:
        try:
            yield _receive_all(receiver)
        finally:
            process.kill()
            process.join()


def _send_all(read: Callable[[], Iterable[Any]], sender: Connection) -> None:
    """The last message is None, or the error that ended the reading."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The first process answers Ctrl-C, and ends this one.
    with suppress(BrokenPipeError):
        try:
            for item in read():
                sender.send(item)
        except (UserError, MemoryError) as error:
            sender.send(error)
        else:
            sender.send(None)


def _receive_all(receiver: Connection) -> Iterator[Any]:
    try:
        while (message := receiver.recv()) is not None:
            if isinstance(message, Exception):
                raise message
            yield message
    except EOFError:
        raise UserError("The process that read the input was ended. Free some memory, and run it again.") from None
