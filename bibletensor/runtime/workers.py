"""Worker processes, which take a stage's jobs beside the process that started them.

Threads wait for Python's lock, since a job is many small operations and much work on strings. So a large run gives
each further core a process. They are started afresh by loky, on every platform, and never import the caller's script.
"""

import io
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, TypeVar

import torch
from torch import Tensor

from bibletensor.runtime import worker_loop
from bibletensor.runtime.devices import is_out_of_memory, make_current, torch_threads
from bibletensor.runtime.failures import OUT_OF_MEMORY
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.worker_loop import BATCH, ERROR, EVENT, READY, RESULT, TASK

Batch = TypeVar("Batch")
Waiting = SimpleQueue[tuple[Any, Future[Any]]]  # These batches have not been taken yet. Each has its future result.

POLL_SECONDS = 0.02  # While a worker starts, this is how often it is checked whether any job is left for it.
_CACHED_FUNCTION = type(cache(len))


class _Relay(Monitor):
    """A worker's monitor, which hands everything to the run's own as it happens."""

    def note(self, message: str) -> None:
        worker_loop.send(EVENT, ("note", (message,)))

    def scalar(self, name: str, value: float, step: int) -> None:
        worker_loop.send(EVENT, ("scalar", (name, value, step)))

    def score(self, name: str, value: float, step: int) -> None:
        worker_loop.send(EVENT, ("score", (name, value, step)))

    def spread(self, name: str, values: Tensor, step: int) -> None:
        worker_loop.send(EVENT, ("spread", (name, values.cpu(), step)))


def pickle_task(task: Callable[[Any], Any]) -> bytes:
    """Pickle a function with all that it refers to, but for what belongs to this process alone."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Monitor):
                return _Relay, ()
            if isinstance(value, Workers):
                return Workers, (value.device,)
            if isinstance(value, _CACHED_FUNCTION):
                return cache, (value.__wrapped__,)
            return super().reducer_override(value)

    message = io.BytesIO()
    Pickler(message).dump((TASK, task))
    return message.getvalue()


def _set_up(device: torch.device) -> Callable[[], None]:
    """Make a new process ready for jobs, and return how it frees its device's memory."""
    make_current(device)
    return torch.cuda.empty_cache


def _with_threads(task: Callable[[Batch], Any], threads: int, batch: Batch) -> Any:
    with torch_threads(threads):
        return task(batch)


class _Worker:
    """One process, and the line to it."""

    def __init__(self, device: torch.device) -> None:
        from joblib.externals.loky.backend import get_context  # A small run need not wait for this import.

        context = get_context("loky")
        self._connection, far_end = context.Pipe()
        set_up = pickle.dumps(partial(_set_up, device))
        self._process = context.Process(target=worker_loop.serve, args=(far_end, set_up), daemon=True)
        self._process.start()
        far_end.close()
        self._is_ready = False
        self.is_lost = False

    def work(self, task_message: bytes, waiting: Waiting, monitor: Monitor) -> None:
        """Take batches until none is left. One that the process dies on counts as having run out of memory."""
        future: Future[Any] = Future()
        try:
            while not self._is_ready:
                if waiting.empty():
                    return
                if self._connection.poll(POLL_SECONDS):
                    self._is_ready = self._receive()[0] == READY
            self._connection.send_bytes(task_message)
            for batch, future in _drain(waiting):
                self._connection.send_bytes(pickle.dumps((BATCH, batch)))
                self._await_result(future, monitor)
            self._connection.send_bytes(pickle.dumps((TASK, None)))
        except Exception as error:
            self.is_lost = True
            if future.done():
                return
            if isinstance(error, EOFError | OSError) or is_out_of_memory(error):
                future.set_result(OUT_OF_MEMORY)
            else:
                future.set_exception(error)

    def stop(self) -> None:
        """End the process. Whatever it was writing is atomic, so this loses only its job."""
        self._process.terminate()
        self._process.join()

    def _receive(self) -> tuple[str, Any]:
        return pickle.loads(self._connection.recv_bytes())

    def _await_result(self, future: Future[Any], monitor: Monitor) -> None:
        kind, value = self._receive()
        while kind == EVENT:
            method, arguments = value
            getattr(monitor, method)(*arguments)
            kind, value = self._receive()
        if kind == ERROR:
            raise value
        assert kind == RESULT
        future.set_result(value)


def _drain(waiting: Waiting) -> Iterator[tuple[Any, Future[Any]]]:
    with suppress(Empty):
        while True:
            yield waiting.get_nowait()


def _give_up_if_out_of_memory(waiting: Waiting, finished: Future[Any]) -> None:
    if finished.exception() is None and finished.result() == OUT_OF_MEMORY:
        for _, future in list(_drain(waiting)):
            future.set_result(OUT_OF_MEMORY)


class Workers:
    """The worker processes of a run. They live from stage to stage, and keep what they have read from the cache."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._workers: list[_Worker] = []

    def __len__(self) -> int:
        return len(self._workers)

    def resize(self, count: int) -> None:
        """Start or stop processes. This does not wait for new ones, which take jobs once they are ready."""
        while len(self._workers) > count:
            self._workers.pop().stop()
        while len(self._workers) < count:
            self._workers.append(_Worker(self.device))

    def map(
        self, task: Callable[[Batch], Any], batches: Sequence[Batch], count: int, threads_each: int, monitor: Monitor
    ) -> Generator[Any, None, None]:
        """Map in order, on this process and `count` workers. Each takes the next batch when it is free.

        Once memory has run out for one batch, those that are still waiting get that result too.
        """
        waiting: Waiting = SimpleQueue()
        futures: list[Future[Any]] = [Future() for _ in batches]
        for batch, future in zip(batches, futures, strict=True):
            future.add_done_callback(partial(_give_up_if_out_of_memory, waiting))
            waiting.put((batch, future))
        sized_task = partial(_with_threads, task, threads_each)
        message = pickle_task(sized_task)
        lines = [Thread(target=worker.work, args=(message, waiting, monitor)) for worker in self._workers[:count]]
        for line in lines:
            line.start()
        try:
            for future in futures:
                while not future.done() and self._take_one(sized_task, waiting):
                    pass
                yield future.result()
        except BaseException:
            list(_drain(waiting))
            self.resize(0)
            raise
        finally:
            for line in lines:
                line.join()
        for worker in [worker for worker in self._workers if worker.is_lost]:
            self._workers.remove(worker)
            worker.stop()

    def _take_one(self, task: Callable[[Any], Any], waiting: Waiting) -> bool:
        """Do the next batch in this process, and say whether there was one."""
        for batch, future in _drain(waiting):
            future.set_result(task(batch))
            return True
        return False
