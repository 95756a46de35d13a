"""What a run will cost, said before it starts.

Work is counted in IBM-2 cells, by ratios measured on a CPU. A few pairs then show how fast this machine does those.
"""

import shutil
from collections.abc import Sequence
from time import monotonic
from typing import NamedTuple

from bibletensor.alignment.pairs import align_bibles
from bibletensor.alignment.settings import AlignerSettings, HmmSettings
from bibletensor.alignment.store import LinkStore
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.errors import RunStopped
from bibletensor.pipeline.alignments import CELL_BYTES, Pair, aligning_bytes, link_bytes, missing_pairs, wanted_pairs
from bibletensor.pipeline.bibles import job_bytes
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.rounds import model_name
from bibletensor.pipeline.run_folder import RunFolder
from bibletensor.pipeline.targets import voters_of
from bibletensor.runtime.devices import is_wide
from bibletensor.runtime.memory import GIGABYTE
from bibletensor.taggers.protocol import SharedData

LONG_RUN = 2e9  # This much work takes about a minute on a laptop. A shorter run gets no forecast.
LINK_WORK = 0.2  # This is the work of counting one link's vote.
TOKEN_WORK = 15  # This is the work of labelling one token. The learner adds its own.
HMM_PASS_WORK = 2.4  # A pass of the HMM costs this many passes of IBM-2.
UNIT_PASSES = 6  # The unit of work is indexing a cell, which costs as much as a pass, and five passes of IBM-2.
MODEL_BYTES = 5 << 20
GPU_TRIAL_PAIRS = 32
CPU_TRIAL_PAIRS = 2  # Each of the CPU's workers gets this many.
LONGEST_IN_MINUTES = 90


class _Training(NamedTuple):
    target: str
    voters: list[str]


def announce(context: Context, shared: SharedData, folder: RunFolder) -> None:
    """Tell the user what is left to do and, if that is long, what it will take. Stop if the links cannot fit."""
    missing = missing_pairs(context, wanted_pairs(context, shared), shared.tensor)
    context.executor.expect(aligning_bytes(missing, shared.tensor))  # The forecast counts on the workers.
    context.executor.once(lambda: _announce(context, shared, folder))


def _announce(context: Context, shared: SharedData, folder: RunFolder) -> None:
    tensor = shared.tensor
    pairs = wanted_pairs(context, shared)
    missing = missing_pairs(context, pairs, tensor)
    context.note(f"Language pairs: {len(missing)} to align, {len(pairs) - len(missing)} cached.")
    disk = link_bytes(missing, tensor)
    _require_disk(context, disk)

    preparation = context.settings.tagger.plan(shared)
    budget = context.executor.budget.keeping(link_bytes(pairs, tensor))
    memory = max(
        budget.peak(aligning_bytes(missing, tensor).values(), batched=True),
        budget.peak(preparation.job_bytes),
        budget.peak(job_bytes(tensor.bibles).values()),
    )
    if memory > budget.limit:
        limit = _size(budget.limit)
        context.note(f"One job at a time takes about {_size(memory)}, which is over the budget of {limit}.")

    trainings = _trainings_left(context, shared, folder)
    aligning = _cell_work(context.settings.aligner) * sum(tensor.overlap.cells(*pair) for pair in missing)
    work = aligning + preparation.work + _training_work(context, trainings, tensor)
    if work >= LONG_RUN and pairs:
        seconds = work * _seconds_a_cell(context, missing or pairs, tensor)
        links = "stay on the device" if budget.kept else "stream from the cache"
        models = _size(MODEL_BYTES * len(trainings))
        context.note(f"Expected time: about {_duration(seconds)}, {aligning / max(1, work):.0%} of it aligning.")
        context.note(
            f"Expected memory: {_size(memory)} on {budget.device}, of {_size(budget.limit)} allowed. Links {links}."
        )
        context.note(f"Expected disk: {_size(disk)} more of cache, and about {models} of models.")


def _require_disk(context: Context, needed: int) -> None:
    folder = context.cache.folder
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise RunStopped(
            f"cache: the links need {_size(needed)} more in {folder}, which has {_size(free)} free. "
            "Free some space (see: bibletensor cache), or choose another cache."
        )


def _trainings_left(context: Context, shared: SharedData, folder: RunFolder) -> list[_Training]:
    settings = context.settings
    return [
        _Training(name, voters_of(name, number, shared, settings.partners))
        for number in range(1, settings.last_round + 1)
        for name in shared.targets
        if not folder.model_path(model_name(name, number, settings)).exists()
    ]


def _training_work(context: Context, trainings: Sequence[_Training], tensor: AlignmentTensor) -> float:
    tokens = sum(len(tensor.bibles[target].text.tokens) for target, _ in trainings)
    links = sum(tensor.overlap.tokens(target, voter) for target, voters in trainings for voter in voters)
    return (TOKEN_WORK + context.settings.tagger.token_work) * tokens + LINK_WORK * links


def _cell_work(settings: AlignerSettings) -> float:
    passes: float = settings.iterations
    if isinstance(settings, HmmSettings):
        passes = settings.ibm2_iterations + HMM_PASS_WORK * settings.iterations
    return (1 + passes) / UNIT_PASSES


def _seconds_a_cell(context: Context, pairs: Sequence[Pair], tensor: AlignmentTensor) -> float:
    """Time the run's aligner on a few pairs, which are evenly spaced in order of size. Their links are kept."""
    executor = context.executor
    aligner = context.settings.aligner
    at_once = executor.budget.workers(1, len(pairs))
    count = GPU_TRIAL_PAIRS if is_wide(executor.device) else CPU_TRIAL_PAIRS * at_once
    by_size = sorted(pairs, key=lambda pair: -tensor.overlap.cells(*pair))
    trial = [by_size[int((step + 0.5) * len(by_size) / count)] for step in range(count)]

    def seconds(batch: list[Pair]) -> float:
        store = LinkStore(aligner, context.cache)
        bibles = [(tensor.bibles[first], tensor.bibles[second]) for first, second in batch]
        for first, second in bibles:
            first.shared_passages(second)  # This lower-cases both, which a run does only once.
        start = monotonic()
        if any(store.has(*pair) for pair in bibles):
            align_bibles(bibles, aligner)
        else:
            store.add(bibles)
        return monotonic() - start

    return CELL_BYTES * executor.rehearse(seconds, aligning_bytes(trial, tensor), len(pairs)) / _cell_work(aligner)


def _duration(seconds: float) -> str:
    minutes = seconds / 60
    return f"{minutes / 60:.1f} hours" if minutes > LONGEST_IN_MINUTES else f"{max(1, round(minutes))} min"


def _size(size: float) -> str:
    return f"{size / GIGABYTE:.1f} GB" if size >= GIGABYTE else f"{size / 1e6:.0f} MB"
