"""Tagging speed and accuracy beside NLTK's TnT. A missing peer is left out."""

from importlib.util import find_spec
from pathlib import Path

import torch
from timing import arguments, read_bible, timed

from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.formats.treebanks import read_treebank
from bibletensor.taggers.protocol import Supervision
from bibletensor.taggers.tnt import TntSettings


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


if __name__ == "__main__":
    options = arguments(__doc__, "tnt")
    for language in ("eng", "deu") if "tnt" in options.only else ():
        tnt(options.data, language, options.device)
