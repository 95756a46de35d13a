"""Accuracy along one setting of a `bhmm` sweep, with a line for each value of the others."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from bibletensor.reporting.plots import Curve, LinePlot, draw_lines, picture
from bibletensor.reporting.sweeps import Job, read_jobs, swept_settings
from bibletensor.reporting.tables import print_table
from bibletensor.runtime.summaries import write_summary

AXES = {"labelled_tokens": "labelled tokens", "threshold": "lexicon threshold d"}
INCHES = (7.0, 4.5)


def report_sweep(folder: Path) -> None:
    """Print and draw a sweep's accuracies, averaged over seeds. Do nothing unless one of `AXES` was swept."""
    jobs = [job for job in read_jobs(folder) if job.metrics.get("accuracy") is not None]
    swept = [key for key in swept_settings(jobs) if key != "seed"]
    axis = next((key for key in swept if key in AXES), None)
    if axis is None:
        return
    curves = _curves(jobs, axis, [key for key in swept if key != axis])
    places = sorted({place for curve in curves.values() for place in curve})
    print_table([AXES[axis], *map(str, places)], ([name, *map(curve.get, places)] for name, curve in curves.items()))

    figure = draw_lines(LinePlot("", AXES[axis], "accuracy (%)", curves), INCHES, most_named=len(curves))
    path = folder / "curves.png"
    print(f"The figure is {write_summary(path, picture(figure, path))}")


def _curves(jobs: Sequence[Job], axis: str, others: Sequence[str]) -> dict[str, Curve]:
    """Give the mean accuracy along `axis` for each combination of the other settings."""
    accuracies: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        name = " ".join(f"{key}={str(job.settings.get(key)).lower()}" for key in others) or "accuracy"
        if job.settings.get("lexicon") == 1:
            name += " (gold lexicon)"
        place = job.settings[axis]
        if not isinstance(place, int):  # With no limit set, all the labelled tokens were used.
            place = job.metrics[axis]
        accuracies[name][place].append(job.metrics["accuracy"])
    return {
        name: {place: fmean(values) for place, values in points.items()} for name, points in sorted(accuracies.items())
    }
