"""Accuracy along one setting of a `bhmm` sweep, with a line for each value of the others."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import yaml
from matplotlib.figure import Figure

from bibletensor.pipeline.run_folder import PLACE_SETTINGS
from bibletensor.reporting.tables import print_table

AXES = {"labelled_tokens": "labelled tokens", "threshold": "lexicon threshold d"}


def report_sweep(folder: Path) -> None:
    """Seeds are averaged. Does nothing unless one of AXES was swept."""
    jobs = [
        (yaml.safe_load(path.with_name("config.yaml").read_bytes()), metrics)
        for path in sorted(folder.glob("*/metrics.json"))
        if "accuracy" in (metrics := json.loads(path.read_bytes()))
    ]
    keys = [key for key in (jobs[0][0] if jobs else ()) if key not in (*PLACE_SETTINGS, "seed")]
    swept = [key for key in keys if len({str(config.get(key)) for config, _ in jobs}) > 1]
    if not (axis := next((key for key in swept if key in AXES), None)):
        return
    scores: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for config, metrics in jobs:
        line = " ".join(f"{key}={str(config[key]).lower()}" for key in swept if key != axis) or "accuracy"
        scores[line + " (gold lexicon)" * ("note" in metrics)][config[axis] or metrics[axis]].append(
            metrics["accuracy"]
        )
    lines = {name: {x: fmean(points[x]) for x in sorted(points)} for name, points in sorted(scores.items())}
    places = sorted({x for points in lines.values() for x in points})
    print_table([AXES[axis], *map(str, places)], ([name, *map(points.get, places)] for name, points in lines.items()))

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, points in lines.items():
        axes.plot(list(points), list(points.values()), marker="o", label=name.replace("$", r"\$"))
    axes.set(xlabel=AXES[axis], ylabel="accuracy (%)")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(folder / "curves.png", dpi=130)
    print(f"The figure is {folder / 'curves.png'}")
