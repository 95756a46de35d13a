"""What every stage of a run is given: its settings, its files, the cache and the executor."""

from dataclasses import dataclass, replace

from bibletensor.corpus.tagsets import TAGSETS
from bibletensor.data.discovery import Inputs, find_inputs
from bibletensor.pipeline.settings import LEAST_GIGABYTES, TrainSettings
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.devices import resolve_device
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.memory import default_budget
from bibletensor.taggers.encoder.loading import EncoderName, identify
from bibletensor.taggers.protocol import Need


@dataclass(frozen=True)
class Context:
    """The surroundings of a run. No stage passes a result to another through them."""

    settings: TrainSettings
    inputs: Inputs
    cache: Cache
    executor: Executor
    encoder: EncoderName | None = None

    @property
    def tagset(self) -> tuple[str, ...]:
        """The tags that the run's taggers write."""
        return TAGSETS[self.settings.tagset]

    def note(self, message: str) -> None:
        """Tell the user something."""
        self.executor.monitor.note(message)


def find_files(settings: TrainSettings, need_sources: bool = True) -> Inputs:
    """Find the files that a run's settings name. Its notes also tell of any setting that the run will not use."""
    data = settings.data
    inputs = find_inputs(
        data.bible_places(),
        data.treebanks,
        raw=data.raw,
        labelled=data.labelled,
        languages=settings.languages,
        sources=settings.sources,
        encoding=data.encoding,
        upper_bound=settings.upper_bound,
        need_sources=need_sources,
        takes_relatives=Need.FEATURES in settings.tagger.needs,
    )
    return replace(inputs, notes=[*settings.idle_notes(), *inputs.notes])


def sharing_memory(settings: TrainSettings, runs: int) -> TrainSettings:
    """Give a run its share of the default memory budget, where several go side by side."""
    if settings.memory is not None or runs == 1:
        return settings
    share = default_budget(resolve_device(settings.device)) / runs
    return replace(settings, memory=max(LEAST_GIGABYTES, share))


def find_encoder(settings: TrainSettings) -> EncoderName | None:
    """Find the pretrained encoder that a run will use, if it uses one."""
    if settings.encoder is None or Need.ENCODER not in settings.tagger.needs:
        return None
    return identify(settings.encoder)
