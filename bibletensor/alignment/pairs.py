"""The links of two Bibles, as they are stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from bibletensor.alignment.aligner import Bitext, align_together, stem_count
from bibletensor.alignment.links import Links
from bibletensor.alignment.settings import AlignerSettings
from bibletensor.corpus.bible import Bible

FULL_WEIGHT = 255
ESCAPE = 255
LINK_BYTES = 2


@dataclass(frozen=True)
class PackedLinks:
    """Two bytes a token. Fresh and cached runs both read these, so they agree."""

    positions: Tensor  # [token] uint8 position + 1, 0 for no link, or ESCAPE
    far_positions: Tensor  # [escaped token] int16
    weights: Tensor  # [token] uint8 posterior, out of FULL_WEIGHT; 0 only for no link

    @classmethod
    def pack(cls, links: Links) -> Self:
        shifted = links.positions.short() + 1
        weights = (links.posteriors * FULL_WEIGHT).ceil_().clamp_(1, FULL_WEIGHT).mul_(shifted.sign())
        return cls(shifted.clamp(max=ESCAPE).byte(), shifted[shifted >= ESCAPE], weights.byte())

    def places(self) -> Tensor:
        """[token] the partner's place in its verse, or NO_LINK."""
        shifted = self.positions.short()
        if len(self.far_positions):
            shifted.masked_scatter_(self.positions == ESCAPE, self.far_positions)
        return shifted.sub_(1)


@dataclass(frozen=True)
class PairAlignment:
    """Two Bibles' links, for the tokens of the verses that both have."""

    first: PackedLinks  # of the first Bible's tokens
    second: PackedLinks
    log_likelihood: Tensor  # [direction, pass]
    tension: Tensor  # [direction, pass]

    def swapped(self) -> "PairAlignment":
        return PairAlignment(self.second, self.first, self.log_likelihood.flip(0), self.tension.flip(0))


def align_bibles(pairs: Sequence[tuple[Bible, Bible]], settings: AlignerSettings) -> list[PairAlignment]:
    """Align the lower-cased verses that both of a pair have."""

    def bitext(first: Bible, second: Bible) -> Bitext:
        source, target = (passages.text for passages in first.shared_passages(second))
        usable = torch.maximum(source.lengths, target.lengths) <= settings.longest_verse
        beginnings = [bible.beginnings if stem_count(settings) else None for bible in (first, second)]
        return Bitext(source, target, usable, beginnings)

    return [
        PairAlignment(PackedLinks.pack(reverse), PackedLinks.pack(forward), log_likelihood, tension)
        for forward, reverse, log_likelihood, tension in align_together([bitext(*pair) for pair in pairs], settings)
    ]
