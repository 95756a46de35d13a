"""Algorithm 1 of Agić, Hovy and Søgaard (2015): tag the sources, align, vote, train, and go round again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.references import select_books
from bibletensor.corpus.tagsets import TAGSETS, class_names
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.devices import parallel_map, resolve_device
from bibletensor.errors import UserError
from bibletensor.evaluation.scores import Scores, score_model, share
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.alignments import CachedPairs, renumber_all
from bibletensor.pipeline.cache import Cache, digest_of, file_digest
from bibletensor.pipeline.discovery import Plan, plan_run, require_sources
from bibletensor.pipeline.inputs import Failures, describe_failures, load_bible
from bibletensor.pipeline.monitor import Monitor
from bibletensor.pipeline.run_folder import Metrics, RunFolder, plain_settings
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.texts import read_text
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import ballots, count_votes, project
from bibletensor.taggers.model import Model
from bibletensor.taggers.protocol import Supervision
from bibletensor.taggers.registry import tagger_name

ROUND_NAMES = ("k-SRC", "n-1-SRC")
SECOND_ROUND_CAVEAT = "A source's own treebank reaches its n-1-SRC tagger through the other languages' k-SRC taggers."


@dataclass(frozen=True)
class Source:
    model: Model
    tags: Tensor  # [Bible token]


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
        if settings.renumber and self.bibles:
            self.bibles, _ = renumber_all(self.bibles, plan.sources, cache, monitor)
        self.gold: dict[str, TaggedText] = each(
            "Reading dev sets",
            [name for name in self.bibles if files[name].dev],
            lambda name: read_treebank(files[name].dev, self.tagset, files[name].tag_maps),
        )
        self.sources: dict[str, Source] = each(
            "Tagging the sources", [name for name in plan.sources if name in self.bibles], self._prepare_source
        )
        self.targets = [name for name in plan.targets if name in self.bibles and self._is_reachable(name)]
        if not self.targets:
            lone = "The only source cannot be projected to itself. Add another Bible to languages, or another source."
            raise UserError(describe_failures(self.failures.messages) or lone)
        self.pairs = CachedPairs(self.bibles, settings.aligner, cache)
        self.tensor = AlignmentTensor(self.bibles, self.pairs)

    def _prepare_source(self, name: str) -> Source:
        bible, files, settings = (self.bibles[name], self.plan.translations[name], self.settings.source_tagger)
        supervision = Supervision.from_gold(
            read_treebank(files.train, self.tagset, files.tag_maps).to(self.cache.device)
        )
        model = Model(name, settings.train(supervision), bible.tokeniser, supervision.dictionary)
        key = list(map(file_digest, files.train + files.tag_maps)), bible.digest, self.tagset, settings
        return Source(model, self.cache.get("tags", key, Tensor, lambda: model.tag_ids(bible.text).char()))

    def _voters(self, target: str, names: list[str]) -> list[str]:
        references = self.bibles[target].references
        return [
            name
            for name in self.plan.others(target, names)
            if torch.isin(references, self.bibles[name].references).any()
        ]

    def _is_reachable(self, name: str) -> bool:
        if self._voters(name, list(self.sources)):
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

    def _scores(self, name: str, model: Model) -> Scores:
        return score_model(model, self.gold[name]) if name in self.gold else {}

    def _model_name(self, name: str, number: int) -> str:
        return name if number == self.settings.last_round else f"round{number}/{name}"

    def _fit(self, name: str, stage: str, supervision: Supervision) -> Model:
        settings, dictionary = self.settings.tagger, supervision.dictionary
        generator = torch.Generator(self.cache.device).manual_seed(
            int(digest_of(self.settings.seed, name, stage)[:15], 16)
        )
        tagger = settings.train(
            supervision,
            generator,
            lambda curve, value, step: self.monitor.scalar(f"{stage}_{curve}/{name}", value, step),
        )
        if settings.induces_classes:
            text = supervision.labelled.text
            dictionary = TagDictionary.from_tagged(TaggedText(text, tagger.tag(text), class_names(self.tagset)))
        return Model(name, tagger, self.bibles[name].tokeniser, dictionary)

    def _train_target(self, name: str, number: int, voters: list[str], voter_ballots: Tensor) -> Scores:
        settings, bible = self.settings, self.bibles[name]
        links = self.tensor.matrix(name, voters, mutual=settings.projection.links == "intersect")
        votes = count_votes(links, voter_ballots, weighted=settings.projection.vote == "weighted")
        if not votes.any():
            raise UserError(f"No word of {self.plan.translations[name].bible} could be aligned. Give more verses.")
        labelled, dictionary, agreement = project(bible.text, votes, self.tagset, settings.projection)
        raw = [read_text(path, bible.tokeniser) for path in self.plan.translations[name].raw]
        supervision = Supervision(
            labelled, dictionary, agreement, Text.join(raw).to(self.cache.device) if raw else None
        )
        model = self._fit(name, ROUND_NAMES[number - 1], supervision)
        model.save(self.folder.model_path(self._model_name(name, number)))
        covered = labelled.tags != NO_TAG
        projected = {"coverage": share(covered), "agreement": round(100 * float(agreement[covered].mean()), 2)}
        return {"voters": len(voters), **projected, **self._scores(name, model)}

    def _train_upper_bound(self, name: str) -> Scores:
        files = self.plan.translations[name]
        treebank = read_treebank(files.train, self.tagset, files.tag_maps).to(self.cache.device)
        model = self._fit(name, "upper_bound", Supervision.from_gold(treebank, raw=self.bibles[name].text))
        model.save(self.folder.model_path(f"upper_bound/{name}"))
        return self._scores(name, model)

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
        columns = [
            tags.get(name, torch.full_like(bible.text.tokens, NO_TAG)).char() for name, bible in self.bibles.items()
        ]
        voter_ballots, done = ballots(torch.cat(columns), len(self.tagset)), record["languages"]
        self._train_each(
            ROUND_NAMES[number - 1],
            {name: self._model_name(name, number) for name in self.targets},
            done,
            lambda name: self._train_target(name, number, self._voters(name, list(tags)), voter_ballots),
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
        supervised = {name: self._scores(name, source.model) for name, source in self.sources.items()}
        self.folder.save(data=self._describe_data(), supervised=supervised)
        voters = list(self.sources) if self.settings.last_round == 1 else sorted({*self.sources, *self.targets})
        self.pairs.align(((name, other) for name in self.targets for other in self._voters(name, voters)), self.monitor)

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
            self._train_each("upper bounds", models, bounds, self._train_upper_bound)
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
    contents = {
        name: [list(map(file_digest, paths)) for paths in files.inputs()] for name, files in plan.translations.items()
    }
    inputs = {
        "data": contents,
        "languages": plan.targets,
        "sources": plan.sources,
        "books": select_books(settings.books),
    }
    folder = RunFolder(settings, config, inputs)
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
