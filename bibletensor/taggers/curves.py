"""Held-out curves: while a tagger learns, a run may score it on text that it does not learn from."""

from collections.abc import Callable
from dataclasses import dataclass

from bibletensor.taggers.protocol import Log, Tagger

HELD_OUT_CURVE = "held_out_accuracy"


@dataclass(frozen=True)
class ScoringLog:
    """A `Log` that can also score a tagger. The scores are only shown, and never bear on training."""

    log: Log
    accuracy: Callable[[Tagger], float]

    def __call__(self, name: str, value: float, step: int) -> None:
        """Add a point to a curve."""
        self.log(name, value, step)


def log_held_out(log: Log, tagger_so_far: Callable[[], Tagger], step: int) -> None:
    """Add a point to the held-out curve. The tagger is built only if the log has text to score it on."""
    if isinstance(log, ScoringLog):
        log(HELD_OUT_CURVE, log.accuracy(tagger_so_far()), step)


def prefixed(log: Log, prefix: str) -> Log:
    """Return a log that does all that this one does, under longer names."""
    if isinstance(log, ScoringLog):
        return ScoringLog(prefixed(log.log, prefix), log.accuracy)
    return lambda name, value, step: log(prefix + name, value, step)
