"""The Hydra callback that ends a `bhmm` sweep with a table and a figure."""

from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from bibletensor.reporting.curves import report_sweep


class DrawCurves(Callback):
    """Sums up a sweep once its jobs are done."""

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        """Print the table and draw the figure."""
        report_sweep(Path(config.hydra.sweep.dir))
