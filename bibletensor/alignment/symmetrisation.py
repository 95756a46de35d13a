"""One set of links from the two directions (Koehn, Och and Marcu 2003), as fast_align's `atools` makes it."""

from itertools import pairwise, product
from typing import NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from bibletensor.alignment.links import NO_LINK, Alignment, Links
from bibletensor.corpus.text import Text, offsets_of, ragged_range
from bibletensor.errors import require_choice

SURE_POSTERIOR = 0.4  # The mode `posterior` is the union of the links that have at least this probability.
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
    """Links as indices into the two texts' tokens, in order of the source token and then of the target token."""

    source: Int[Tensor, "link"]
    target: Int[Tensor, "link"]

    def by_sentence(self, source: Text, target: Text) -> list[list[tuple[int, int]]]:
        """List each sentence pair's links, as (source, target) positions that count from 0."""
        source_positions = source.positions()[self.source].tolist()
        target_positions = target.positions()[self.target].tolist()
        links = list(zip(source_positions, target_positions, strict=True))
        link_counts = source.sentence_ids()[self.source].bincount(minlength=source.sentence_count)
        return [links[start:end] for start, end in pairwise(offsets_of(link_counts).tolist())]


def partner_tokens(links: Links, text: Text, other: Text) -> Int[Tensor, "token"]:
    """Give each token of `text` the index of its partner among the other text's tokens, or NO_LINK."""
    starts = other.offsets[:-1].repeat_interleave(text.lengths)
    return torch.where(links.positions == NO_LINK, NO_LINK, starts + links.positions)


def symmetrise(alignment: Alignment, source: Text, target: Text, mode: str) -> TokenPairs:
    """Choose among the links of both directions, in one of the LINK_MODES."""
    require_choice("links", mode, LINK_MODES)
    union = _union(alignment, source, target, least_posterior=SURE_POSTERIOR if mode == "posterior" else 0)
    if mode in ("posterior", "union"):
        return union.pairs
    if mode == "forward":
        is_chosen = union.is_forward
    elif mode == "reverse":
        is_chosen = union.is_reverse
    elif mode == "intersect":
        is_chosen = union.is_forward & union.is_reverse
    else:
        growth = _Growth(union, source, target)
        growth.grow_diagonally()
        if mode != "grow-diag":
            growth.add_final(needs_both_free=mode == "grow-diag-final-and")
        is_chosen = growth.is_chosen
    return TokenPairs(union.pairs.source[is_chosen], union.pairs.target[is_chosen])


class _Union(NamedTuple):
    """The links that either direction has."""

    pairs: TokenPairs
    keys: Int[Tensor, "link"]  # These rise: source token * row_length + target token.
    row_length: int
    is_forward: Bool[Tensor, "link"]
    is_reverse: Bool[Tensor, "link"]


def _union(alignment: Alignment, source: Text, target: Text, least_posterior: float) -> _Union:
    def partners(links: Links, text: Text, other: Text) -> Int[Tensor, "token"]:
        return partner_tokens(links, text, other).masked_fill_(links.posteriors < least_posterior, NO_LINK)

    target_partners = partners(alignment.forward, target, source)
    source_partners = partners(alignment.reverse, source, target)
    row_length = len(target.tokens) + 2  # Spare columns keep the end of a row from touching the start of the next.
    forward_keys = target_partners * row_length + torch.arange(len(target.tokens), device=target.device)
    reverse_keys = torch.arange(len(source.tokens), device=source.device) * row_length + source_partners
    keys = torch.cat([forward_keys[target_partners != NO_LINK], reverse_keys[source_partners != NO_LINK]]).unique()
    pairs = TokenPairs(source=keys // row_length, target=keys % row_length)
    is_forward = target_partners[pairs.target] == pairs.source
    is_reverse = source_partners[pairs.source] == pairs.target
    return _Union(pairs, keys, row_length, is_forward, is_reverse)


class _Growth:
    """Grows the intersection towards the union. A token is free while no chosen link has it.

    Each choice depends on the earlier ones in its verse, so all verses take their k-th candidate at once.
    """

    def __init__(self, union: _Union, source: Text, target: Text) -> None:
        self.union = union
        self.pairs = union.pairs
        self.verses = source.sentence_ids()[self.pairs.source]
        self.is_chosen = union.is_forward & union.is_reverse
        self.is_source_free = torch.ones_like(source.tokens, dtype=torch.bool)
        self.is_target_free = torch.ones_like(target.tokens, dtype=torch.bool)
        self.is_source_free.index_fill_(0, self.pairs.source[self.is_chosen], False)
        self.is_target_free.index_fill_(0, self.pairs.target[self.is_chosen], False)

    def grow_diagonally(self) -> None:
        """Add each link that has a free token and touches a chosen link, by a side or a corner, until none does."""
        keys = self.union.keys
        steps = [row * self.union.row_length + column for row, column in product((-1, 0, 1), repeat=2)]
        wanted = keys[:, None] + keys.new_tensor(steps)
        neighbours = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
        is_neighbour = (keys[neighbours] == wanted) & (self.verses[neighbours] == self.verses[:, None])
        while True:
            size_before = int(self.is_chosen.sum())
            has_free_token = self.is_source_free[self.pairs.source] | self.is_target_free[self.pairs.target]
            for links in self._turns(has_free_token):
                touches_chosen = (self.is_chosen[neighbours[links]] & is_neighbour[links]).any(1)
                self._add(links, is_allowed=touches_chosen, needs_both_free=False)
            if int(self.is_chosen.sum()) == size_before:
                return

    def add_final(self, needs_both_free: bool) -> None:
        """Add the forward links and then the reverse links that still have one free token, or both."""
        for is_in_direction in (self.union.is_forward, self.union.is_reverse):
            for links in self._turns(is_in_direction & ~self.is_chosen):
                self._add(links, is_allowed=True, needs_both_free=needs_both_free)

    def _turns(self, is_candidate: Bool[Tensor, "link"]) -> tuple[Int[Tensor, "candidate"], ...]:
        """Group the candidates as every verse's first, every verse's second, and so on."""
        candidates = is_candidate.nonzero().squeeze(1)
        if len(candidates) == 0:
            return ()
        _, counts = self.verses[candidates].unique_consecutive(return_counts=True)
        turns = ragged_range(torch.zeros_like(counts), counts)
        return candidates[turns.argsort(stable=True)].split(turns.bincount().tolist())

    def _add(
        self, links: Int[Tensor, "candidate"], is_allowed: Bool[Tensor, "candidate"] | bool, needs_both_free: bool
    ) -> None:
        sources = self.pairs.source[links]
        targets = self.pairs.target[links]
        combine = torch.logical_and if needs_both_free else torch.logical_or
        is_added = combine(self.is_source_free[sources], self.is_target_free[targets]) & is_allowed
        self.is_chosen[links] |= is_added
        self.is_source_free[sources] &= ~is_added
        self.is_target_free[targets] &= ~is_added
