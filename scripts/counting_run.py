"""What a whole run asks of a GPU, counted on a CPU without doing all of its arithmetic.

It starts from a finished run and its cache. In a copy of both, one in EVERY of each stage's results is taken away, at
even steps of size, and the run is resumed under a GPU's batching. What it does outside the jobs is thus counted for all
the languages. The jobs that it does again are scaled by their number. The aligner is counted apart, on one batch.
"""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from counting import Counter, Counts, as_on_a_gpu, count_operations, counting
from torch import Tensor

from bibletensor import TrainSettings
from bibletensor.alignment.blocks import plan_blocks
from bibletensor.alignment.store import LinkStore
from bibletensor.corpus.bible import Bible, spans_of_pairs
from bibletensor.corpus.text import offsets_of
from bibletensor.pipeline import alignments, train
from bibletensor.runtime.cache import STAGE_VERSIONS, Cache, stored_files
from bibletensor.runtime.devices import smaller_batches, torch_threads
from bibletensor.runtime.executor import Executor, Watcher
from bibletensor.runtime.memory import GPU_SHARE, Budget, split_into_batches
from bibletensor.runtime.runner import Work
from bibletensor.runtime.sizes import GPU_CELL_BYTES

EVERY = 8
HALVINGS = 3  # The aligner's batch keeps one verse in 2³, and its blocks are as many times smaller.
GPU_GIGABYTES = GPU_SHARE * 80
SERIAL = "outside the jobs"
ALIGNING = "Aligning words and pieces"
READ_BACK = "Checking links"  # Only a resumed run does this.

IMPORT_SECONDS = time.process_time()


@dataclass
class Stage:
    """A stage's counts at full scale, and what they were taken from."""

    counted: str = "all"
    counts: Counts = field(default_factory=Counts)  # These are of the process that feeds the GPU.
    worker_seconds: float = 0  # This is the CPU time of the jobs that its workers take.


class _CountingExecutor(Executor):
    """Runs every job in this thread, and charges it to its stage."""

    counter: Counter

    def __init__(self, taken_away: Mapping[Path, Path]) -> None:
        super().__init__("cpu", GPU_GIGABYTES)
        self.stages: dict[str, Stage] = defaultdict(Stage)
        self._taken_away = dict(taken_away)
        self._runner.may_have_workers = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Executor, ("cpu", GPU_GIGABYTES)

    def _run(self, stage: str, work: Work[Any], watch: Watcher | None, started: Any = None) -> Any:
        counts = Counts()

        def charged(batch: list[Any]) -> list[Any]:
            with self.counter.charging(counts):
                return work.function(batch)

        started = time.thread_time()
        outcome = super()._run(stage, replace(work, function=charged), watch)
        if work.sizes and stage != READ_BACK:
            jobs = len(work.sizes)
            self.stages[stage].counted = "all" if jobs == work.stage_size else f"{jobs} of {work.stage_size}"
            if work.is_text:
                self.stages[stage].worker_seconds += (time.thread_time() - started) * work.stage_size / jobs
            else:
                self.stages[stage].counts.add(counts, work.stage_size / jobs)
        # A GPU's batches round otherwise, so the later stages get the first run's results, whose links are cached.
        for path in list(filter(Path.exists, self._taken_away)):
            self._taken_away.pop(path).replace(path)
        return outcome


def _spread_sample(paths: Iterable[Path]) -> list[Path]:
    by_size = sorted(paths, key=lambda path: path.stat().st_size)
    count = -(-len(by_size) // EVERY)
    return [by_size[int((step + 0.5) * len(by_size) / count)] for step in range(count)]


def _thin_copy(settings: TrainSettings, scratch: Path) -> dict[Path, Path]:
    """Link a run and its cache into a folder, less a sample. Return where each entry that was taken away has gone."""
    for name, folder in (("run", settings.out), ("cache", settings.cache)):
        shutil.copytree(str(folder), scratch / name, copy_function=os.link)
    for model in _spread_sample(scratch.glob("run/models/???.safetensors")):
        model.unlink()
    stages = [stage for stage in STAGE_VERSIONS if stage != "links"]
    entries = [path for stage in stages for path in _spread_sample(stored_files(scratch / "cache", stage))]
    return {path: path.rename(scratch / path.name) for path in entries}


class _Blocks(NamedTuple):
    count: int
    verses: Tensor  # These references give each block a verse.


def _plan(pairs: list[tuple[Bible, Bible]], longest: int) -> _Blocks:
    lengths = torch.stack([spans.lengths for spans in spans_of_pairs(pairs)])
    is_usable = (lengths.amin(0) > 0) & (lengths.amax(0) <= longest)
    verse_counts = [int(part.sum()) for part in is_usable.split([len(first.references) for first, _ in pairs])]
    with as_on_a_gpu():
        layout = plan_blocks(*lengths[:, is_usable], verse_counts)
    first_columns = offsets_of(torch.tensor([shape.verse for shape in layout.shapes]))
    references = torch.cat([first.references for first, _ in pairs])[is_usable]
    return _Blocks(len(layout.shapes), references[torch.isin(layout.columns, first_columns)])


def _thinned(bible: Bible, wanted: Tensor) -> Bible:
    is_regular = (bible.references // 1000 + bible.references) % (1 << HALVINGS) == 0
    verses = (is_regular | torch.isin(bible.references, wanted)).nonzero().squeeze(1)
    thin = replace(bible, text=bible.text.select(verses), references=bible.references[verses], ends=bible.ends[verses])
    _ = thin.beginnings, thin.digest  # A process works these out once for each Bible, and not for each batch.
    return thin


def _count_aligner(context: Any, shared: Any, scratch: Path) -> Stage:
    """Count the middle batch of the run's pairs on thinned Bibles, and scale it to all the pairs in the cache.

    The Bibles keep a verse of each shape of block. If there are still fewer blocks, the counts are scaled by that too.
    """
    aligner = context.settings.aligner
    with as_on_a_gpu():
        pairs = alignments.wanted_pairs(context, shared)
        sizes = {pair: GPU_CELL_BYTES * shared.tensor.overlap.cells(pair.first, pair.second) for pair in pairs}
        batches = split_into_batches(sizes, replace(context.executor.budget, kept=0).batch_bytes())
    batch = [pair[:2] for pair in sorted(batches, key=len)[len(batches) // 2]]
    bibles = shared.tensor.bibles
    blocks, wanted = _plan([(bibles[first], bibles[second]) for first, second in batch], aligner.longest_verse)
    thin = {name: _thinned(bibles[name], wanted) for name in {name for pair in batch for name in pair}}
    thin_pairs = [(thin[first], thin[second]) for first, second in batch]
    store = LinkStore(aligner, Cache(str(scratch / "thin"), context.cache.device))
    with smaller_batches(HALVINGS):
        counts = count_operations(lambda: store.add(thin_pairs))
        thin_blocks, _ = _plan(thin_pairs, aligner.longest_verse)

    all_pairs = len(stored_files(context.cache.folder, "links"))
    stage = Stage(f"{len(batch)} of {all_pairs:,} pairs, thinned")
    stage.counts.add(counts, all_pairs / len(batch) * max(1, blocks / thin_blocks))
    stage.counts.bytes_moved = round(counts.bytes_moved * all_pairs / len(batch) * (1 << HALVINGS))
    return stage


def count_run(settings: TrainSettings) -> dict[str, Stage]:
    """Return the counts of each stage of a finished run, of what it does outside their jobs, and of all of it."""
    if not Path(str(settings.out), "metrics.json").exists():
        raise SystemExit(f"{settings.out} holds no run to count. Make it first, with: --only run")
    serial = Stage(counts=Counts(python_seconds=IMPORT_SECONDS))
    with TemporaryDirectory(dir=Path(str(settings.out)).parent) as folder, torch_threads(1):
        scratch = Path(folder)
        executor = _CountingExecutor(_thin_copy(settings, scratch))
        copy = replace(settings, out=str(scratch / "run"), cache=str(scratch / "cache"), device="cpu")
        with (
            patch.object(Budget, "workers", lambda *_, **__: 1),  # Operations are counted in this thread alone.
            patch.object(alignments, "wanted_pairs", wraps=alignments.wanted_pairs) as wanted_pairs,
            counting(serial.counts) as executor.counter,
        ):
            failures = train.run_training(copy, executor)["failures"]
        assert not failures, failures
        context, shared = wanted_pairs.call_args.args
        stages = dict(executor.stages) | {ALIGNING: _count_aligner(context, shared, scratch), SERIAL: serial}
    whole = Stage("")
    for stage in stages.values():
        whole.counts.add(stage.counts)
        whole.worker_seconds += stage.worker_seconds
    return stages | {"all": whole}
