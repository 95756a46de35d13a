"""Progress and notes on standard error, and curves in TensorBoard."""

from collections.abc import Iterable, Iterator, Mapping
from math import isfinite
from pathlib import Path
from time import monotonic
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from torch import Tensor

from bibletensor.pipeline.settings import PLACE_SETTINGS
from bibletensor.reporting.events import EventFile
from bibletensor.runtime.monitor import Item, Monitor

LOG_SECONDS = 30  # Where there is no terminal to draw a bar on, progress is printed this often.
SPEED_SECONDS = 600  # The time left is estimated from the speed over this long.


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Give nested settings dotted names, and values that are numbers or text."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, int | float) else str(value)


class LiveMonitor(Monitor):
    """Shows a run to a person. A quiet one keeps the curves, and prints nothing."""

    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._events: EventFile | None = None
        self._flat_curves: dict[str, list[tuple[float, int]]] = {}  # Their points wait until a value differs.
        self._shown_curves: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._events = None

    def open(self, folder: Path) -> None:
        """Write curves to this run's folder from now on."""
        self._events = EventFile(folder / "tensorboard")

    def note(self, message: str) -> None:
        """Print a line on standard error."""
        self._console.print(message)

    def track(self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        """Pass items through, with a progress bar on a terminal and occasional lines elsewhere."""
        if total == 0:
            return iter(items)
        if self._console.is_terminal:
            return self._track_with_bar(stage, items, total)
        return self._track_with_lines(stage, items, total)

    def _track_with_bar(self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        title = TextColumn("{task.description}", markup=False)
        columns = (title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "left", TimeRemainingColumn())
        with Progress(*columns, console=self._console, speed_estimate_period=SPEED_SECONDS) as progress:
            task = progress.add_task(stage, total=total)
            for item in items:
                progress.advance(task)
                yield item

    def _track_with_lines(self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        started = monotonic()
        logged = started
        for done, item in enumerate(items, 1):
            if monotonic() - logged > LOG_SECONDS:
                logged = monotonic()
                self.note(f"{stage}: {done}/{total}, {(logged - started) * (total - done) / done:.0f} s left")
            yield item
        self.note(f"{stage}: {total} done in {monotonic() - started:.1f} s")

    def scalar(self, name: str, value: float, step: int) -> None:
        """Add a point to a curve. A curve is written from when its value first changes, so none is constant."""
        if not isfinite(value):
            return
        if name not in self._shown_curves:
            earlier = self._flat_curves.setdefault(name, [])
            if not earlier or earlier[0][0] == value:
                earlier.append((value, step))
                return
            self._shown_curves.add(name)
            for point in self._flat_curves.pop(name):
                self.score(name, *point)
        self.score(name, value, step)

    def score(self, name: str, value: float, step: int) -> None:
        """Write a result at once."""
        if self._events:
            self._events.add_scalar(name, value, step)

    def spread(self, name: str, values: Tensor, step: int) -> None:
        """Add a histogram of the values, and points to the curves of their mean and their extremes."""
        if self._events:
            self.scalar(f"{name}/mean", float(values.mean()), step)
            self.scalar(f"{name}/lowest", float(values.min()), step)
            self.scalar(f"{name}/highest", float(values.max()), step)
            self._events.add_histogram(name, values, step)

    def outcome(self, settings: Mapping[str, Any], scores: Mapping[str, float]) -> None:
        """Keep the settings that bear on the scores, and the scores."""
        if self._events:
            compared = {key: value for key, value in flatten(settings) if key not in PLACE_SETTINGS}
            self._events.add_outcome(compared, scores)
