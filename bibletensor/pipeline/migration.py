"""Run folders of format 1, which version 0.2.0 wrote. All that is particular to them is here.

They have no manifest, and their metrics lack some keys. They open and can be overwritten, but are not resumed.
Format 2 has the keys of format 3. Its Bibles were tokenised and matched by the rules of version 0.3.0.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from bibletensor.alignment.settings import HmmSettings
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
