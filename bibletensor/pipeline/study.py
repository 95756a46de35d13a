"""All that a run reads, checked before anything is written."""

from collections.abc import Callable
from typing import Any

from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.tagsets import TAGSETS
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.data.texts import read_labelled, read_text
from bibletensor.errors import UserError
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.alignments import CachedPairs
from bibletensor.pipeline.inputs import READING_BYTES, job_sizes, load_bibles
from bibletensor.pipeline.plan import Plan
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.sources import Source
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.scheduler import Scheduler, describe_failures


class Study:
    def __init__(self, settings: TrainSettings, plan: Plan, scheduler: Scheduler) -> None:
        self.settings, self.plan, self.scheduler = settings, plan, scheduler
        self.cache = cache = Cache(settings.cache, scheduler.device)
        tagset, files = TAGSETS[settings.tagset], plan.translations
        self.bibles, self.pivot, self._read_digests = load_bibles(settings, plan, cache, scheduler)
        self.sizes = job_sizes(self.bibles)
        self.pairs = CachedPairs(self.bibles, settings.aligner, cache, scheduler.budget)
        self.tensor = AlignmentTensor(self.bibles, self.pairs)

        def given(kind: str, read: Callable[[str], Any]) -> dict[str, Any]:
            names = [name for name in self.bibles if getattr(files[name], kind)]
            return scheduler.each(f"Reading {kind} text", dict.fromkeys(names, READING_BYTES), read)

        def read_raw(name: str) -> Text:
            return Text.join([read_text(path, self.bibles[name].tokeniser) for path in files[name].raw]).to(
                cache.device
            )

        self.dev: dict[str, TaggedText] = given(
            "dev", lambda name: read_treebank(files[name].dev, tagset, files[name].tag_maps)
        )
        self.labelled: dict[str, TaggedText] = given(
            "labelled", lambda name: read_labelled(files[name].labelled, tagset).to(cache.device)
        )
        self.raw: dict[str, Text] = given("raw", read_raw)
        self.sources = scheduler.each(
            "Tagging the sources",
            {name: self.sizes[name] for name in plan.sources if name in self.bibles},
            lambda name: Source.prepare(name, self.bibles[name], files[name], settings, cache),
        )
        unread = {
            name
            for name, own in files.items()
            if (own.labelled and name not in self.labelled) or (own.raw and name not in self.raw)
        }
        self.targets = [
            name for name in plan.targets if name in self.bibles.keys() - unread and self._is_reachable(name)
        ]
        if not self.targets:
            lone = "The only source cannot be projected to itself. Add another Bible to languages, or another source."
            raise UserError(describe_failures(scheduler.failures) or lone)

    def _is_reachable(self, name: str) -> bool:
        if self.voters(name, 1):
            return True
        if not self.plan.others(name, self.plan.sources):
            self.scheduler.monitor.note(f"{name} is the only source language, so no tagger is projected for it.")
        elif others := self.plan.others(name, list(self.sources)):
            self.scheduler.fail(
                name,
                f"{self.plan.translations[name].bible} shares no verse with the sources ({', '.join(others)}) in "
                f"books={self.settings.books}. Choose sources and books that overlap with it.",
            )
        return False

    def voters(self, name: str, round_number: int) -> list[str]:
        """The sources, and in the second round the target's best partners among the other targets."""
        voters = list(self.sources)
        if round_number == 2:
            others = self.plan.others(name, [other for other in self.targets if other not in self.sources])
            voters += sorted(self.tensor.census.closest(name, others)[: self.settings.partners])
        return self.plan.voters(name, voters, self.tensor)

    def describe(self) -> dict[str, Any]:
        described = {}
        for name, bible in self.bibles.items():
            too_long = int((bible.text.lengths > self.settings.aligner.longest_verse).sum())
            skipped = bible.skipped | ({"verses too long to align": too_long} if too_long else {})
            for verb, counts in (("skipped", skipped), ("has", bible.renumbering)):
                if counts:
                    self.scheduler.monitor.note(
                        f"{name} {verb} " + ", ".join(f"{count} {what}" for what, count in counts.items())
                    )
            described[name] = {
                "files": [str(path.absolute()) for path in self.plan.translations[name].bible.files],
                "digest": bible.digest,
                "read_digest": self._read_digests[name],
                "verses": len(bible.references),
                "tokens": len(bible.text.tokens),
                "skipped": skipped,
                "renumbering": bible.renumbering,
            }
        return described
