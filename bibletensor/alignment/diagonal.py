"""fast_align's diagonal prior (Dyer, Chahuneau and Smith 2013), in closed form.

Token j of m picks token i of n with probability exp(-tension * |i/n - j/m|) / Z(j, m, n), counting from 1.
The terms of Z are two geometric series, one on each side of the diagonal.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from bibletensor.corpus.text import offsets_of, ragged_range, run_sums

LEAST_TENSION, MOST_TENSION = 0.1, 14.0
STEP_SIZE = 20.0


@dataclass(frozen=True)
class DiagonalPrior:
    """The series of every distinct setting (j, m, n) in each member of a batch. Tensions are [member]."""

    token_settings: Tensor  # [token]
    members: Tensor  # [setting] rising
    offsets: Tensor  # [member + 1] of the settings
    spacing: Tensor  # [setting] 1 / n
    nearest: Tensor  # [side, setting] the distance of each series' first term
    terms: Tensor  # [side, setting]

    @classmethod
    def of(cls, given_lengths: Tensor, emitted_lengths: Tensor, verse_members: Tensor) -> Self:
        shapes, verse_shapes = (verse_members << 40 | given_lengths << 20 | emitted_lengths).unique(return_inverse=True)
        widths = shapes & (1 << 20) - 1
        keys = shapes.repeat_interleave(widths)
        members, given, emitted = keys >> 40, keys >> 20 & (1 << 20) - 1, keys & (1 << 20) - 1
        position = ragged_range(torch.ones_like(widths), widths)
        below, place = (position * given // emitted).double(), position.double() / emitted
        return cls(
            ragged_range(offsets_of(widths)[verse_shapes], emitted_lengths),
            members,
            offsets_of(members.bincount()),
            1 / given.double(),
            torch.stack([place - below / given, (below + 1) / given - place]),
            torch.stack([below, given - below]),
        )

    def _series(self, tension: Tensor) -> Tensor:
        decay = -tension * self.spacing
        return (-tension * self.nearest).exp() * (1 - (decay * self.terms).exp()) / (1 - decay.exp())

    def normalisers(self, tension: Tensor) -> Tensor:
        """[setting] Z."""
        return self._series(tension[self.members]).sum(0)

    def mean_distances(self, tension: Tensor) -> Tensor:
        """[setting] the expected |i/n - j/m|, which is -d log Z / d tension."""
        tension = tension[self.members]
        series, decay, terms = self._series(tension), tension * self.spacing, self.terms.clamp(min=1)
        steps = 1 / (decay.exp() - 1) - terms / ((decay * terms).exp() - 1)
        return (series * (self.nearest + steps * self.spacing)).sum(0) / series.sum(0)

    def step(self, tension: Tensor, linked_mass: Tensor, distance: Tensor) -> Tensor:
        """One gradient step, given links of `linked_mass` [setting] whose distances total `distance` [member].

        Both are integers, in one fixed point.

        fast_align takes eight steps along a gradient that swaps the two lengths and counts null links.
        This gradient is exact. Following it to the maximum on every pass overshoots: the tension reaches
        11 to 14, and alignment error rises by up to 3 points.
        """
        expected = run_sums((linked_mass * self.mean_distances(tension)).long(), self.offsets)
        gradient = (expected - distance).double() / run_sums(linked_mass, self.offsets).clamp(min=1)
        return (tension + STEP_SIZE * gradient).clamp(LEAST_TENSION, MOST_TENSION).round(decimals=3)
