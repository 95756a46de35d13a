"""Algorithm 1 of Agić, Hovy and Søgaard (2015): tag the sources, align, vote, train, and go round again."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from statistics import fmean

from torch import Tensor

from bibletensor.alignment.settings import aligner_name
from bibletensor.corpus.references import select_books
from bibletensor.evaluation.scores import Scores
from bibletensor.pipeline.alignments import pair_sizes
from bibletensor.pipeline.forecast import announce, link_bytes
from bibletensor.pipeline.plan import plan_run, require_sources
from bibletensor.pipeline.run_folder import Metrics, RunFolder, plain_settings
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.study import Study
from bibletensor.pipeline.targets import TargetTrainer
from bibletensor.pipeline.teaching import School
from bibletensor.runtime.cache import digest_of, file_digest
from bibletensor.runtime.memory import Failed
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.scheduler import Scheduler
from bibletensor.runtime.team import Team
from bibletensor.taggers.model import Model
from bibletensor.taggers.registry import tagger_name
from bibletensor.taggers.stacked.tagger import StackedSettings

ROUND_NAMES = ("k-SRC", "n-1-SRC")
SECOND_ROUND_CAVEAT = "A source's own treebank reaches its n-1-SRC tagger through the other languages' k-SRC taggers."


def mean_accuracy(languages: Mapping[str, Scores], key: str = "accuracy") -> float | None:
    values = [scores[key] for scores in languages.values() if scores.get(key) is not None]
    return round(fmean(values), 3) if values else None


class Training:
    """The stages of one run. Each leaves out what an earlier attempt finished."""

    def __init__(self, study: Study, folder: RunFolder) -> None:
        self.study, self.folder, self.settings, self.scheduler = study, folder, study.settings, study.scheduler
        self.monitor, self.team, self.school = self.scheduler.monitor, self.scheduler.team, None
        if isinstance(self.settings.tagger, StackedSettings):
            self.school = School(study.tensor, study.sources, study.plan, self.settings, study.cache, self.monitor)
        self.trainer = TargetTrainer(study, self.school, folder)

    def _model_name(self, name: str, number: int) -> str:
        return name if number == self.settings.last_round else f"round{number}/{name}"

    def _align(self) -> None:
        study, last = self.study, self.settings.last_round
        wanted = {(name, other) for name in study.targets for other in study.voters(name, last)}
        pairs = sorted(
            set(map(study.pairs.ordered, wanted | (self.school.pairs(study.targets) if self.school else set())))
        )
        self.scheduler.budget.keep_resident(link_bytes(pairs, study.tensor))
        trainings = [
            (name, study.voters(name, number))
            for number in range(1, last + 1)
            for name in study.targets
            if not self.folder.model_path(self._model_name(name, number)).exists()
        ]
        announce(study, pairs, trainings, self.school.untaught(study.targets) if self.school else [])
        study.tensor.failed = study.pairs.align(pair_sizes(pairs, study.tensor.census), self.scheduler)

    def _teach(self, school: School) -> None:
        """A network that fails here is tried again for its targets, and reported with them."""
        sizes = school.groups(self.study.targets)
        own = self.scheduler.own_share(sizes)
        list(self.scheduler.run("Teaching the network", lambda batch: school.network(batch[0]), own, len(sizes)))
        self.team.gather()

    def _train_each(
        self,
        stage: str,
        models: Mapping[str, str],
        done: dict[str, Scores],
        train: Callable[[str], Scores],
        is_current: Callable[[str, Scores], bool] = lambda name, scores: True,
    ) -> None:
        """Complete `done`, the stage's part of the metrics."""
        earlier = done | self.folder.kept_scores(stage)
        kept = [name for name in models if name in earlier and self.folder.model_path(models[name]).exists()]
        kept = self.team.leaders([name for name in kept if is_current(name, earlier[name])])
        sizes, fresh = {name: self.study.sizes[name] for name in models if name not in kept}, {}

        def job(batch: list[str]) -> Scores:
            self.folder.keep_scores(stage, batch[0], scores := train(batch[0]))
            return scores

        for name, result in self.scheduler.run(f"Training {stage}", job, self.scheduler.own_share(sizes), len(models)):
            if isinstance(result, Failed):
                self.scheduler.fail(name, result.message)
            else:
                fresh[name] = result
        self.scheduler.pool_failures()
        found = ChainMap(*self.team.gather(fresh), {name: earlier[name] for name in kept})
        done.clear()
        done |= {name: found[name] for name in models if name in found}

    def _run_round(
        self, number: int, targets: Iterable[str], tags: Mapping[str, Tensor], origins: Mapping[str, str]
    ) -> dict[str, Scores]:
        """Project from the languages in `tags`. `origins` are digests of the taggers that gave them."""
        stage, models = ROUND_NAMES[number - 1], {name: self._model_name(name, number) for name in targets}
        record = self.folder.metrics.get("rounds", {}).get(stage, {"languages": {}})
        voters = {name: [voter for voter in self.study.voters(name, number) if voter in tags] for name in models}
        # A tagger is stale once a language that had failed can vote.
        marks = {name: digest_of([origins[voter] for voter in own]) for name, own in voters.items()}

        def train(name: str) -> Scores:
            own = {voter: tags[voter] for voter in voters[name]}
            return self.trainer.projected(name, stage, own, models[name]) | {"voted_by": marks[name]}

        done = record["languages"]
        self._train_each(
            stage, models, done, train, lambda name, scores: scores.get("voted_by", marks[name]) == marks[name]
        )
        record |= {"mean_accuracy": mean_accuracy(done)} | ({"note": SECOND_ROUND_CAVEAT} if number > 1 else {})
        self.folder.save(rounds=self.folder.metrics.get("rounds", {}) | {stage: record})
        for key in ("accuracy", "coverage", "agreement") if self.team.leads else ():
            if (mean := mean_accuracy(done, key)) is not None:
                self.monitor.scalar(f"mean/{key}", mean, number)
            for name, scores in done.items():
                if scores.get(key) is not None:
                    self.monitor.scalar(f"{key}/{name}", scores[key], number)
        return done

    def _retag(self, name: str) -> tuple[Tensor, str]:
        """A target's Bible as its first tagger tags it, and that tagger's digest."""
        path, bible, cache = (
            self.folder.model_path(self._model_name(name, 1)),
            self.study.bibles[name],
            self.study.cache,
        )
        origin = file_digest(path)
        tags = cache.get(
            "tags", (origin, bible.digest), Tensor, lambda: Model.load(path, cache.device).tag_ids(bible.text).char()
        )
        return tags, origin

    def run(self) -> None:
        study, sources = self.study, self.study.sources
        self.monitor.open(self.folder.path)
        for name in self.team.share(list(sources)):
            sources[name].model.save(self.folder.model_path(f"{name}.supervised"))
        supervised = {name: self.trainer.scores(name, source.model) for name, source in sources.items()}
        self.folder.save(data=study.describe(), pivot=study.pivot, supervised=supervised)
        self._align()
        if self.school:
            self._teach(self.school)

        tags = {name: source.tags for name, source in sources.items()}
        origins = {name: source.digest for name, source in sources.items()}
        done = self._run_round(1, study.targets, tags, origins)
        if self.settings.last_round == 2:
            projected = {name: study.sizes[name] for name in done if name not in sources}
            for name, found in self.scheduler.each("Tagging the targets", projected, self._retag).items():
                tags[name], origins[name] = found
            done = self._run_round(2, list(done), tags, origins)
        if self.settings.upper_bound and not self.settings.tagger.induces_classes:
            models = {name: f"upper_bound/{name}" for name in done if study.plan.translations[name].train}
            bounds = self.folder.metrics.setdefault("upper_bound", {"languages": {}})["languages"]
            self._train_each("upper bounds", models, bounds, self.trainer.upper_bound)
        self.folder.save(
            mean_accuracy=mean_accuracy(done),
            models=[*done, *(f"{name}.supervised" for name in sources)],
            failures=dict(sorted(self.scheduler.failures.items())),
            finished=not self.scheduler.failures,
        )
        self.folder.forget_scores()


def run_training(settings: TrainSettings, monitor: Monitor, team: Team) -> Metrics:
    scheduler = Scheduler(settings, team, monitor)
    plan = plan_run(settings, monitor)
    require_sources(plan, settings)
    config = plain_settings(settings)
    config["tagger"] = {"name": tagger_name(settings.tagger)} | config["tagger"]
    config["aligner"] = {"name": aligner_name(settings.aligner)} | config["aligner"]
    config["cache"] = settings.cache and str(Path(settings.cache).expanduser().absolute())
    if settings.partners is None:
        del config["partners"]  # so that run folders without this setting keep their fingerprint
    contents = {
        name: [list(map(file_digest, paths)) for paths in files.inputs()] for name, files in plan.translations.items()
    }
    inputs = {
        "data": contents,
        "languages": plan.targets,
        "sources": plan.sources,
        "books": select_books(settings.books),
    }
    folder = RunFolder(settings, config, inputs, ("samples",), team)
    if folder.is_finished():
        monitor.note(f"{folder.path} already holds this run, finished.")
        return folder.results()
    if "data" in folder.metrics:
        monitor.note(f"Resuming the run in {folder.path}.")
    training = Training(Study(settings, plan, scheduler), folder)
    with folder.started():
        training.run()
    scores = {name: record["mean_accuracy"] for name, record in folder.metrics["rounds"].items()}
    scores["last"] = folder.metrics["mean_accuracy"]
    if team.leads:
        monitor.outcome(config, {f"mean_accuracy/{name}": value for name, value in scores.items() if value is not None})
    return folder.results()
