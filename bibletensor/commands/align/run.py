"""The course of the command `align`: learn from a bitext that comes in parts, and align them."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count, islice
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
from bibletensor.commands.align.aligner import Aligner
from bibletensor.corpus.text import Text
from bibletensor.errors import UserError
from bibletensor.formats.bitext import as_text
from bibletensor.formats.sentence_pairs import Part


class AlignedPart(NamedTuple):
    """Some consecutive lines, and their links."""

    source: Text
    target: Text
    alignment: Alignment


@dataclass
class AlignRun:
    """One run of the command. It is told how to report, and leaves its model in `aligner` if it needed one."""

    settings: AlignerSettings
    keep_case: bool
    device: torch.device
    most_pairs: int  # A model that learns from several parts lists no more pairs of words than this.
    show_progress: Callable[[str], None]
    aligner: Aligner | None = None

    def apply(self, parts: Iterable[Part], quiet: bool) -> Iterator[AlignedPart]:
        """Align each part as it comes, with the model as it is."""
        return self._align(map(self._texts, parts), quiet)

    def train(self, read: Iterable[Part], keep_model: bool) -> Iterator[AlignedPart]:
        """Learn from the whole text, going on from the model if there is one, and then align it."""
        parts = map(self._texts, read)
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

    def _texts(self, part: Part) -> BothSides[Text]:
        return BothSides(*(as_text(side, self.keep_case).to(self.device) for side in (part.source, part.target)))

    def _learn(self, part: BothSides[Text], first_line: int) -> None:
        if len(Bitext(*part).usable_verses()) == 0:
            return
        watch = self._watcher(first_line, first_line + part.source.sentence_count - 1)
        earlier = self.aligner.trained if self.aligner else None
        trained = TrainedAligner.train(*part, self.settings, earlier, watch)
        if earlier:
            trained = trained.strongest(max(self.most_pairs, len(earlier.pair_keys)))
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
