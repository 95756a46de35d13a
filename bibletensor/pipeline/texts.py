"""The stage that reads a run's other texts: those that a user adds to a Bible, and those that score a tagger."""

from collections.abc import Mapping
from typing import NamedTuple

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.data.texts import read_labelled, read_text
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.bibles import READING_BYTES
from bibletensor.pipeline.context import Context


class Texts(NamedTuple):
    """The texts that were given, by language."""

    dev: dict[str, TaggedText]
    labelled: dict[str, TaggedText]
    raw: dict[str, Text]
    unreadable: set[str]  # The labelled or raw text of these failed. They get no tagger that would lack it.


def read_texts(context: Context, bibles: Mapping[str, Bible]) -> Texts:
    """Read them all before anything is written, so that a fault in one costs no earlier run."""
    files = context.inputs.languages
    device = context.cache.device

    def read_dev(name: str) -> TaggedText:
        return read_treebank(files[name].dev, context.tagset, files[name].tag_maps)

    def read_gold(name: str) -> TaggedText:
        return read_labelled(files[name].labelled, context.tagset).to(device)

    def read_raw(name: str) -> Text:
        return Text.join([read_text(path, bibles[name].tokeniser) for path in files[name].raw]).to(device)

    with_dev = {name: READING_BYTES for name in bibles if files[name].dev}
    with_labelled = {name: READING_BYTES for name in bibles if files[name].labelled}
    with_raw = {name: READING_BYTES for name in bibles if files[name].raw}
    dev = context.executor.map_everywhere("Reading dev text", read_dev, with_dev)
    labelled = context.executor.map_everywhere("Reading labelled text", read_gold, with_labelled)
    raw = context.executor.map_everywhere("Reading raw text", read_raw, with_raw)
    unreadable = (with_labelled.keys() - labelled.keys()) | (with_raw.keys() - raw.keys())
    return Texts(dev, labelled, raw, unreadable)
