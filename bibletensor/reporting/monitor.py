"""Progress and notes on standard error, curves in TensorBoard."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from bibletensor.pipeline.run_folder import PLACE_SETTINGS
from bibletensor.runtime.files import cannot_write
from bibletensor.runtime.monitor import Item, Monitor

LOG_SECONDS = 30  # between progress lines, where there is no terminal to draw a bar on


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, int | float) else str(value)


class LiveMonitor(Monitor):
    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._writer: SummaryWriter | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # the results are saved, or an error is on its way
            if self._writer:
                self._writer.close()

    def open(self, folder: Path) -> None:
        try:
            self._writer = SummaryWriter(str(folder / "tensorboard"))
        except OSError as error:
            raise cannot_write(folder / "tensorboard", error) from None

    def _write(self, write: Callable[[SummaryWriter], None]) -> None:
        if self._writer:
            try:
                write(self._writer)
            except OSError as error:
                raise cannot_write(Path(self._writer.get_logdir()), error) from None

    def note(self, message: str) -> None:
        self._console.print(message)

    def track(self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        columns = stage, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "left", TimeRemainingColumn()
        start = logged = monotonic()
        drawn = self._console.is_terminal and total > 0
        with Progress(*columns, console=self._console, disable=not drawn, speed_estimate_period=600) as progress:
            task = progress.add_task(stage, total=total)
            for done, item in enumerate(items, 1):
                progress.advance(task)
                if not drawn and monotonic() - logged > LOG_SECONDS:
                    logged = monotonic()
                    self.note(f"{stage}: {done}/{total}, {(logged - start) * (total - done) / done:.0f} s left")
                yield item
        if total and not drawn:
            self.note(f"{stage}: {total} done in {monotonic() - start:.1f} s")

    def scalar(self, name: str, value: float, step: int) -> None:
        self._write(lambda writer: writer.add_scalar(name, value, step))

    def spread(self, name: str, values: Tensor, step: int) -> None:
        for statistic, value in (("mean", values.mean()), ("lowest", values.min()), ("highest", values.max())):
            self.scalar(f"{name}/{statistic}", float(value), step)
        self._write(lambda writer: writer.add_histogram(name, values, step, bins="sqrt"))

    def outcome(self, settings: Mapping[str, Any], scores: Mapping[str, float]) -> None:
        compared = {key: value for key, value in flatten(settings) if key not in PLACE_SETTINGS}
        self._write(lambda writer: writer.add_hparams(compared, dict(scores), run_name="."))
