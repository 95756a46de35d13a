"""Running a sweep through Hydra, so that it replaces no file of a user's and a mistake gets one message."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from bibletensor.cli.overrides import quote
from bibletensor.errors import UserError
from bibletensor.pipeline.context import sharing_memory
from bibletensor.pipeline.settings import RunSettings, TrainSettings
from bibletensor.reporting.sweeps import print_sweep
from bibletensor.runtime.summaries import write_summary

Job = Callable[[Any], float]  # A job takes its command's settings, and returns a score for a sweeper.

# Hydra's sweepers save their summaries over whatever is there. So they are given this folder within the sweep's.
HYDRAS_FOLDER = ".sweep"


def sweep(config_name: str, overrides: list[str], job: Job) -> None:
    """Run each job in a numbered folder, and end with a table of them, even if some failed."""
    hydra = GlobalHydra.instance().hydra
    assert hydra is not None
    config = hydra.compose_config(config_name, overrides, RunMode.MULTIRUN)
    folder = Path(config.hydra.sweep.dir)
    own_overrides = ["hydra.mode=MULTIRUN", f"hydra.sweep.dir={quote(str(folder / HYDRAS_FOLDER))}"]
    try:
        batches = hydra.multirun(config_name, partial(_run_job, job), [*overrides, *own_overrides])
    finally:
        _move_summaries(folder)
        print_sweep(folder)
    for batch in batches or []:
        for finished in batch:
            if isinstance(finished.return_value, UserError):
                raise finished.return_value
    if "labelled_tokens" in config:  # This is a sweep of bhmm.
        from bibletensor.reporting.curves import report_sweep  # Its matplotlib is slow to import.

        report_sweep(folder)


def _run_job(job: Job, config: DictConfig) -> float | UserError:
    """Return a mistake as a value, since Hydra would print all the job's overrides before raising it."""
    hydra = HydraConfig.get()
    try:
        settings = OmegaConf.to_object(config)
        assert isinstance(settings, RunSettings)
        settings = replace(settings, out=hydra.runtime.output_dir)
        jobs_at_once = hydra.launcher.get("n_jobs", 1)
        if jobs_at_once < 1:  # joblib then runs about one job for each core.
            jobs_at_once = os.cpu_count() or 1
        return job(sharing_memory(settings, jobs_at_once) if isinstance(settings, TrainSettings) else settings)
    except UserError as error:
        if hydra.runtime.choices["hydra/sweeper"] != "basic":
            raise  # A search must stop, and its user did not write the trial's overrides.
        return error


def _move_summaries(folder: Path) -> None:
    for path in (folder / HYDRAS_FOLDER).glob("*.yaml"):
        write_summary(folder / path.name, path.read_bytes())
        path.unlink()
    with suppress(OSError):  # A launcher may have left its logs there.
        (folder / HYDRAS_FOLDER).rmdir()
