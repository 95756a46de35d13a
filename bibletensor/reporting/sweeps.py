"""A sweep's jobs side by side: the settings in which they differ, and their scores."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from bibletensor.errors import UserError
from bibletensor.evaluation.scores import Scores
from bibletensor.pipeline.run_folder import CONFIG, Metrics, read_metrics
from bibletensor.pipeline.scoring import mean_score
from bibletensor.pipeline.settings import PLACE_SETTINGS
from bibletensor.reporting.monitor import flatten
from bibletensor.reporting.tables import print_table
from bibletensor.runtime.files import read_bytes

_SCORE_TITLES = {"accuracy": "accuracy", "accuracy_12_tags": "on 12 tags", "estimate": "estimate"}


class Job(NamedTuple):
    """One run of a sweep."""

    folder: Path
    settings: dict[str, Any]  # These have dotted names.
    metrics: Metrics

    @property
    def languages(self) -> Mapping[str, Scores]:
        """The scores of the last round by language. Those of `bhmm` stand under no name."""
        rounds = list(self.metrics.get("rounds", {}).values())
        return rounds[-1]["languages"] if rounds else {"": self.metrics}

    @property
    def state(self) -> str:
        """Whether the job came to its end, and which languages failed."""
        if failures := self.metrics.get("failures"):
            return f"failed: {' '.join(failures)}"
        return "finished" if self.metrics.get("finished") else "unfinished"


class SweepTable(NamedTuple):
    """Figures under their titles. The first of a row names it."""

    header: list[str]
    rows: list[list[Any]]


def read_jobs(sweep: Path) -> list[Job]:
    """Return the runs in a sweep's numbered folders, in order. A folder that holds no run is passed over."""
    jobs = []
    for folder in sorted((path for path in sweep.glob("*") if path.name.isdecimal()), key=lambda path: int(path.name)):
        with suppress(UserError, yaml.YAMLError, AttributeError):
            settings = dict(flatten(yaml.safe_load(read_bytes(folder / CONFIG, megabytes=1))))
            jobs.append(Job(folder, settings, read_metrics(folder)))
    return jobs


def swept_settings(jobs: Sequence[Job]) -> list[str]:
    """List the settings that differ between the jobs that have them, but for those that bear on no result."""
    keys = dict.fromkeys(key for job in jobs for key in job.settings if key not in PLACE_SETTINGS)
    return [key for key in keys if len({job.settings[key] for job in jobs if key in job.settings}) > 1]


def jobs_table(jobs: Sequence[Job]) -> SweepTable:
    """Make a row for each job, with its mean scores. A column that no job has is left out."""
    columns: dict[str, list[Any]] = {"job": [job.folder.name for job in jobs]}
    for key in swept_settings(jobs):
        columns[key.removesuffix(".name")] = [_as_override(job.settings.get(key)) for job in jobs]
    for key, title in _SCORE_TITLES.items():
        means = [mean_score(job.languages, key) for job in jobs]
        if any(mean is not None for mean in means):
            columns[title] = means
    if not all(job.metrics.get("finished") for job in jobs):
        columns["state"] = [job.state for job in jobs]
    return SweepTable(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def languages_table(jobs: Sequence[Job]) -> SweepTable:
    """Make a row for each language that some job has scored, with its accuracy in each job."""
    names = sorted({name for job in jobs for name, scores in job.languages.items() if name and "accuracy" in scores})
    rows = [[name, *(job.languages.get(name, {}).get("accuracy") for job in jobs)] for name in names]
    return SweepTable(["language", *(f"job {job.folder.name}" for job in jobs)], rows)


def print_sweep(sweep: Path) -> None:
    """Print the table of a sweep's jobs, if it has any."""
    if jobs := read_jobs(sweep):
        print()
        print_table(*jobs_table(jobs))
        print(f"The jobs are in {sweep}")


def _as_override(value: Any) -> str | None:
    """Write a setting in full, where a table would round it."""
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)
