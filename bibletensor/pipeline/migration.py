"""Run folders of format 1, which version 0.2.0 wrote. All that is particular to them is here.

They have no manifest, their fingerprints hash the settings of that version, and their metrics lack some keys.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any

import torch
import yaml

from bibletensor.alignment.settings import HmmSettings
from bibletensor.formats.paratext import SCHEMES
from bibletensor.formats.versification import scheme_table
from bibletensor.pipeline.settings import PLACE_SETTINGS, RunSettings
from bibletensor.runtime.cache import digest_of, file_digest
from bibletensor.runtime.files import read_start
from bibletensor.runtime.records import DamagedRecord, Records

MODEL_FOLDERS = ("models", "models/round1", "models/upper_bound")
HMM_DEFAULTS = {"iterations": 3, "ibm2_iterations": 3, "null_probability": 0.35}


def upgrade_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of a format 1 run as they are written today. Add a line when a default changes its form."""
    upgraded = dict(config)
    if config.get("tagger", {}).get("name") == "stacked":
        upgraded["tagger"] = dict(config["tagger"])
        if upgraded["tagger"]["teachers"] == 17:  # This was the default, which is now the shipped network.
            upgraded["tagger"]["teachers"] = None
    aligner = config.get("aligner", {})
    if aligner.get("name") == "hmm" and aligner.items() >= HMM_DEFAULTS.items():
        upgraded["aligner"] = dict(aligner) | {key: getattr(HmmSettings(), key) for key in HMM_DEFAULTS}
    return upgraded


def upgrade_metrics(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Return the metrics of a format 1 run with the keys that today's runs have."""
    upgraded = dict(metrics)
    if "data" in metrics:
        upgraded["data"] = {name: _upgrade_bible(bible) for name, bible in metrics["data"].items()}
        upgraded["passed_over"] = []
    return upgraded


def _upgrade_bible(bible: Mapping[str, Any]) -> dict[str, Any]:
    files = bible["files"]
    place = files[0] if len(files) == 1 else str(Path(files[0]).parent)
    return {"place": place, "file_digests": None, "encoding": None, "named_by": None, "problems": []} | dict(bible)


def is_same_run(
    folder: Path,
    metrics: Mapping[str, Any],
    settings: RunSettings,
    config: Mapping[str, Any],
    contents: Mapping[str, Any],
) -> bool:
    """Say whether a format 1 folder holds the run that has this config and these inputs' contents today.

    Its fingerprint must come out again from its own config and today's contents. Then the settings that it has must
    be equal, and those that it lacks must be at their defaults.
    """
    try:
        stored = dict(yaml.safe_load((folder / "config.yaml").read_bytes()))
    except (OSError, yaml.YAMLError, TypeError, ValueError):
        return False
    hashed = stored | _as_hashed_then(contents, metrics)
    if digest_of({key: hashed[key] for key in hashed if key not in PLACE_SETTINGS}) != metrics.get("fingerprint"):
        return False
    earlier = dict(_flatten(upgrade_config(stored)))
    changed = set(_changed_settings(settings))
    for key, value in _flatten(config):
        if key[0] in PLACE_SETTINGS or key[0] in contents:
            continue
        differs = earlier[key] != value if key in earlier else key in changed
        if differs:
            return False
    return True


def _as_hashed_then(contents: Mapping[str, Any], metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Return today's contents, with a Paratext project's files listed as they were then.

    Its books counted, and then the table of its versification and its custom.vrs. Its Settings.xml did not.
    """
    hashed = deepcopy(dict(contents))
    for name, bible in metrics.get("data", {}).items():
        settings = Path(bible["files"][0]).with_name("Settings.xml")
        if name in hashed.get("data", {}) and settings.is_file():
            bible_digests = hashed["data"][name][0]
            if file_digest(settings) in bible_digests:
                bible_digests[len(bible["files"]) :] = map(file_digest, _versification_tables(settings))
    return hashed


def _versification_tables(settings: Path) -> list[Path]:
    number = re.search(rb"<Versification>\s*(\d)", read_start(settings))
    table = scheme_table(SCHEMES.get(number[1].decode(), ""), settings.parent) if number else None
    return [table, *settings.parent.glob("custom.vrs")] if table else []


def _flatten(config: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from (((key, *path), part) for path, part in _flatten(value))
        else:
            yield (key,), value


def _changed_settings(settings: Any) -> Iterator[tuple[str, ...]]:
    for field in fields(settings):
        value = getattr(settings, field.name)
        if is_dataclass(value):
            yield from ((field.name, *path) for path in _changed_settings(value))
        elif field.default is MISSING or value != field.default:
            yield (field.name,)


def written_files(folder: Path, metrics: Mapping[str, Any]) -> list[Path]:
    """Return the files that a format 1 run can be shown to have written.

    These are its bookkeeping, and the models that have its languages' names and are intact models of those languages.
    Nothing shows whether a text such as `tagged.conllu` or `report.html` was edited, so those count as the user's.
    """
    languages = list(metrics.get("data", ["bhmm"]))
    bookkeeping = ["metrics.json", "config.yaml", "checkpoint.safetensors"]
    paths = [folder / name for name in bookkeeping]
    paths += folder.glob("tensorboard/events.out.tfevents.*")
    for language in languages:
        paths.append(folder / "samples" / f"{language}.json")
        models = [folder / place / f"{language}.safetensors" for place in MODEL_FOLDERS]
        models.append(folder / "models" / f"{language}.supervised.safetensors")
        paths += [path for path in models if _is_model_of(path, language)]
    return [path for path in paths if path.is_file() and not path.is_symlink()]


def _is_model_of(path: Path, language: str) -> bool:
    """A model that a later version saved, such as a corrected one, has other records than these."""
    names = {"model_format", "kind", "language", "tagger", "tokeniser", "dictionary", "estimate"}
    with suppress(OSError, DamagedRecord):
        plain = Records(path.read_bytes(), torch.device("cpu")).plain
        return plain.keys() <= names and plain.get("model_format") == 1 and plain.get("language") == language
    return False
