"""Keeping Hydra's sweepers from replacing a user's files, and from printing before our messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hydra.core.utils import JobReturn, JobStatus
from omegaconf import OmegaConf

from bibletensor.reporting.sweeps import print_sweep
from bibletensor.runtime.summaries import write_summary


@contextmanager
def careful_sweepers() -> Iterator[None]:
    """Replace two of Hydra's habits for the length of a sweep. It has no setting or hook for either.

    Its sweepers save `multirun.yaml` and `optimization_results.yaml` over whatever is there, and reading a failed
    job's result prints all of that job's overrides. The sweep ends with a table of its jobs, even if some failed.
    """
    folders = set()

    def save(config: Any, path: str | Path) -> None:
        folders.add(write_summary(Path(path), OmegaConf.to_yaml(config)).parent)

    result = property(_result_or_error, vars(JobReturn)["return_value"].fset)
    try:
        with patch.object(OmegaConf, "save", save), patch.object(JobReturn, "return_value", result):
            yield
    finally:
        for folder in folders:
            print_sweep(folder)


def _result_or_error(job: JobReturn) -> Any:
    if job.status == JobStatus.FAILED:
        raise job._return_value
    return job._return_value
