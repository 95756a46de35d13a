"""`bibletensor reproduce`: Table 1 and Figure 2 of Agić, Hovy and Søgaard (2015).

Each system is a run of its own under `out`, so the whole resumes language by language.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from bibletensor.commands.evaluate import evaluate_dictionary
from bibletensor.data.discovery import files_by_language
from bibletensor.evaluation.scores import Scores
from bibletensor.pipeline.context import find_files
from bibletensor.pipeline.run_folder import Metrics, model_path, new_dated_folder
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.runtime.failures import raise_failures
from bibletensor.taggers.classic.brown import BrownSettings
from bibletensor.taggers.classic.feature_hmm import FeatureHmmSettings
from bibletensor.taggers.classic.garrette.tagger import GarretteSettings
from bibletensor.taggers.classic.perceptron import PerceptronSettings
from bibletensor.taggers.classic.tnt import TntSettings
from bibletensor.taggers.model import Model
from bibletensor.taggers.protocol import Learner, Need

MOST_UNKNOWN = 50  # A language counts in the average if at most this percentage of its tokens are unknown.


class System(NamedTuple):
    """A tagger of the paper, and how far it is run."""

    tagger: Learner
    rounds: int = 1
    upper_bound: bool = False


class Column(NamedTuple):
    """Where in the systems' metrics a column of Table 1 is found."""

    system: str
    stage: str  # This is a round's name, or `upper_bound`.
    score: str


SYSTEMS = {
    "tnt": System(TntSettings(backoff=False), rounds=2, upper_bound=True),
    "brown": System(BrownSettings(backoff=False)),
    "hmm": System(FeatureHmmSettings(backoff=False)),
    "hmm_dictionary": System(FeatureHmmSettings(backoff=False, constrained=True)),
    "perceptron": System(PerceptronSettings(backoff=False)),
    "garrette": System(GarretteSettings(backoff=False), rounds=2, upper_bound=True),
}
FIGURE_SYSTEM = System(TntSettings(backoff=False))
COLUMNS = {
    "unknown": Column("tnt", "k-SRC", "unknown_rate"),
    "Brown": Column("brown", "k-SRC", "one_to_one"),
    "2HMM": Column("hmm", "k-SRC", "one_to_one"),
    "2HMM dict": Column("hmm_dictionary", "k-SRC", "one_to_one"),
    "TnT k": Column("tnt", "k-SRC", "accuracy"),
    "TnT n-1": Column("tnt", "n-1-SRC", "accuracy"),
    "GAR k": Column("garrette", "k-SRC", "accuracy"),
    "GAR n-1": Column("garrette", "n-1-SRC", "accuracy"),
    "perceptron k": Column("perceptron", "k-SRC", "accuracy"),
    "GAR sup": Column("garrette", "upper_bound", "accuracy"),
    "TnT sup": Column("tnt", "upper_bound", "accuracy"),
}


@dataclass(frozen=True)
class ReproduceSettings(TrainSettings):
    """The settings of `train`, in which each system sets its own `tagger`, `rounds` and `upper_bound`."""

    dictionaries: str | None = None  # Figure 2 needs a folder of tag dictionaries, named like dan.tsv.

    def _refuse_what_the_tagger_ignores(self) -> None:
        """Nothing is refused, since each setting goes to those systems that can use it."""


class Reproduction(NamedTuple):
    """The paper's results, as they came out here."""

    folder: Path
    table: dict[str, list[float | None]]  # It has a row of COLUMNS for each language, and then their average.
    figure: dict[str, Scores]


def _settings_of(system: System, settings: ReproduceSettings, out: Path) -> TrainSettings:
    values = {field.name: getattr(settings, field.name) for field in fields(TrainSettings)}
    values |= system._asdict() | {"out": str(out)}
    if Need.RAW_TEXT not in system.tagger.needs:
        values["data"] = replace(values["data"], raw=None)
    if system.tagger.induces_classes:
        values["data"] = replace(values["data"], labelled=None)
    if Need.LABELS not in system.tagger.needs:
        values["projection"] = replace(values["projection"], kept_verses=1.0)
    return TrainSettings(**values)


def _table(runs: Mapping[str, Metrics]) -> dict[str, list[float | None]]:
    def scores(column: Column) -> dict[str, Scores]:
        metrics = runs[column.system]
        stages = metrics["rounds"] | {"upper_bound": metrics.get("upper_bound", {})}
        return stages.get(column.stage, {}).get("languages", {})

    first_round = scores(COLUMNS["unknown"])
    languages = sorted(name for name in first_round if "accuracy" in first_round[name])
    rows = {name: [scores(column).get(name, {}).get(column.score) for column in COLUMNS.values()] for name in languages}
    counted = [rows[name] for name in languages if first_round[name]["unknown_rate"] <= MOST_UNKNOWN]
    averages = []
    for place in range(len(COLUMNS)):
        values = [value for row in counted if (value := row[place]) is not None]
        averages.append(fmean(values) if values else None)
    return rows | {"average": averages}


def reproduce(settings: ReproduceSettings, train: Callable[[TrainSettings], Metrics]) -> Reproduction:
    """Train every system of Table 1 and, if there are dictionaries, score the projected ones for Figure 2."""
    find_files(settings)  # A mistake in the settings is found before any folder is made.
    available = find_files(replace(settings, languages=None, data=replace(settings.data, raw=None, labelled=None)))
    dictionaries = files_by_language("dictionaries", settings.dictionaries, list(available.languages))
    folder = Path(settings.out or new_dated_folder()).expanduser()

    def run(name: str, system: System, common: ReproduceSettings) -> Metrics:
        metrics = train(_settings_of(system, common, folder / name))
        raise_failures(metrics["failures"])
        return metrics

    table = _table({name: run(name, system, settings) for name, system in SYSTEMS.items()})
    figure = {}
    if dictionaries:
        trained = run("figure2", FIGURE_SYSTEM, replace(settings, languages=list(dictionaries)))["models"]
        for name in dictionaries:
            if name in trained:
                model = Model.load(model_path(folder / "figure2", name), settings.device)
                figure[name] = evaluate_dictionary(model, dictionaries[name][0], available.languages[name].bible.place)
    return Reproduction(folder, table, figure)
