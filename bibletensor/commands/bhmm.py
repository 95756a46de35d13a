"""`bibletensor bhmm`: Hasan and Ng's (2009) tagger, from a few tagged sentences or a lexicon."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from bibletensor.corpus.tagsets import MOST_TAGS
from bibletensor.corpus.text import NO_TAG, TaggedText
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.texts import read_sentences, read_text
from bibletensor.errors import UserError, require_range
from bibletensor.evaluation.scores import Scores, score_tags, share
from bibletensor.formats.conllu import new_sentence, tag_column
from bibletensor.formats.dictionaries import read_dictionary
from bibletensor.formats.tagged import Sentences, as_tagged, read_tagged
from bibletensor.pipeline.run_folder import Metrics, RunFolder, plain_settings
from bibletensor.pipeline.settings import RunSettings
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.cache import file_digest
from bibletensor.runtime.devices import resolve_device
from bibletensor.runtime.files import write_atomically
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.records import DamagedRecord, Records, encode
from bibletensor.taggers.bayesian.inference import Inference, Progress
from bibletensor.taggers.bayesian.settings import BayesianSettings
from bibletensor.taggers.model import Model

LOGGED_SWEEPS = 10
CHECKPOINT_SECONDS = 10
CHECKPOINT, TAGGED, SUFFIXES = "checkpoint.safetensors", "tagged.conllu", "suffixes.tsv"
GOLD_LEXICON_CAVEAT = "Lexicon 1 was made from the gold tags of the text that is scored."


@dataclass(frozen=True)
class BhmmSettings(BayesianSettings, RunSettings):
    text: str | None = None  # to sample and tag; scored if it has tags
    labelled: str | None = None
    unlabelled: str | None = None  # more words for inducing suffixes
    labelled_tokens: int | None = None  # use only the first sentences, up to this many tokens
    xpos: bool = False  # read CoNLL-U's fifth column even where the fourth is filled
    lexicon: Any = 3  # 1, 2, 3 or a file
    threshold: int = 1  # the poster's d: lexicons 1 and 2 list words seen at least this often

    def __post_init__(self) -> None:
        BayesianSettings.__post_init__(self)
        RunSettings.__post_init__(self)
        require_range("threshold", self.threshold, 1, 10**9)
        require_range("labelled_tokens", 1 if self.labelled_tokens is None else self.labelled_tokens, 1, 10**12)
        if self.text is None:
            raise UserError("text is missing. Add text=FILE, the text to tag.")
        if self.labelled is None and self.lexicon in (2, 3):
            raise UserError("labelled is missing. Add labelled=FILE with tagged sentences, or lexicon=FILE.")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """`recipe=paper`: the poster's baseline, to which `suffixes` and `discriminative` add."""
        recipe: dict[str, Any] = {
            "labelled_counts": False,
            "soft_lexicon": False,
            "suffixes": False,
            "alpha": 1.0,
            "beta": 1.0,
            "learn_alpha": True,
            "learn_beta": True,
        }
        return cls(**recipe | changes)

    def files(self) -> dict[str, Path]:
        named = {"text": self.text, "labelled": self.labelled, "unlabelled": self.unlabelled}
        named["lexicon"] = None if self.lexicon in (1, 2, 3) else str(self.lexicon)
        return {key: Path(name).expanduser() for key, name in named.items() if name is not None}


class Inputs(NamedTuple):
    forms: list[list[str]]  # the text as it was written
    gold: TaggedText  # over the model's tags, then any that only the text has
    labelled: TaggedText
    lexicon: TagDictionary
    vocabulary: list[str]


def _tags(sentences: Sentences) -> set[str]:
    return {tag for sentence in sentences for _, tag in sentence if tag is not None}


def _frequent(tagged: TaggedText, threshold: int) -> TagDictionary:
    whole = TagDictionary.from_tagged(tagged)
    return replace(whole, weights=whole.weights * (tagged.text.word_counts() >= threshold)[:, None])


def read_inputs(settings: BhmmSettings, device: torch.device, monitor: Monitor) -> Inputs:
    files = settings.files()
    training = read_tagged(files["labelled"], xpos=settings.xpos) if "labelled" in files else []
    text = read_sentences(files["text"], Tokeniser(), settings.xpos)
    entries = read_dictionary(files["lexicon"]) if "lexicon" in files else {}
    if "labelled" in files and not _tags(training):
        raise UserError(f"{files['labelled']} has no tags. Give CoNLL-U, word<TAB>tag lines, word_TAG or word/TAG.")
    if not any(text):
        raise UserError(f"{files['text']} holds no words. Give a file with some text.")
    if settings.lexicon == 1 and not _tags(text):
        raise UserError(f"lexicon=1 is made from the tags of {files['text']}, which has none. Choose lexicon=3.")
    tagset = tuple(sorted(_tags(training).union(*entries.values(), _tags(text) if settings.lexicon == 1 else ())))
    source = files.get("labelled") or files.get("lexicon") or files["text"]
    if not tagset:
        raise UserError(f"{source} is an empty lexicon. Give word<TAB>tag lines, or add labelled=FILE.")
    if len(tagset) > MOST_TAGS:
        raise UserError(f"{source} brings {len(tagset)} tags, over the limit of {MOST_TAGS}. Map them to coarser ones.")

    whole = as_tagged(training, tagset).to(device)
    if untagged := int((whole.tags == NO_TAG).sum()):
        monitor.note(f"{files['labelled']}: {untagged} words have no tag, and count as unlabelled.")
    sentences = torch.arange(whole.text.sentence_count, device=device)
    labelled = whole.select(whole.text.within(sentences, settings.labelled_tokens or len(whole.tags)))
    labelled = replace(labelled, text=labelled.text.compact())
    gold = as_tagged(text, (*tagset, *sorted(_tags(text) - set(tagset)))).to(device)
    if settings.lexicon in (1, 2):
        lexicon = _frequent(gold if settings.lexicon == 1 else whole, settings.threshold)
    elif settings.lexicon == 3 and not settings.soft_lexicon:
        lexicon = TagDictionary.from_tagged(labelled)
    else:  # a soft lexicon 3 forbids nothing
        lexicon = TagDictionary.from_entries(entries, tagset, device)
    vocabulary = [
        *whole.text.words,
        *(read_text(files["unlabelled"], Tokeniser()).words if "unlabelled" in files else ()),
    ]
    return Inputs([[word for word, _ in sentence] for sentence in text], gold, labelled, lexicon, vocabulary)


def _sample(inference: Inference, gold: TaggedText, checkpoint: Path, monitor: Monitor) -> Progress:
    progress, saved, scored = inference.start(), monotonic(), gold.tags != NO_TAG
    with suppress(OSError, DamagedRecord):
        stored = Records(checkpoint.read_bytes(), gold.text.device).get("progress", Progress)
        if stored.generator.shape == progress.generator.shape:  # or it comes from another kind of device
            progress = stored
            monitor.note(f"Resuming from sweep {progress.sweep}.")
    rounds = range(progress.sweep, inference.settings.sweeps, LOGGED_SWEEPS)
    for _ in monitor.track(f"Sampling, {LOGGED_SWEEPS} sweeps a step", rounds, len(rounds)):
        progress = inference.advance(
            progress, LOGGED_SWEEPS, lambda name, *point: monitor.scalar(f"sampler/{name}", *point)
        )
        if (accuracy := share((inference.decode(progress) == gold.tags)[scored])) is not None:
            monitor.scalar("accuracy/by_sweep", accuracy, progress.sweep)
        if monotonic() - saved >= CHECKPOINT_SECONDS:
            write_atomically(checkpoint, encode(progress=progress))
            saved = monotonic()
    return progress


def _measure(inference: Inference, tags: Tensor, gold: TaggedText, known: TagDictionary) -> Scores:
    sampler = inference.sampler
    choices = (sampler.base > 0).sum(1)[sampler.text.tokens]
    return {
        **(score_tags(tags, gold, known.word_ids) if (gold.tags != NO_TAG).any() else {}),
        "unseen_word_rate": share(~known.rows(gold.text.words).any(1)[gold.text.tokens]),
        "ambiguous_token_rate": share(choices > 1),
        "tags_per_token": round(float(choices.float().mean()), 2),
        "suffixes": len(inference.suffixes),
    }


def _conllu(forms: list[list[str]], tags: Tensor, tagset: tuple[str, ...]) -> str:
    sentences = [
        new_sentence(str(number), words, [True] * len(words)) for number, words in enumerate(filter(None, forms), 1)
    ]
    for row, tag in zip((row for sentence in sentences for row in sentence.words), tags.tolist(), strict=True):
        row[tag_column(tagset)] = tagset[tag]
    return "".join(map(str, sentences))


def run_bhmm(settings: BhmmSettings, monitor: Monitor) -> Metrics:
    device, config = resolve_device(settings.device), plain_settings(settings)
    contents = {key: file_digest(path) for key, path in settings.files().items()}
    folder = RunFolder(settings, config, contents, (CHECKPOINT, TAGGED, SUFFIXES))
    if folder.is_finished():
        monitor.note(f"{folder.path} already holds this run, finished.")
        return folder.results()
    forms, gold, labelled, lexicon, vocabulary = read_inputs(settings, device, monitor)
    generator = torch.Generator(device).manual_seed(settings.seed)
    inference = Inference(settings, gold.text, labelled, lexicon, vocabulary, generator)
    with folder.started():
        monitor.open(folder.path)
        progress = _sample(inference, gold, folder.path / CHECKPOINT, monitor)

        tags = inference.decode(progress)
        known = TagDictionary.join(
            [lexicon, *[TagDictionary.from_tagged(labelled)] * settings.labelled_counts]
        ).listed()
        Model("bhmm", inference.tagger(progress), Tokeniser(), known).save(folder.model_path("bhmm"))
        write_atomically(folder.path / TAGGED, _conllu(forms, tags, labelled.tagset))
        write_atomically(
            folder.path / SUFFIXES, "".join(f"{suffix}\t{score}\n" for suffix, score in inference.suffixes.items())
        )
        scores: Scores = _measure(inference, tags, gold, known) | (
            {"note": GOLD_LEXICON_CAVEAT} if settings.lexicon == 1 else {}
        )
        folder.save(**scores, labelled_tokens=len(labelled.tags), models=["bhmm"], finished=True)
    (folder.path / CHECKPOINT).unlink(missing_ok=True)
    monitor.outcome(config, {"accuracy/final": scores["accuracy"]} if "accuracy" in scores else {})
    return folder.results()
