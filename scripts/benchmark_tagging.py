"""TnT beside NLTK's (left out if it is missing), each tagger's training, and the default model's speed and size."""

from collections import deque
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from timing import arguments, peak_growth, read_bible, timed

import bibletensor
from bibletensor.commands.tag import tag_file
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.formats.treebanks import read_treebank
from bibletensor.taggers.classic.tnt import TntSettings
from bibletensor.taggers.registry import SETTINGS
from bibletensor.taggers.supervision import Supervision


def tnt(data: Path, language: str, device: torch.device) -> None:
    """Both train on the treebank with 17 tags, and tag the whole Bible from lists of strings to lists of strings."""
    train, dev = (read_treebank([data / f"treebanks/{language}-{split}.conllu.gz"], UD) for split in ("train", "dev"))
    verses, gold = read_bible(data, language).text.sentences(), dev.text.strings(dev.tags, UD)
    tagger = TntSettings(backoff=False).train(Supervision.from_gold(train.to(device)))

    def ours(sentences: list[list[str]]) -> list[list[str]]:
        text = Text.from_sentences(sentences).to(device)
        return text.strings(tagger.tag(text), UD)

    def accuracy(tags: list[list[str]]) -> float:
        pairs = (pair for sentence in zip(tags, gold, strict=True) for pair in zip(*sentence, strict=True))
        return 100 * sum(found == right for found, right in pairs) / len(dev.tags)

    seconds, _ = timed(lambda: ours(verses), 5)
    tokens = sum(map(len, verses))
    print(f"{language}, {tokens:,} tokens: TnT {seconds:.2f} s, accuracy {accuracy(ours(dev.text.sentences())):.2f}")
    if find_spec("nltk"):
        from nltk import __version__
        from nltk.tag.tnt import TnT

        peer, pairs = TnT(C=True), zip(train.text.sentences(), train.text.strings(train.tags, UD), strict=True)
        peer.train([list(zip(*pair, strict=True)) for pair in pairs])
        theirs, _ = timed(lambda: peer.tagdata(verses))
        tags = [[tag for _, tag in sentence] for sentence in peer.tagdata(dev.text.sentences())]
        print(
            f"  NLTK {__version__} {theirs:.2f} s, accuracy {accuracy(tags):.2f}: {theirs / seconds:.1f} times as long"
        )


def training(data: Path, name: str, device: torch.device, folder: Path) -> Callable[[], object]:
    """A whole run for the English Bible, in 17 tags. After the first, its alignments are cached."""
    settings = bibletensor.TrainSettings(
        data=bibletensor.DataSettings(str(data / "bibles"), str(data / "treebanks")),
        languages=["eng"],
        sources=["deu", "fra", "spa"],
        tagger=SETTINGS[name](),
        device=str(device),
        cache=str(folder / "cache"),
        out=str(folder / name),
        overwrite=True,
    )
    return lambda: bibletensor.train(settings, quiet=True)


def streaming(model: Path, text: Path, device: torch.device) -> Callable[[], object]:
    loaded = bibletensor.load(model, device)
    return lambda: deque(tag_file(loaded, text), 0)


def default_model(data: Path, device: torch.device, folder: Path) -> None:
    training(data, "stacked", device, folder)()
    path, text = folder / "stacked/models/eng.safetensors", folder / "text.txt"
    model, treebank = bibletensor.load(path, device), read_treebank([data / "treebanks/eng-train.conllu.gz"], UD)
    sentences, tokens = treebank.text.sentences(), len(treebank.tags)
    seconds, _ = timed(lambda: model.tag(sentences), 5)
    print(f"default model, {path.stat().st_size / 1e6:.1f} MB: {tokens / seconds:,.0f} tokens a second from lists")
    for copies in (1, 10):
        text.write_text("".join(" ".join(sentence) + "\n" for sentence in sentences) * copies, encoding="utf-8")
        seconds, megabytes = peak_growth(streaming, path, text, device)
        print(f"  raw text to CoNLL-U, {copies * tokens:,} tokens: {seconds:.1f} s and {megabytes:.0f} MB more")


if __name__ == "__main__":
    options = arguments(__doc__, "tnt", "default", "training")
    for language in ("eng", "deu") if "tnt" in options.only else ():
        tnt(options.data, language, options.device)
    with TemporaryDirectory() as scratch:
        if "default" in options.only:
            default_model(options.data, options.device, Path(scratch))
        if "training" in options.only:
            training(options.data, "tnt", options.device, Path(scratch))()
            for name in SETTINGS:
                seconds, megabytes = peak_growth(training, options.data, name, options.device, Path(scratch))
                print(f"tagger={name}: {seconds:.1f} s and {megabytes:.0f} MB more")
