"""A finished run, opened again. Links come from the cache, or are aligned again."""

from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import yaml

from bibletensor.alignment.settings import ALIGNERS
from bibletensor.alignment.store import LinkStore
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import Verse, select_books
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.bibles import load_bible, load_renumbered
from bibletensor.pipeline.migration import upgrade_config
from bibletensor.pipeline.run_folder import CONFIG, METRICS, RUN_FORMAT, model_path, read_metrics
from bibletensor.pipeline.sources import supervised_name
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.digests import file_digest
from bibletensor.runtime.files import read_bytes
from bibletensor.taggers.model import Model


class StoredRun:
    """The metrics, settings and models of a run of `train`, and its Bibles where the run found them."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.folder = folder
        self.device = device
        self.metrics = read_metrics(folder)
        if "data" not in self.metrics:
            raise UserError(f"{folder} has no Bibles. Give the out folder of a finished train.")
        config = yaml.safe_load(read_bytes(folder / CONFIG, megabytes=1))
        self.config = upgrade_config(config) if self.metrics["format"] == 1 else config

    @cached_property
    def cache(self) -> Cache:
        """The cache that the run used."""
        return Cache(self.config["cache"], self.device)

    @property
    def books(self) -> list[int]:
        """The numbers of the run's books."""
        return select_books(self.config["books"])

    def inputs(self) -> list[Path]:
        """List the files that the run is opened from, and those of all its Bibles."""
        bibles = [Path(path) for described in self.metrics["data"].values() for path in described["files"]]
        return [self.folder / METRICS, self.folder / CONFIG, *self.folder.glob("models/*"), *bibles]

    def files(self, name: str) -> BibleFiles:
        """Return the files of a language's Bible."""
        described = self._described(name)
        paths = list(map(Path, described["files"]))
        return BibleFiles(Path(described["place"]), paths, described["encoding"])

    def model(self, name: str) -> Model:
        """Return a language's projected model or, for a source that has none, its supervised one."""
        self._described(name)
        projected = model_path(self.folder, name)
        supervised = model_path(self.folder, supervised_name(name))
        return Model.load(supervised if supervised.exists() and not projected.exists() else projected, self.device)

    def verses(self, name: str) -> list[Verse]:
        """Return the cleaned verses of the run's books, in the file's own numbering."""
        return self.files(name).cleaned(self.books).verses

    def bible(self, name: str, renumbered: bool = True) -> Bible:
        """Return a language's tokenised Bible, in the run's numbering or else in its own."""
        files = self.files(name)
        bible = load_bible(files, self.books, self.cache)
        recorded = self._described(name)["file_digests"]  # A run of version 0.2.0 has none.
        if recorded is not None and recorded != [file_digest(path) for path in files.files]:
            raise UserError(f"{files} is not read as it was in this run: it has changed. Train again.")
        pivot = self.metrics["pivot"]
        if pivot is None or not renumbered:
            return bible
        return load_renumbered(files, self.books, bible, self.bible(pivot, renumbered=False), self.cache)

    def tensor(self, *names: str) -> AlignmentTensor:
        """Return the alignment tensor of two or more of the run's languages."""
        if len(set(names)) < 2:
            raise UserError("Give two different languages.")
        aligner = dict(self.config["aligner"])
        settings = ALIGNERS[aligner.pop("name")](**aligner)
        return AlignmentTensor({name: self.bible(name) for name in names}, LinkStore(settings, self.cache))

    def doubt_about_links(self, tensor: AlignmentTensor) -> str | None:
        """Say so if a tensor's links are not, or may not be, those that the run trained on."""
        changed = [name for name, bible in tensor.bibles.items() if bible.digest != self._described(name)["digest"]]
        cure = "Train again for a tagger and links that agree."
        if changed:
            return (
                f"These are not the links that {self.folder} was trained on: the words or the matched verses of "
                f"{' and '.join(changed)} are no longer those of the run, so the pair was aligned anew. {cure}"
            )
        if self.metrics["format"] < RUN_FORMAT:
            return (
                f"These links may differ from those that {self.folder} was trained on: an earlier version of "
                f"bibletensor made that run, and they are this version's. {cure}"
            )
        return None

    def _described(self, name: str) -> dict[str, Any]:
        if name not in self.metrics["data"]:
            raise UserError(f"{self.folder} has no language {name}. It has: {' '.join(self.metrics['data'])}.")
        return self.metrics["data"][name]
