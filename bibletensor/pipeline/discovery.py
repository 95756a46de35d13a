"""From folders and lists of languages to the files of a run."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.languages import leading_code, matching_key
from bibletensor.pipeline.monitor import Monitor
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.translations import find_bibles

SAMPLE = Path(__file__).parent.parent / "sample"

_TREEBANK = re.compile(r"[^.].*[-_.](train|dev|test)(?:[-_][\w-]+)?\.conll[ux]?(?:\.gz)?", re.IGNORECASE)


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


def _files(key: str, folder: Path, pattern: str) -> list[Path]:
    """Sorted, and without `x.gz` where `x` lies beside it."""
    if not folder.is_dir():
        raise UserError(f"{key}: {folder} is not a folder. Check the path.")
    paths = {path for path in folder.glob(pattern) if not path.is_dir()}
    return sorted(path for path in paths if path.suffix != ".gz" or path.with_suffix("") not in paths)


def find_treebanks(folder: Path, monitor: Monitor) -> dict[tuple[str, str], list[Path]]:
    """By matching key and split, or `map` for tag maps. Several treebanks of a language are used together."""
    found, passed = defaultdict(list), []
    for path in _files("data.treebanks", folder, "*.conll*") + _files("data.treebanks", folder, "*/**/*.conll*"):
        if (match := _TREEBANK.fullmatch(path.name)) and (code := leading_code(path.name)):
            found[matching_key(code), match[1].lower()].append(path)
        elif not path.name.startswith("."):
            passed.append(path.name)
    if passed:
        monitor.note(f"Not named like dan-train.conllu, so not read ({len(passed)}): {', '.join(passed[:5])}")
    for path in _files("data.treebanks", folder, "**/*.map"):
        found[_file_language(path), "map"].append(path)
    return dict(found)


def _language(name: str) -> str:
    return matching_key(name.partition("-")[0])


def files_by_language(key: str, place: str | None, names: Sequence[str]) -> dict[str, list[Path]]:
    """A folder's files that start with the code of one of `names`. For one name, a lone file needs no code."""
    if place is None:
        return {}
    path = Path(place).expanduser()
    if path.is_file() and len(names) == 1:
        return {names[0]: [path]}
    files = [path] if path.is_file() else _files(key, path, "*")
    found = {name: [file for file in files if _file_language(file) == _language(name)] for name in names}
    if not any(found.values()):
        raise UserError(f"{key}: no file at {path} is named for one of the languages. Name it like {names[0]}.txt.")
    return {name: own for name, own in found.items() if own}


def _file_language(path: Path) -> str:
    return matching_key(leading_code(path.name) or "")


def _resolve(key: str, wanted: Sequence[str], bibles: dict[str, BibleFiles]) -> list[str]:
    by_key = {bible.place.name.lower(): name for name, bible in bibles.items()}
    by_key |= {matching_key(name): name for name in reversed(bibles)}
    names = {name: name if name in bibles else by_key.get(matching_key(name.lower())) for name in wanted}
    if unknown := [name for name, found in names.items() if found is None]:
        raise UserError(f"{key}: data.bibles has no Bible for {', '.join(unknown)}. It has: {' '.join(bibles)}.")
    if not names:
        raise UserError(f"{key}: the list is empty. Name at least one language, or leave {key} out.")
    return sorted({name for name in names.values() if name})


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
    targets = list(bibles) if settings.languages is None else _resolve("languages", settings.languages, bibles)
    if settings.sources is None:
        sources = [name for name in bibles if (_language(name), "train") in treebanks and "-" not in name]
    else:
        sources = _resolve("sources", settings.sources, bibles)
    raw = files_by_language("data.raw", settings.data.raw, targets)
    labelled = files_by_language("data.labelled", settings.data.labelled, targets)

    def translation(name: str) -> Translation:
        train, dev, maps = (treebanks.get((_language(name), part), []) for part in ("train", "dev", "map"))
        is_trained_on = name in sources or settings.upper_bound
        return Translation(
            _language(name), bibles[name], train * is_trained_on, dev, maps, raw.get(name, []), labelled.get(name, [])
        )

    return Plan({name: translation(name) for name in sorted({*targets, *sources})}, targets, sources)


def require_sources(plan: Plan, settings: TrainSettings) -> None:
    folder = settings.data.treebanks
    cure = f"Put a file such as eng-train.conllu in {folder}" if folder else "Add data.treebanks=DIR"
    if not plan.sources:
        raise UserError(f"There are no sources: no language has both a Bible and a training treebank. {cure}.")
    if lacking := [name for name in plan.sources if not plan.translations[name].train]:
        raise UserError(f"sources: no training treebank for {', '.join(lacking)}. {cure}, or change sources.")
