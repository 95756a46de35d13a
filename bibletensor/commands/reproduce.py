"""`bibletensor reproduce`: Table 1 and Figure 2 of Agić, Hovy and Søgaard (2015).

Each system is a run of its own under `out`, so the whole resumes language by language.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from bibletensor.commands.evaluate import evaluate_dictionary
from bibletensor.data.discovery import files_by_language
from bibletensor.errors import UserError
from bibletensor.evaluation.scores import Scores
from bibletensor.pipeline.plan import plan_run
from bibletensor.pipeline.run_folder import Metrics, new_dated_folder
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.scheduler import describe_failures
from bibletensor.runtime.team import Team
from bibletensor.taggers.classic.brown import BrownSettings
from bibletensor.taggers.classic.feature_hmm import FeatureHmmSettings
from bibletensor.taggers.classic.garrette.tagger import GarretteSettings
from bibletensor.taggers.classic.perceptron import PerceptronSettings
from bibletensor.taggers.classic.tnt import TntSettings
from bibletensor.taggers.model import Model

MOST_UNKNOWN = 50  # percent, for a language to count in the average

SYSTEMS: dict[str, dict[str, Any]] = {
    "tnt": {"tagger": TntSettings(backoff=False), "rounds": 2, "upper_bound": True},
    "brown": {"tagger": BrownSettings(backoff=False), "rounds": 1},
    "hmm": {"tagger": FeatureHmmSettings(backoff=False), "rounds": 1},
    "hmm_dictionary": {"tagger": FeatureHmmSettings(backoff=False, constrained=True), "rounds": 1},
    "perceptron": {"tagger": PerceptronSettings(backoff=False), "rounds": 1},
    "garrette": {"tagger": GarretteSettings(backoff=False), "rounds": 2, "upper_bound": True},
}
COLUMNS = {  # the system, its part of the metrics, and the score
    "unknown": ("tnt", "k-SRC", "unknown_rate"),
    "Brown": ("brown", "k-SRC", "one_to_one"),
    "2HMM": ("hmm", "k-SRC", "one_to_one"),
    "2HMM dict": ("hmm_dictionary", "k-SRC", "one_to_one"),
    "TnT k": ("tnt", "k-SRC", "accuracy"),
    "TnT n-1": ("tnt", "n-1-SRC", "accuracy"),
    "GAR k": ("garrette", "k-SRC", "accuracy"),
    "GAR n-1": ("garrette", "n-1-SRC", "accuracy"),
    "perceptron k": ("perceptron", "k-SRC", "accuracy"),
    "GAR sup": ("garrette", "upper_bound", "accuracy"),
    "TnT sup": ("tnt", "upper_bound", "accuracy"),
}


@dataclass(frozen=True)
class ReproduceSettings(TrainSettings):
    dictionaries: str | None = None  # a folder of tag dictionaries named like dan.tsv, for Figure 2


class Reproduction(NamedTuple):
    folder: Path
    table: dict[str, list[float | None]]  # a row of COLUMNS for each language, then the average
    figure: dict[str, Scores]


def _table(runs: dict[str, Metrics]) -> dict[str, list[float | None]]:
    def cell(language: str, system: str, part: str, key: str) -> float | None:
        return (
            (runs[system].get(part) or runs[system]["rounds"].get(part, {}))
            .get("languages", {})
            .get(language, {})
            .get(key)
        )

    languages = sorted(
        name for name, scores in runs["tnt"]["rounds"]["k-SRC"]["languages"].items() if "accuracy" in scores
    )
    rows = {name: [cell(name, *column) for column in COLUMNS.values()] for name in languages}
    counted = [row for row in rows.values() if row[0] is not None and row[0] <= MOST_UNKNOWN]
    columns = [[value for row in counted if (value := row[index]) is not None] for index in range(len(COLUMNS))]
    return rows | {"average": [fmean(values) if values else None for values in columns]}


def reproduce(settings: ReproduceSettings, train: Callable[[TrainSettings], Metrics]) -> Reproduction:
    common = TrainSettings(**{field.name: getattr(settings, field.name) for field in fields(TrainSettings)})
    available = plan_run(replace(common, languages=None), Monitor()).translations
    plan_run(common, Monitor())
    dictionaries = files_by_language("dictionaries", settings.dictionaries, list(available))
    team = Team.join()
    folder = Path(team.leaders(team.leads and str(settings.out or new_dated_folder()))).expanduser()

    def run(name: str, **changes: Any) -> Metrics:
        metrics = train(replace(common, out=str(folder / name), **changes))
        if metrics["failures"]:
            raise UserError(f"Not every language went through:\n{describe_failures(metrics['failures'])}")
        return metrics

    table, figure = _table({name: run(name, **changes) for name, changes in SYSTEMS.items()}), {}
    if dictionaries:
        trained = run("figure2", tagger=TntSettings(backoff=False), rounds=1, languages=list(dictionaries))["models"]
        for name in filter(trained.__contains__, dictionaries):
            model = Model.load(folder / "figure2" / "models" / f"{name}.safetensors", settings.device)
            figure[name] = evaluate_dictionary(model, dictionaries[name][0], available[name].bible.place)
    return Reproduction(folder, table, figure)
