"""The accuracy to expect of a stacked tagger, from signals that need no gold tags in its language."""

import json
from pathlib import Path
from typing import NamedTuple

from jaxtyping import Float
from torch import Tensor

from bibletensor.corpus.tagsets import TAGSETS
from bibletensor.features.tables import FeatureTables

# scripts/fit_estimate.py writes this regression for each tagset, and docs/results.md has its error.
FIT = Path(__file__).parent / "weights" / "estimate.json"
SIGNALS = ("confidence", "root_similarity")
ENCODER_SIGNAL = "encoder_agreement"  # Only a tagger with an encoder has this signal, and it has a fit of its own.
MOST_SIMILARITY = 0.2  # The fit has seen little above this.
LOWEST = 20.0
HIGHEST = 97.0


class Estimate(NamedTuple):
    """An accuracy in percent, with a range that holds the true one for most languages."""

    middle: float
    low: float
    high: float


def measure_signals(tables: FeatureTables, probabilities: Float[Tensor, "token tag"]) -> dict[str, float]:
    """Return the signals, from the network's probabilities for a sample of the Bible."""
    confidence = float(probabilities.amax(1).mean())
    root_similarity = min(MOST_SIMILARITY, float(tables.similarity)) ** 0.5
    return {name: round(value, 4) for name, value in zip(SIGNALS, (confidence, root_similarity), strict=True)}


def estimate(signals: dict[str, float], tagset: tuple[str, ...]) -> Estimate:
    """Return the accuracy to expect on modern text, in the tagset that the tagger writes."""
    fits = json.loads(FIT.read_bytes())["with_encoder" if ENCODER_SIGNAL in signals else "without_encoder"]
    fit = next(fit for name, fit in fits.items() if TAGSETS[name] == tagset)
    middle = fit["intercept"] + sum(weight * signals[name] for name, weight in fit["weights"].items())
    middle = min(HIGHEST - fit["margin"] / 2, max(LOWEST, middle))
    return Estimate(round(middle, 1), round(middle - fit["margin"], 1), round(min(HIGHEST, middle + fit["margin"]), 1))
