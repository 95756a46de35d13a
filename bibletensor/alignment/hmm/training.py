"""The passes of the HMM aligner over a batch: IBM-2 to find the words, the HMM to learn their order, then decoding."""

from collections.abc import Callable, Sequence

import torch
from jaxtyping import Float, Int, Shaped
from torch import Tensor

from bibletensor.alignment.argmax import BestPartners
from bibletensor.alignment.cells import Cells
from bibletensor.alignment.directions import DIRECTIONS, BothSides, BothWays, Direction
from bibletensor.alignment.hmm.expectation import (
    Block,
    BlockCounts,
    BlockParameters,
    count_hmm_block,
    count_ibm2_block,
    decode_block,
)
from bibletensor.alignment.hmm.parameters import ExpectedCounts, HmmParameters, estimate_parameters, first_parameters
from bibletensor.alignment.links import NO_LINK, Alignment, Links
from bibletensor.alignment.results import Training
from bibletensor.alignment.settings import HmmSettings
from bibletensor.alignment.sides import Side, join_slots

LEAST_POSTERIOR = 0.1  # A token whose best link is weaker has none.


def train_hmm(cells: Cells, settings: HmmSettings) -> Training:
    """Train a model for each member of the batch by EM, and align with it."""
    passes = _Passes(cells, settings)
    count_tables = cells.count_tables()
    parameters = first_parameters(cells)
    for _ in range(settings.ibm2_iterations):
        parameters = estimate_parameters(cells, passes.ibm2_pass(parameters, count_tables), parameters)
    for _ in range(settings.iterations - 1):
        parameters = estimate_parameters(cells, passes.hmm_pass(parameters, count_tables), parameters)
    return Training(passes.decode(parameters), parameters, cells.pair_words)


def decode_hmm(cells: Cells, settings: HmmSettings, parameters: HmmParameters) -> Alignment:
    """Align with parameters that were trained before."""
    return _Passes(cells, settings).decode(parameters)


class _Passes:
    """Runs a pass over all blocks, joins their results, and keeps the curve of the log likelihood."""

    def __init__(self, cells: Cells, settings: HmmSettings) -> None:
        self.cells = cells
        self.settings = settings
        self.pairs = self._in_tiles(cells.blocks)
        self.places = BothSides(*(self._in_tiles(side.split(side.places)) for side in cells.sides))
        self.masks = BothSides(*(self._on_slots(side, side.lexicon.is_word.float()) for side in cells.sides))
        column_members = cells.layout.members.split([shape.verse for shape in cells.layout.shapes])
        self.tile_members = torch.cat([tiles[:, 0] for tiles in self._in_tiles(column_members)])
        self.log_likelihoods: list[Float[Tensor, "direction member"]] = []

    def ibm2_pass(self, parameters: HmmParameters, count_tables: Int[Tensor, "shard pair"]) -> ExpectedCounts:
        """Run an E-step in which word order is IBM-2's diagonal prior."""

        def count_block(block: Block, pair_counts: Int[Tensor, "pair"]) -> BlockCounts:
            return count_ibm2_block(block, self.settings.tension, pair_counts)

        return self._count(count_block, parameters, count_tables)

    def hmm_pass(self, parameters: HmmParameters, count_tables: Int[Tensor, "shard pair"]) -> ExpectedCounts:
        """Run an E-step in which word order is the HMM's jumps."""
        return self._count(count_hmm_block, parameters, count_tables)

    def decode(self, parameters: HmmParameters) -> Alignment:
        """Link each token to its best partner under the HMM."""
        blocks = self._blocks(parameters)
        results = self.cells.map_blocks(lambda number, _: decode_block(blocks[number]))
        self._record([result.log_likelihood for result in results])
        curves = torch.stack(self.log_likelihoods, 1)
        return Alignment(
            forward=_links(self.cells.sides.target, [result.best.target for result in results]),
            reverse=_links(self.cells.sides.source, [result.best.source for result in results]),
            log_likelihood=curves,
            tension=torch.full_like(curves, self.settings.tension),
        )

    def _count(
        self,
        count_block: Callable[[Block, Int[Tensor, "pair"]], BlockCounts],
        parameters: HmmParameters,
        count_tables: Int[Tensor, "shard pair"],
    ) -> ExpectedCounts:
        blocks = self._blocks(parameters)
        tables = count_tables.zero_().unbind()
        results = self.cells.map_blocks(lambda number, shard: count_block(blocks[number], tables[shard]))
        self._record([result.log_likelihood for result in results])
        pair_counts, *other_shards = tables
        for shard_counts in other_shards:
            pair_counts += shard_counts
        linked = BothSides(
            source=join_slots(result.linked.source for result in results),
            target=join_slots(result.linked.target for result in results),
        )
        jumps = [result.jumps for result in results if result.jumps is not None]
        return ExpectedCounts(pair_counts, linked, self._member_sums(jumps) if jumps else None)

    def _record(self, by_block: Sequence[BothWays[Float[Tensor, "tile"]]]) -> None:
        """Add a point to the curves: each direction's log likelihood per emitted token."""
        token_counts = [self.cells.sides[direction.emitted].token_offsets.diff() for direction in DIRECTIONS]
        self.log_likelihoods.append(torch.stack(self._member_sums(by_block)) / torch.stack(token_counts))

    def _member_sums(
        self, by_block: Sequence[BothWays[Shaped[Tensor, "tile *value"]]]
    ) -> BothWays[Shaped[Tensor, "member *value"]]:
        def member_sums(pieces: list[Tensor]) -> Tensor:
            by_tile = torch.cat(pieces)
            sums = by_tile.new_zeros(self.cells.member_count, *by_tile.shape[1:])
            return sums.index_add_(0, self.tile_members, by_tile)

        return BothWays(
            forward=member_sums([values.forward for values in by_block]),
            reverse=member_sums([values.reverse for values in by_block]),
        )

    def _blocks(self, parameters: HmmParameters) -> list[Block]:
        """Lay the parameters out on every block."""
        forward = self._block_parameters(parameters, DIRECTIONS.forward, parameters.jumps.forward)
        reverse = self._block_parameters(parameters, DIRECTIONS.reverse, parameters.jumps.reverse)
        return [
            Block(
                pairs=pairs,
                places=BothSides(self.places.source[number], self.places.target[number]),
                discounted_counts=parameters.counts,
                parameters=BothWays(forward[number], reverse[number]),
            )
            for number, pairs in enumerate(self.pairs)
        ]

    def _block_parameters(
        self, parameters: HmmParameters, direction: Direction, jumps: Float[Tensor, "member jump"]
    ) -> list[BlockParameters]:
        given = self.cells.sides[direction.given]
        emitted = self.cells.sides[direction.emitted]
        null_probability = self.settings.null_probability
        word_scales = torch.where(given.lexicon.is_word, (1 - null_probability) / parameters.totals[direction.given], 0)
        word_nulls = torch.where(emitted.lexicon.is_word, null_probability * parameters.nulls[direction.emitted], 1)
        scales = self._on_slots(given, word_scales)
        nulls = self._on_slots(emitted, word_nulls)
        tile_jumps = jumps[self.tile_members].split([shape.verse // shape.tile for shape in self.cells.layout.shapes])
        return [
            BlockParameters(
                direction=direction,
                scales=scales[number],
                nulls=nulls[number],
                given_mask=self.masks[direction.given][number],
                emitted_mask=self.masks[direction.emitted][number],
                jumps=tile_jumps[number],
            )
            for number in range(len(self.pairs))
        ]

    def _on_slots(self, side: Side, values: Float[Tensor, "word"]) -> list[Float[Tensor, "#source #target tile verse"]]:
        return self._in_tiles(side.split(side.by_slot(values)))

    def _in_tiles(self, blocks: Sequence[Shaped[Tensor, "*axes column"]]) -> list[Shaped[Tensor, "*axes tile verse"]]:
        shapes = self.cells.layout.shapes
        return [block.unflatten(-1, (-1, shape.tile)) for block, shape in zip(blocks, shapes, strict=True)]


def _links(side: Side, by_block: Sequence[BestPartners]) -> Links:
    """Keep the best partners that are likely enough, in the order of the side's tokens."""
    positions = side.in_token_order(join_slots(best.positions for best in by_block))
    posteriors = side.in_token_order(join_slots(best.weights for best in by_block))
    is_linked = posteriors >= LEAST_POSTERIOR
    return Links(torch.where(is_linked, positions.long(), NO_LINK), torch.where(is_linked, posteriors, 0))
