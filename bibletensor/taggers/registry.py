"""Every tagger, by name."""

from bibletensor.taggers.bayesian.inference import BayesianHmm
from bibletensor.taggers.bayesian.projected import BayesianTaggerSettings
from bibletensor.taggers.classic.brown import BrownClusters, BrownSettings
from bibletensor.taggers.classic.feature_hmm import FeatureHmm, FeatureHmmSettings
from bibletensor.taggers.classic.garrette.memm import Memm
from bibletensor.taggers.classic.garrette.tagger import GarretteSettings
from bibletensor.taggers.classic.perceptron import Perceptron, PerceptronSettings
from bibletensor.taggers.classic.tnt import Tnt, TntSettings
from bibletensor.taggers.protocol import Tagger, TaggerSettings
from bibletensor.taggers.stacked.tagger import Stacked, StackedSettings

_TRAINED_BY: dict[type[Tagger], type[TaggerSettings]] = {
    Stacked: StackedSettings,
    Tnt: TntSettings,
    Memm: GarretteSettings,
    Perceptron: PerceptronSettings,
    BayesianHmm: BayesianTaggerSettings,
    BrownClusters: BrownSettings,
    FeatureHmm: FeatureHmmSettings,
}
KINDS = {tagger.kind: tagger for tagger in _TRAINED_BY}
SETTINGS = {tagger.kind: settings for tagger, settings in _TRAINED_BY.items()}


def tagger_name(settings: TaggerSettings) -> str:
    return next(name for name, kind in SETTINGS.items() if type(settings) is kind)
