"""A finished run, opened again. Links come from the cache, or are aligned again."""

from pathlib import Path

import torch
import yaml

from bibletensor.alignment.settings import ALIGNERS
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible, choose_verses
from bibletensor.corpus.references import Verse, select_books
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.alignments import CachedPairs
from bibletensor.pipeline.inputs import load_bible, renumbered
from bibletensor.pipeline.run_folder import read_metrics
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.files import read_bytes
from bibletensor.taggers.model import Model


class StoredRun:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self.folder, self.device, self.metrics = folder, device, read_metrics(folder)
        if "data" not in self.metrics:
            raise UserError(f"{folder} has no Bibles. Give the out folder of a finished train.")
        self.config = yaml.safe_load(read_bytes(folder / "config.yaml", 1))

    def _described(self, name: str) -> dict[str, str]:
        if name not in self.metrics["data"]:
            raise UserError(f"{self.folder} has no language {name}. It has: {' '.join(self.metrics['data'])}.")
        return self.metrics["data"][name]

    def files(self, name: str) -> BibleFiles:
        paths = list(map(Path, self._described(name)["files"]))
        return BibleFiles(paths[0] if len(paths) == 1 else paths[0].parent, paths)

    def model(self, name: str) -> Model:
        self._described(name)
        paths = [self.folder / "models" / f"{name}{kind}.safetensors" for kind in ("", ".supervised")]
        return Model.load(next(filter(Path.exists, paths), paths[0]), self.device)

    def tensor(self, *names: str) -> AlignmentTensor:
        if len(set(names)) < 2:
            raise UserError("Give two different languages.")
        cache, books = Cache(self.config["cache"], self.device), select_books(self.config["books"])

        def load(name: str) -> Bible:
            read, pivot = load_bible(self.files(name), books, cache), self.metrics["pivot"]
            bible = renumbered(read, load_bible(self.files(pivot), books, cache), cache) if pivot else read
            # On another device, a near tie in verse matching may fall the other way.
            described = self._described(name)
            if bible.digest != described["digest"] and read.digest != described.get("read_digest"):
                raise UserError(f"{self.files(name)} is not read as it was in this run. Train again.")
            return bible

        bibles, aligner = {name: load(name) for name in names}, dict(self.config["aligner"])
        return AlignmentTensor(bibles, CachedPairs(bibles, ALIGNERS[aligner.pop("name")](**aligner), cache))

    def verses(self, name: str) -> list[Verse]:
        """The cleaned verses of the run's books, in the file's own numbering."""
        verses, _ = choose_verses(self.files(name).verses(), set(select_books(self.config["books"])))
        return verses
