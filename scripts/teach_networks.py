"""Teach the default tagger's networks: one from all the teachers, and one without each fold of them.

    python scripts/teach_networks.py DATA
    python scripts/teach_networks.py DATA --teachers mine.tsv --out mine.safetensors

DATA has the folders bibles/ and treebanks/. With no options, this makes the networks that the package ships. For your
own, copy bibletensor/taggers/stacked/weights/teachers.tsv, and give the result to `train` as tagger.network=FILE.
A row of that table names a language with a Bible, its file of tags, whether it also votes on the others, and its fold.
"""

import argparse
import csv
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from bibletensor import DataSettings, StackedSettings, TrainSettings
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
from bibletensor.taggers.protocol import SharedData, no_log
from bibletensor.taggers.stacked.gathering import Gatherer
from bibletensor.taggers.stacked.shipped import SHIPPED_NETWORKS, TaughtNetwork, write_networks
from bibletensor.taggers.stacked.teaching import Teaching


class Teacher(NamedTuple):
    """A row of the table of teachers."""

    language: str
    treebank: str
    votes: bool
    fold: str


class Classroom(NamedTuple):
    """The teachers' aligned Bibles, ready to teach from."""

    shared: SharedData
    teaching: Teaching


def read_teachers(path: Path) -> list[Teacher]:
    """Read the table of teachers."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, dialect="excel-tab")
        return [Teacher(row["language"], row["treebank"], row["votes"] == "yes", row["fold"]) for row in rows]


def prepare(options: argparse.Namespace, teachers: list[Teacher], executor: Executor) -> Classroom:
    """Run the stages of `train` up to alignment. They are shown only the listed treebanks, so no other can leak in."""
    with tempfile.TemporaryDirectory() as treebanks:
        for teacher in teachers:
            listed = options.data / "treebanks" / teacher.treebank
            shutil.copyfile(listed, Path(treebanks, f"{teacher.language}-train{''.join(listed.suffixes)}"))
        settings = TrainSettings(
            data=DataSettings(bibles=options.data / "bibles", treebanks=treebanks),
            languages=[teacher.language for teacher in teachers],
            sources=[teacher.language for teacher in teachers if teacher.votes],
            tagger=StackedSettings(teachers=0),  # The run itself needs no network.
            books=options.books,
            cache=options.cache,
        )
        context = Context(settings, find_files(settings), Cache(settings.cache, executor.device), executor)
        bibles, _ = match_verses(context, read_bibles(context))
        shared = choose_targets(context, bibles, prepare_sources(context, bibles), {}, read_texts(context, bibles))
        tagged = {name: read_training_treebank(context, name) for name in shared.targets}
    shared = align(context, shared)
    raise_failures(executor.failures)
    return Classroom(shared, Teaching(shared, tagged, Gatherer(shared)))


def main() -> None:
    """Teach the networks, and write them to one file."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--teachers", type=Path, default=SHIPPED_NETWORKS.with_name("teachers.tsv"))
    parser.add_argument("--out", type=Path, default=SHIPPED_NETWORKS)
    parser.add_argument("--books", default="NT")
    parser.add_argument("--cache")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()

    teachers = read_teachers(options.teachers)
    left_out_folds = [None, *sorted({teacher.fold for teacher in teachers})]
    networks = []
    with LiveMonitor() as monitor:
        shared, teaching = prepare(options, teachers, Executor(options.device, None, monitor=monitor))
        for fold in monitor.track("Teaching", left_out_folds, len(left_out_folds)):
            names = [teacher.language for teacher in teachers if teacher.fold != fold]
            languages = frozenset(shared.languages[name] for name in names)
            networks.append(TaughtNetwork(teaching.teach(names, no_log), languages))
    write_networks(options.out, networks)
    print(f"{len(networks)} networks are in {options.out}")


if __name__ == "__main__":
    main()
