"""A run's folder: whose it is, how far it has come, and what may be overwritten."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from bibletensor.errors import UserError
from bibletensor.pipeline.settings import RunSettings
from bibletensor.runtime.cache import digest_of
from bibletensor.runtime.files import write_atomically
from bibletensor.runtime.locks import locked
from bibletensor.runtime.team import Team

RUN_FORMAT = 1
LOCK, PROGRESS = ".lock", ".progress"
OWN_ENTRIES = ("metrics.json", "config.yaml", "models", "tensorboard", "report.html", PROGRESS)
PLACE_SETTINGS = ("out", "overwrite", "device", "cache", "memory")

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


def _stored_metrics(folder: Path) -> Metrics:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / "metrics.json").read_bytes()))
    return {}


def _interrupted_folder(fingerprint: str) -> Path | None:
    """The latest dated folder in which this same run was cut short, and is not under way."""
    for folder in sorted(Path("runs").glob("????-??-??_??-??-??*"), reverse=True):
        metrics = _stored_metrics(folder)
        if metrics.get("fingerprint") == fingerprint and "models" not in metrics:
            with locked(folder / LOCK, wait=False) as free:
                if free:
                    return folder
    return None


class RunFolder:
    """Checks on creation. Changes nothing on disk before `started`, so bad input costs no earlier results.

    Only the team's leader writes the metrics. Any process may write a model, and its scores beside it.
    """

    def __init__(
        self,
        settings: RunSettings,
        config: Mapping[str, Any],
        inputs: Mapping[str, Any],
        entries: tuple[str, ...] = (),
        team: Team | None = None,
    ) -> None:
        """`inputs` has the content's digests in place of the keys of `config` that name files."""
        identity = {key: value for key, value in {**config, **inputs}.items() if key not in PLACE_SETTINGS}
        self._config, self._entries, self._overwrite = config, OWN_ENTRIES + entries, settings.overwrite
        self._team, self._stale = team or Team(), list[Path]()
        self.metrics: Metrics = {"format": RUN_FORMAT, "fingerprint": digest_of(identity), "finished": False}
        place = (
            _interrupted_folder(self.metrics["fingerprint"])
            if settings.out is None and self._team.leads
            else settings.out
        )
        place = self._team.leaders(place and str(place))
        self._path = None if place is None else Path(place).expanduser()
        if self._path is not None and self._team.leads:
            self._inspect(self._path)
        self.metrics = self._team.leaders(self.metrics)

    def _inspect(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise UserError(f"out: {path} is a file. Choose a folder.")
        present = [path / name for name in self._entries if (path / name).exists()]
        earlier = _stored_metrics(path)
        if present and "fingerprint" not in earlier:
            raise UserError(f"out: {present[0]} exists, and the folder is not a bibletensor run. Choose another out.")
        is_same = earlier.get("fingerprint") == self.metrics["fingerprint"]
        if is_same and not (self._overwrite and "models" in earlier):
            self.metrics = earlier
        elif self._overwrite:
            self._stale = present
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
        return self._team.leaders(self.metrics["finished"] and all(self.model_path(name).exists() for name in models))

    @contextmanager
    def started(self) -> Iterator[None]:
        """Hold the folder against other runs."""
        with ExitStack() as stack:
            if self._team.leads:
                if not stack.enter_context(locked(self.path / LOCK, wait=False)):
                    raise UserError(f"out: another run is at work in {self.path}. Wait for it, or choose another out.")
                self._inspect(self.path)  # another run may have used it since
                self._prepare()
            place, self.metrics = self._team.leaders([str(self._path), self.metrics])
            self._path = Path(place)
            if not (self._path / "config.yaml").exists():
                raise UserError(f"out: not every process sees {place}. Choose a folder on a disk that they share.")
            yield

    def _prepare(self) -> None:
        for entry in reversed(self._stale):  # metrics.json goes last: it marks the folder as a run
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        for pattern in (".", "samples", "models/**"):
            for partial in self.path.glob(f"{pattern}/.{'?' * 32}.partial"):
                partial.unlink()
        self.save(finished=False)
        write_atomically(
            self.path / "config.yaml", yaml.safe_dump(dict(self._config), allow_unicode=True, sort_keys=False)
        )

    def save(self, **changes: Any) -> None:
        self.metrics |= changes
        if self._team.leads:
            write_atomically(self.path / "metrics.json", json.dumps(self.metrics, indent=1, ensure_ascii=False) + "\n")

    def keep_scores(self, stage: str, name: str, scores: Mapping[str, Any]) -> None:
        """Mark a language as finished, until the metrics say so."""
        write_atomically(self.path / PROGRESS / stage / f"{name}.json", json.dumps(scores))

    def kept_scores(self, stage: str) -> dict[str, Any]:
        paths = (self.path / PROGRESS / stage).glob("*.json")
        return self._team.leaders({path.stem: json.loads(path.read_bytes()) for path in paths if self._team.leads})

    def forget_scores(self) -> None:
        if self._team.leads:
            shutil.rmtree(self.path / PROGRESS, ignore_errors=True)

    def results(self) -> Metrics:
        return self.metrics | {"out": str(self.path)}


def read_metrics(folder: Path) -> Metrics:
    with suppress(TypeError, KeyError):
        metrics = _stored_metrics(folder)
        if metrics["format"] > RUN_FORMAT:
            raise UserError(f"{folder} was written by a later bibletensor. Upgrade to open it.")
        return metrics
    raise UserError(f"{folder} is not a bibletensor run, or its metrics.json is damaged. Give a run's out folder.")
