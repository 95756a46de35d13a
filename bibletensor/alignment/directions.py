"""Names for a bitext's two languages, and for the two directions in which it is aligned."""

from typing import Generic, NamedTuple, TypeVar

Value = TypeVar("Value")

# A language's number is both its axis in a block of cells and its index in `BothSides`.
SOURCE = 0
TARGET = 1
LANGUAGES = (SOURCE, TARGET)


class BothSides(NamedTuple, Generic[Value]):
    """Something that each of the two languages has."""

    source: Value
    target: Value


class BothWays(NamedTuple, Generic[Value]):
    """Something that each of the two directions has."""

    forward: Value
    reverse: Value


class Direction(NamedTuple):
    """Each token of the emitted language picks one token of the given language."""

    given: int
    emitted: int


FORWARD = Direction(given=SOURCE, emitted=TARGET)
REVERSE = Direction(given=TARGET, emitted=SOURCE)
DIRECTIONS = BothWays(FORWARD, REVERSE)
WAYS = range(len(DIRECTIONS))  # A direction's number is its index in `BothWays`.
