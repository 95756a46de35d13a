"""The passes of IBM-2 over a batch: EM, then decoding."""

import torch
from jaxtyping import Int64
from torch import Tensor

from bibletensor.alignment.cells import Cells
from bibletensor.alignment.directions import DIRECTIONS, BothSides, BothWays
from bibletensor.alignment.ibm2.direction import DirectionModel
from bibletensor.alignment.ibm2.entries import write_probabilities_
from bibletensor.alignment.ibm2.expectation import StepInputs, count_group, decode_group
from bibletensor.alignment.ibm2.parameters import Ibm2Parameters
from bibletensor.alignment.ibm2.translation import TranslationTable
from bibletensor.alignment.links import Alignment
from bibletensor.alignment.results import Blend, Fit, ParameterTables, PassWatcher, ignore_pass
from bibletensor.alignment.settings import Ibm2Settings
from bibletensor.runtime.devices import is_wide, parallel_map

PASSES_BEFORE_PRUNING = 2  # By then, variational Bayes has starved about 7 word pairs in 8.


def train_ibm2(cells: Cells, settings: Ibm2Settings, watch: PassWatcher = ignore_pass) -> Alignment:
    """Train a model for each member of the batch by EM, and align with it. Pruning may overwrite the cells."""
    models = _direction_models(cells, settings)
    table = _run_em(cells, settings, models, watch, blend=None)
    alignment = _decode(table.cells, table.entries, models)
    watch(alignment.log_likelihood[:, -1])
    return alignment


def fit_ibm2(cells: Cells, settings: Ibm2Settings, watch: PassWatcher, blend: Blend | None) -> Fit:
    """Train a model on one bitext, and return what this text alone adds to it."""
    models = _direction_models(cells, settings)
    table = _run_em(cells, settings, models, watch, blend)
    return Fit(_tables(table, models), table.cells.pair_words)


def decode_ibm2(cells: Cells, settings: Ibm2Settings, tables: ParameterTables) -> Alignment:
    """Align with parameters that were trained before."""
    models = _direction_models(cells, settings)
    if settings.iterations == 1:
        return _decode(cells, None, models)  # The model had no M-step, so it finds all words alike, new ones too.
    entries = torch.empty(cells.pair_count, dtype=torch.int64, device=cells.device)
    _load_(entries, models, tables)
    return _decode(cells, entries, models)


def _run_em(
    cells: Cells, settings: Ibm2Settings, models: BothWays[DirectionModel], watch: PassWatcher, blend: Blend | None
) -> TranslationTable:
    table = TranslationTable(cells, settings)
    for passes_done in range(settings.iterations - 1):
        if blend and table.entries is not None:
            _load_(table.entries, models, blend(_tables(table, models)))
        elif passes_done == PASSES_BEFORE_PRUNING and not is_wide(cells.device):
            table.prune()  # A blend knows the pairs by their first numbers, so it rules this out.
        # The first pass knows no words yet, so its links say nothing about the tension.
        _em_pass(table, models, learn_tension=settings.learn_tension and passes_done > 0)
        watch(torch.stack([model.log_likelihoods[-1] for model in models]))
    return table


def _tables(table: TranslationTable, models: BothWays[DirectionModel]) -> ParameterTables:
    return Ibm2Parameters(
        translations=table.probabilities(),
        nulls=BothSides(source=models.reverse.null_probabilities, target=models.forward.null_probabilities),
        tensions=BothWays(models.forward.tension, models.reverse.tension),
    ).to_tables()


def _load_(entries: Int64[Tensor, "pair"], models: BothWays[DirectionModel], tables: ParameterTables) -> None:
    parameters = Ibm2Parameters.from_tables(tables)
    models.forward.load(parameters.nulls.target, parameters.tensions.forward)
    models.reverse.load(parameters.nulls.source, parameters.tensions.reverse)
    write_probabilities_(entries, parameters.translations)


def _direction_models(cells: Cells, settings: Ibm2Settings) -> BothWays[DirectionModel]:
    models = parallel_map(lambda direction: DirectionModel(cells, direction, settings), DIRECTIONS, cells.device)
    return BothWays(*models)


def _inputs(cells: Cells, entries: Int64[Tensor, "pair"] | None, models: BothWays[DirectionModel]) -> list[StepInputs]:
    """Lay the parameters out on every group."""
    places = map(BothSides, *(side.split(side.places) for side in cells.sides))
    parameters = map(BothWays, *(model.group_parameters for model in models))
    has_one_tension = all(model.has_first_tension for model in models)
    return [
        StepInputs(group, group_places, entries, group_parameters, has_one_tension)
        for group, group_places, group_parameters in zip(cells.groups, places, parameters, strict=True)
    ]


def _em_pass(table: TranslationTable, models: BothWays[DirectionModel], learn_tension: bool) -> None:
    cells = table.cells
    inputs = _inputs(cells, table.entries, models)
    counts = table.counts.unbind()
    results = cells.map_groups(lambda number, shard: count_group(inputs[number], counts[shard], learn_tension))
    table.estimate()

    def estimate(way: int) -> None:
        models[way].estimate(results[way])

    list(parallel_map(estimate, range(len(models)), cells.device))


def _decode(cells: Cells, entries: Int64[Tensor, "pair"] | None, models: BothWays[DirectionModel]) -> Alignment:
    inputs = _inputs(cells, entries, models)
    results = cells.map_groups(lambda number, _: decode_group(inputs[number]))
    forward, reverse = parallel_map(lambda way: models[way].links(results[way]), range(len(models)), cells.device)
    return Alignment(
        forward=forward,
        reverse=reverse,
        log_likelihood=torch.stack([torch.stack(model.log_likelihoods) for model in models]),
        tension=torch.stack([torch.stack(model.tensions) for model in models]),
        verse_scores=torch.stack([model.verse_scores for model in models]),
    )
