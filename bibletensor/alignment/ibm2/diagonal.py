"""fast_align's diagonal prior (Dyer, Chahuneau and Smith 2013), in closed form.

Counting from 1, emitted token j of m picks given token i of n with the probability

    prior(i) = exp(-tension |i/n - j/m|) / Z(j, m, n)

The terms of Z are two geometric series, one on each side of the diagonal, so nothing here visits the cells.
"""

from dataclasses import dataclass
from typing import Self

import torch
from jaxtyping import Float64, Int
from torch import Tensor

from bibletensor.alignment.settings import LEAST_TENSION, MOST_TENSION
from bibletensor.corpus.text import offsets_of, ragged_range, run_sums
from bibletensor.runtime.keys import pack_key, unpack_key

STEP_SIZE = 20.0
TENSION_DECIMALS = 3  # Rounding keeps the last bits of a sum from reaching the next pass.


@dataclass(frozen=True)
class DiagonalPrior:
    """The two series of every case (j, m, n) that occurs in each member of a batch."""

    token_cases: Int[Tensor, "token"]
    members: Int[Tensor, "case"]  # These rise.
    offsets: Int[Tensor, "member+1"]  # Where each member's cases start.
    spacing: Float64[Tensor, "case"]  # From term to term, the distance grows by this, which is 1 / n.
    nearest: Float64[Tensor, "series case"]  # The distance |i/n - j/m| of the series' first term.
    term_counts: Float64[Tensor, "series case"]

    @classmethod
    def of(
        cls,
        given_lengths: Int[Tensor, "verse"],
        emitted_lengths: Int[Tensor, "verse"],
        verse_members: Int[Tensor, "verse"],
    ) -> Self:
        """List the cases of verses that have these lengths."""
        shapes, verse_shapes = pack_key(verse_members, given_lengths, emitted_lengths).unique(return_inverse=True)
        *_, case_counts = unpack_key(shapes, 3)
        members, n, m = unpack_key(shapes.repeat_interleave(case_counts), 3)
        j = ragged_range(torch.ones_like(case_counts), case_counts)
        place = j.double() / m
        before = (j * n // m).double()  # This many given tokens lie on or before the diagonal.
        return cls(
            token_cases=ragged_range(offsets_of(case_counts)[verse_shapes], emitted_lengths),
            members=members,
            offsets=offsets_of(members.bincount()),
            spacing=1 / n.double(),
            nearest=torch.stack([place - before / n, (before + 1) / n - place]),
            term_counts=torch.stack([before, n - before]),
        )

    def _series_sums(self, tension: Float64[Tensor, "case"]) -> Float64[Tensor, "series case"]:
        """A series of k terms that starts at a and has the ratio r sums to a (1 - r^k) / (1 - r)."""
        log_ratio = -tension * self.spacing
        first_terms = (-tension * self.nearest).exp()
        return first_terms * (1 - (log_ratio * self.term_counts).exp()) / (1 - log_ratio.exp())

    def normalisers(self, tension: Float64[Tensor, "member"]) -> Float64[Tensor, "case"]:
        """Return Z."""
        return self._series_sums(tension[self.members]).sum(0)

    def mean_distances(self, tension: Float64[Tensor, "member"]) -> Float64[Tensor, "case"]:
        """Return the mean of |i/n - j/m| under the prior, which is -d log Z / d tension.

        In a series of k terms with the ratio exp(-x), the mean number of steps from the first term is
        1 / (exp(x) - 1) - k / (exp(k x) - 1).
        """
        tension = tension[self.members]
        sums = self._series_sums(tension)
        decay = tension * self.spacing
        term_counts = self.term_counts.clamp(min=1)  # An empty series weighs 0, but must not divide by 0.
        mean_steps = 1 / (decay.exp() - 1) - term_counts / ((decay * term_counts).exp() - 1)
        return (sums * (self.nearest + mean_steps * self.spacing)).sum(0) / sums.sum(0)

    def step(
        self, tension: Float64[Tensor, "member"], links: Int[Tensor, "case"], distance: Int[Tensor, "member"]
    ) -> Float64[Tensor, "member"]:
        """Take one gradient step, given the expected count of links and their total distance, both in fixed point.

            gradient = (the distance that the prior expects of those links - their distance) / their count

        fast_align takes eight steps along a gradient that swaps the two lengths and counts null links.
        This gradient is exact. Following it to the maximum on every pass overshoots: the tension reaches
        11 to 14, and alignment error rises by up to 3 points.
        """
        expected = run_sums((links * self.mean_distances(tension)).long(), self.offsets)
        gradient = (expected - distance).double() / run_sums(links, self.offsets).clamp(min=1)
        return (tension + STEP_SIZE * gradient).clamp(LEAST_TENSION, MOST_TENSION).round(decimals=TENSION_DECIMALS)
