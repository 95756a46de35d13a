"""Which line ends are only the right margin of a hard-wrapped paragraph."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import regex

from bibletensor.corpus.characters import starts_in_lower_case

NARROWEST_MARGIN = 30  # Text is wrapped at this many characters or more,
WIDEST_MARGIN = 135  # and at this many or fewer.
FULL_LINE = 0.85  # With the next word, a wrapped line would be this share of the longest line beside it.
LONGEST_RUN = 100  # After this many lines that end no sentence, the text is taken to have no stops.

_STOP = r"[\p{Sentence_Terminal}…།\u037e]|(?<=\p{Greek});|(?<=\p{Armenian}):|(?<=\p{Ethiopic})(?:::|፡፡)"
_ENDS_IN_STOP = regex.compile(rf"(?r)(?:{_STOP})[\s\p{{Pe}}\p{{Pf}}\p{{Pi}}\p{{Cf}}\"']*\Z")


def ends_run(line: str) -> bool:
    """Say whether a line is blank or ends a sentence, so that the next line does not continue it."""
    return bool(_ENDS_IN_STOP.match(line)) or not line.strip()


def _runs(lines: Iterable[str]) -> Iterator[list[str]]:
    """Group the lines that are not blank into runs, each of which goes up to a line that ends a sentence."""
    run: list[str] = []
    for line in lines:
        if line.strip():
            run.append(line.strip())
        if run and (ends_run(line) or len(run) == LONGEST_RUN):
            yield run
            run = []
    if run:
        yield run


def _is_wrapped(line: str, following: str, margin: int) -> bool:
    if len(line) > WIDEST_MARGIN:
        return False
    if starts_in_lower_case(following) or line.endswith((",", "،", "，", "、")):
        return True
    is_full = len(line) + 1 + len(following.split(maxsplit=1)[0]) > FULL_LINE * margin
    return is_full and len(line) >= NARROWEST_MARGIN


def _unwrap_run(run: Sequence[str]) -> list[str]:
    if len(run) == 1 or not ends_run(run[-1]):
        return list(run)
    margin = max(map(len, run))
    paragraphs = [run[0]]
    for line, following in pairwise(run):
        if _is_wrapped(line, following, margin):
            paragraphs[-1] += f" {following}"
        else:
            paragraphs.append(following)
    return paragraphs


def unwrap(lines: Iterable[str]) -> Iterator[str]:
    """Join each hard-wrapped line to the next, and drop blank lines.

    A line is wrapped if its sentence ends on a later line, and either it is full or lower case follows. So headings,
    lists and unpunctuated text keep their line ends.
    """
    for run in _runs(lines):
        yield from _unwrap_run(run)
