"""The Python API. Every name here is also an attribute of `bibletensor`."""

import os
from pathlib import Path
from typing import Any

from bibletensor.alignment.settings import HmmSettings, Ibm2Settings
from bibletensor.commands.align.aligner import Aligner, align
from bibletensor.commands.bhmm import BhmmSettings, run_bhmm
from bibletensor.commands.correct import correct, cross_validate
from bibletensor.commands.evaluate import evaluate, evaluate_dictionary
from bibletensor.commands.export import (
    export_bible,
    export_bitext,
    export_concordance,
    export_dictionary,
    export_interlinear,
    export_lexicon,
    export_links,
    export_words,
)
from bibletensor.commands.review import review
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.errors import UserError
from bibletensor.features.extraction import extract
from bibletensor.features.tables import FeatureTables
from bibletensor.pipeline.alignments import alignment_tensor
from bibletensor.pipeline.settings import DataSettings, TrainSettings
from bibletensor.pipeline.train import run_training
from bibletensor.projection.settings import ProjectionSettings
from bibletensor.projection.voting import Projection, project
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
from bibletensor.taggers.protocol import Fitted, Learner, Need, TargetData
from bibletensor.taggers.registry import register
from bibletensor.taggers.stacked.learner import StackedSettings
from bibletensor.taggers.supervision import Supervision

__all__ = [
    "Aligner",
    "BayesianTaggerSettings",
    "BhmmSettings",
    "BrownSettings",
    "DataSettings",
    "FeatureHmmSettings",
    "FeatureTables",
    "Fitted",
    "GarretteSettings",
    "HmmSettings",
    "Ibm2Settings",
    "Learner",
    "Model",
    "Need",
    "PerceptronSettings",
    "Projection",
    "ProjectionSettings",
    "StackedSettings",
    "Supervision",
    "TaggedText",
    "TargetData",
    "Text",
    "TntSettings",
    "Token",
    "TrainSettings",
    "UserError",
    "align",
    "alignment_tensor",
    "bhmm",
    "correct",
    "cross_validate",
    "evaluate",
    "evaluate_dictionary",
    "export_bible",
    "export_bitext",
    "export_concordance",
    "export_dictionary",
    "export_interlinear",
    "export_lexicon",
    "export_links",
    "export_words",
    "extract",
    "load",
    "project",
    "register",
    "report",
    "review",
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


def report(run: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> Path:
    """Run `bibletensor report` on the folder of a run or a sweep. Returns the path of the page."""
    from bibletensor.reporting.report import write_report  # Its matplotlib is slow to import.

    return write_report(Path(run), None if out is None else Path(out), overwrite)
