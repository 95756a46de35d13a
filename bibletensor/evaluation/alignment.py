"""Alignment error rate (Och and Ney 2003)."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from bibletensor.runtime.files import read_lines

Link = tuple[int, int]  # A source position and a target position.


class GoldLinks(NamedTuple):
    """The links that one sentence pair must have, and those that it may have."""

    sure: set[Link]
    possible: set[Link]  # These include the sure ones.


def read_gold_links(path: Path) -> list[GoldLinks]:
    """Read a line for each sentence pair, with `i-j` for a sure link and `i?j` for a possible one."""
    gold = []
    for _, line in read_lines(path):
        sure = _marked_links(line, "-")
        gold.append(GoldLinks(sure, possible=sure | _marked_links(line, "?")))
    return gold


def _marked_links(line: str, mark: str) -> set[Link]:
    positions = (link.split(mark) for link in line.split() if mark in link)
    return {(int(source), int(target)) for source, target in positions}


def alignment_error(found: Sequence[Collection[Link]], gold: Sequence[GoldLinks]) -> float:
    """Return the error rate in percent, over the first sentence pairs, as many as have gold links.

    For the found links A, the sure links S and the possible links P, it is 1 - (|A ∩ S| + |A ∩ P|) / (|A| + |S|).
    """
    right = 0
    total = 0
    for links, wanted in zip(map(set, found), gold, strict=False):
        right += len(links & wanted.sure) + len(links & wanted.possible)
        total += len(links) + len(wanted.sure)
    return 100 - 100 * right / total
