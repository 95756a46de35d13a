"""The stage that reads a run's other texts: those that a user adds to a Bible, and those that score a tagger."""

from collections.abc import Mapping
from typing import NamedTuple

from bibletensor.corpus.answers import Answers
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.texts import learn_splitting, read_labelled, read_text
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.bibles import READING_BYTES
from bibletensor.pipeline.context import Context


class AddedTexts(NamedTuple):
    """What the user gave for a language besides its Bible."""

    tokeniser: Tokeniser  # This is the Bible's, which has also learned how the labelled text divides its words.
    answers: Answers | None = None
    raw: Text | None = None


class Texts(NamedTuple):
    """A run's other texts, by language."""

    dev: dict[str, TaggedText]
    added: dict[str, AddedTexts]  # A language is missing if its texts could not be read. It then gets no tagger.


def read_texts(context: Context, bibles: Mapping[str, Bible]) -> Texts:
    """Read them all before anything is written, so that a fault in one costs no earlier run."""
    files = context.inputs.languages

    def read_dev(name: str) -> TaggedText:
        return read_treebank(files[name].dev, context.tagset, files[name].tag_maps)

    def read_added(name: str) -> AddedTexts:
        return _read_added(context, name, bibles[name].tokeniser)

    with_dev = {name: READING_BYTES for name in bibles if files[name].dev}
    with_added = {name: READING_BYTES for name in bibles if files[name].labelled or files[name].raw}
    dev = context.executor.map_everywhere("Reading dev text", read_dev, with_dev)
    added = context.executor.map_everywhere("Reading labelled and raw text", read_added, with_added)
    nothing_added = {name: AddedTexts(bible.tokeniser) for name, bible in bibles.items() if name not in with_added}
    return Texts(dev, added | nothing_added)


def _read_added(context: Context, name: str, tokeniser: Tokeniser) -> AddedTexts:
    files = context.inputs.languages[name]
    encoding = context.settings.data.encoding
    answers = None
    raw = None
    if files.labelled:
        answers = read_labelled(files.labelled, context.tagset, encoding)
        tokeniser = learn_splitting(tokeniser, files.labelled, encoding)
    if files.raw:
        raw = Text.join([read_text(path, tokeniser, encoding) for path in files.raw]).to(context.cache.device)
    return AddedTexts(tokeniser, answers, raw)
