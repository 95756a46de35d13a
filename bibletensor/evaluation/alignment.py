"""Alignment error rate (Och and Ney 2003)."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bibletensor.runtime.files import read_lines

Link = tuple[int, int]


class GoldLinks(NamedTuple):
    sure: set[Link]
    possible: set[Link]  # the sure ones too


def read_gold_links(path: Path) -> list[GoldLinks]:
    """A line per sentence pair, with `i-j` for a sure link and `i?j` for a possible one."""

    def links(line: str) -> set[Link]:
        return {
            (int(source), int(target))
            for source, dash, target in (link.partition("-") for link in line.split())
            if dash
        }

    return [GoldLinks(links(line), links(line.replace("?", "-"))) for _, line in read_lines(path)]


def alignment_error(found: Sequence[Sequence[Link]], gold: Sequence[GoldLinks]) -> float:
    """1 - (|A ∩ S| + |A ∩ P|) / (|A| + |S|) in percent, over the first sentence pairs."""
    pairs = list(zip(map(set, found), gold, strict=False))
    right = sum(len(links & sure) + len(links & possible) for links, (sure, possible) in pairs)
    return 100 - 100 * right / sum(len(links) + len(sure) for links, (sure, _) in pairs)
