"""Alignment error rate (Och and Ney 2003)."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from bibletensor.errors import UserError
from bibletensor.runtime.files import error_at, read_lines

Link = tuple[int, int]  # A source position and a target position.

_GOLD_LINK = re.compile(r"(?P<source>[0-9]{1,9})(?P<mark>[-?p])(?P<target>[0-9]{1,9})")


class GoldLinks(NamedTuple):
    """The links that one sentence pair must have, and those that it may have."""

    sure: set[Link]
    possible: set[Link]  # These include the sure ones.


def read_gold_links(path: Path) -> list[GoldLinks]:
    """Read a line for each sentence pair, with `i-j` for a sure link and `i?j` or `ipj` for a possible one."""
    gold = []
    for number, line in read_lines(path):
        links = GoldLinks(set(), set())
        for written in line.split():
            match = _GOLD_LINK.fullmatch(written)
            if match is None:
                raise error_at(
                    path, number, f"'{written}' is no link. Write a sure one as 0-1 and a possible one as 0?1."
                )
            link = (int(match["source"]), int(match["target"]))
            links.possible.add(link)
            if match["mark"] == "-":
                links.sure.add(link)
        gold.append(links)
    return gold


def alignment_error(found: Sequence[Collection[Link]], gold: Sequence[GoldLinks]) -> float:
    """Return the error rate in percent, over the first sentence pairs, as many as have gold links.

    For the found links A, the sure links S and the possible links P, it is 1 - (|A ∩ S| + |A ∩ P|) / (|A| + |S|).
    """
    right = 0
    total = 0
    for links, wanted in zip(map(set, found), gold, strict=False):
        right += len(links & wanted.sure) + len(links & wanted.possible)
        total += len(links) + len(wanted.sure)
    return 100 - 100 * right / total if total else 0


def describe_error(found: Sequence[Collection[Link]], gold: Sequence[GoldLinks], path: Path) -> str:
    """Give the error rate against the gold links of this file, with the precision and the recall."""
    if not any(links.sure for links in gold):
        raise UserError(f"{path} has no sure link. Give a line of links such as 0-0 1-2 for each of the first lines.")
    if any(links.possible for links in gold[len(found) :]):
        raise UserError(f"{path} has more lines than the bitext's {len(found):,}. Give the gold links of this text.")
    both = list(zip(map(set, found), gold, strict=False))
    precision = sum(len(links & wanted.possible) for links, wanted in both) / max(1, sum(map(len, found)))
    recall = sum(len(links & wanted.sure) for links, wanted in both) / sum(len(wanted.sure) for wanted in gold)
    error = alignment_error(found, gold)
    return f"Alignment error rate {error:.1f}%, precision {precision:.1%}, recall {recall:.1%}, on {len(both):,} lines"
