"""What the scripts that make the shipped weights share: the table of training languages, and their aligned Bibles."""

import argparse
import csv
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bibletensor import DataSettings, TrainSettings
from bibletensor.corpus.text import TaggedText
from bibletensor.pipeline.alignments import align
from bibletensor.pipeline.bibles import match_verses, read_bibles
from bibletensor.pipeline.context import Context, find_files
from bibletensor.pipeline.features import FeatureSources, summarise_treebanks
from bibletensor.pipeline.pieces import segment
from bibletensor.pipeline.pretraining import group_members
from bibletensor.pipeline.sources import prepare_sources, read_relatives, read_training_treebank
from bibletensor.pipeline.targets import Group, choose_targets
from bibletensor.pipeline.texts import read_texts
from bibletensor.reporting.monitor import LiveMonitor
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.failures import raise_failures
from bibletensor.taggers.protocol import TrainingLanguage
from bibletensor.taggers.stacked.network_file import SHIPPED_NETWORKS


class TrainingSet(NamedTuple):
    """The training languages, aligned with those of them that vote."""

    groups: list[Group]  # The first has them all, and each of the others lacks one fold.
    treebanks: dict[str, TaggedText]
    weights: dict[str, float]
    features: FeatureSources

    def members(self, group: Group) -> Iterator[TrainingLanguage]:
        """Give each language of a group, with the features that the group's voters give it."""
        for name, member in zip(group, group_members(self.features, group, self.treebanks.__getitem__), strict=True):
            yield member._replace(weight=self.weights[name])

    def languages(self, group: Group) -> frozenset[str]:
        """Return the keys by which a run tells whether a target was in a group."""
        return frozenset(self.features.shared.languages[name] for name in group)


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser for the options that `open_training_set` reads."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--teachers", type=Path, default=SHIPPED_NETWORKS.with_name("teachers.tsv"))
    parser.add_argument("--books", default="NT")
    parser.add_argument("--cache")
    parser.add_argument("--device", default="auto")
    return parser


@contextmanager
def open_training_set(options: argparse.Namespace) -> Iterator[TrainingSet]:
    """Run the stages of `train` that come before pretraining. They see only the listed treebanks, so no other leaks."""
    with options.teachers.open(encoding="utf-8-sig", newline="") as file:
        rows = {row["language"]: row for row in csv.DictReader(file, dialect="excel-tab")}
    weights = {name: float(row.get("weight") or 1) for name, row in rows.items()}
    folds = [None, *sorted({row["fold"] for row in rows.values()})]
    groups = [tuple(name for name, row in rows.items() if row["fold"] != fold) for fold in folds]
    with (
        tempfile.TemporaryDirectory() as folder,
        LiveMonitor() as monitor,
        Executor(options.device, None, monitor=monitor) as executor,
    ):
        for name, row in rows.items():
            listed = options.data / "treebanks" / row["treebank"]
            shutil.copyfile(listed, Path(folder, f"{name}-train{''.join(listed.suffixes)}"))
        settings = TrainSettings(
            data=DataSettings(bibles=options.data / "bibles", treebanks=folder),
            languages=list(rows),
            sources=[name for name, row in rows.items() if row["votes"] == "yes"],
            books=options.books,
            cache=options.cache,
        )
        context = Context(settings, find_files(settings), Cache(settings.cache, executor.device), executor)
        bibles, _ = match_verses(context, read_bibles(context))
        shared = choose_targets(context, bibles, prepare_sources(context, bibles), read_texts(context, bibles))
        shared = replace(shared, groups=groups)
        segmentations = segment(context, shared)
        assert segmentations is not None
        shared = align(context, shared, segmentations)
        summaries = summarise_treebanks(context, shared.sources, read_relatives(context))
        features = FeatureSources(context, shared, segmentations, summaries)
        raise_failures(executor.failures)
        treebanks = {name: read_training_treebank(context, name, bibles[name].tokeniser) for name in rows}
        yield TrainingSet(groups, treebanks, weights, features)
