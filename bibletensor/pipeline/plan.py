"""From folders and lists of languages to the files of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.data.discovery import SAMPLE, files_by_language, find_treebanks, language_of, resolve_names
from bibletensor.data.translations import find_bibles
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.runtime.monitor import Monitor


@dataclass(frozen=True)
class Translation:
    """A Bible, and the treebanks of its language."""

    language: str  # a matching key: translations that share it never vote for each other
    bible: BibleFiles
    train: list[Path]
    dev: list[Path]
    tag_maps: list[Path]
    raw: list[Path]
    labelled: list[Path]

    def inputs(self) -> list[list[Path]]:
        return [self.bible.inputs(), self.train, self.dev, self.tag_maps, self.raw, self.labelled]


@dataclass(frozen=True)
class Plan:
    translations: dict[str, Translation]  # by name: the targets and the sources
    targets: list[str]
    sources: list[str]

    def others(self, target: str, names: Sequence[str]) -> list[str]:
        """Those of `names` that may vote for `target`."""
        return [name for name in names if self.translations[name].language != self.translations[target].language]

    def voters(self, target: str, names: Sequence[str], tensor: AlignmentTensor) -> list[str]:
        """Those of `others` that share a verse with it."""
        return [name for name in self.others(target, names) if tensor.overlap(target, name)]


def plan_run(settings: TrainSettings, monitor: Monitor) -> Plan:
    treebanks = {}
    if settings.data.bibles is None:
        monitor.note(
            "No data.bibles given: using the built-in sample. It is model-written, and its scores mean nothing."
        )
        treebanks = find_treebanks(SAMPLE / "treebanks", monitor)
    if settings.data.treebanks is not None:
        treebanks = find_treebanks(Path(settings.data.treebanks).expanduser(), monitor)
    bibles = find_bibles(settings.data.bible_places() or [SAMPLE / "bibles"], monitor)
    targets = list(bibles) if settings.languages is None else resolve_names("languages", settings.languages, bibles)
    if settings.sources is None:
        sources = [name for name in bibles if (language_of(name), "train") in treebanks and "-" not in name]
    else:
        sources = resolve_names("sources", settings.sources, bibles)
    raw = files_by_language("data.raw", settings.data.raw, targets)
    labelled = files_by_language("data.labelled", settings.data.labelled, targets)

    def translation(name: str) -> Translation:
        train, dev, maps = (treebanks.get((language_of(name), part), []) for part in ("train", "dev", "map"))
        is_trained_on = name in sources or settings.upper_bound
        return Translation(
            language_of(name), bibles[name], train * is_trained_on, dev, maps, raw.get(name, []), labelled.get(name, [])
        )

    return Plan({name: translation(name) for name in sorted({*targets, *sources})}, targets, sources)


def require_sources(plan: Plan, settings: TrainSettings) -> None:
    folder = settings.data.treebanks
    cure = f"Put a file such as eng-train.conllu in {folder}" if folder else "Add data.treebanks=DIR"
    if not plan.sources:
        raise UserError(f"There are no sources: no language has both a Bible and a training treebank. {cure}.")
    if lacking := [name for name in plan.sources if not plan.translations[name].train]:
        raise UserError(f"sources: no training treebank for {', '.join(lacking)}. {cure}, or change sources.")
