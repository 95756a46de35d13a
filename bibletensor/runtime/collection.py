"""Python's garbage collector, which otherwise takes a third of the time of importing torch or reading a treebank."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

YOUNG_OBJECTS = 100_000  # The collector waits for this many new objects. Python's default is 700 or 2,000.


def collect_seldom() -> None:
    """Let the collector run seldom for the rest of a process that is bibletensor's own."""
    gc.set_threshold(YOUNG_OBJECTS)


def skip_last_collection() -> None:
    """Let Python end without searching all of torch for garbage. Triton would report what is left of it as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Do so for the enclosed code only, in a caller's process."""
    thresholds = gc.get_threshold()
    collect_seldom()
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
