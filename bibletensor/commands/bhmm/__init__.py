"""`bibletensor bhmm`: the tagger of Hasan and Ng (2009), from a few tagged sentences or a lexicon."""

from bibletensor.commands.bhmm.run import run_bhmm
from bibletensor.commands.bhmm.settings import BhmmSettings

__all__ = ["BhmmSettings", "run_bhmm"]
