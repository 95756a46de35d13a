"""Every tagger, by name."""

from bibletensor.taggers.protocol import Tagger, TaggerSettings
from bibletensor.taggers.tnt import Tnt, TntSettings

SETTINGS: dict[str, type[TaggerSettings]] = {"tnt": TntSettings}
KINDS: dict[str, type[Tagger]] = {tagger.kind: tagger for tagger in (Tnt,)}


def tagger_name(settings: TaggerSettings) -> str:
    return next(name for name, kind in SETTINGS.items() if type(settings) is kind)
