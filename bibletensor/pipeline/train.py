"""Algorithm 1 of Agić, Hovy and Søgaard (2015): tag the sources, align, vote, train, and go round again."""

from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from torch import Tensor

from bibletensor.alignment.settings import aligner_name
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.references import select_books
from bibletensor.corpus.tagsets import TAGSETS
from bibletensor.corpus.text import Text
from bibletensor.devices import parallel_map, resolve_device
from bibletensor.errors import UserError
from bibletensor.evaluation.scores import Scores
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.alignments import CachedPairs, renumber_all
from bibletensor.pipeline.cache import Cache, file_digest
from bibletensor.pipeline.discovery import Plan, plan_run, require_sources
from bibletensor.pipeline.inputs import Failures, describe_failures, load_bible
from bibletensor.pipeline.monitor import Monitor
from bibletensor.pipeline.run_folder import Metrics, RunFolder, plain_settings
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.sources import Source
from bibletensor.pipeline.targets import Round, TargetTrainer
from bibletensor.pipeline.teaching import School
from bibletensor.pipeline.texts import read_labelled, read_text
from bibletensor.taggers.model import Model
from bibletensor.taggers.registry import tagger_name
from bibletensor.taggers.stacked.tagger import StackedSettings

ROUND_NAMES = ("k-SRC", "n-1-SRC")
SECOND_ROUND_CAVEAT = "A source's own treebank reaches its n-1-SRC tagger through the other languages' k-SRC taggers."


def mean_accuracy(languages: Mapping[str, Scores], key: str = "accuracy") -> float | None:
    values = [scores[key] for scores in languages.values() if scores.get(key) is not None]
    return round(fmean(values), 3) if values else None


class Training:
    """One run's state. Creating it reads and checks the inputs; `run` does the work."""

    def __init__(self, settings: TrainSettings, plan: Plan, cache: Cache, folder: RunFolder, monitor: Monitor) -> None:
        self.settings, self.plan, self.cache, self.folder, self.monitor = (settings, plan, cache, folder, monitor)
        self.tagset, self.failures, files = TAGSETS[settings.tagset], Failures(), plan.translations
        books = select_books(settings.books)

        def each(stage: str, names: list[str], function: Any) -> dict[str, Any]:
            return self.failures.each(stage, names, function, cache, monitor)

        self.bibles = each("Reading Bibles", list(files), lambda name: load_bible(files[name].bible, books, cache))
        self.pivot = None
        if settings.renumber and self.bibles:
            self.bibles, self.pivot = renumber_all(self.bibles, plan.sources, cache, monitor)
        self.pairs = CachedPairs(self.bibles, settings.aligner, cache)
        self.tensor = AlignmentTensor(self.bibles, self.pairs)

        def given(kind: str, read: Callable[[str], Any]) -> dict[str, Any]:
            return each(f"Reading {kind} text", [name for name in self.bibles if getattr(files[name], kind)], read)

        dev = given("dev", lambda name: read_treebank(files[name].dev, self.tagset, files[name].tag_maps))
        labelled = given("labelled", lambda name: read_labelled(files[name].labelled, self.tagset).to(cache.device))
        raw = given(
            "raw",
            lambda name: Text.join([read_text(path, self.bibles[name].tokeniser) for path in files[name].raw]).to(
                cache.device
            ),
        )
        self.sources: dict[str, Source] = each(
            "Tagging the sources",
            [name for name in plan.sources if name in self.bibles],
            lambda name: Source.prepare(name, self.bibles[name], files[name], settings, cache),
        )
        unread = {
            name
            for name, own in files.items()
            if (own.labelled and name not in labelled) or (own.raw and name not in raw)
        }
        self.targets = [
            name for name in plan.targets if name in self.bibles.keys() - unread and self._is_reachable(name)
        ]
        if not self.targets:
            lone = "The only source cannot be projected to itself. Add another Bible to languages, or another source."
            raise UserError(describe_failures(self.failures.messages) or lone)
        is_stacked = isinstance(settings.tagger, StackedSettings)
        self.school = School(self.tensor, self.sources, plan, settings, cache) if is_stacked else None
        self.trainer = TargetTrainer(settings, plan, self.tensor, self.school, dev, labelled, raw, folder, monitor)

    def _is_reachable(self, name: str) -> bool:
        if self.plan.voters(name, list(self.sources), self.tensor):
            return True
        if not self.plan.others(name, self.plan.sources):
            self.monitor.note(f"{name} is the only source language, so no tagger is projected for it.")
        elif others := self.plan.others(name, list(self.sources)):
            self.failures.add(
                name,
                f"{self.plan.translations[name].bible} shares no verse with the sources ({', '.join(others)}) in "
                f"books={self.settings.books}. Choose sources and books that overlap with it.",
            )
        return False

    def _model_name(self, name: str, number: int) -> str:
        return name if number == self.settings.last_round else f"round{number}/{name}"

    def _train_each(
        self, stage: str, models: dict[str, str], done: dict[str, Scores], train: Callable[[str], Scores]
    ) -> None:
        """Train the languages that an earlier attempt at this run did not, recording each as it finishes."""
        names = [
            name for name, model in models.items() if name not in done or not self.folder.model_path(model).exists()
        ]
        results = parallel_map(lambda name: self.failures.attempt(name, train), names, self.cache.device)
        for scores, name in zip(self.monitor.track(f"Training {stage}", results, len(names)), names, strict=True):
            if scores is not None:
                done[name] = scores
                self.folder.save()

    def _run_round(self, number: int, tags: dict[str, Tensor]) -> dict[str, Scores]:
        """Project from the languages in `tags`."""
        record = self.folder.metrics.setdefault("rounds", {}).setdefault(ROUND_NAMES[number - 1], {"languages": {}})
        voting, done = Round(ROUND_NAMES[number - 1], tags, self.tensor, len(self.tagset)), record["languages"]
        self._train_each(
            ROUND_NAMES[number - 1],
            {name: self._model_name(name, number) for name in self.targets},
            done,
            lambda name: self.trainer.projected(
                name, voting, self.plan.voters(name, list(tags), self.tensor), self._model_name(name, number)
            ),
        )
        record |= {"mean_accuracy": mean_accuracy(done)} | ({"note": SECOND_ROUND_CAVEAT} if number > 1 else {})
        for key in ("accuracy", "coverage", "agreement"):
            if (mean := mean_accuracy(done, key)) is not None:
                self.monitor.scalar(f"mean/{key}", mean, number)
            for name, scores in done.items():
                if scores.get(key) is not None:
                    self.monitor.scalar(f"{key}/{name}", scores[key], number)
        return done

    def _retag(self, name: str) -> Tensor:
        model = Model.load(self.folder.model_path(self._model_name(name, 1)), self.cache.device)
        return model.tag_ids(self.bibles[name].text).char()

    def _describe_data(self) -> dict[str, Any]:
        described = {}
        for name, bible in self.bibles.items():
            too_long = int((bible.text.lengths > self.settings.aligner.longest_verse).sum())
            skipped = bible.skipped | ({"verses too long to align": too_long} if too_long else {})
            for verb, counts in (("skipped", skipped), ("has", bible.renumbering)):
                if counts:
                    self.monitor.note(
                        f"{name} {verb} " + ", ".join(f"{count} {what}" for what, count in counts.items())
                    )
            described[name] = {
                "files": [str(path.absolute()) for path in self.plan.translations[name].bible.files],
                "digest": bible.digest,
                "verses": len(bible.references),
                "tokens": len(bible.text.tokens),
                "skipped": skipped,
                "renumbering": bible.renumbering,
            }
        return described

    def run(self) -> None:
        self.folder.start()
        self.monitor.open(self.folder.path)
        for name, source in self.sources.items():
            source.model.save(self.folder.model_path(f"{name}.supervised"))
        supervised = {name: self.trainer.scores(name, source.model) for name, source in self.sources.items()}
        self.folder.save(data=self._describe_data(), pivot=self.pivot, supervised=supervised)
        voters = list(self.sources) if self.settings.last_round == 1 else sorted({*self.sources, *self.targets})
        wanted = {(name, other) for name in self.targets for other in self.plan.voters(name, voters, self.tensor)}
        self.pairs.align(wanted | (self.school.pairs(self.targets) if self.school else set()), self.monitor)
        if self.school:
            self.school.teach(self.targets, self.monitor)

        tags = {name: source.tags for name, source in self.sources.items()}
        done = self._run_round(1, tags)
        if self.settings.last_round == 2:
            self.targets = [name for name in self.targets if name in done]
            projected = [name for name in self.targets if name not in tags]
            tags |= self.failures.each("Tagging the targets", projected, self._retag, self.cache, self.monitor)
            done = self._run_round(2, tags)
        if self.settings.upper_bound and not self.settings.tagger.induces_classes:
            models = {name: f"upper_bound/{name}" for name in self.targets if self.plan.translations[name].train}
            bounds = self.folder.metrics.setdefault("upper_bound", {"languages": {}})["languages"]
            self._train_each("upper bounds", models, bounds, self.trainer.upper_bound)
        self.folder.save(
            mean_accuracy=mean_accuracy(done),
            models=[*done, *(f"{name}.supervised" for name in self.sources)],
            failures=self.failures.messages,
            finished=not self.failures.messages,
        )


def run_training(settings: TrainSettings, monitor: Monitor) -> Metrics:
    device = resolve_device(settings.device)
    plan = plan_run(settings, monitor)
    require_sources(plan, settings)
    config = plain_settings(settings)
    config["tagger"] = {"name": tagger_name(settings.tagger)} | config["tagger"]
    config["aligner"] = {"name": aligner_name(settings.aligner)} | config["aligner"]
    config["cache"] = settings.cache and str(Path(settings.cache).expanduser().absolute())
    contents = {
        name: [list(map(file_digest, paths)) for paths in files.inputs()] for name, files in plan.translations.items()
    }
    inputs = {
        "data": contents,
        "languages": plan.targets,
        "sources": plan.sources,
        "books": select_books(settings.books),
    }
    folder = RunFolder(settings, config, inputs, ("samples",))
    if folder.is_finished():
        monitor.note(f"{folder.path} already holds this run, finished.")
    else:
        Training(settings, plan, Cache(settings.cache, device), folder, monitor).run()
        rounds = folder.metrics["rounds"]
        scores = {name: record["mean_accuracy"] for name, record in rounds.items()} | {
            "last": folder.metrics["mean_accuracy"]
        }
        monitor.outcome(config, {f"mean_accuracy/{name}": value for name, value in scores.items() if value is not None})
    return folder.results()
