"""One set of links from the two directions (Koehn, Och and Marcu 2003), as fast_align's `atools` does it."""

from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.alignment.links import NO_LINK, Alignment, Links
from bibletensor.corpus.text import Text, offsets_of
from bibletensor.errors import require_choice

SURE_POSTERIOR = 0.4  # `posterior` is the union of the links that have at least this
LINK_MODES = (
    "posterior",
    "forward",
    "reverse",
    "intersect",
    "union",
    "grow-diag",
    "grow-diag-final",
    "grow-diag-final-and",
)


class TokenPairs(NamedTuple):
    """Links in row-major order: by source token, then target token."""

    source: Tensor  # [link] index into the source text's tokens
    target: Tensor  # [link]


def partner_tokens(links: Links, text: Text, other: Text) -> Tensor:
    """[token] each linked token's partner among the other text's tokens, else NO_LINK."""
    starts = other.offsets[:-1].repeat_interleave(text.lengths)
    return torch.where(links.positions == NO_LINK, NO_LINK, starts + links.positions)


def _turns(candidates: Tensor, verses: Tensor) -> tuple[Tensor, ...]:
    """Candidate links grouped as every verse's first, every verse's second, and so on."""
    sizes = verses[candidates].unique_consecutive(return_counts=True)[1]
    turn = torch.arange(len(candidates), device=verses.device) - offsets_of(sizes)[:-1].repeat_interleave(sizes)
    return candidates[turn.argsort(stable=True)].split(turn.bincount().tolist())


def symmetrise(alignment: Alignment, source: Text, target: Text, mode: str) -> TokenPairs:
    """Growing is sequential within a verse, so all verses take their k-th candidate at once."""
    require_choice("links", mode, LINK_MODES)
    device, width = source.device, len(target.tokens) + 2  # a spare column keeps rows from touching
    least = SURE_POSTERIOR * (mode == "posterior")
    by_target = partner_tokens(alignment.forward, target, source).masked_fill_(
        alignment.forward.posteriors < least, NO_LINK
    )
    by_source = partner_tokens(alignment.reverse, source, target).masked_fill_(
        alignment.reverse.posteriors < least, NO_LINK
    )
    forward = (by_target * width + torch.arange(len(by_target), device=device))[by_target != NO_LINK]
    reverse = (torch.arange(len(by_source), device=device) * width + by_source)[by_source != NO_LINK]
    keys = torch.cat([forward, reverse]).unique()
    pairs = TokenPairs(keys // width, keys % width)
    in_forward, in_reverse = by_target[pairs.target] == pairs.source, by_source[pairs.source] == pairs.target
    plain = {
        "forward": in_forward,
        "reverse": in_reverse,
        "union": (either := in_forward | in_reverse),
        "posterior": either,
    }
    chosen = plain.get(mode, in_forward & in_reverse)
    if mode.startswith("grow") and len(keys):
        verses = source.sentence_ids()[pairs.source]
        source_free = torch.ones_like(by_source, dtype=torch.bool).index_fill_(0, pairs.source[chosen], False)
        target_free = torch.ones_like(by_target, dtype=torch.bool).index_fill_(0, pairs.target[chosen], False)

        def add(links: Tensor, allowed: Tensor | bool, both_free: bool) -> None:
            rows, columns = pairs.source[links], pairs.target[links]
            free = source_free[rows] & target_free[columns] if both_free else source_free[rows] | target_free[columns]
            added = free & allowed
            chosen[links] |= added
            source_free[rows] &= ~added
            target_free[columns] &= ~added

        steps = torch.tensor([row * width + column for row in (-1, 0, 1) for column in (-1, 0, 1)], device=device)
        wanted = keys[:, None] + steps
        neighbours = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
        adjacent = (keys[neighbours] == wanted) & (verses[neighbours] == verses[:, None])
        while True:
            size = int(chosen.sum())
            for links in _turns((source_free[pairs.source] | target_free[pairs.target]).nonzero()[:, 0], verses):
                add(links, (chosen[neighbours[links]] & adjacent[links]).any(1), both_free=False)
            if int(chosen.sum()) == size:
                break
        for direction in (in_forward, in_reverse) if "final" in mode else ():
            for links in _turns((direction & ~chosen).nonzero()[:, 0], verses):
                add(links, True, both_free=mode.endswith("-and"))
    return TokenPairs(pairs.source[chosen], pairs.target[chosen])
