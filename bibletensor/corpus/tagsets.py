"""Universal Dependencies' 17 tags, the 12 universal tags of Petrov et al. (2012), and tags known by shape."""

from collections.abc import Sequence

import regex
import torch
from torch import Tensor

from bibletensor.corpus.text import NO_TAG

UD = (
    "ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN", "PUNCT",
    "SCONJ", "SYM", "VERB", "X",
)  # fmt: skip
UNIVERSAL = ("NOUN", "VERB", "ADJ", "ADV", "PRON", "DET", "ADP", "NUM", "CONJ", "PRT", "X", ".")
TAGSETS = {"ud": UD, "universal": UNIVERSAL}
UD_TO_UNIVERSAL = {tag: tag for tag in (*UD, *UNIVERSAL)} | {
    "PROPN": "NOUN", "AUX": "VERB", "CCONJ": "CONJ", "SCONJ": "CONJ", "PART": "PRT", "INTJ": "X", "SYM": "X",
    "PUNCT": ".",
}  # fmt: skip
MOST_TAGS = 64  # a trigram step costs the cube of this

_SHAPES = regex.compile(r"(?P<NUM>\p{Nd}+(?:[.,:]\p{Nd}+)*)|(?P<SYM>[%‰\p{Sc}\p{So}+=])|(?P<PUNCT>[\p{P}`´]+)")


def conversion(tagset: Sequence[str]) -> dict[str, str]:
    """The tags that can be written in `tagset`, and what each becomes. UD version 1 had CONJ for CCONJ."""
    if tuple(tagset) == UNIVERSAL:
        return UD_TO_UNIVERSAL
    return {tag: tag for tag in tagset} | ({"CONJ": "CCONJ"} if tuple(tagset) == UD else {})


def class_names(tagset: Sequence[str]) -> tuple[str, ...]:
    """For as many induced classes as there are tags."""
    return tuple(f"class{number}" for number in range(1, len(tagset) + 1))


def to_universal(tags: Tensor) -> Tensor:
    """UD tag ids as universal tag ids. Gaps stay gaps."""
    table = [UNIVERSAL.index(UD_TO_UNIVERSAL[tag]) for tag in UD]
    return torch.tensor([*table, NO_TAG], device=tags.device)[tags]


def shape_tags(words: Sequence[str], tagset: Sequence[str], device: torch.device) -> Tensor:
    """[word] the tag of digits, symbols and punctuation, or NO_TAG. Only the two standard tagsets have any."""
    known = conversion(tagset) if tuple(tagset) in TAGSETS.values() else {}
    ids: dict[str | None, int] = {tag: tagset.index(converted) for tag, converted in known.items()}
    matches = map(_SHAPES.fullmatch, words)
    tags = [ids.get(match.lastgroup, NO_TAG) if match else NO_TAG for match in matches]
    return torch.tensor(tags, dtype=torch.int64, device=device)
