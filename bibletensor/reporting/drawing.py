"""The geometry of the report's figures. The template turns it into SVG."""

import unicodedata
from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import isfinite
from typing import Any, NamedTuple

PLOT_WIDTH, PLOT_HEIGHT, MOST_POINTS = 200, 90, 100
LETTER_WIDTH, LEAST_WORD_WIDTH = 9, 46  # pixels


class Plot(NamedTuple):
    title: str
    lines: dict[str, str]  # SVG points, by name
    steps: tuple[int, int]
    values: tuple[float, float]


def plot(title: str, curves: Mapping[str, Sequence[tuple[int, float]]]) -> Plot | None:
    """None if there is no line to draw."""
    curves = {name: [point for point in points if isfinite(point[1])] for name, points in curves.items()}
    curves = {name: points for name, points in curves.items() if len(points) > 1}
    if not curves:
        return None
    steps, values = zip(*(point for points in curves.values() for point in points), strict=True)
    (first, last), (low, high) = (min(steps), max(steps)), (min(values), max(values))

    def place(step: int, value: float) -> str:
        height = (value - low) / (high - low) if high > low else 0.5
        return f"{PLOT_WIDTH * (step - first) / max(1, last - first):.1f},{PLOT_HEIGHT * (1 - height):.1f}"

    lines = {
        name: " ".join(place(*point) for point in [*points[:: 1 + len(points) // MOST_POINTS], points[-1]])
        for name, points in curves.items()
    }
    return Plot(title, lines, (first, last), (low, high))


def runs_leftwards(words: Sequence[str]) -> bool:
    kinds = [unicodedata.bidirectional(letter) for word in words for letter in word]
    return kinds.count("R") + kinds.count("AL") > kinds.count("L")


def _width(word: str) -> int:
    letters = sum(
        (unicodedata.category(letter) != "Mn") + (unicodedata.east_asian_width(letter) == "W") for letter in word
    )
    return max(LEAST_WORD_WIDTH, LETTER_WIDTH * letters + 12)


class Diagram(NamedTuple):
    width: int
    centres: list[list[float]]  # [row][word]


def diagram(rows: Sequence[Mapping[str, Any]]) -> Diagram:
    """Rows of words, each centred and in its own reading order."""
    widths = [list(map(_width, row["words"])) for row in rows]
    whole, centres = max(map(sum, widths)), []
    for row, own in zip(rows, widths, strict=True):
        places = [(whole - sum(own) - width) / 2 + end for width, end in zip(own, accumulate(own), strict=True)]
        centres.append([whole - place for place in places] if runs_leftwards(row["words"]) else places)
    return Diagram(whole, centres)
