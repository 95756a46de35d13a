"""What a run will cost, said before it starts.

Work is counted in IBM-2 cells, by ratios measured on a CPU. A few pairs then show how fast this machine does those.
"""

import shutil
from collections.abc import Mapping, Sequence
from time import monotonic

from bibletensor.alignment.pairs import LINK_BYTES, align_bibles
from bibletensor.alignment.settings import AlignerSettings, HmmSettings, Ibm2Settings
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.errors import RunStopped
from bibletensor.pipeline.alignments import Pair, pair_sizes
from bibletensor.pipeline.study import Study
from bibletensor.runtime.devices import is_wide, shard_count
from bibletensor.runtime.memory import CELL_BYTES, GIGABYTE, Failed
from bibletensor.runtime.scheduler import Scheduler
from bibletensor.taggers.registry import tagger_name

LONG_RUN = 2e9  # about a minute on a laptop
LINK_WORK, TOKEN_WORK, NETWORK_WORK = 0.2, 15, 4e8
TAGGER_WORK = {"stacked": 80, "garrette": 250, "perceptron": 50, "bhmm": 130, "brown": 50, "hmm": 300}  # more, a token
MODEL_BYTES = 5 << 20


def link_bytes(pairs: Sequence[Pair], tensor: AlignmentTensor) -> int:
    return LINK_BYTES * sum(tensor.census.tokens(*pair) + tensor.census.tokens(*pair[::-1]) for pair in pairs)


def _cell_work(settings: AlignerSettings) -> float:
    if isinstance(settings, HmmSettings):
        return (1 + settings.ibm2_iterations + 3 * settings.iterations) / 6
    return (1 + settings.iterations) / 6


def _seconds_a_cell(sizes: Mapping[Pair, int], tensor: AlignmentTensor, scheduler: Scheduler) -> float:
    count = 32 if is_wide(scheduler.device) else 2 * shard_count(scheduler.device, len(sizes))
    by_size = sorted(sizes, key=lambda pair: -sizes[pair])
    probe = {
        pair: sizes[pair] for pair in (by_size[(2 * step + 1) * len(by_size) // (2 * count)] for step in range(count))
    }

    def seconds(batch: list[Pair]) -> float:
        bibles = [(tensor.bibles[first], tensor.bibles[second]) for first, second in batch]
        for first, second in bibles:
            first.shared_passages(second)  # lower-cases both, which a run does only once
        start = monotonic()
        align_bibles(bibles, Ibm2Settings(learn_tension=False))
        return monotonic() - start

    budget = scheduler.budget
    spent = sum(own for _, own in budget.map(seconds, probe, len(sizes), together=True) if not isinstance(own, Failed))
    workers = 1 if is_wide(scheduler.device) else budget.workers(max(sizes.values()), len(sizes))
    return spent / workers * CELL_BYTES / sum(probe.values())


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{max(1, round(seconds / 60))} min"


def _size(size: float) -> str:
    return f"{size / GIGABYTE:.1f} GB" if size >= GIGABYTE else f"{size / 1e6:.0f} MB"


def announce(
    study: Study, wanted: Sequence[Pair], trainings: Sequence[tuple[str, Sequence[str]]], networks: Sequence[int]
) -> None:
    """`trainings` are the taggers still to train, each as its language and its voters. `networks` are sizes."""
    pairs, tensor, settings, scheduler = study.pairs, study.tensor, study.settings, study.scheduler
    missing, sizes = [pair for pair in wanted if not pairs.is_stored(pair)], pair_sizes(wanted, tensor.census)
    note, budget, census = scheduler.monitor.note, scheduler.budget, tensor.census
    note(f"Language pairs: {len(missing)} to align, {len(wanted) - len(missing)} cached.")
    disk, free = link_bytes(missing, tensor), shutil.disk_usage(pairs.cache.folder).free
    if disk > free:
        raise RunStopped(
            f"cache: the links need {_size(disk)} more in {pairs.cache.folder}, which has {_size(free)} free. "
            "Free some space (see: bibletensor cache), or choose another cache."
        )
    memory = max(
        budget.peak({pair: sizes[pair] for pair in missing}, together=True),
        budget.peak(dict(enumerate(networks))),
        budget.peak(study.sizes),
    )
    if memory > budget.limit:
        note(f"One job at a time takes about {_size(memory)}, which is over the budget of {_size(budget.limit)}.")
    aligning = _cell_work(settings.aligner) * sum(census.cells(*pair) for pair in missing)
    token_work = TOKEN_WORK + TAGGER_WORK.get(tagger_name(settings.tagger), 0)
    work = aligning + NETWORK_WORK * len(networks)
    for name, voters in trainings:
        work += token_work * census.tokens(name, name) + LINK_WORK * sum(census.tokens(name, own) for own in voters)
    if work >= LONG_RUN and scheduler.team.leads:
        seconds = work * _seconds_a_cell(sizes, tensor, scheduler) / scheduler.team.size
        links = "stream from the cache" if budget.resident is None else "stay on the device"
        note(f"Expected time: about {_duration(seconds)}, {aligning / work:.0%} of it aligning.")
        note(f"Expected memory: {_size(memory)} on {budget.device}, of {_size(budget.limit)} allowed. Links {links}.")
        note(f"Expected disk: {_size(disk)} more of cache, and about {_size(MODEL_BYTES * len(trainings))} of models.")
