"""The stage that prepares the sources: each one's treebank trains a tagger, which tags its Bible."""

from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import TaggedText
from bibletensor.evaluation.scores import Scores
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.bibles import READING_BYTES, job_bytes
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.run_folder import RunFolder
from bibletensor.pipeline.scoring import describe_left_out, score
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voters import Source
from bibletensor.runtime.cache import file_digest, stage_key
from bibletensor.taggers.model import Model
from bibletensor.taggers.supervision import Supervision


class SupervisedSource(NamedTuple):
    """A source, and the model that tagged its Bible."""

    source: Source
    model: Model


def supervised_name(name: str) -> str:
    """Return the name in the run folder of the model that is trained on a source's treebank."""
    return f"{name}.supervised"


def read_training_treebank(context: Context, name: str) -> TaggedText:
    """Read a language's training treebank onto the run's device."""
    files = context.inputs.languages[name]
    return read_treebank(files.train, context.tagset, files.tag_maps).to(context.cache.device)


def prepare_sources(context: Context, bibles: Mapping[str, Bible]) -> dict[str, SupervisedSource]:
    """Tag the Bible of every source. The tags are shared by all the targets, and by later runs through the cache."""
    learner = context.settings.source_tagger

    def prepare(name: str) -> SupervisedSource:
        bible = bibles[name]
        treebank = read_training_treebank(context, name)
        supervision = Supervision.from_gold(treebank)
        model = Model(name, learner.train(supervision), bible.tokeniser, supervision.dictionary)
        files = context.inputs.languages[name]
        treebank_digests = [file_digest(path) for path in files.train + files.tag_maps]
        key = stage_key("tags", treebank_digests, bible.digest, context.tagset, learner)
        tags = context.cache.get(key, Tensor, lambda: model.tag_ids(bible.text).char())
        return SupervisedSource(Source(tags, context.tagset, bible, treebank, supervision.dictionary, key), model)

    source_bibles = {name: bibles[name] for name in context.inputs.sources if name in bibles}
    return context.executor.map_everywhere("Tagging the sources", prepare, job_bytes(source_bibles))


def read_relatives(context: Context) -> dict[str, TagDictionary]:
    """Count the words and tags of the treebanks that have no Bible."""

    def read(name: str) -> TagDictionary:
        files = context.inputs.relatives[name]
        return TagDictionary.from_tagged(
            read_treebank(files.train, context.tagset, files.tag_maps).to(context.cache.device)
        )

    sizes = dict.fromkeys(context.inputs.relatives, READING_BYTES)
    return context.executor.map_everywhere("Reading treebanks with no Bible", read, sizes)


def save_sources(
    context: Context, sources: Mapping[str, SupervisedSource], dev: Mapping[str, TaggedText], folder: RunFolder
) -> dict[str, Scores]:
    """Put the sources' own models in the run folder, and return their scores."""

    def save(name: str) -> Scores:
        source, model = sources[name]
        folder.write_model(supervised_name(name), model)
        return score(model, dev.get(name), source.treebank)

    sizes = job_bytes({name: source.bible for name, (source, _) in sources.items()})
    scores, failed = context.executor.map("Scoring the sources", save, sizes)
    context.executor.record_failures(failed)
    if left_out := describe_left_out("supervised", scores):
        context.note(left_out)
    return scores
