"""Learning from a bitext that comes in parts, and aligning them."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from tempfile import TemporaryFile
from typing import NamedTuple, Self

import torch
from torch import Tensor

from bibletensor.alignment.aligner import Bitext, align_texts
from bibletensor.alignment.directions import BothSides
from bibletensor.alignment.links import Alignment
from bibletensor.alignment.results import PassWatcher
from bibletensor.alignment.settings import ALIGNERS, AlignerSettings
from bibletensor.alignment.trained import TrainedAligner
from bibletensor.commands.align.aligner import CASING, Aligner, in_model_forms
from bibletensor.commands.align.options import AlignOptions
from bibletensor.corpus.text import Text
from bibletensor.errors import UserError
from bibletensor.formats.bitext import as_text
from bibletensor.formats.sentence_pairs import Part
from bibletensor.runtime.devices import resolve_device


class AlignedPart(NamedTuple):
    """Some consecutive lines, and their links."""

    source: Text
    target: Text
    alignment: Alignment


@dataclass
class PartAligner:
    """Aligns a text part by part. It leaves its model in `aligner`, if it needed one."""

    settings: AlignerSettings
    keep_case: bool
    device: torch.device
    most_pairs: int  # A model that learns from several parts lists no more pairs of words than this.
    show_progress: Callable[[str], None]
    aligner: Aligner | None = None

    @classmethod
    def of(cls, options: AlignOptions, show_progress: Callable[[str], None]) -> Self:
        """Start from the model that the options name, or else from their settings."""
        device = resolve_device(options.device)
        if stored := options.load or options.start_from:
            aligner = Aligner.load(stored, options.device)
            return cls(aligner.settings, aligner.keep_case, device, options.most_pairs, show_progress, aligner)
        model = ALIGNERS[options.model or "hmm"]
        settings = model() if options.iterations is None else model(iterations=options.iterations)
        return cls(settings, options.keep_case, device, options.most_pairs, show_progress)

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
        casing = self.aligner.casing if self.aligner else CASING
        texts = (as_text(side, keep_case=True) for side in (part.source, part.target))
        return BothSides(*(in_model_forms(text, self.keep_case, casing).to(self.device) for text in texts))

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
