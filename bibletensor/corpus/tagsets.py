"""Universal Dependencies' 17 tags, the 12 universal tags of Petrov et al. (2012), and tags known by shape."""

from collections.abc import Sequence

import regex
import torch
from jaxtyping import Float, Int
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
CONTENT_TAGS = ("ADJ", "ADV", "NOUN", "PROPN", "VERB")
FUNCTION_TAGS = ("ADP", "AUX", "CCONJ", "DET", "PART", "PRON", "SCONJ", "CONJ", "PRT")  # They are of both tagsets.
MOST_TAGS = 64  # A trigram step costs the cube of this.

# A symbol that belongs to one script writes a word of its languages, as Sindhi's ۾ writes "in". Unicode files a few
# more such signs as punctuation: Burmese's four particles, the Tironian "and", and Khmer's "and so on".
WORD_SIGN = regex.compile(r"(?![\p{Script=Common}\p{Braille}])\p{So}|[၌-၏⁊⹒៘]")

_SHAPES = regex.compile(
    rf"(?!{WORD_SIGN.pattern})"
    r"(?:(?P<NUM>\p{Nd}+(?:[.,:]\p{Nd}+)*)|(?P<SYM>[%‰\p{Sc}\p{So}+=])|(?P<PUNCT>[\p{P}`´]+))"
)


def conversion(tagset: Sequence[str]) -> dict[str, str]:
    """Return the tags that can be written in `tagset`, and what each becomes."""
    if tuple(tagset) == UNIVERSAL:
        return UD_TO_UNIVERSAL
    same = {tag: tag for tag in tagset}
    return same | {"CONJ": "CCONJ"} if tuple(tagset) == UD else same  # UD's first version had CONJ.


def class_names(tagset: Sequence[str]) -> tuple[str, ...]:
    """Name as many induced classes as there are tags."""
    return tuple(f"class{number}" for number in range(1, len(tagset) + 1))


def to_universal(tags: Int[Tensor, " token"]) -> Int[Tensor, " token"]:
    """Turn ids of UD's tags into ids of the universal tags. Gaps stay gaps."""
    table = [UNIVERSAL.index(UD_TO_UNIVERSAL[tag]) for tag in UD]
    return torch.tensor([*table, NO_TAG], device=tags.device)[tags]


def tag_groups(tagset: tuple[str, ...], device: torch.device) -> Float[Tensor, "tag group"]:
    """Return the one-hot universal tag of each of UD's tags. In any other tagset, each tag is a group of its own."""
    if tagset != UD:
        return torch.eye(len(tagset), device=device)
    return torch.eye(len(UNIVERSAL), device=device)[to_universal(torch.arange(len(UD), device=device))]


def shape_tags(words: Sequence[str], tagset: Sequence[str], device: torch.device) -> Int[Tensor, " word"]:
    """Return the tag of each number, symbol and punctuation mark, and NO_TAG for any other word.

    Only the two standard tagsets have such tags.
    """
    known = conversion(tagset) if tuple(tagset) in TAGSETS.values() else {}
    ids: dict[str | None, int] = {tag: tagset.index(converted) for tag, converted in known.items()}
    matches = map(_SHAPES.fullmatch, words)
    tags = [ids.get(match.lastgroup, NO_TAG) if match else NO_TAG for match in matches]
    return torch.tensor(tags, dtype=torch.int64, device=device)
