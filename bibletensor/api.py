"""The Python API. Every name here is also an attribute of `bibletensor`."""

from typing import Any

from bibletensor.alignment.settings import HmmSettings, Ibm2Settings
from bibletensor.commands.align.aligner import Aligner, align
from bibletensor.commands.bhmm import BhmmSettings, run_bhmm
from bibletensor.commands.correct import correct
from bibletensor.commands.evaluate import evaluate, evaluate_dictionary
from bibletensor.errors import UserError
from bibletensor.pipeline.alignments import alignment_tensor
from bibletensor.pipeline.settings import DataSettings, TrainSettings
from bibletensor.pipeline.train import run_training
from bibletensor.projection.settings import ProjectionSettings
from bibletensor.reporting.monitor import LiveMonitor
from bibletensor.runtime.devices import with_gradients
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.processes import lead
from bibletensor.taggers.bayesian.projected import BayesianTaggerSettings
from bibletensor.taggers.classic.brown import BrownSettings
from bibletensor.taggers.classic.feature_hmm import FeatureHmmSettings
from bibletensor.taggers.classic.garrette.tagger import GarretteSettings
from bibletensor.taggers.classic.perceptron import PerceptronSettings
from bibletensor.taggers.classic.tnt import TntSettings
from bibletensor.taggers.model import Model, Token
from bibletensor.taggers.stacked.learner import StackedSettings

__all__ = [
    "Aligner",
    "BayesianTaggerSettings",
    "BhmmSettings",
    "BrownSettings",
    "DataSettings",
    "FeatureHmmSettings",
    "GarretteSettings",
    "HmmSettings",
    "Ibm2Settings",
    "Model",
    "PerceptronSettings",
    "ProjectionSettings",
    "StackedSettings",
    "TntSettings",
    "Token",
    "TrainSettings",
    "UserError",
    "align",
    "alignment_tensor",
    "bhmm",
    "correct",
    "evaluate",
    "evaluate_dictionary",
    "load",
    "train",
]

load = Model.load


def train(settings: TrainSettings, quiet: bool = False) -> dict[str, Any]:
    """Run `bibletensor train`. Returns what `metrics.json` holds, and the run folder under `out`.

    Languages that failed are listed under `failures`. If none can be trained, raises `UserError`.
    """

    def run() -> dict[str, Any]:
        with LiveMonitor(quiet) as monitor:
            return run_training(settings, Executor(settings.device, settings.memory, monitor))

    with with_gradients():
        return lead(run)


def bhmm(settings: BhmmSettings, quiet: bool = False) -> dict[str, Any]:
    """Run `bibletensor bhmm`. Returns what `metrics.json` holds, and the run folder under `out`."""
    with LiveMonitor(quiet) as monitor, with_gradients():
        return run_bhmm(settings, monitor)
