"""What the scripts that teach the shipped weights share: the table of teachers, and their aligned Bibles."""

import argparse
import csv
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bibletensor import DataSettings, StackedSettings, TrainSettings
from bibletensor.corpus.text import TaggedText
from bibletensor.pipeline.alignments import align
from bibletensor.pipeline.bibles import match_verses, read_bibles
from bibletensor.pipeline.context import Context, find_files
from bibletensor.pipeline.sources import prepare_sources, read_training_treebank
from bibletensor.pipeline.targets import choose_targets
from bibletensor.pipeline.texts import read_texts
from bibletensor.reporting.monitor import LiveMonitor
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.failures import raise_failures
from bibletensor.taggers.protocol import SharedData
from bibletensor.taggers.stacked.gathering import Gatherer
from bibletensor.taggers.stacked.shipped import SHIPPED_NETWORKS
from bibletensor.taggers.stacked.teaching import Teaching


class Teacher(NamedTuple):
    """A row of the table of teachers."""

    language: str
    treebank: str
    votes: bool
    fold: str


class Classroom(NamedTuple):
    """The teachers' aligned Bibles, ready to teach from."""

    teachers: list[Teacher]
    treebanks: dict[str, TaggedText]
    shared: SharedData
    teaching: Teaching
    executor: Executor

    def groups(self) -> Iterator[list[str]]:
        """Give all the teachers, and then those that are left without each fold."""
        left_out_folds = [None, *sorted({teacher.fold for teacher in self.teachers})]
        for fold in self.executor.monitor.track("Teaching", left_out_folds, len(left_out_folds)):
            yield [teacher.language for teacher in self.teachers if teacher.fold != fold]

    def languages(self, names: list[str]) -> frozenset[str]:
        """Return the keys by which a run tells whether a target was among these teachers."""
        return frozenset(self.shared.languages[name] for name in names)


def argument_parser(description: str | None, out: Path) -> argparse.ArgumentParser:
    """Return a parser for the options that `open_classroom` reads, and for the file to write."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--teachers", type=Path, default=SHIPPED_NETWORKS.with_name("teachers.tsv"))
    parser.add_argument("--out", type=Path, default=out)
    parser.add_argument("--books", default="NT")
    parser.add_argument("--cache")
    parser.add_argument("--device", default="auto")
    return parser


def _read_teachers(path: Path) -> list[Teacher]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, dialect="excel-tab")
        return [Teacher(row["language"], row["treebank"], row["votes"] == "yes", row["fold"]) for row in rows]


@contextmanager
def open_classroom(options: argparse.Namespace) -> Iterator[Classroom]:
    """Run the stages of `train` up to alignment. They are shown only the listed treebanks, so no other can leak in."""
    teachers = _read_teachers(options.teachers)
    with (
        tempfile.TemporaryDirectory() as folder,
        LiveMonitor() as monitor,
        Executor(options.device, None, monitor=monitor) as executor,
    ):
        for teacher in teachers:
            listed = options.data / "treebanks" / teacher.treebank
            shutil.copyfile(listed, Path(folder, f"{teacher.language}-train{''.join(listed.suffixes)}"))
        settings = TrainSettings(
            data=DataSettings(bibles=options.data / "bibles", treebanks=folder),
            languages=[teacher.language for teacher in teachers],
            sources=[teacher.language for teacher in teachers if teacher.votes],
            tagger=StackedSettings(teachers=0),  # The run itself needs no network.
            books=options.books,
            cache=options.cache,
        )
        context = Context(settings, find_files(settings), Cache(settings.cache, executor.device), executor)
        bibles, _ = match_verses(context, read_bibles(context))
        shared = choose_targets(context, bibles, prepare_sources(context, bibles), {}, read_texts(context, bibles))
        treebanks = {name: read_training_treebank(context, name) for name in shared.targets}
        shared = align(context, shared)
        raise_failures(executor.failures)
        yield Classroom(teachers, treebanks, shared, Teaching(shared, treebanks, Gatherer(shared)), executor)
