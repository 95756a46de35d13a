"""A bitext as two texts."""

from pathlib import Path

import numpy as np
import torch

from bibletensor.corpus.text import Text, offsets_of
from bibletensor.formats.sentence_pairs import NumberedSide, read_parts


def read_bitext(path: Path, encoding: str | None = None) -> tuple[Text, Text]:
    """Read all the sources and the targets, split at white space. A blank line is two empty sentences."""
    (whole,) = read_parts([path], encoding)
    return as_text(whole.source, keep_case=True), as_text(whole.target, keep_case=True)


def as_text(side: NumberedSide, keep_case: bool) -> Text:
    """Make a text of one side. Words that are equal, once normalised and perhaps in lower case, are merged."""
    tokens = torch.from_numpy(np.frombuffer(side.tokens, np.int64))
    text = Text(side.words, tokens, offsets_of(torch.tensor(side.lengths)))
    return text.map_words(str if keep_case else str.lower)
