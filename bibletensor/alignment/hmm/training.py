"""The passes of the HMM aligner over a batch: IBM-2 to find the words, the HMM to learn their order, then decoding."""

from collections.abc import Callable

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.cells import Cells
from bibletensor.alignment.directions import DIRECTIONS, LANGUAGES, WAYS, BothSides, BothWays
from bibletensor.alignment.fixed_point import COUNT_UNIT, LOG_UNIT, fixed_point_log, to_fixed_point_
from bibletensor.alignment.hmm import jumps
from bibletensor.alignment.hmm.expectation import SlotParameters, StepInputs, StepLinks, first_step, hmm_step, ibm2_step
from bibletensor.alignment.hmm.parameters import ExpectedCounts, HmmParameters, estimate_parameters, first_parameters
from bibletensor.alignment.hmm.scan import LEAST_NULL
from bibletensor.alignment.links import NO_LINK, Alignment, Links
from bibletensor.alignment.results import Blend, Fit, ParameterTables, PassWatcher, ignore_pass
from bibletensor.alignment.settings import HmmSettings
from bibletensor.corpus.text import run_sums

LEAST_POSTERIOR = 0.1  # A token whose best link is weaker has none.
# The first pass takes this share of the tension. Later passes count only best links, so with more of it they would
# keep to the diagonal even where the two languages order their words differently.
FIRST_TENSION_SHARE = 0.25
NO_COUNTING = 0  # As the unit of jumps, this spares decoding the work of counting them.


def train_hmm(cells: Cells, settings: HmmSettings, watch: PassWatcher = ignore_pass) -> Alignment:
    """Train a model for each member of the batch by EM, and align with it."""
    passes = _Passes(cells, settings, watch)
    return passes.decode(passes.fit(blend=None))


def fit_hmm(cells: Cells, settings: HmmSettings, watch: PassWatcher, blend: Blend | None) -> Fit:
    """Train a model on one bitext, and return what this text alone adds to it."""
    return Fit(_Passes(cells, settings, watch).fit(blend).to_tables(), cells.pair_words)


def decode_hmm(cells: Cells, settings: HmmSettings, tables: ParameterTables) -> Alignment:
    """Align with parameters that were trained before."""
    return _Passes(cells, settings, ignore_pass).decode(HmmParameters.from_tables(tables))


class _Passes:
    """Runs a pass over all groups of blocks, and keeps the curve of the log likelihood."""

    def __init__(self, cells: Cells, settings: HmmSettings, watch: PassWatcher) -> None:
        self.cells = cells
        self.settings = settings
        self.watch = watch
        shapes = cells.layout.shapes
        by_block = cells.layout.members.split([shape.verse for shape in shapes])
        self.tile_members = torch.cat([members[:: shape.tile] for members, shape in zip(by_block, shapes, strict=True)])
        self.log_likelihoods: list[Float[Tensor, "direction member"]] = []

    def fit(self, blend: Blend | None) -> HmmParameters:
        """Run every pass but the last, each with its M-step."""
        parameters = first_parameters(self.cells)
        expected = self.first_pass(parameters)
        later_passes = [self.ibm2_pass] * (self.settings.ibm2_iterations - 1)
        later_passes += [self.hmm_pass] * (self.settings.iterations - 1)
        for run_pass in later_passes:
            parameters = estimate_parameters(self.cells, expected, parameters)
            expected = run_pass(HmmParameters.from_tables(blend(parameters.to_tables())) if blend else parameters)
        return estimate_parameters(self.cells, expected, parameters)

    def first_pass(self, parameters: HmmParameters) -> ExpectedCounts:
        """Count how often, and how near the diagonal, each two words meet."""
        tables = self.cells.count_tables().unbind()
        tension = FIRST_TENSION_SHARE * self.settings.tension
        results = self._run(lambda inputs, shard: first_step(inputs, tension, tables[shard]), parameters)
        pair_counts, *other_shards = tables
        for shard_counts in other_shards:
            pair_counts += shard_counts
        return self._expected_counts(results, pair_counts)

    def ibm2_pass(self, parameters: HmmParameters) -> ExpectedCounts:
        """Run an E-step in which word order is IBM-2's diagonal prior."""
        results = self._run(lambda inputs, _: ibm2_step(inputs, self.settings.tension), parameters)
        return self._expected_counts(results, self._count_best_links(results))

    def hmm_pass(self, parameters: HmmParameters) -> ExpectedCounts:
        """Run an E-step in which word order is the HMM's jumps."""
        results = self._run(lambda inputs, _: hmm_step(inputs, jumps.JUMP_UNIT), parameters)
        return self._expected_counts(results, self._count_best_links(results))

    def decode(self, parameters: HmmParameters) -> Alignment:
        """Link each token to its best partner under the HMM."""
        results = self._run(lambda inputs, _: hmm_step(inputs, NO_COUNTING), parameters)
        forward, reverse = (self._links(results, direction.emitted) for direction in DIRECTIONS)
        curves = torch.stack(self.log_likelihoods, 1)
        scores = torch.stack([self._verse_scores(results, parameters, way) for way in WAYS])
        return Alignment(forward, reverse, curves, torch.full_like(curves, self.settings.tension), scores)

    def _run(self, step: Callable[[StepInputs, int], StepLinks], parameters: HmmParameters) -> StepLinks:
        """Call a step with each group and the shard that took it, and add a point to the curves."""
        sides = list(map(BothSides, *(self._slot_parameters(parameters, language) for language in LANGUAGES)))

        @torch.inference_mode()  # The scan's operations are so small that this saves a tenth of their time.
        def run_group(number: int, shard: int) -> StepLinks:
            return step(StepInputs(self.cells.groups[number], parameters.counts, sides[number]), shard)

        results = self.cells.map_groups(run_group)
        self.log_likelihoods.append(torch.stack([self._log_likelihood(results, parameters, way) for way in WAYS]))
        self.watch(self.log_likelihoods[-1])
        return results

    def _nulls(self, parameters: HmmParameters, language: int) -> Float[Tensor, "word"]:
        """Return p0 t(word | null), which is 1 for padding."""
        nulls = (parameters.nulls[language] * self.settings.null_probability).clamp_(min=LEAST_NULL)
        return torch.where(self.cells.sides[language].lexicon.is_word, nulls, 1)

    def _slot_parameters(self, parameters: HmmParameters, language: int) -> list[SlotParameters]:
        """Lay one language's parameters out on every group."""
        side = self.cells.sides[language]
        is_word = side.lexicon.is_word
        scales = torch.where(is_word, (1 - self.settings.null_probability) / parameters.totals[language], 0)
        inverse_nulls = is_word / self._nulls(parameters, language)
        weights = parameters.jumps[language][self.tile_members]  # A direction has the number of its given language.
        by_slot = map(side.split, (side.places, side.by_slot(scales), side.by_slot(inverse_nulls)))
        return list(map(SlotParameters, *by_slot, self.cells.layout.split(weights, lambda shape: shape.tile_count)))

    def _log_likelihood(self, results: StepLinks, parameters: HmmParameters, way: int) -> Float[Tensor, "member"]:
        """Return one direction's log likelihood for each emitted token."""
        emitted = DIRECTIONS[way].emitted
        side = self.cells.sides[emitted]
        log_nulls = fixed_point_log(self._nulls(parameters, emitted)) * side.lexicon.counts
        sums = run_sums(log_nulls, side.lexicon.offsets)
        sums.index_add_(0, self.cells.layout.members, _log_odds(results, way))
        return sums / side.token_offsets.diff() / LOG_UNIT

    def _verse_scores(self, results: StepLinks, parameters: HmmParameters, way: int) -> Float[Tensor, "verse"]:
        """Return the same for each verse."""
        emitted = DIRECTIONS[way].emitted
        side = self.cells.sides[emitted]
        log_nulls = side.verse_sums(side.by_slot(fixed_point_log(self._nulls(parameters, emitted))))
        return (log_nulls + _log_odds(results, way)[self.cells.layout.columns]) / side.lengths / LOG_UNIT

    def _count_best_links(self, results: StepLinks) -> Int[Tensor, "pair"]:
        assert results.best
        counts = self.tile_members.new_zeros(self.cells.pair_count)
        for best in results.best:
            counts.scatter_add_(0, best.pairs.long(), to_fixed_point_(best.weights / 2))
        return counts

    def _expected_counts(self, results: StepLinks, pair_counts: Int[Tensor, "pair"]) -> ExpectedCounts:
        linked = []
        unlinked = []
        for side, links in zip(self.cells.sides, results.linked, strict=True):
            by_slot = to_fixed_point_(links.clone())
            linked.append(side.word_sums(by_slot))
            unlinked.append(side.word_sums(by_slot.neg_().add_(int(COUNT_UNIT)).clamp_(min=0)))
        jump_counts = BothWays(*map(self._member_sums, results.jumps)) if results.jumps else None
        return ExpectedCounts(pair_counts, BothSides(*linked), BothSides(*unlinked), jump_counts)

    def _member_sums(self, by_tile: Int[Tensor, "tile jump"]) -> Int[Tensor, "member jump"]:
        return by_tile.new_zeros(self.cells.member_count, by_tile.shape[1]).index_add_(0, self.tile_members, by_tile)

    def _links(self, results: StepLinks, language: int) -> Links:
        """Keep the best partners that are likely enough, in the order of the language's tokens."""
        assert results.best
        side = self.cells.sides[language]
        positions = side.in_token_order(results.best[language].positions)
        posteriors = side.in_token_order(results.best[language].weights)
        is_weak = posteriors < LEAST_POSTERIOR
        return Links(positions.masked_fill_(is_weak, NO_LINK).long(), posteriors.masked_fill_(is_weak, 0))


def _log_odds(results: StepLinks, way: int) -> Int[Tensor, "column"]:
    return (results.log_odds[way] * LOG_UNIT).long()
