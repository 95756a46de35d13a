"""`bibletensor report`: a run as one HTML page that needs no other file and has no script."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import jinja2
from tensorboard.backend.event_processing.event_accumulator import SCALARS, EventAccumulator

from bibletensor.errors import UserError
from bibletensor.pipeline.run_folder import Metrics, read_metrics
from bibletensor.reporting import drawing
from bibletensor.reporting.tables import format_cell, run_table
from bibletensor.runtime.files import read_bytes, read_start, write_atomically

MARK = '<meta name="generator" content="bibletensor">'


def _plots(folder: Path) -> list[drawing.Plot]:
    """A plot for each group of curves, such as `alignment/log_likelihood` or a tagger's loss in all languages."""
    if not folder.is_dir():
        return []
    events, groups = EventAccumulator(str(folder), {SCALARS: 0}).Reload(), defaultdict[str, Any](dict)
    for name in events.Tags()[SCALARS]:
        group, _, line = name.rpartition("/")
        group = name if group == "sampler" else group
        groups[group][line] = sorted({event.step: event.value for event in events.Scalars(name)}.items())
    plots = (
        drawing.plot(group.replace("_", " ").replace("/", ": "), curves) for group, curves in sorted(groups.items())
    )
    return [plot for plot in plots if plot]


def _languages(run: Path, metrics: Metrics) -> dict[str, Any]:
    """Each tagger's scores in the last round, with its sample verses."""
    if "rounds" not in metrics:
        return {"bhmm": metrics} if "tags_per_token" in metrics else {}
    languages = {}
    for name, scores in sorted(list(metrics["rounds"].values())[-1]["languages"].items()):
        path = run / "samples" / f"{name}.json"
        try:
            languages[name] = scores | {"samples": json.loads(read_bytes(path, 16)) if path.exists() else []}
        except ValueError:
            raise UserError(f"{path} is damaged. Delete it, and the report will leave those verses out.") from None
    return languages


def write_report(run: Path, out: Path | None = None) -> Path:
    metrics, out = read_metrics(run), out or run / "report.html"
    if out.is_file() and MARK.encode() not in read_start(out):
        raise UserError(f"{out} exists and is not a report. Choose another file with --out.")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["cell"] = format_cell
    page = environment.get_template("report.html").render(
        name=run.resolve().name,
        metrics=metrics,
        table=run_table(metrics) if metrics.get("rounds") else None,
        languages=_languages(run, metrics),
        plots=_plots(run / "tensorboard"),
        drawing=drawing,
    )
    write_atomically(out, page)
    return out
