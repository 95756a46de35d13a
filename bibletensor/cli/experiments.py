"""The commands that take Hydra overrides. Each job returns its score, for a sweeper."""

from collections.abc import Callable
from math import nan
from typing import Any

from bibletensor.api import BhmmSettings, bhmm, train
from bibletensor.cli.configuration import launch
from bibletensor.commands.reproduce import ReproduceSettings, reproduce
from bibletensor.errors import UserError
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.reporting.tables import print_bhmm, print_run
from bibletensor.runtime.scheduler import describe_failures
from bibletensor.runtime.team import Team


def train_job(settings: TrainSettings) -> float:
    metrics = train(settings)
    if Team.join().leads:
        print_run(metrics)
        if metrics["failures"]:
            raise UserError(f"Not every language went through:\n{describe_failures(metrics['failures'])}")
    return nan if metrics["mean_accuracy"] is None else metrics["mean_accuracy"]


def bhmm_job(settings: BhmmSettings) -> float:
    metrics = bhmm(settings)
    print_bhmm(metrics)
    return metrics.get("accuracy", nan)


def reproduce_job(settings: ReproduceSettings) -> float:
    from bibletensor.reporting.paper import report_reproduction  # matplotlib is slow to import

    found = reproduce(settings, train)
    if Team.join().leads:
        report_reproduction(found)
    return nan


JOBS: dict[str, Callable[[Any], float]] = {"train": train_job, "bhmm": bhmm_job, "reproduce": reproduce_job}


def run_experiment(command: str, arguments: list[str]) -> None:
    launch(command, arguments, JOBS[command])
