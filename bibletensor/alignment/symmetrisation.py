"""One set of links from the two directions (Koehn, Och and Marcu 2003), as fast_align's `atools` makes it."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, TypeVar

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.alignment.links import NO_LINK, Alignment, Links
from bibletensor.corpus.text import Text, ragged_range
from bibletensor.errors import require_choice

Name = TypeVar("Name")

SURE_POSTERIORS = {"posterior": 0.4, "grow-posterior": 0.35}  # These modes keep the links of at least this probability.
GROWTH_STEPS = 2  # The mode `grow-posterior` reaches this many tokens past a sure link.
LINK_MODES = (
    "grow-posterior",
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
        return self.in_sentences(self.named(source, target, lambda *positions: positions), source)

    def named(self, source: Text, target: Text, name: Callable[[int, int], Name]) -> list[Name]:
        """Give each link what a function makes of its two positions. Equal links share one call."""
        source_positions = source.positions()[self.source]
        target_positions = target.positions()[self.target]
        width = int(target.lengths.max()) if len(self.target) else 1
        keys = source_positions * width + target_positions
        distinct, places = keys.int().unique(return_inverse=True)
        names = [name(*divmod(key, width)) for key in distinct.tolist()]
        return list(map(names.__getitem__, places.tolist()))

    def in_sentences(self, values: list[Name], source: Text) -> list[list[Name]]:
        """Cut a value for each link into a list for each sentence pair."""
        starts = torch.searchsorted(self.source, source.offsets)
        return [values[start:end] for start, end in pairwise(starts.tolist())]

    def probabilities(self, alignment: Alignment, source: Text, target: Text) -> Float[Tensor, "link"]:
        """Return each link's probability in the direction that chose it, or the greater if both did."""
        is_forward = partner_tokens(alignment.forward, target, source)[self.target] == self.source
        is_reverse = partner_tokens(alignment.reverse, source, target)[self.source] == self.target
        forward = alignment.forward.posteriors[self.target] * is_forward
        return forward.maximum(alignment.reverse.posteriors[self.source] * is_reverse)


def partner_tokens(links: Links, text: Text, other: Text) -> Int[Tensor, "token"]:
    """Give each token of `text` the index of its partner among the other text's tokens, or NO_LINK."""
    starts = other.offsets[:-1].repeat_interleave(text.lengths)
    return torch.where(links.positions == NO_LINK, NO_LINK, starts + links.positions)


def symmetrise(alignment: Alignment, source: Text, target: Text, mode: str) -> TokenPairs:
    """Choose among the links of both directions, in one of the LINK_MODES."""
    require_choice("links", mode, LINK_MODES)
    union = _union(
        source_partners=_candidates(alignment.reverse, source, target, mode),
        target_partners=_candidates(alignment.forward, target, source, mode),
    )
    if mode in ("grow-posterior", "posterior", "union"):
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


def _candidates(links: Links, text: Text, other: Text, mode: str) -> Int[Tensor, "token"]:
    """Give each token its partner, or NO_LINK if the mode finds the link too weak.

    Where one word is translated by several, as by `he will go`, they share its probability. So in the longer
    sentence of a pair, `grow-posterior` also keeps a weak link whose neighbour has kept a link to the same token.
    """
    partners = partner_tokens(links, text, other)
    if mode not in SURE_POSTERIORS:
        return partners
    is_kept = links.posteriors >= SURE_POSTERIORS[mode]
    if mode == "grow-posterior":
        is_in_longer = (text.lengths > other.lengths).repeat_interleave(text.lengths)
        is_like_next = (partners[:-1] == partners[1:]) & is_in_longer[1:]
        for _ in range(GROWTH_STEPS):
            is_joined = is_like_next & (is_kept[:-1] | is_kept[1:])
            is_kept[:-1] |= is_joined
            is_kept[1:] |= is_joined
    return partners.masked_fill_(~is_kept, NO_LINK)


def _union(source_partners: Int[Tensor, "source_token"], target_partners: Int[Tensor, "target_token"]) -> _Union:
    device = source_partners.device
    row_length = len(target_partners) + 2  # Spare columns keep the end of a row from touching the start of the next.
    forward_keys = target_partners * row_length + torch.arange(len(target_partners), device=device)
    reverse_keys = torch.arange(len(source_partners), device=device) * row_length + source_partners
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
        neighbours = self._neighbours(self._has_free_token().nonzero().squeeze(1))
        while True:
            size_before = int(self.is_chosen.sum())
            for links in self._turns(self._has_free_token()):
                touches_chosen = self.is_chosen.take(neighbours.index_select(0, links)).any(1)
                self._add(links, is_allowed=touches_chosen, needs_both_free=False)
            if int(self.is_chosen.sum()) == size_before:
                return

    def _has_free_token(self) -> Bool[Tensor, "link"]:
        return self.is_source_free.take(self.pairs.source) | self.is_target_free.take(self.pairs.target)

    def _neighbours(self, links: Int[Tensor, "candidate"]) -> Int[Tensor, "link neighbour"]:
        """List the links around each of these. A link stands in itself for a neighbour that it lacks."""
        keys = self.union.keys
        own_keys = keys.take(links)
        own_verses = self.verses.take(links)
        columns = []
        for row in (-1, 0, 1):
            # A row's keys are consecutive, so one search finds all three.
            leftmost = own_keys + (row * self.union.row_length - 1)
            first = (links - 1).clamp_(min=0) if row == 0 else torch.searchsorted(keys, leftmost)
            for step in (0, 1, 2):
                others = (first + step).clamp_(max=len(keys) - 1)
                is_near = (keys.take(others) - leftmost - 1).abs_() <= 1
                columns.append(torch.where(is_near & (self.verses.take(others) == own_verses), others, links))
        return keys.new_empty(len(keys), len(columns)).index_copy_(0, links, torch.stack(columns, 1))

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
        sources = self.pairs.source.take(links)
        targets = self.pairs.target.take(links)
        is_source_free = self.is_source_free.take(sources)
        is_target_free = self.is_target_free.take(targets)
        combine = torch.logical_and if needs_both_free else torch.logical_or
        is_added = combine(is_source_free, is_target_free) & is_allowed
        self.is_chosen.scatter_(0, links, is_added)  # No candidate was chosen before.
        self.is_source_free.scatter_(0, sources, is_source_free & ~is_added)
        self.is_target_free.scatter_(0, targets, is_target_free & ~is_added)
