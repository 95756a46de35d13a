"""`bibletensor train`, after Algorithm 1 of Agić, Hovy and Søgaard (2015).

read → tokenise → match verses → align → project → fit → score
        treebanks → tagged Bibles of the sources ↗     ↖ the second round
"""

from bibletensor.pipeline.alignments import align
from bibletensor.pipeline.bibles import describe_bibles, match_verses, read_bibles
from bibletensor.pipeline.context import Context, find_encoder, find_files
from bibletensor.pipeline.fitting import Fitting
from bibletensor.pipeline.outputs import finish, open_folder
from bibletensor.pipeline.rounds import tag_targets, train_round, train_upper_bounds
from bibletensor.pipeline.run_folder import Metrics, RunFolder
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.sources import prepare_sources, read_relatives, save_sources
from bibletensor.pipeline.targets import choose_targets
from bibletensor.pipeline.texts import read_texts
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.collection import collecting_seldom
from bibletensor.runtime.executor import Executor


def train(context: Context, folder: RunFolder) -> None:
    """Run the stages in order. Every input is read and checked before the folder is touched."""
    settings = context.settings
    bibles, pivot = match_verses(context, read_bibles(context))
    texts = read_texts(context, bibles)
    sources = prepare_sources(context, bibles, texts.dev)
    shared = choose_targets(context, bibles, sources, read_relatives(context), texts)

    with folder.started(context.executor.monitor):
        folder.save(data=describe_bibles(context, bibles), pivot=pivot, passed_over=context.inputs.passed_over)
        folder.save(supervised=save_sources(context, sources, folder))

        shared = align(context, shared)
        learner_state = settings.tagger.prepare(shared, context.executor)
        fitting = Fitting(context, shared, learner_state, texts, folder)
        scores = train_round(fitting, 1, shared.targets, shared.sources)
        if settings.last_round == 2:
            scores = train_round(fitting, 2, scores, {**shared.sources, **tag_targets(fitting, scores)})
        if settings.upper_bound:
            train_upper_bounds(fitting, scores)
        finish(context, folder, scores)


def run_training(settings: TrainSettings, executor: Executor) -> Metrics:
    """Find a run's files and its folder, and train whatever the folder still lacks. Return the metrics."""
    note = executor.monitor.note
    inputs = find_files(settings)
    for line in inputs.notes:
        note(line)
    if settings.last_round < settings.rounds:
        note("This tagger's classes have no names and cannot vote, so the run has no second round.")
    encoder = find_encoder(settings)
    folder = open_folder(settings, inputs, encoder, executor)
    if folder.is_finished():
        note(f"{folder.path} already holds this run, finished.")
        return folder.results()
    if "data" in folder.metrics:
        note(f"Resuming the run in {folder.path}.")
    with executor, collecting_seldom():
        train(Context(settings, inputs, Cache(settings.cache, executor.device), executor, encoder), folder)
    return folder.results()
