"""The links of two Bibles, packed as they are stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from jaxtyping import Float, Int16, UInt8
from torch import Tensor

from bibletensor.alignment.aligner import Bitext, align_together
from bibletensor.alignment.links import Links
from bibletensor.alignment.results import PassWatcher, ignore_pass
from bibletensor.alignment.settings import AlignerSettings, stem_count
from bibletensor.corpus.bible import Bible, Passages, shared_passages
from bibletensor.corpus.text import offsets_of, run_sums

FULL_WEIGHT = 255  # A posterior of 1 is packed as this.
ESCAPE = 255  # This stands for a position too far into its verse to fit a byte.
LINK_BYTES = 2


@dataclass(frozen=True)
class PackedLinks:
    """Links in two bytes a token. Fresh runs read these as cached runs do, so the two agree."""

    positions: UInt8[Tensor, "token"]  # The partner's position counted from 1, or 0 for no link, or ESCAPE.
    far_positions: Int16[Tensor, "escaped"]  # What each ESCAPE stands for.
    weights: UInt8[Tensor, "token"]  # The posterior out of FULL_WEIGHT. It is 0 only for no link.

    @classmethod
    def pack(cls, links: Links) -> Self:
        """Pack links, rounding their posteriors up."""
        positions = links.positions.short() + 1
        weights = (links.posteriors * FULL_WEIGHT).ceil_().clamp_(1, FULL_WEIGHT).masked_fill_(positions == 0, 0)
        return cls(positions.clamp(max=ESCAPE).byte(), positions[positions >= ESCAPE], weights.byte())

    @classmethod
    def pack_together(cls, parts: Sequence[Links]) -> list[Self]:
        """Pack several texts' links with the operations that one takes."""
        if not parts:
            return []
        sizes = [len(links.positions) for links in parts]
        whole = cls.pack(Links(*map(torch.cat, zip(*parts, strict=True))))
        far_sizes = [0] * len(parts)
        if len(whole.far_positions):
            ends = offsets_of(torch.tensor(sizes, device=whole.positions.device))
            far_sizes = run_sums(whole.positions == ESCAPE, ends).tolist()
        pieces = (whole.positions.split(sizes), whole.far_positions.split(far_sizes), whole.weights.split(sizes))
        return list(map(cls, *pieces))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put several texts' links one after another."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            torch.cat([part.positions for part in parts]),
            torch.cat([part.far_positions for part in parts]),
            torch.cat([part.weights for part in parts]),
        )

    def places(self) -> Int16[Tensor, "token"]:
        """Return each partner's place in its verse, counted from 0, or NO_LINK."""
        positions = self.positions.short()
        if len(self.far_positions):
            positions.masked_scatter_(self.positions == ESCAPE, self.far_positions)
        return positions.sub_(1)


@dataclass(frozen=True)
class PairAlignment:
    """Two Bibles' links, for the tokens of the verses that both have."""

    first: PackedLinks  # Of the first Bible's tokens.
    second: PackedLinks
    log_likelihood: Float[Tensor, "direction iteration"]
    tension: Float[Tensor, "direction iteration"]

    def swapped(self) -> "PairAlignment":
        """Return the same alignment with the second Bible first."""
        return PairAlignment(self.second, self.first, self.log_likelihood.flip(0), self.tension.flip(0))


def on_host(pairs: Sequence[PairAlignment]) -> list[PairAlignment]:
    """Copy alignments to the host, with one read for each kind of tensor and not one for each tensor."""
    sides = [side for pair in pairs for side in (pair.first, pair.second)]
    links = map(
        PackedLinks,
        _host_copies([side.positions for side in sides]),
        _host_copies([side.far_positions for side in sides]),
        _host_copies([side.weights for side in sides]),
    )
    curves = iter(_host_copies([curve for pair in pairs for curve in (pair.log_likelihood, pair.tension)], axis=1))
    return [PairAlignment(next(links), next(links), next(curves), next(curves)) for _ in pairs]


def _host_copies(tensors: list[Tensor], axis: int = 0) -> Sequence[Tensor]:
    if not tensors:
        return []
    return torch.cat(tensors, axis).cpu().split([values.shape[axis] for values in tensors], axis)


def align_bibles(
    pairs: Sequence[tuple[Bible, Bible]], settings: AlignerSettings, watch: PassWatcher = ignore_pass
) -> list[PairAlignment]:
    """Align, in lower case and as one batch, the verses that both Bibles of each pair have."""
    bitexts = [_bitext(*pair, *shared, settings) for pair, shared in zip(pairs, shared_passages(pairs), strict=True)]
    alignments = align_together(bitexts, settings, watch)
    firsts = PackedLinks.pack_together([alignment.reverse for alignment in alignments])
    seconds = PackedLinks.pack_together([alignment.forward for alignment in alignments])
    return [
        PairAlignment(first, second, alignment.log_likelihood, alignment.tension)
        for first, second, alignment in zip(firsts, seconds, alignments, strict=True)
    ]


def _bitext(first: Bible, second: Bible, source: Passages, target: Passages, settings: AlignerSettings) -> Bitext:
    bitext = Bitext(source.text, target.text, settings.longest_verse)
    if stem_count(settings) == 0:
        return bitext
    return bitext._replace(source_beginnings=first.beginnings, target_beginnings=second.beginnings)
