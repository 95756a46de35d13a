"""A run's folder: whose it is, how far it has come, and what may be overwritten."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from bibletensor.errors import UserError
from bibletensor.formats.files import write_atomically
from bibletensor.pipeline.cache import digest_of
from bibletensor.pipeline.settings import RunSettings

RUN_FORMAT = 1
OWN_ENTRIES = ("metrics.json", "config.yaml", "models", "tensorboard", "report.html")
PLACE_SETTINGS = ("out", "overwrite", "device", "cache")

Metrics = dict[str, Any]


def plain_settings(settings: RunSettings) -> dict[str, Any]:
    """As JSON values. Python callers may have given paths and tuples."""
    return json.loads(json.dumps(asdict(settings), default=str))


def new_dated_folder() -> Path:
    stamp = f"{datetime.now():%Y-%m-%d_%H-%M-%S}"
    for attempt in count(1):
        folder = Path("runs", stamp if attempt == 1 else f"{stamp}_{attempt}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise UserError(f"Cannot make {folder}: {error.strerror}. Choose a place with out=DIR.") from None
        break
    return folder


class RunFolder:
    """Checks on creation. Changes nothing on disk before `start`, so bad input costs no earlier results."""

    def __init__(
        self, settings: RunSettings, config: Mapping[str, Any], inputs: Mapping[str, Any], entries: tuple[str, ...] = ()
    ) -> None:
        """`inputs` has the content's digests in place of the keys of `config` that name files."""
        identity = {key: value for key, value in {**config, **inputs}.items() if key not in PLACE_SETTINGS}
        self._config, self._entries = config, OWN_ENTRIES + entries
        self._path = None if settings.out is None else Path(settings.out).expanduser()
        self.metrics: Metrics = {"format": RUN_FORMAT, "fingerprint": digest_of(identity), "finished": False}
        self._stale: list[Path] = []
        if self._path is not None:
            self._inspect(self._path, settings.overwrite)

    def _inspect(self, path: Path, overwrite: bool) -> None:
        if path.exists() and not path.is_dir():
            raise UserError(f"out: {path} is a file. Choose a folder.")
        present = [path / name for name in self._entries if (path / name).exists()]
        earlier = {}
        with suppress(OSError, ValueError, TypeError):
            earlier = dict(json.loads((path / "metrics.json").read_bytes()))
        if present and "fingerprint" not in earlier:
            raise UserError(f"out: {present[0]} exists, and the folder is not a bibletensor run. Choose another out.")
        if overwrite:
            self._stale = present
        elif earlier.get("fingerprint") == self.metrics["fingerprint"]:
            self.metrics = earlier
        elif present:
            raise UserError(
                f"out: {path} holds a run with other inputs or settings. Choose another out, or add overwrite=true."
            )

    @property
    def path(self) -> Path:
        if self._path is None:
            self._path = new_dated_folder()
        return self._path

    def model_path(self, name: str) -> Path:
        return self.path / "models" / f"{name}.safetensors"

    def is_finished(self) -> bool:
        models = self.metrics.get("models", [])
        return self.metrics["finished"] and all(self.model_path(name).exists() for name in models)

    def start(self) -> None:
        for entry in reversed(self._stale):  # metrics.json goes last: it marks the folder as a run
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        self.save(finished=False)
        write_atomically(
            self.path / "config.yaml", yaml.safe_dump(dict(self._config), allow_unicode=True, sort_keys=False)
        )

    def save(self, **changes: Any) -> None:
        self.metrics |= changes
        write_atomically(self.path / "metrics.json", json.dumps(self.metrics, indent=1, ensure_ascii=False) + "\n")

    def results(self) -> Metrics:
        return self.metrics | {"out": str(self.path)}


def read_metrics(folder: Path) -> Metrics:
    with suppress(OSError, ValueError, TypeError, KeyError):
        metrics = json.loads((folder / "metrics.json").read_bytes())
        if metrics["format"] > RUN_FORMAT:
            raise UserError(f"{folder} was written by a later bibletensor. Upgrade to open it.")
        return metrics
    raise UserError(f"{folder} is not a bibletensor run, or its metrics.json is damaged. Give a run's out folder.")
