"""A round trains every target's tagger from one set of voters. It leaves out what an earlier attempt finished."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from torch import Tensor

from bibletensor.evaluation.scores import Scores
from bibletensor.pipeline.bibles import job_bytes
from bibletensor.pipeline.fitting import Fitting, train_projected, train_upper_bound
from bibletensor.pipeline.run_folder import RunFolder
from bibletensor.pipeline.scoring import describe_left_out, mean_score
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.targets import voters_of
from bibletensor.projection.voters import Voter
from bibletensor.runtime.cache import Results, stage_key
from bibletensor.runtime.digests import file_digest
from bibletensor.runtime.head_start import HeadStart
from bibletensor.runtime.monitor import Monitor
from bibletensor.taggers.model import Model
from bibletensor.taggers.registry import register, registration_of

ROUND_NAMES = {1: "k-SRC", 2: "n-1-SRC"}  # In the paper, the k sources vote, and then all n - 1 other languages.
CURVE_SCORES = ("accuracy", "coverage", "agreement")
MANY_TARGETS = 8
UPPER_BOUNDS = "upper bounds"
SECOND_ROUND_CAVEAT = "A source's own treebank reaches its n-1-SRC tagger through the other languages' k-SRC taggers."


def model_name(name: str, round_number: int, settings: TrainSettings) -> str:
    """Return the name in the run folder of a target's model from a round."""
    return name if round_number == settings.last_round else f"round{round_number}/{name}"


def upper_bound_name(name: str) -> str:
    """Return the name in the run folder of the model that is trained on a target's own treebank."""
    return f"upper_bound/{name}"


@dataclass(frozen=True)
class _Round:
    """The jobs of a round, one for each target."""

    fitting: Fitting
    number: int
    voters: Mapping[str, Voter]

    @property
    def stage(self) -> str:
        return ROUND_NAMES[self.number]

    def voters_for(self, name: str) -> dict[str, Voter]:
        wanted = voters_of(name, self.number, self.fitting.shared, self.fitting.context.settings.partners)
        return {voter: self.voters[voter] for voter in wanted if voter in self.voters}

    def finished_earlier(self, targets: Iterable[str]) -> dict[str, Scores]:
        folder = self.fitting.folder
        models = {name: model_name(name, self.number, self.fitting.context.settings) for name in targets}
        recorded = folder.metrics.get("rounds", {}).get(self.stage, {}).get("languages", {})
        return folder.finished_earlier(self.stage, models, recorded)

    def train(self, name: str) -> Scores:
        saved_as = model_name(name, self.number, self.fitting.context.settings)
        return train_projected(self.fitting, name, self.voters_for(name), self.stage, saved_as)


def prepare_training(fitting: Fitting) -> HeadStart[str] | None:
    """Return a way to start a target's first tagger while a GPU aligns the others, if its workers do the fitting."""
    if not _on_host(fitting):
        return None
    shared = fitting.shared
    first_round = _Round(fitting, 1, shared.sources)
    earlier = first_round.finished_earlier(shared.targets)
    sizes = job_bytes(shared.tensor.bibles, [name for name in shared.targets if name not in earlier])
    train = _marking_finished(first_round.train, first_round.stage, fitting.folder)
    return fitting.context.executor.head_start(train, sizes, len(shared.targets))


def train_round(
    fitting: Fitting,
    number: int,
    targets: Iterable[str],
    voters: Mapping[str, Voter],
    started: HeadStart[str] | None = None,
) -> dict[str, Scores]:
    """Train and score the targets' taggers of one round, and save the scores in the metrics."""
    folder = fitting.folder
    this_round = _Round(fitting, number, voters)
    stage = this_round.stage
    names = list(targets)

    # A tagger is out of date once a language that had failed can vote. So are the later round's, which it voted for.
    earlier = this_round.finished_earlier(name for name in names if name not in (started or ()))
    current = {name: found for name, found in earlier.items() if found["voters"] == len(this_round.voters_for(name))}
    if len(current) < len(earlier) and number < fitting.context.settings.last_round:
        folder.forget_round(ROUND_NAMES[number + 1])

    curves = _RoundCurves(number, fitting.context.executor.monitor, dict(current))
    languages = _train_the_rest(fitting, stage, this_round.train, names, current, curves.add, started)
    record: Scores = {"languages": languages, "mean_accuracy": mean_score(languages)}
    if number > 1:
        record["note"] = SECOND_ROUND_CAVEAT
    folder.save(rounds=folder.metrics.get("rounds", {}) | {stage: record})
    curves.finish(languages)
    return languages


def tag_targets(fitting: Fitting, targets: Iterable[str]) -> dict[str, Voter]:
    """Make voters of the targets that are not sources: each one's first tagger tags its Bible."""
    context = fitting.context
    bibles = fitting.shared.tensor.bibles
    names = [name for name in targets if name not in fitting.shared.sources]
    paths = {name: fitting.folder.model_path(model_name(name, 1, context.settings)) for name in names}

    registration = registration_of(context.settings.tagger)

    def tag(name: str) -> Tensor:
        register(*registration)  # A worker process has not run the script that registered its own learner.
        return Model.load(paths[name], context.cache.device).tag_ids(bibles[name].text).char()

    outline = fitting.shared.tensor.overlap.outline
    keys = {name: stage_key("tags", file_digest(paths[name]), outline(name).digest) for name in names}
    tags = Results(context.cache, Tensor, keys, tag)
    tagged = context.executor.fill("Tagging the targets", tags, job_bytes(bibles, names))
    return {name: Voter(tags[name], context.tagset) for name in tagged}


def train_upper_bounds(fitting: Fitting, targets: Iterable[str]) -> None:
    """Train a tagger on the treebank of each target that has one, and save the scores in the metrics."""
    folder = fitting.folder
    models = {name: upper_bound_name(name) for name in targets if fitting.context.inputs.languages[name].train}
    recorded = folder.metrics.get("upper_bound", {}).get("languages", {})
    earlier = folder.finished_earlier(UPPER_BOUNDS, models, recorded)

    def train(name: str) -> Scores:
        return train_upper_bound(fitting, name, models[name])

    folder.save(upper_bound={"languages": _train_the_rest(fitting, UPPER_BOUNDS, train, list(models), earlier)})


def _train_the_rest(
    fitting: Fitting,
    stage: str,
    train: Callable[[str], Scores],
    names: list[str],
    earlier: dict[str, Scores],
    watch: Callable[[str, Scores], None] | None = None,
    started: HeadStart[str] | None = None,
) -> dict[str, Scores]:
    """Train the languages that have no scores from an earlier attempt. Return the scores of all that now have some."""
    executor = fitting.context.executor
    sizes = job_bytes(fitting.shared.tensor.bibles, [name for name in names if name not in earlier])
    job = _marking_finished(train, stage, fitting.folder)
    fresh, failed = executor.map(
        f"Training {stage}", job, sizes, len(names), watch, text=_on_host(fitting), started=started
    )
    executor.record_failures(failed)
    found = earlier | fresh
    languages = {name: found[name] for name in names if name in found}
    if left_out := describe_left_out(stage, languages):
        fitting.context.note(left_out)
    return languages


def _marking_finished(train: Callable[[str], Scores], stage: str, folder: RunFolder) -> Callable[[str], Scores]:
    def train_and_mark(name: str) -> Scores:
        scores = train(name)
        folder.mark_finished(stage, name, scores)
        return scores

    return train_and_mark


def _on_host(fitting: Fitting) -> bool:
    """Say whether a GPU leaves the fits to its workers. Those that are mostly Python would queue in its one process.

    The answer is the same when a run is resumed, so its models are too.
    """
    context = fitting.context
    uses_gpu = context.settings.tagger.gains_from_gpu or context.encoder is not None or fitting.shared.groups
    return not uses_gpu and len(fitting.shared.targets) >= MANY_TARGETS


@dataclass
class _RoundCurves:
    """Shows a round's scores as its languages finish, and their means when all have."""

    number: int
    monitor: Monitor
    finished: dict[str, Scores]  # It starts with those of an earlier attempt.
    shown: set[str] = field(default_factory=set)

    def add(self, name: str, scores: Scores) -> None:
        self.finished[name] = scores
        self._show(name, scores)
        for key in ("accuracy", "estimate"):
            if scores.get(key) is not None:
                curve = f"round_{self.number}_by_language/{key}"
                self.monitor.scalar(f"{curve}/latest", scores[key], len(self.finished))
                self.monitor.scalar(f"{curve}/mean", mean_score(self.finished, key) or 0, len(self.finished))

    def finish(self, languages: Mapping[str, Scores]) -> None:
        for name in sorted(languages.keys() - self.shown):
            self._show(name, languages[name])
        for key in CURVE_SCORES:
            if (mean := mean_score(languages, key)) is not None:
                self.monitor.score(f"mean/{key}", mean, self.number)

    def _show(self, name: str, scores: Scores) -> None:
        self.shown.add(name)
        for key in CURVE_SCORES:
            if scores.get(key) is not None:
                self.monitor.score(f"{key}/{name}", scores[key], self.number)
