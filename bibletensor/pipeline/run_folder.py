"""A run's folder: whose it is, how far it has come, and what may be replaced in it."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import Any

import yaml

from bibletensor.errors import UserError
from bibletensor.pipeline import migration
from bibletensor.pipeline.settings import PLACE_SETTINGS, RunSettings
from bibletensor.runtime.digests import digest_of
from bibletensor.runtime.files import cannot_write, is_partial, write_atomically
from bibletensor.runtime.locks import locked
from bibletensor.runtime.manifest import MANIFEST, Manifest, in_the_way
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.names import portable_name
from bibletensor.runtime.records import is_intact
from bibletensor.taggers.model import Model

RUN_FORMAT = 3
METRICS = "metrics.json"
CONFIG = "config.yaml"
MODELS = "models"
LOCK = ".lock"
PROGRESS = ".progress"
CURVES = "tensorboard/events.out.tfevents.*"
DATED_NAMES = "????-??-??_??-??-??*"

Metrics = dict[str, Any]


def _usable(path: Path) -> Path:
    """Version 0.2.0 gave a language such as `con` its plain name, where the system allowed that."""
    portable = path.with_name(portable_name(path.name))
    return path if portable != path and path.is_file() else portable


def model_path(folder: Path, name: str) -> Path:
    """Return the file of a run's model, for a name such as `wol`, `eng.supervised` or `round1/wol`."""
    return _usable(folder / MODELS / f"{name}.safetensors")


def samples_path(folder: Path, language: str) -> Path:
    """Return the file of the verses that the report shows for a language."""
    return _usable(folder / "samples" / f"{language}.json")


def new_dated_folder() -> Path:
    """Make a folder under `runs/` that no other run has."""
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


def _was_left_blank(folder: Path) -> bool:
    """Say whether a run took a folder, and was killed before it had written anything there."""
    return Manifest(folder).exists() and all(path.name.startswith(".") for path in folder.iterdir())


def _stored_metrics(folder: Path) -> Metrics:
    """Return a folder's metrics with today's keys and their own `format`. They are empty if it is not a run."""
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
        metrics = dict(json.loads((folder / METRICS).read_bytes()))
        if metrics["format"] > RUN_FORMAT:
            raise UserError(f"{folder} was written by a later bibletensor. Upgrade to open it.")
        return migration.upgrade_metrics(metrics) if metrics["format"] == 1 else metrics
    return {}


def read_metrics(folder: Path) -> Metrics:
    """Return the metrics of a run of this or any earlier version."""
    metrics = _stored_metrics(folder)
    if not metrics:
        raise UserError(f"{folder} is not a bibletensor run, or its metrics.json is damaged. Give a run's out folder.")
    return metrics


class RunFolder:
    """The folder of a run that is about to start or resume.

    It is checked when it is made, and nothing on disk changes before `started`, so bad input costs no earlier results.
    The run removes or replaces only files that a run wrote, that are unchanged, and that are not its own inputs.
    """

    def __init__(
        self,
        settings: RunSettings,
        config: Mapping[str, Any],
        contents: Mapping[str, Any],
        outputs: Iterable[str | Path] = (),
        input_files: Iterable[Path] = (),
        is_shared: Callable[[Path], bool] = Path.exists,
    ) -> None:
        """`config` goes into config.yaml. `contents` has digests to stand for those of its keys that name files.

        `outputs` are the paths, from the folder, that the run may write. `input_files` are the files that it reads.
        """
        self._settings = settings
        self._config = config
        self._contents = contents
        self._outputs = [Path(METRICS), Path(CONFIG), *map(Path, outputs)]
        self._input_files = {path.resolve() for path in input_files}
        self._is_shared = is_shared
        identity = {key: value for key, value in {**config, **contents}.items() if key not in PLACE_SETTINGS}
        self._fingerprint = digest_of(identity)

        place = self._unfinished_place() if settings.out is None else settings.out
        self._path = None if place is None else Path(place).expanduser()
        self.metrics: Metrics = self._inspect()

    def __getstate__(self) -> dict[str, Any]:
        """A job in another process only writes files, and is sent nothing that grows with the run."""
        return {"_path": self._path}

    @property
    def path(self) -> Path:
        """The folder. A run with no `out` has one only once it has started or been found again."""
        assert self._path is not None
        return self._path

    def model_path(self, name: str) -> Path:
        """Return the file of one of the run's models."""
        return model_path(self.path, name)

    def is_finished(self) -> bool:
        """Say whether an earlier attempt finished this run, and the models that it wrote are still there."""
        if not self.metrics["finished"]:
            return False
        written = filter(Manifest(self.path).lists, self._model_paths())
        return all(path.exists() for path in chain(written, map(self.model_path, self.metrics["models"])))

    @contextmanager
    def started(self, monitor: Monitor) -> Iterator[None]:
        """Hold the folder against other runs, clear it if it is being overwritten, and open it for the curves."""
        with ExitStack() as held:
            self._begin(held)
            if not self._is_shared(self.path / CONFIG):
                raise UserError(f"out: not every process sees {self.path}. Choose a folder on a disk that they share.")
            earlier_curves = set(self.path.glob(CURVES))
            monitor.open(self.path)
            Manifest(self.path).adopt_logs(set(self.path.glob(CURVES)) - earlier_curves)
            yield

    def write(self, path: Path, content: bytes | str) -> None:
        """Write a file in the folder, and record it as the run's own."""
        Manifest(self.path).write(path, content)

    def write_model(self, name: str, model: Model) -> None:
        """Write one of the run's models."""
        self.write(self.model_path(name), model.to_bytes())

    def remove(self, path: Path) -> None:
        """Remove a file that the run wrote, such as a checkpoint, unless it has been changed."""
        Manifest(self.path).remove(path)

    def save(self, **changes: Any) -> None:
        """Set keys of the metrics, and write them."""
        self.metrics = self.metrics | changes
        self.write(self.path / METRICS, json.dumps(self.metrics, indent=1, ensure_ascii=False) + "\n")

    def mark_finished(self, stage: str, name: str, scores: Mapping[str, Any]) -> None:
        """Keep a language's scores until the metrics hold them, so that it is not trained again after a kill."""
        write_atomically(self._progress_path(stage, name), json.dumps(scores))

    def finished_earlier(self, stage: str, models: Mapping[str, str], recorded: Mapping[str, Any]) -> dict[str, Any]:
        """Return the scores of the languages whose models an earlier attempt wrote and scored.

        `models` has each language's model name, and `recorded` the scores that the metrics already hold.
        """
        found = dict(recorded)
        for name in models:
            with suppress(FileNotFoundError):
                found[name] = json.loads(self._progress_path(stage, name).read_bytes())
        return {name: found[name] for name in models if name in found and self.model_path(models[name]).exists()}

    def forget_round(self, stage: str) -> None:
        """Forget that any language finished a round."""
        shutil.rmtree(self.path / PROGRESS / stage, ignore_errors=True)
        self.save(rounds={name: record for name, record in self.metrics.get("rounds", {}).items() if name != stage})

    def forget_progress(self) -> None:
        """Remove the marks of finished languages, once the metrics hold all their scores."""
        shutil.rmtree(self.path / PROGRESS, ignore_errors=True)

    def results(self) -> Metrics:
        """Return the metrics, and the folder under `out`."""
        return self.metrics | {"out": str(self.path)}

    def _model_paths(self) -> list[Path]:
        return [self.path / output for output in self._outputs if output.parts[0] == MODELS]

    def _progress_path(self, stage: str, name: str) -> Path:
        return _usable(self.path / PROGRESS / stage / f"{name}.json")

    def _is_same_run(self, metrics: Metrics) -> bool:
        return metrics.get("format") != 1 and metrics.get("fingerprint") == self._fingerprint

    def _unfinished_place(self) -> str | None:
        """Find the latest dated folder in which this same run was cut short, or else one that was left blank."""
        folders = sorted(Path("runs").glob(DATED_NAMES), reverse=True)
        for folder in chain(filter(self._was_cut_short, folders), filter(_was_left_blank, folders)):
            with suppress(UserError), locked(folder / LOCK, wait=False) as is_free:
                if is_free:
                    return str(folder)
        return None

    def _was_cut_short(self, folder: Path) -> bool:
        with suppress(UserError):
            metrics = _stored_metrics(folder)
            return "models" not in metrics and self._is_same_run(metrics)
        return False

    def _resumes(self, earlier: Metrics) -> bool:
        """Overwriting replaces a run that came to its end, but resumes its own unfinished one."""
        return self._is_same_run(earlier) and not (self._settings.overwrite and "models" in earlier)

    def _inspect(self) -> Metrics:
        """Refuse a folder that the run may not write in, and return the metrics to start from."""
        fresh: Metrics = {"format": RUN_FORMAT, "fingerprint": self._fingerprint, "finished": False}
        if self._path is None:
            return fresh
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"out: {self.path} is a file. Choose a folder.")
        earlier = _stored_metrics(self.path)
        if self._resumes(earlier):
            self._refuse_damaged_models()
            return earlier
        entries = sorted({self.path / output.parts[0] for output in self._outputs})
        present = list(filter(Path.exists, entries))
        if present and not earlier and not Manifest(self.path).exists():
            raise UserError(f"out: {present[0]} exists, and the folder is not a bibletensor run. Choose another out.")
        if present and not self._settings.overwrite:
            is_of_format_1 = earlier.get("format") == 1
            what = "of version 0.2.0, which is not resumed" if is_of_format_1 else "with other inputs or settings"
            raise UserError(f"out: {self.path} holds a run {what}. Choose another out, or add overwrite=true.")
        self._refuse_files_in_the_way(earlier)
        return fresh

    def _refuse_damaged_models(self) -> None:
        """An intact model that the user put in place of the run's, such as a corrected one, is no damage."""
        for path in self._model_paths():
            if path.is_file() and not is_intact(path):
                raise UserError(f"{path} is damaged. Remove it, and the same command will train it again.")

    def _unrecorded_files(self, earlier: Metrics) -> list[Path]:
        return migration.written_files(self.path, earlier) if earlier.get("format") == 1 else []

    def _refuse_files_in_the_way(self, earlier: Metrics) -> None:
        manifest = Manifest(self.path)
        unrecorded = self._unrecorded_files(earlier)
        for path in filter(Path.exists, (self.path / output for output in self._outputs)):
            if path.resolve() in self._input_files:
                raise UserError(f"{path} is an input of this run, and would be replaced. Choose another out.")
            if path not in unrecorded and not manifest.is_unchanged(path):
                raise in_the_way(path)

    def _begin(self, held: ExitStack) -> None:
        """Lock the folder, inspect it again since another run may have used it, and make it ready."""
        if self._path is None:
            self._path = new_dated_folder()
        if not held.enter_context(locked(self.path / LOCK, wait=False)):
            raise UserError(f"out: another run is at work in {self.path}. Wait for it, or choose another out.")
        self.metrics = self._inspect()
        earlier = _stored_metrics(self.path)
        self._refuse_files_in_the_way(earlier)
        Manifest(self.path).adopt(self._unrecorded_files(earlier))
        try:
            if self._settings.overwrite and not self._resumes(earlier) and Manifest(self.path).exists():
                self._clear()
            self._remove_partial_files()
        except OSError as error:
            raise cannot_write(Path(error.filename or self.path), error) from None
        self.save(finished=False)  # A resumed folder keeps its format, since it keeps models of that version.
        self.write(self.path / CONFIG, yaml.safe_dump(dict(self._config), allow_unicode=True, sort_keys=False))

    def _clear(self) -> None:
        """Remove what the earlier run wrote. Its metrics stay until they are replaced, to mark the folder as a run."""
        manifest = Manifest(self.path)
        for path in manifest.unchanged_files():
            if path != self.path / METRICS and path.resolve() not in self._input_files:
                manifest.remove(path)
        shutil.rmtree(self.path / PROGRESS, ignore_errors=True)

    def _remove_partial_files(self) -> None:
        """Remove what a kill left of files that were being written."""
        for place in {Path(MANIFEST), *(output.parent for output in self._outputs)}:
            for path in filter(is_partial, (self.path / place).glob(".*")):
                path.unlink()
