"""Worker processes, which take jobs beside the process that started them, and never use a GPU.

Threads wait for Python's lock, since a job is many small operations and much work on strings. So a large run gives
each core a process. They never import the caller's script.
"""

import pickle
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NamedTuple, TypeVar

from bibletensor.runtime import in_worker
from bibletensor.runtime.devices import is_out_of_memory
from bibletensor.runtime.failures import OUT_OF_MEMORY
from bibletensor.runtime.fork_server import worker_context
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.sending import pack

Batch = TypeVar("Batch")

POLL_SECONDS = 0.05  # This is how often a wait looks for a worker's curves, or for its end.


class _Order(NamedTuple):
    task: bytes
    batch: Any
    result: Future[Any]  # Whoever cancels it takes the batch back.


class _Worker:
    """A process, and the thread that gives it the next order when it is free.

    Each has a pool of its own, since a pool fails all its jobs when one of its processes is killed.
    """

    def __init__(self, orders: SimpleQueue[_Order], monitor: Monitor) -> None:
        context = worker_context()
        self._line, far_end = context.Pipe()
        self._pool = ProcessPoolExecutor(1, context, initializer=in_worker.start, initargs=(far_end,))
        self._ready = self._pool.submit(in_worker.get_ready)
        far_end.close()
        self._monitor = monitor
        self.is_alive = True
        self._thread = Thread(target=self._take_orders, args=(orders,), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Tell the process to end. Whatever it was writing is atomic, so this loses only its job."""
        self.is_alive = False
        with suppress(OSError):
            self._line.send(None)

    def join(self) -> None:
        """Wait for the process to end."""
        self._thread.join()
        self._pool.shutdown()
        self._line.close()

    def _take_orders(self, orders: SimpleQueue[_Order]) -> None:
        """A batch that the process dies on counts as having run out of memory."""
        if self._ready.exception():
            self.is_alive = False
        known_task = None
        while self.is_alive:
            try:
                task, batch, result = orders.get(timeout=POLL_SECONDS)
            except Empty:
                continue
            if not result.set_running_or_notify_cancel():
                continue
            try:
                result.set_result(self._run(None if task is known_task else task, batch))
                known_task = task
            except Exception as error:
                self.is_alive = False
                if isinstance(error, BrokenExecutor | EOFError | ConnectionError) or is_out_of_memory(error):
                    result.set_result(OUT_OF_MEMORY)
                else:
                    result.set_exception(error)

    def _run(self, new_task: bytes | None, batch: Any) -> Any:
        running = self._pool.submit(in_worker.run, new_task, batch)
        is_done = False
        while not is_done:
            is_done = bool(wait([running], POLL_SECONDS).done)
            while self._line.poll():
                self._line.recv().tell(self._monitor)
        return pickle.loads(running.result())


class Workers:
    """The worker processes of a run. They live from stage to stage, and keep the voters that they have read."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._workers: list[_Worker] = []
        self._orders: SimpleQueue[_Order] = SimpleQueue()

    def __len__(self) -> int:
        return sum(worker.is_alive for worker in self._workers)

    def resize(self, count: int) -> None:
        """Start or stop processes. This does not wait for new ones, which take jobs once they are ready."""
        kept = [worker for worker in self._workers if worker.is_alive][:count]
        surplus = [worker for worker in self._workers if worker not in kept]
        self._workers = kept
        for worker in surplus:
            worker.stop()
        for worker in surplus:
            worker.join()
        while len(self._workers) < count:
            self._workers.append(_Worker(self._orders, self._monitor))

    def submit(self, packed_task: bytes, batch: Any) -> Future[Any]:
        """Queue a batch behind any that are waiting, and return its future result."""
        result: Future[Any] = Future()
        self._orders.put(_Order(packed_task, batch, result))
        return result

    def wait_for(self, result: Future[Any]) -> None:
        """Wait until a batch is done. If no worker is left to do it, it is cancelled."""
        while not result.done() and (len(self) or not result.cancel()):
            wait([result], POLL_SECONDS)

    def map(
        self, task: Callable[[Batch], Any], batches: Sequence[Batch], takes_part: bool
    ) -> Generator[Any, None, None]:
        """Map in order. Each worker takes the next batch when it is free, and so does this process if it takes part.

        Once memory has run out for one batch, those that have not begun get that result too.
        """
        packed = pack(task)
        results = [self.submit(packed, batch) for batch in batches]
        untaken = (number for number, result in enumerate(results) if result.cancel())
        own_results = {}
        try:
            for number, result in enumerate(results):
                while takes_part and not result.done() and (taken := next(untaken, None)) is not None:
                    own_results[taken] = task(batches[taken])
                    if own_results[taken] == OUT_OF_MEMORY:
                        own_results |= dict.fromkeys(untaken, OUT_OF_MEMORY)
                self.wait_for(result)
                found = own_results.pop(number, OUT_OF_MEMORY) if result.cancelled() else result.result()
                if found == OUT_OF_MEMORY:
                    list(untaken)
                yield found
        except BaseException:
            list(untaken)
            self.resize(0)
            raise
