"""`bibletensor train`, after Algorithm 1 of Agić, Hovy and Søgaard (2015).

read → tokenise → match verses → segment → align → project → lexemes → features → fit → score
        treebanks → tagged Bibles of the sources ↗        ↖ the second round
"""

from dataclasses import replace

from bibletensor.alignment.models import model_of
from bibletensor.pipeline.alignments import align
from bibletensor.pipeline.bibles import describe_bibles, match_verses, read_bibles
from bibletensor.pipeline.context import Context, find_encoder, find_files
from bibletensor.pipeline.encoding import open_encoder, train_probes
from bibletensor.pipeline.features import FeatureSources, summarise_treebanks
from bibletensor.pipeline.fitting import Fitting
from bibletensor.pipeline.outputs import finish, open_folder
from bibletensor.pipeline.pieces import segment
from bibletensor.pipeline.pretraining import pretrain
from bibletensor.pipeline.rounds import prepare_training, tag_targets, train_round, train_upper_bounds
from bibletensor.pipeline.run_folder import Metrics, RunFolder
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.sources import prepare_sources, read_relatives, save_sources
from bibletensor.pipeline.targets import choose_targets
from bibletensor.pipeline.texts import read_texts
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.collection import collecting_seldom
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.failures import raise_failures
from bibletensor.runtime.kernels import compile_ahead


def train(context: Context, folder: RunFolder) -> None:
    """Run the stages in order. Every input is read and checked before the folder is touched.

    A stage that the learner does not need gives None. `train_round` takes each target from `project` to `score`.
    """
    settings = context.settings
    settings.tagger.check(context.tagset)
    open_encoder(context)
    compile_ahead(model_of(settings.aligner).steps, context.executor.device)
    bibles, pivot = match_verses(context, read_bibles(context))
    texts = read_texts(context, bibles)
    sources = prepare_sources(context, bibles, texts.dev)
    relatives = read_relatives(context)
    shared = choose_targets(context, bibles, sources, texts)

    with folder.started(context.executor.monitor):
        folder.save(data=describe_bibles(context, bibles), pivot=pivot, passed_over=context.inputs.passed_over)
        folder.save(supervised=save_sources(context, sources, folder))

        treebanks = summarise_treebanks(context, sources, relatives)
        segmentations = segment(context, shared)
        features = FeatureSources(context, shared, segmentations, treebanks) if segmentations else None
        fitting = Fitting(context, shared, texts, folder, features)

        started = prepare_training(fitting)
        fitting = fitting.aligned(align(context, shared, segmentations, started))
        pretraining = pretrain(context, fitting.shared, fitting.features)
        fitting = replace(fitting, pretraining=pretraining, probes=train_probes(context, fitting.shared))

        scores = train_round(fitting, 1, shared.targets, shared.sources, started)
        if settings.last_round == 2:
            scores = train_round(fitting, 2, scores, {**shared.sources, **tag_targets(fitting, scores)})
        if settings.upper_bound:
            train_upper_bounds(fitting, scores)
        finish(context, folder, scores)
    if not scores:
        raise_failures(context.executor.failures)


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
