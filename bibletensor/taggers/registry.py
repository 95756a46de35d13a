"""Every tagger, by name. To add one, list it here with its learner, and add its file to `conf/train/tagger/`."""

from bibletensor.taggers.bayesian.projected import BayesianTaggerSettings
from bibletensor.taggers.bayesian.tagger import BayesianHmm
from bibletensor.taggers.classic.brown import BrownClusters, BrownSettings
from bibletensor.taggers.classic.feature_hmm import FeatureHmm, FeatureHmmSettings
from bibletensor.taggers.classic.garrette.memm import Memm
from bibletensor.taggers.classic.garrette.tagger import GarretteSettings
from bibletensor.taggers.classic.perceptron import Perceptron, PerceptronSettings
from bibletensor.taggers.classic.tnt import Tnt, TntSettings
from bibletensor.taggers.protocol import Learner, Tagger
from bibletensor.taggers.stacked.learner import StackedSettings
from bibletensor.taggers.stacked.migration import migrate_format_1
from bibletensor.taggers.stacked.tagger import Stacked

_LEARNERS: dict[type[Tagger], type[Learner]] = {
    Stacked: StackedSettings,
    Tnt: TntSettings,
    Memm: GarretteSettings,
    Perceptron: PerceptronSettings,
    BayesianHmm: BayesianTaggerSettings,
    BrownClusters: BrownSettings,
    FeatureHmm: FeatureHmmSettings,
}
KINDS = {tagger.kind: tagger for tagger in _LEARNERS}
SETTINGS = {tagger.kind: learner for tagger, learner in _LEARNERS.items()}
DEFAULT_LEARNER = StackedSettings
FORMAT_1_MIGRATIONS = {Stacked.kind: migrate_format_1}  # The other taggers are stored as they were in model format 1.


def tagger_name(learner: Learner) -> str:
    """Return the name by which `tagger=` chooses a learner."""
    return next(name for name, kind in SETTINGS.items() if type(learner) is kind)
