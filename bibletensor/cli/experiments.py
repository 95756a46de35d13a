"""The commands that take Hydra overrides. Each job returns its score, for a sweeper."""

from collections.abc import Callable
from math import nan
from typing import Any

from bibletensor.api import BhmmSettings, bhmm, train
from bibletensor.cli.configuration import launch
from bibletensor.commands.reproduce import ReproduceSettings, reproduce
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.reporting.tables import print_bhmm, print_run
from bibletensor.runtime.failures import raise_failures
from bibletensor.runtime.processes import lead


def train_job(settings: TrainSettings) -> float:
    """Train, print the table of results, and return the mean accuracy."""
    metrics = train(settings)
    print_run(metrics)
    raise_failures(metrics["failures"])
    return nan if metrics["mean_accuracy"] is None else metrics["mean_accuracy"]


def bhmm_job(settings: BhmmSettings) -> float:
    """Run the Bayesian HMM, print its scores, and return its accuracy."""
    metrics = bhmm(settings)
    print_bhmm(metrics)
    return metrics.get("accuracy", nan)


def reproduce_job(settings: ReproduceSettings) -> float:
    """Run the paper's experiments, and write its table and its figure. No one score sums them up."""
    from bibletensor.reporting.paper import report_reproduction  # Its matplotlib is slow to import.

    report_reproduction(reproduce(settings, train))
    return nan


JOBS: dict[str, Callable[[Any], float]] = {"train": train_job, "bhmm": bhmm_job, "reproduce": reproduce_job}


def run_experiment(command: str, arguments: list[str]) -> None:
    """Run the job of a command, once for each set of settings that the arguments describe."""
    lead(lambda: launch(command, arguments, JOBS[command]))
