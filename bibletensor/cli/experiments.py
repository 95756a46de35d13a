"""The commands that take Hydra overrides. Each job returns its score, for a sweeper."""

from math import nan

from bibletensor.api import train
from bibletensor.cli.configuration import launch
from bibletensor.errors import UserError
from bibletensor.pipeline.inputs import describe_failures
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.reporting.tables import print_run


def train_job(settings: TrainSettings) -> float:
    metrics = train(settings)
    print_run(metrics)
    if metrics["failures"]:
        raise UserError(f"Not every language went through:\n{describe_failures(metrics['failures'])}")
    return nan if metrics["mean_accuracy"] is None else metrics["mean_accuracy"]


def run_experiment(command: str, arguments: list[str]) -> None:
    launch(command, arguments, {"train": train_job}[command])
