"""Line plots, drawn by matplotlib, and a run's curves as such plots."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import isfinite
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bibletensor.errors import UserError
from bibletensor.reporting.tables import ROUND_NUMBERS

MOST_NAMED_LINES = 8  # Any more are drawn alike, under one entry of the legend.
MOST_MARKED_POINTS = 20
MOST_POINTS = 200
DOTS_PER_INCH = 130
REPORT_INCHES = (4.0, 3.0)

_BY_ROUND = {
    "accuracy": "accuracy (%)",
    "coverage": "words with a vote (%)",
    "agreement": "agreement of the votes (%)",
    "mean": "mean over languages (%)",
}
_X_LABELS = {"alignment": "pass of the aligner", "alignment by pair": "pairs done", "sampler": "sweep"}
_ROUND_PREFIX = re.compile(rf"^({'|'.join(ROUND_NUMBERS)})_")

Curve = Mapping[int, float]


class LinePlot(NamedTuple):
    """Named curves on one pair of axes."""

    title: str
    x_label: str
    y_label: str
    curves: Mapping[str, Curve]


def draw_lines(plot: LinePlot, inches: tuple[float, float], most_named: int = MOST_NAMED_LINES) -> Figure:
    """Draw a plot with labelled axes and a legend. No name in it is read as mathematics."""
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=inches, layout="constrained")
        axes = figure.subplots()
        is_crowded = len(plot.curves) > most_named
        for curve in plot.curves.values():
            steps = sorted(curve)
            steps = [*steps[: -1 : 1 + len(steps) // MOST_POINTS], steps[-1]]
            axes.plot(
                steps,
                [curve[step] for step in steps],
                marker="o" if len(steps) <= MOST_MARKED_POINTS else "",
                markersize=3,
                color="C0" if is_crowded else None,
                alpha=0.4 if is_crowded else 1,
            )
        labels = [f"each of {len(plot.curves)} languages"] if is_crowded else list(plot.curves)
        axes.legend(axes.lines[: len(labels)], labels, fontsize="small")
        axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        axes.grid(alpha=0.3)
    return figure


def picture(figure: Figure, path: Path) -> bytes:
    """Draw a figure in the format that a file's ending names."""
    ending = path.suffix.lower().removeprefix(".") or "png"
    if ending not in figure.canvas.get_supported_filetypes():
        raise UserError(f"Cannot draw {path}. Give a .png, .svg or .pdf file.")
    content = io.BytesIO()
    figure.savefig(content, format=ending, dpi=DOTS_PER_INCH)
    return content.getvalue()


def inline_svg(plot: LinePlot) -> str:
    """Draw a plot as an `svg` element for a page. Its text stays text, which the browser sets in any script."""
    drawn = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": plot.title}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        draw_lines(plot, REPORT_INCHES).savefig(drawn, format="svg", metadata=no_metadata)
    document = drawn.getvalue()
    return re.sub('<g id="[^"]*"', "<g", document[document.index("<svg") :])  # Every plot has the same ids.


def training_plots(folder: Path) -> Iterator[LinePlot]:
    """Make a plot of each group of curves in a TensorBoard folder, such as a tagger's loss in all languages."""
    from tensorboard.backend.event_processing.event_accumulator import SCALARS, EventAccumulator

    if not folder.is_dir():
        return
    events = EventAccumulator(str(folder), {SCALARS: 0}).Reload()
    groups: dict[str, dict[str, Curve]] = defaultdict(dict)
    for name in events.Tags()[SCALARS]:
        group, _, line = name.rpartition("/")
        curve = {event.step: event.value for event in events.Scalars(name) if isfinite(event.value)}
        if len(curve) > 1:
            groups[name if group == "sampler" else group][line.replace("_", " ")] = curve
    for group, curves in sorted(groups.items()):
        if len({value for curve in curves.values() for value in curve.values()}) > 1:  # A constant shows nothing.
            yield _labelled(group, curves)


def _labelled(group: str, curves: Mapping[str, Curve]) -> LinePlot:
    """Say in words what a group of curves measures, and against what."""
    if group in _BY_ROUND:
        return LinePlot(group, "sweep" if "by sweep" in curves else "round", _BY_ROUND[group], curves)
    name = _ROUND_PREFIX.sub(lambda match: f"tagger, round {ROUND_NUMBERS[match[1]]}/", group)
    name = re.sub("^network_", "network/", name).replace("_", " ")
    stage, _, quantity = name.rpartition("/")
    x_label = "languages done" if stage.endswith("by language") else _X_LABELS.get(stage, "training step")
    return LinePlot(name.replace("/", ": "), x_label, quantity, curves)
