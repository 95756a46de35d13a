"""TensorBoard's event files, written as the events come.

`SummaryWriter` writes from a thread of its own, where a full disk would print a traceback that no caller can catch.
"""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch import Tensor
from torch.utils.tensorboard import summary

from bibletensor.runtime.files import cannot_write


class EventFile:
    """One process's curves. Each event is on disk at once, so a run that is killed loses none."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"events.out.tfevents.{time.time():010.0f}.{os.getpid()}"
        self._append(Event(file_version="brain.Event:2"))

    def add_scalar(self, name: str, value: float, step: int) -> None:
        """Add a point to a curve."""
        self._append(Event(summary=summary.scalar(name, value), step=step))

    def add_histogram(self, name: str, values: Tensor, step: int) -> None:
        """Add the distribution of many values."""
        self._append(Event(summary=summary.histogram(name, values, bins="sqrt"), step=step))

    def add_outcome(self, settings: Mapping[str, Any], scores: Mapping[str, float]) -> None:
        """Add a row to TensorBoard's table of hyperparameters."""
        for part in summary.hparams(dict(settings), dict(scores)):
            self._append(Event(summary=part))
        for name, value in scores.items():
            self.add_scalar(name, value, step=0)

    def _append(self, event: Event) -> None:
        event.wall_time = time.time()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            raise cannot_write(self.path.parent, error) from None
