"""The accuracy to expect of a stacked tagger, from signals that need no gold tags in its language."""

from math import log
from typing import SupportsFloat

from bibletensor.taggers.stacked.evidence import Evidence, shares

# Least squares on the 12 universal tags: scripts/fit_estimate.py prints these, and docs/results.md has the error.
INTERCEPT = 0.0
WEIGHTS: dict[str, float] = {}


def signals(evidence: Evidence, voters: int) -> dict[str, float]:
    tokens, votes = evidence.counts[:, 0], evidence.votes.float()
    found: dict[str, SupportsFloat] = {
        "kinship": evidence.kinship.sqrt(),
        "linked": votes.sum(1) @ tokens / tokens.sum(),
        "agreed": shares(votes).amax(1) @ tokens / tokens.sum(),
        "novelty": (((tokens == 1).sum() + 1) / tokens.sum()).sqrt(),
        "size": tokens.sum().log(),
        "capitals": evidence.counts[:, 2].sum().gt(0),
        "voters": log(voters),
    }
    return {name: round(float(value), 4) for name, value in found.items()}


def estimate(found: dict[str, float]) -> float:
    """In percent."""
    return round(min(95.0, max(20.0, INTERCEPT + sum(weight * found[name] for name, weight in WEIGHTS.items()))), 1)
