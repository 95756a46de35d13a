"""Keeping Hydra's sweepers from replacing a user's files, and from printing before our messages."""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hydra.core.utils import JobReturn, JobStatus
from omegaconf import OmegaConf

from bibletensor.runtime.files import write_atomically

RECORD = ".sweep.json"  # This holds the checksum of each file that a sweep wrote beside its jobs' folders.


@contextmanager
def sweep_file(path: Path) -> Iterator[Path]:
    """Give the place to write one of a sweep's files: `path`, or a numbered name if a user's file is there."""
    written = _read_record(path.parent)
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    place = path
    while place.exists() and (place.is_dir() or written.get(place.name) != _digest(place)):
        place = next(numbered)
    yield place
    if place.is_file():
        write_atomically(path.with_name(RECORD), json.dumps(written | {place.name: _digest(place)}))
        if place != path:
            print(f"{path} is not as a sweep left it, so it is kept. The new one is {place}.", file=sys.stderr)


def _read_record(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / RECORD).read_bytes()))
    return {}


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@contextmanager
def careful_sweepers() -> Iterator[None]:
    """Replace two of Hydra's habits for the length of a sweep. It has no setting or hook for either.

    Its sweepers save `multirun.yaml` and `optimization_results.yaml` over whatever is there, and reading a failed
    job's result prints all of that job's overrides.
    """
    result = property(_result_or_error, vars(JobReturn)["return_value"].fset)
    with patch.object(OmegaConf, "save", _save), patch.object(JobReturn, "return_value", result):
        yield


def _save(config: Any, path: str | Path) -> None:
    with sweep_file(Path(path)) as place:
        write_atomically(place, OmegaConf.to_yaml(config))


def _result_or_error(job: JobReturn) -> Any:
    if job.status == JobStatus.FAILED:
        raise job._return_value
    return job._return_value
