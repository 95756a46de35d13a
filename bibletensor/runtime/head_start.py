"""Jobs that a GPU's workers begin before their stage does, while the first process is still feeding the GPU."""

from collections.abc import Callable, Container, Iterator
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from bibletensor.runtime.failures import Failure
from bibletensor.runtime.sending import pack
from bibletensor.runtime.workers import Workers

Job = TypeVar("Job")


class HeadStart(Generic[Job]):
    """Gives a stage's jobs to the workers one by one, as each becomes ready. The stage runs again any that fail."""

    def __init__(self, workers: Workers, task: Callable[[list[Job]], Any], jobs: Container[Job]) -> None:
        self._workers = workers
        self._task = pack(task)
        self._jobs = jobs
        self._results: dict[Job, Future[Any]] = {}

    def __contains__(self, job: object) -> bool:
        return job in self._results

    def start(self, job: Job) -> None:
        """Queue a job, unless it is none of the stage's."""
        if job in self._jobs:
            self._results[job] = self._workers.submit(self._task, [job])

    def wait_for(self, job: Job) -> None:
        """Wait until a job that was started is done, or has failed."""
        self._workers.wait_for(self._results[job])

    def done(self) -> Iterator[tuple[Job, Any]]:
        """Wait for the jobs in turn, and yield each that succeeded with its result."""
        for job, result in self._results.items():
            self.wait_for(job)
            if not result.cancelled() and not isinstance(result.result(), Failure):
                (found,) = result.result()
                yield job, found
