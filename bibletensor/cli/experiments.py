"""The commands that take Hydra overrides. Each job returns its score, for a sweeper."""

from math import nan

from bibletensor.api import BhmmSettings, bhmm, train
from bibletensor.cli.configuration import launch
from bibletensor.errors import UserError
from bibletensor.pipeline.inputs import describe_failures
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.reporting.tables import print_bhmm, print_run


def train_job(settings: TrainSettings) -> float:
    metrics = train(settings)
    print_run(metrics)
    if metrics["failures"]:
        raise UserError(f"Not every language went through:\n{describe_failures(metrics['failures'])}")
    return nan if metrics["mean_accuracy"] is None else metrics["mean_accuracy"]


def bhmm_job(settings: BhmmSettings) -> float:
    metrics = bhmm(settings)
    print_bhmm(metrics)
    return metrics.get("accuracy", nan)


def run_experiment(command: str, arguments: list[str]) -> None:
    launch(command, arguments, train_job if command == "train" else bhmm_job)
