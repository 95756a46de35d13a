"""The run folder of `train`: what makes two runs the same, which files a run writes, and how it is closed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bibletensor.alignment.settings import aligner_name
from bibletensor.corpus.references import select_books
from bibletensor.data.discovery import Inputs
from bibletensor.evaluation.scores import Scores
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.rounds import model_name, upper_bound_name
from bibletensor.pipeline.run_folder import RunFolder, model_path, samples_path
from bibletensor.pipeline.scoring import mean_score
from bibletensor.pipeline.settings import TrainSettings, plain_settings
from bibletensor.pipeline.sources import supervised_name
from bibletensor.runtime.digests import file_digest, threaded_map
from bibletensor.runtime.executor import Executor
from bibletensor.taggers.encoder.loading import EncoderName
from bibletensor.taggers.registry import tagger_name


def open_folder(settings: TrainSettings, inputs: Inputs, encoder: EncoderName | None, executor: Executor) -> RunFolder:
    """Return the run's folder, once it is known that the run may write there."""
    files = {name: _files_read(name, settings, inputs) for name in inputs.languages}
    digests = threaded_map(lambda kinds: [list(map(file_digest, paths)) for paths in kinds], files.values())
    contents: dict[str, Any] = {
        "data": dict(zip(files, digests, strict=True)),
        "languages": inputs.targets,
        "sources": inputs.sources,
        "books": select_books(settings.books),
    }
    if settings.data.encoding is not None:
        contents["encoding"] = settings.data.encoding
    if encoder is not None:
        contents["encoder"] = encoder
    other_files = settings.tagger.input_files()
    other_files += [path for treebanks in inputs.relatives.values() for path in treebanks.train + treebanks.tag_maps]
    if other_files:
        contents["other_files"] = list(map(file_digest, other_files))
    return RunFolder(
        settings,
        _config(settings),
        contents,
        outputs=_outputs(settings, inputs),
        input_files=[path for kinds in files.values() for paths in kinds for path in paths] + other_files,
        is_shared=executor.is_shared,
    )


def finish(context: Context, folder: RunFolder, scores: Mapping[str, Scores]) -> None:
    """Complete the metrics. A run in which a language failed stays open, for the same command to try it again."""
    executor = context.executor
    folder.save(
        mean_accuracy=mean_score(scores),
        models=[*scores, *map(supervised_name, folder.metrics["supervised"])],
        failures=executor.failures,
        seconds={stage: round(seconds, 2) for stage, seconds in executor.seconds.items()},
        finished=not executor.failures,
    )
    folder.forget_progress()
    means = {name: record["mean_accuracy"] for name, record in folder.metrics["rounds"].items()}
    means["last"] = folder.metrics["mean_accuracy"]
    outcome = {f"mean_accuracy/{name}": mean for name, mean in means.items() if mean is not None}
    executor.monitor.outcome(_config(context.settings), outcome)


def _config(settings: TrainSettings) -> dict[str, Any]:
    """Return what `config.yaml` holds."""
    config = plain_settings(settings)
    config["tagger"] = {"name": tagger_name(settings.tagger)} | config["tagger"]
    config["aligner"] = {"name": aligner_name(settings.aligner)} | config["aligner"]
    if settings.cache is not None:
        config["cache"] = str(Path(settings.cache).expanduser().absolute())
    return config


def _files_read(name: str, settings: TrainSettings, inputs: Inputs) -> list[list[Path]]:
    """Return a language's files, kind by kind."""
    files = inputs.languages[name]
    train = files.train if name in inputs.sources or settings.upper_bound else []
    return [files.bible.inputs(), train, files.dev, files.tag_maps, files.raw, files.labelled]


def _outputs(settings: TrainSettings, inputs: Inputs) -> list[Path]:
    """Return the files that the run may write, from its folder."""
    rounds = range(1, settings.last_round + 1)
    models = [model_name(name, number, settings) for name in inputs.targets for number in rounds]
    models += map(supervised_name, inputs.sources)
    if settings.upper_bound:
        models += map(upper_bound_name, inputs.targets)
    return [*(model_path(Path(), name) for name in models), *(samples_path(Path(), name) for name in inputs.targets)]
