"""A `bhmm` run: sample the text's tags, score them, and write the run folder."""

from contextlib import suppress
from pathlib import Path
from time import monotonic

import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.commands.bhmm.inputs import Inputs, read_inputs
from bibletensor.commands.bhmm.settings import GOLD_LEXICON, BhmmSettings
from bibletensor.corpus.text import NO_TAG, TaggedText
from bibletensor.evaluation.scores import Scores, score_tags, share
from bibletensor.formats.conllu import tag_column
from bibletensor.pipeline.run_folder import Metrics, RunFolder, model_path
from bibletensor.pipeline.settings import plain_settings
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.devices import resolve_device
from bibletensor.runtime.digests import file_digest
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.records import DamagedRecord, Records, encode
from bibletensor.taggers.bayesian.inference import LOGGED_SWEEPS, Inference, Progress
from bibletensor.taggers.model import Model
from bibletensor.taggers.unused import idle_notes

MODEL = "bhmm"
CHECKPOINT = "checkpoint.safetensors"
TAGGED = "tagged.conllu"
SUFFIXES = "suffixes.tsv"
CHECKPOINT_SECONDS = 10
GOLD_LEXICON_CAVEAT = "Lexicon 1 was made from the gold tags of the text that is scored."


def _resume(inference: Inference, checkpoint: Path, monitor: Monitor) -> Progress:
    """Go on from the checkpoint if there is a usable one, and otherwise start afresh."""
    fresh = inference.start()
    with suppress(OSError, DamagedRecord):
        stored = Progress.from_stored(Records(checkpoint.read_bytes(), fresh.state.tags.device).stored("progress"))
        # Another kind of device has a generator of another size.
        if stored.generator.shape == fresh.generator.shape and stored.state.tags.shape == fresh.state.tags.shape:
            monitor.note(f"Resuming from sweep {stored.sweep}.")
            return stored
    return fresh


def _sample(inference: Inference, gold: TaggedText, folder: RunFolder, monitor: Monitor) -> Progress:
    """Run all the sweeps, with curves and a checkpoint now and then."""

    def log(name: str, value: float, sweep: int) -> None:
        monitor.scalar(f"sampler/{name}", value, sweep)

    progress = _resume(inference, folder.path / CHECKPOINT, monitor)
    is_scored = gold.tags != NO_TAG
    last_saved = monotonic()
    steps = range(progress.sweep, inference.settings.sweeps, LOGGED_SWEEPS)
    for _ in monitor.track(f"Sampling, {LOGGED_SWEEPS} sweeps a step", steps, len(steps)):
        progress = inference.advance(progress, LOGGED_SWEEPS, log)
        accuracy = share((inference.decode(progress) == gold.tags)[is_scored])
        if accuracy is not None:
            monitor.scalar("accuracy/by_sweep", accuracy, progress.sweep)
        if monotonic() - last_saved >= CHECKPOINT_SECONDS:
            folder.write(folder.path / CHECKPOINT, encode(progress=progress.to_stored()))
            last_saved = monotonic()
    return progress


def _known_words(settings: BhmmSettings, inputs: Inputs) -> TagDictionary:
    """List the words for which the model was given tags."""
    parts = [inputs.lexicon]
    if settings.labelled_counts:
        parts.append(TagDictionary.from_tagged(inputs.labelled))
    return TagDictionary.join(parts).listed()


def _measure(inference: Inference, tags: Int[Tensor, "token"], inputs: Inputs, known: TagDictionary) -> Scores:
    """Score the tags where there are gold ones, and add the poster's measures of how hard the task is."""
    gold = inputs.gold
    scores = score_tags(tags, gold, known.word_ids) if (gold.tags != NO_TAG).any() else {}
    if inputs.left_out_sentences:
        scores["left_out_sentences"] = inputs.left_out_sentences
    choices = (inference.sampler.base > 0).sum(1)[inference.sampler.text.tokens]
    return scores | {
        "unseen_word_rate": share(~known.rows(gold.text.words).any(1)[gold.text.tokens]),
        "ambiguous_token_rate": share(choices > 1),
        "tags_per_token": round(float(choices.float().mean()), 2),
        "suffixes": len(inference.suffixes),
        "labelled_tokens": len(inputs.labelled.tags),
    }


def _tagged_conllu(inputs: Inputs, tags: Int[Tensor, "token"]) -> str:
    """Fill in the sentences' column of tags, and leave their other columns as they are."""
    tagset = inputs.labelled.tagset
    column = tag_column(tagset)
    rows = (row for sentence in inputs.sentences for row in sentence.words)
    for row, tag in zip(rows, tags.tolist(), strict=True):
        row[column] = tagset[tag]
    return "".join(map(str, inputs.sentences))


def run_bhmm(settings: BhmmSettings, monitor: Monitor) -> Metrics:
    """Tag a text, and return the metrics. Every input is read and checked before the folder is touched."""
    for note in idle_notes(settings):
        monitor.note(note)
    device = resolve_device(settings.device)
    config = plain_settings(settings)
    files = settings.files()
    contents = {key: file_digest(path) for key, path in files.items()}
    outputs: list[str | Path] = [CHECKPOINT, TAGGED, SUFFIXES, model_path(Path(), MODEL)]
    folder = RunFolder(settings, config, contents, outputs, input_files=files.values())
    if folder.is_finished():
        monitor.note(f"{folder.path} already holds this run, finished.")
        return folder.results()

    inputs = read_inputs(settings, device, monitor)
    if inputs.left_out_sentences:
        monitor.note(
            f"{inputs.left_out_sentences} sentences of {files['text']} are also in {files['labelled']}, "
            "so they are left out of the score."
        )
    generator = torch.Generator(device).manual_seed(settings.seed)
    inference = Inference(settings, inputs.gold.text, inputs.labelled, inputs.lexicon, inputs.vocabulary, generator)
    with folder.started(monitor):
        progress = _sample(inference, inputs.gold, folder, monitor)
        tags = inference.decode(progress)
        known = _known_words(settings, inputs)
        folder.write_model(MODEL, Model(MODEL, inference.tagger(progress), inputs.tokeniser, known))
        folder.write(folder.path / TAGGED, _tagged_conllu(inputs, tags))
        suffix_lines = [f"{suffix}\t{score}\n" for suffix, score in inference.suffixes.items()]
        folder.write(folder.path / SUFFIXES, "".join(suffix_lines))
        scores = _measure(inference, tags, inputs, known)
        if settings.lexicon == GOLD_LEXICON:
            scores["note"] = GOLD_LEXICON_CAVEAT
        folder.save(**scores, models=[MODEL], finished=True)
        folder.remove(folder.path / CHECKPOINT)
    monitor.outcome(config, {"accuracy/final": scores["accuracy"]} if "accuracy" in scores else {})
    return folder.results()
