"""The course of the command `align`: read the bitext in parts that fit the memory, train, and align."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.alignment.aligner import Bitext, align_texts
from bibletensor.alignment.directions import BothSides
from bibletensor.alignment.links import Alignment
from bibletensor.alignment.results import PassWatcher
from bibletensor.alignment.settings import AlignerSettings
from bibletensor.alignment.trained import TrainedAligner
from bibletensor.commands.align.aligner import Aligner, prepare
from bibletensor.corpus.text import Text
from bibletensor.errors import UserError
from bibletensor.formats.bitext import BadLineHandler, read_parts

# The budget is shared between the part at work and the model's list of word pairs. The sizes are those at the peak.
PART_SHARE = 0.6
CELL_BYTES = 36
PAIR_BYTES = 160
GIGABYTE = 10**9


class AlignedPart(NamedTuple):
    """Some consecutive lines, and their links."""

    source: Text
    target: Text
    alignment: Alignment


@dataclass
class AlignRun:
    """One run of the command. It is told how to report, and leaves its model in `aligner` if it needed one."""

    paths: Sequence[Path]
    encoding: str | None
    settings: AlignerSettings
    keep_case: bool
    device: torch.device
    gigabytes: float
    on_bad_line: BadLineHandler
    show_progress: Callable[[str], None]
    aligner: Aligner | None = None

    def apply(self) -> Iterator[AlignedPart]:
        """Align with the model as it is. The lines of a pipe are answered as they come."""
        is_pipe = len(self.paths) == 1 and not self.paths[0].is_file()
        return self._align(self._read(eager=is_pipe), quiet=is_pipe)

    def train(self, keep_model: bool) -> Iterator[AlignedPart]:
        """Learn from the whole text, going on from the model if there is one, and then align it."""
        parts = self._read(eager=False)
        waiting = list(islice(parts, 2))
        if len(waiting) == 1 and not keep_model and self.aligner is None:
            ((source, target),) = waiting
            watch = self._watcher(1, source.sentence_count)
            yield AlignedPart(source, target, align_texts(source, target, self.settings, watch=watch))
            return
        # The parts wait on disk, since a pipe cannot be read twice. Nobody else can open this file.
        with TemporaryFile() as spool:
            line_counts: list[int] = []
            for part in chain((waiting.pop(0) for _ in range(len(waiting))), parts):
                pickle.dump(part, spool)
                self._learn(part, first_line=sum(line_counts) + 1)
                line_counts.append(part.source.sentence_count)
            if self.aligner is None and keep_model:
                raise UserError("No line has words on both sides, so there is no model to keep.")
            spool.seek(0)
            yield from self._align((pickle.load(spool) for _ in line_counts), quiet=False)

    def _read(self, eager: bool) -> Iterator[BothSides[Text]]:
        most_cells = PART_SHARE * self.gigabytes * GIGABYTE / CELL_BYTES
        for source, target in read_parts(self.paths, self.encoding, most_cells, self.on_bad_line, eager):
            yield prepare(source, target, self.keep_case, self.device)

    def _learn(self, part: BothSides[Text], first_line: int) -> None:
        if len(Bitext(*part).usable_verses()) == 0:
            return
        watch = self._watcher(first_line, first_line + part.source.sentence_count - 1)
        earlier = self.aligner.trained if self.aligner else None
        trained = TrainedAligner.train(*part, self.settings, earlier, watch)
        if earlier:
            most_pairs = int((1 - PART_SHARE) * self.gigabytes * GIGABYTE / PAIR_BYTES)
            trained = trained.strongest(max(most_pairs, len(earlier.pair_keys)))
        self.aligner = replace(self.aligner or Aligner(trained, self.settings, self.keep_case), trained=trained)

    def _align(self, parts: Iterable[BothSides[Text]], quiet: bool) -> Iterator[AlignedPart]:
        lines_done = 0
        for part in parts:
            alignment = self.aligner.trained.align(*part, self.settings) if self.aligner else Bitext(*part).unaligned()
            yield AlignedPart(*part, alignment)
            lines_done += part.source.sentence_count
            if not quiet:
                self.show_progress(f"Lines aligned: {lines_done:,}")

    def _watcher(self, first_line: int, last_line: int) -> PassWatcher:
        numbers = count(1)

        def watch(log_likelihood: Tensor) -> None:
            forward, reverse = log_likelihood.flatten().tolist()
            place = f"Lines {first_line:,} to {last_line:,}, pass {next(numbers)}"
            self.show_progress(f"{place}: log likelihood per token {forward:.3f} forward, {reverse:.3f} reverse")

        return watch
