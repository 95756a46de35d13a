"""The accuracy to expect of a stacked tagger, from signals that need no gold tags in its language."""

from math import log

import torch

from bibletensor.corpus.tagsets import UD, UNIVERSAL, to_universal
from bibletensor.corpus.text import Text
from bibletensor.taggers.stacked.tagger import Stacked

# scripts/fit_estimate.py prints these, and docs/results.md has their error.
INTERCEPT = -51.77
WEIGHTS = {"confidence": 186.9, "root_kinship": -57.4, "log_kinship": 7.14}
MOST_KINSHIP = 0.2  # the fit has seen little above this
SAMPLE_TOKENS = 10_000


def signals(tagger: Stacked, bible: Text) -> dict[str, float]:
    """The mean confidence on the Bible, in the 12 universal tags, and the kinship of the nearest source."""
    shares = tagger.probabilities(bible.select(bible.within(bible.scattered(), SAMPLE_TOKENS)).compact())
    if tagger.tagset == UD:
        groups = to_universal(torch.arange(len(UD), device=shares.device))
        shares = shares @ torch.nn.functional.one_hot(groups, len(UNIVERSAL)).float()
    kinship = min(MOST_KINSHIP, float(tagger.evidence.kinship))
    found = float(shares.amax(1).mean()), kinship**0.5, log(kinship + 0.003)
    return {name: round(value, 4) for name, value in zip(WEIGHTS, found, strict=True)}


def estimate(found: dict[str, float]) -> float:
    """In percent, on the 12 universal tags."""
    return round(min(95.0, max(20.0, INTERCEPT + sum(weight * found[name] for name, weight in WEIGHTS.items()))), 1)
