"""Time TnT beside NLTK's (if that is installed), each tagger's training, and the default model's tagging."""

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

REPEATS = 5


def tnt(data: Path, language: str, device: torch.device) -> None:
    """Train both on the treebank with 17 tags, and tag the whole Bible from lists of strings to lists of strings."""
    train = read_treebank([data / f"treebanks/{language}-train.conllu.gz"], UD)
    dev = read_treebank([data / f"treebanks/{language}-dev.conllu.gz"], UD)
    verses = read_bible(data, language).text.sentences()
    gold = dev.text.strings(dev.tags, UD)
    tagger = TntSettings(backoff=False).train(Supervision.from_gold(train.to(device)))

    def ours(sentences: list[list[str]]) -> list[list[str]]:
        text = Text.from_sentences(sentences).to(device)
        return text.strings(tagger.tag(text), UD)

    def accuracy(tags: list[list[str]]) -> float:
        pairs = (pair for sentence in zip(tags, gold, strict=True) for pair in zip(*sentence, strict=True))
        return 100 * sum(found == right for found, right in pairs) / len(dev.tags)

    seconds = timed(lambda: ours(verses), REPEATS).seconds
    tokens = sum(map(len, verses))
    print(f"{language}, {tokens:,} tokens: TnT {seconds:.2f} s, accuracy {accuracy(ours(dev.text.sentences())):.2f}")
    if find_spec("nltk"):
        from nltk import __version__
        from nltk.tag.tnt import TnT

        peer = TnT(C=True)
        pairs = zip(train.text.sentences(), train.text.strings(train.tags, UD), strict=True)
        peer.train([list(zip(*pair, strict=True)) for pair in pairs])
        theirs = timed(lambda: peer.tagdata(verses)).seconds
        tags = [[tag for _, tag in sentence] for sentence in peer.tagdata(dev.text.sentences())]
        print(
            f"  NLTK {__version__} {theirs:.2f} s, accuracy {accuracy(tags):.2f}: {theirs / seconds:.1f} times as long"
        )


def training(data: Path, name: str, device: torch.device, folder: Path) -> Callable[[], object]:
    """Prepare a whole run for the English Bible, in 17 tags. After the first run, its alignments are cached."""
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
    """Prepare to tag a file of raw text, and to throw the output away."""
    loaded = bibletensor.load(model, device)
    return lambda: deque(tag_file(loaded, text), 0)


def default_model(data: Path, device: torch.device, folder: Path) -> None:
    """Measure the default model on lists of tokens, and then on raw text of two sizes."""
    training(data, "stacked", device, folder)()
    path = folder / "stacked/models/eng.safetensors"
    text = folder / "text.txt"
    model = bibletensor.load(path, device)
    treebank = read_treebank([data / "treebanks/eng-train.conllu.gz"], UD)
    sentences = treebank.text.sentences()
    tokens = len(treebank.tags)
    seconds = timed(lambda: model.tag(sentences), REPEATS).seconds
    print(f"default model, {path.stat().st_size / 1e6:.1f} MB: {tokens / seconds:,.0f} tokens a second from lists")
    for copies in (1, 10):
        text.write_text("".join(" ".join(sentence) + "\n" for sentence in sentences) * copies, encoding="utf-8")
        cost = peak_growth(streaming, path, text, device)
        print(
            f"  raw text to CoNLL-U, {copies * tokens:,} tokens: {cost.seconds:.1f} s and {cost.megabytes:.0f} MB more"
        )


def main() -> None:
    """Run the sections that the command line asks for."""
    options = arguments(__doc__, "tnt", "default", "training")
    if "tnt" in options.only:
        for language in ("eng", "deu"):
            tnt(options.data, language, options.device)
    with TemporaryDirectory() as scratch:
        if "default" in options.only:
            default_model(options.data, options.device, Path(scratch))
        if "training" in options.only:
            training(options.data, "tnt", options.device, Path(scratch))()
            for name in SETTINGS:
                cost = peak_growth(training, options.data, name, options.device, Path(scratch))
                print(f"tagger={name}: {cost.seconds:.1f} s and {cost.megabytes:.0f} MB more")


if __name__ == "__main__":
    main()
