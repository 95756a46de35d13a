"""Every tagger, by name."""

from bibletensor.taggers.bayesian.inference import BayesianHmm
from bibletensor.taggers.bayesian.projected import BayesianTaggerSettings
from bibletensor.taggers.protocol import Tagger, TaggerSettings
from bibletensor.taggers.tnt import Tnt, TntSettings

SETTINGS: dict[str, type[TaggerSettings]] = {"tnt": TntSettings, "bhmm": BayesianTaggerSettings}
KINDS: dict[str, type[Tagger]] = {tagger.kind: tagger for tagger in (Tnt, BayesianHmm)}


def tagger_name(settings: TaggerSettings) -> str:
    return next(name for name, kind in SETTINGS.items() if type(settings) is kind)
