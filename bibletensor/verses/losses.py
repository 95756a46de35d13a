"""Naming the verses of a Bible that matching drops, or that the aligner passes over."""

from jaxtyping import Int
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.problems import Problem
from bibletensor.corpus.references import format_reference

UNMATCHED = "verses dropped for want of a match"
TOO_LONG = "verses too long to align"


def verse_problems(bible: Bible, verses: Int[Tensor, "verse"], reason: str, file: str) -> list[Problem]:
    """Return the problem that names these verses, or nothing if there are none."""
    spans = zip(bible.references[verses].tolist(), bible.ends[verses].tolist(), strict=True)
    references = [format_reference(first, last - first + 1) for first, last in spans]
    return [Problem(reason=reason, file=file, references=references)] if references else []


def long_verse_problems(bible: Bible, longest_verse: int, file: str = "") -> list[Problem]:
    """Return the problem that names the verses of more than `longest_verse` tokens, which get no links."""
    too_long = (bible.text.lengths > longest_verse).nonzero().squeeze(1)
    return verse_problems(bible, too_long, TOO_LONG, file)
