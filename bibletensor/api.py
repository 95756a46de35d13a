"""The Python API. Every name here is also an attribute of `bibletensor`."""

from typing import Any

from bibletensor.alignment.settings import HmmSettings, Ibm2Settings
from bibletensor.pipeline.alignments import alignment_tensor
from bibletensor.pipeline.bhmm import BhmmSettings, run_bhmm
from bibletensor.pipeline.bitexts import Aligner, align
from bibletensor.pipeline.settings import DataSettings, TrainSettings
from bibletensor.pipeline.team import Team
from bibletensor.pipeline.tools import evaluate, evaluate_dictionary
from bibletensor.pipeline.train import run_training
from bibletensor.projection.voting import ProjectionSettings
from bibletensor.reporting.monitor import LiveMonitor
from bibletensor.taggers.bayesian.projected import BayesianTaggerSettings
from bibletensor.taggers.brown import BrownSettings
from bibletensor.taggers.feature_hmm import FeatureHmmSettings
from bibletensor.taggers.garrette.tagger import GarretteSettings
from bibletensor.taggers.model import Model
from bibletensor.taggers.perceptron import PerceptronSettings
from bibletensor.taggers.stacked.tagger import StackedSettings
from bibletensor.taggers.tnt import TntSettings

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
    "TrainSettings",
    "align",
    "alignment_tensor",
    "bhmm",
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
    team = Team.join()
    with LiveMonitor(quiet or not team.leads) as monitor:
        return run_training(settings, monitor, team)


def bhmm(settings: BhmmSettings, quiet: bool = False) -> dict[str, Any]:
    """Run `bibletensor bhmm`. Returns what `metrics.json` holds, and the run folder under `out`."""
    with LiveMonitor(quiet) as monitor:
        return run_bhmm(settings, monitor)
