"""The stage that prepares the sources: each one's treebank trains a tagger, which tags its Bible."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import torch
from jaxtyping import Bool, UInt8
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import TaggedText
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.evaluation.scores import Scores
from bibletensor.features.attachment import marker_ballots, tag_ids
from bibletensor.features.names import MARKER_TAGS
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.bibles import job_bytes
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.run_folder import RunFolder
from bibletensor.pipeline.scoring import describe_left_out, score
from bibletensor.pipeline.texts import TreebankFiles, load_treebanks
from bibletensor.projection.voters import FULL_RELIABILITY, Source, word_reliability
from bibletensor.runtime.cache import Key, Results, stage_key
from bibletensor.taggers.model import Model
from bibletensor.taggers.model_file import MODEL_FORMAT, ModelParts
from bibletensor.taggers.supervision import Supervision


@dataclass(frozen=True, eq=False)
class SupervisedSource(Source):
    """A source, with the model that tagged its Bible. The cache keeps it whole, so later runs train nothing."""

    stored_properties: ClassVar[tuple[str, ...]] = ("function_words",)

    markers: Bool[Tensor, "token marker+1"]  # See `marker_ballots`.
    model_file: UInt8[Tensor, " byte"]
    scores: Scores  # These are the model's, on the dev file.

    @cached_property
    def function_words(self) -> int:
        """The number of its Bible's tokens that are reliably tagged as function words."""
        tags = tag_ids(MARKER_TAGS, self.tagset, self.tags.device).to(self.tags.dtype)
        return int((torch.isin(self.tags, tags) & (self.reliabilities == FULL_RELIABILITY)).sum())


def supervised_name(name: str) -> str:
    """Return the name in the run folder of the model that is trained on a source's treebank."""
    return f"{name}.supervised"


def read_training_treebank(context: Context, name: str, tokeniser: Tokeniser) -> TaggedText:
    """Read a language's training treebank onto the run's device, with its words as its Bible's are looked up."""
    files = context.inputs.languages[name]
    treebank = read_treebank(files.train, context.tagset, files.tag_maps)
    return replace(treebank, text=tokeniser.looked_up(treebank.text)).to(context.cache.device)


def prepare_sources(
    context: Context, bibles: Mapping[str, Bible], dev: Results[TaggedText] | None = None
) -> Results[SupervisedSource]:
    """Train and score each source's tagger, and tag its Bible. All the targets share that, and so do later runs."""
    learner = context.settings.source_tagger
    names = [name for name in context.inputs.sources if name in bibles]
    dev_keys = dev.cache_keys if dev else {}

    def tags_key(name: str) -> Key:
        files = context.inputs.languages[name]
        treebank_key = TreebankFiles(files.train, files.tag_maps).key(context.tagset)
        return stage_key("tags", treebank_key, bibles[name].digest, bibles[name].tokeniser, learner)

    def source_key(name: str) -> Key:
        model_file = [name, bibles[name].tokeniser, MODEL_FORMAT, ModelParts._fields]
        return stage_key("sources", tags_keys[name], dev_keys.get(name), model_file, MARKER_TAGS)

    def prepare(name: str) -> SupervisedSource:
        bible = bibles[name]
        treebank = read_training_treebank(context, name, bible.tokeniser)
        supervision = Supervision.from_gold(treebank)
        model = Model(name, learner.train(supervision), bible.tokeniser, supervision.dictionary)
        tags = model.tag_ids(bible.text)
        return SupervisedSource(
            tags=tags.char(),
            tagset=context.tagset,
            treebank=treebank,
            reliabilities=word_reliability(bible.text, supervision.dictionary)[bible.text.tokens],
            key=tags_keys[name].digest,
            markers=marker_ballots(bible.text, tags, context.tagset),
            model_file=torch.frombuffer(bytearray(model.to_bytes()), dtype=torch.uint8),
            scores=score(model, dev.get(name) if dev else None, treebank),
        )

    tags_keys = {name: tags_key(name) for name in names}
    sources = Results(context.cache, SupervisedSource, {name: source_key(name) for name in names}, prepare)
    sizes = job_bytes({name: bibles[name] for name in names})
    return sources.only(context.executor.fill("Tagging the sources", sources, sizes, text=True))


def read_relatives(context: Context) -> Results[TaggedText]:
    """Read the treebanks that have no Bible."""
    files = {name: TreebankFiles(found.train, found.tag_maps) for name, found in context.inputs.relatives.items()}
    return load_treebanks(context, "Reading treebanks with no Bible", files)


def save_sources(context: Context, sources: Mapping[str, SupervisedSource], folder: RunFolder) -> dict[str, Scores]:
    """Put the sources' own models in the run folder, and return their scores."""

    def save(name: str) -> Scores:
        folder.write(folder.model_path(supervised_name(name)), sources[name].model_file.cpu().numpy().tobytes())
        return sources[name].scores

    scores, failed = context.executor.map("Saving the sources", save, dict.fromkeys(sources, 0), in_workers=False)
    context.executor.record_failures(failed)
    if left_out := describe_left_out("supervised", scores):
        context.note(left_out)
    return scores
