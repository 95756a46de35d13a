"""What one direction of IBM-2 learns besides the translation table: the null word's row, and the tension."""

from math import log

import torch
from jaxtyping import Float, Float64, Int
from torch import Tensor

from bibletensor.alignment.cells import Cells
from bibletensor.alignment.directions import Direction
from bibletensor.alignment.fixed_point import COUNT_UNIT, LOG_UNIT, fixed_point_log, to_fixed_point_
from bibletensor.alignment.ibm2.diagonal import DiagonalPrior
from bibletensor.alignment.ibm2.entries import count_units
from bibletensor.alignment.ibm2.expectation import SlotLinks, SlotParameters, SlotSums
from bibletensor.alignment.ibm2.translation import LEAST_PROBABILITY, inverse_denominators, numerators_
from bibletensor.alignment.links import NO_LINK, Links
from bibletensor.alignment.settings import Ibm2Settings
from bibletensor.corpus.text import run_sums


class DirectionModel:
    """One direction's null probabilities and tension, with the curves of its training."""

    tension: Float64[Tensor, "member"]
    null_probabilities: Float[Tensor, "word"]  # t(word | null)
    group_parameters: list[SlotParameters]
    verse_scores: Float[Tensor, "verse"]  # Decoding sets these to each verse's log likelihood per token.

    def __init__(self, cells: Cells, direction: Direction, settings: Ibm2Settings) -> None:
        emitted = cells.sides[direction.emitted]
        verse_members = cells.layout.members[cells.layout.columns]
        self._cells = cells
        self._settings = settings
        self._emitted = emitted
        self._prior = DiagonalPrior.of(cells.sides[direction.given].lengths, emitted.lengths, verse_members)
        token_cases = self._prior.token_cases.int()
        self._slot_cases = torch.zeros_like(emitted.words).scatter_(0, emitted.token_slots, token_cases)
        self._units = emitted.split(emitted.by_slot(count_units(emitted.lexicon.counts)))
        self._vocabulary_sizes = emitted.lexicon.offsets.diff() - 1

        self.log_likelihoods: list[Float[Tensor, "member"]] = []
        self.tensions: list[Float[Tensor, "member"]] = []
        self.has_first_tension = True
        self._is_uniform = True
        self._set_tension(torch.full_like(self._vocabulary_sizes, settings.tension, dtype=torch.float64))
        self._set_null_probabilities(torch.ones_like(emitted.lexicon.counts, dtype=torch.float32))

    def load(self, null_probabilities: Float[Tensor, "word"], tension: Float64[Tensor, "member"]) -> None:
        """Take parameters that were trained before."""
        self.has_first_tension = False
        self._is_uniform = False
        self._set_tension(tension)
        self._set_null_probabilities(null_probabilities)

    def estimate(self, sums: SlotSums) -> None:
        """The M-step. The tension is learned only from an E-step that measured distances."""
        self._record(sums.totals)
        null_counts = to_fixed_point_(self._null_weights / sums.totals)  # Padding counts exactly 1.
        if sums.distances is not None:
            self._estimate_tension(null_counts, sums.distances.div_(sums.totals))
        self._estimate_null_probabilities(null_counts)

    def links(self, found: SlotLinks) -> Links:
        """Link each emitted token to its best partner, unless the null link weighs as much."""
        totals, (positions, weights) = found
        log_weights = self._emitted.verse_sums(self._record(totals))
        self.verse_scores = log_weights / self._emitted.lengths / LOG_UNIT + log(1 - self._settings.null_probability)
        if self._is_uniform:
            self.verse_scores -= self._vocabulary_sizes.log()[self._cells.layout.members[self._cells.layout.columns]]
        is_null = weights <= self._null_weights
        return Links(
            positions=self._emitted.in_token_order(positions.masked_fill_(is_null, NO_LINK)).long(),
            posteriors=self._emitted.in_token_order(weights.div_(totals).masked_fill_(is_null, 0)),
        )

    def _estimate_tension(self, null_counts: Int[Tensor, "slot"], mean_distances: Float[Tensor, "slot"]) -> None:
        link_counts = int(COUNT_UNIT) - null_counts
        links = torch.zeros_like(self._prior.members).index_add_(0, self._slot_cases, link_counts)
        distance = self._emitted.member_sums(to_fixed_point_(mean_distances))
        self._set_tension(self._prior.step(self.tension, links, distance))
        self.has_first_tension = False

    def _estimate_null_probabilities(self, null_counts: Int[Tensor, "slot"]) -> None:
        """The null word's row is estimated as any other word's, and it meets the whole vocabulary."""
        lexicon = self._emitted.lexicon
        counts = self._emitted.word_sums(null_counts)
        scales = inverse_denominators(run_sums(counts, lexicon.offsets), self._vocabulary_sizes, self._settings)
        probabilities = numerators_(counts / COUNT_UNIT, self._settings).mul_(scales[lexicon.members])
        self._set_null_probabilities(probabilities.clamp_(LEAST_PROBABILITY, 1))
        self._is_uniform = False

    def _set_tension(self, tension: Float64[Tensor, "member"]) -> None:
        """The groups' parameters follow only when the null probabilities are set next."""
        self.tension = tension
        self._normalisers = self._prior.normalisers(tension).float().index_select(0, self._slot_cases)
        rates = (tension / -log(2)).float()
        # One value for a whole block multiplies faster than a row of them.
        layout = self._cells.layout
        is_single = self._cells.member_count == 1
        self._rates = [rates] * len(layout.groups) if is_single else layout.split_columns(rates[layout.members])

    def _set_null_probabilities(self, probabilities: Float[Tensor, "word"]) -> None:
        self.null_probabilities = probabilities
        odds = self._settings.null_probability / (1 - self._settings.null_probability)
        by_word = torch.where(self._emitted.lexicon.is_word, probabilities * odds, 1)
        self._null_weights = self._emitted.by_slot(by_word).mul_(self._normalisers)
        nulls = self._emitted.split(self._null_weights)
        self.group_parameters = list(map(SlotParameters, self._rates, nulls, self._units))

    def _record(self, totals: Float[Tensor, "slot"]) -> Int[Tensor, "slot"]:
        """Add a point to the curves. A token's likelihood is (1 - p0) total / Z, and this returns log(total / Z)."""
        log_weights = fixed_point_log(totals / self._normalisers)
        sums = self._emitted.member_sums(log_weights)
        mean = sums / self._emitted.token_offsets.diff() / LOG_UNIT + log(1 - self._settings.null_probability)
        if self._is_uniform:
            mean = mean - self._vocabulary_sizes.log()  # The first pass takes t as 1, and not as 1 / V.
        self.log_likelihoods.append(mean)
        self.tensions.append(self.tension.float())
        return log_weights
