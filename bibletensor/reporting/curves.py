"""Accuracy along one setting of a `bhmm` sweep, with a line for each value of the others."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import yaml

from bibletensor.pipeline.run_folder import Metrics
from bibletensor.pipeline.settings import PLACE_SETTINGS
from bibletensor.reporting.plots import Curve, LinePlot, draw_lines, picture
from bibletensor.reporting.tables import print_table
from bibletensor.runtime.summaries import write_summary

AXES = {"labelled_tokens": "labelled tokens", "threshold": "lexicon threshold d"}
INCHES = (7.0, 4.5)


class _Job(NamedTuple):
    config: dict[str, Any]
    metrics: Metrics


def report_sweep(folder: Path) -> None:
    """Print and draw a sweep's accuracies, averaged over seeds. Do nothing unless one of `AXES` was swept."""
    jobs = _scored_jobs(folder)
    swept = _swept_settings(jobs)
    axis = next((key for key in swept if key in AXES), None)
    if axis is None:
        return
    curves = _curves(jobs, axis, [key for key in swept if key != axis])
    places = sorted({place for curve in curves.values() for place in curve})
    print_table([AXES[axis], *map(str, places)], ([name, *map(curve.get, places)] for name, curve in curves.items()))

    figure = draw_lines(LinePlot("", AXES[axis], "accuracy (%)", curves), INCHES, most_named=len(curves))
    path = folder / "curves.png"
    print(f"The figure is {write_summary(path, picture(figure, path))}")


def _scored_jobs(folder: Path) -> list[_Job]:
    jobs = []
    for path in sorted(folder.glob("*/metrics.json")):
        metrics = json.loads(path.read_bytes())
        if metrics.get("accuracy") is not None:
            jobs.append(_Job(yaml.safe_load(path.with_name("config.yaml").read_bytes()), metrics))
    return jobs


def _swept_settings(jobs: Sequence[_Job]) -> list[str]:
    """List the settings that differ between jobs, but for the seed and the places."""
    keys = [key for key in jobs[0].config if key not in (*PLACE_SETTINGS, "seed")] if jobs else []
    return [key for key in keys if len({str(job.config.get(key)) for job in jobs}) > 1]


def _curves(jobs: Sequence[_Job], axis: str, others: Sequence[str]) -> dict[str, Curve]:
    """Give the mean accuracy along `axis` for each combination of the other settings."""
    accuracies: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        name = " ".join(f"{key}={str(job.config[key]).lower()}" for key in others) or "accuracy"
        if job.config.get("lexicon") == 1:
            name += " (gold lexicon)"
        place = job.config[axis] or job.metrics[axis]  # With no limit set, all the labelled tokens were used.
        accuracies[name][place].append(job.metrics["accuracy"])
    return {
        name: {place: fmean(values) for place, values in points.items()} for name, points in sorted(accuracies.items())
    }
