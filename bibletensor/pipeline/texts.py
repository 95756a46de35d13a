"""The stage that reads a run's other texts: those that a user adds to a Bible, and those that score a tagger."""

from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from bibletensor.corpus.answers import Answers
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.texts import learn_splitting, read_labelled, read_text
from bibletensor.formats.treebanks import read_treebank
from bibletensor.pipeline.bibles import reading_bytes
from bibletensor.pipeline.context import Context
from bibletensor.runtime.cache import Key, Results, stage_key
from bibletensor.runtime.digests import file_digest


class TreebankFiles(NamedTuple):
    """The files that are read as one treebank."""

    sentences: list[Path]
    tag_maps: list[Path]

    def key(self, tagset: tuple[str, ...]) -> Key:
        """Return the cache key of what is read from them."""
        return stage_key("treebanks", [list(map(file_digest, paths)) for paths in self], tagset)


class AddedTexts(NamedTuple):
    """What the user gave for a language besides its Bible."""

    tokeniser: Tokeniser  # This is the Bible's, which has also learned how the labelled text divides its words.
    answers: Answers | None = None
    raw: Text | None = None


class _AddedByLanguage(Mapping[str, AddedTexts]):
    """Most languages have nothing added, and their tokenisers are then looked up in their Bibles."""

    def __init__(self, bibles: Mapping[str, Bible], added: dict[str, AddedTexts], failed: Container[str]) -> None:
        self._bibles = bibles
        self._added = added
        self._names = dict.fromkeys(name for name in bibles if name not in failed)

    def __getitem__(self, name: str) -> AddedTexts:
        if name not in self._names:
            raise KeyError(name)
        return self._added.get(name) or AddedTexts(self._bibles[name].tokeniser)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Texts(NamedTuple):
    """A run's other texts, by language."""

    dev: Results[TaggedText]
    added: Mapping[str, AddedTexts]  # A language is missing if its texts could not be read. It then gets no tagger.


def load_treebanks(
    context: Context, stage: str, files: Mapping[str, TreebankFiles], are_held: bool = False
) -> Results[TaggedText]:
    """Read treebanks through the cache. Those that cannot be read are recorded as failures, and left out."""

    def read(name: str) -> TaggedText:
        return read_treebank(files[name].sentences, context.tagset, files[name].tag_maps).to(context.cache.device)

    keys = {name: found.key(context.tagset) for name, found in files.items()}
    treebanks = Results(context.cache, TaggedText, keys, read, are_held)
    sizes = {name: reading_bytes(found.sentences) for name, found in files.items()}
    return treebanks.only(context.executor.fill(stage, treebanks, sizes, text=True))


def read_texts(context: Context, bibles: Mapping[str, Bible]) -> Texts:
    """Read them all before anything is written, so that a fault in one costs no earlier run."""
    files = context.inputs.languages

    def read_added(name: str) -> AddedTexts:
        return _read_added(context, name, bibles[name].tokeniser)

    dev_files = {name: TreebankFiles(files[name].dev, files[name].tag_maps) for name in bibles if files[name].dev}
    dev = load_treebanks(context, "Reading dev text", dev_files)
    added_files = {name: files[name].labelled + files[name].raw for name in bibles}
    with_added = {name: reading_bytes(paths) for name, paths in added_files.items() if paths}
    added, failed = context.executor.map("Reading labelled and raw text", read_added, with_added, in_workers=False)
    context.executor.record_failures(failed)
    return Texts(dev, _AddedByLanguage(bibles, added, failed))


def _read_added(context: Context, name: str, tokeniser: Tokeniser) -> AddedTexts:
    files = context.inputs.languages[name]
    encoding = context.settings.data.encoding
    answers = None
    raw = None
    if files.labelled:
        answers = read_labelled(files.labelled, context.tagset, encoding, key=tokeniser.key)
        tokeniser = learn_splitting(tokeniser, files.labelled, encoding)
    if files.raw:
        raw = Text.join([read_text(path, tokeniser, encoding) for path in files.raw]).to(context.cache.device)
    return AddedTexts(tokeniser, answers, raw)
