"""What parts words: spaces, the separators of some scripts, and ICU's dictionaries where there are none."""

import re
from collections.abc import Sequence
from functools import cache
from statistics import median

import regex
from icu4py.breakers import WordBreaker

from bibletensor.corpus.characters import SPACELESS, basic_plane

# A Bible has spaces between its words if the median run of letters is no longer than this. The New Testaments in
# Burmese, which is spaced by phrase, and in Chinese have medians of 12 and 7.
LONGEST_MEDIAN_WORD = 8
LONGEST_MEDIAN_IDEOGRAPHIC_WORD = 2
LONGEST_WORD_IN_MEDIANS = 5  # In such a Bible, a run that is this many times the median is a phrase after all.
SAMPLED_VERSES = 200
SHORTEST_UNSPLIT_RUN = 20  # A run of this many letters of an unspaced script is more than a word.

# Ethiopic's wordspace is no separator in a time of day, nor where it is doubled to make a full stop.
_SEPARATOR = regex.compile(r"[\u200b་༌]|(?<!፡)፡(?!፡|(?<=\d፡)\d)")
_SPACELESS_RUN = regex.compile(rf"(?:(?=[\p{{L}}\p{{M}}])[{SPACELESS}ー])+")
_IDEOGRAPH = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Yi}]")
_YI_SYLLABLE = re.compile("[\ua000-\ua48c]")
# These scripts are written without spaces too, and ICU has no dictionary for them.
_UNSPLIT = r"\p{Line_Break=Complex_Context}\p{Javanese}\p{Balinese}\p{Batak}\p{Tangut}\p{Nushu}"
_UNSPLIT_RUN = regex.compile(rf"(?V1)[[{_UNSPLIT}]--[{SPACELESS}]]{{{SHORTEST_UNSPLIT_RUN}}}")


def split_chunks(line: str) -> list[str]:
    """Split a line at white space, the zero-width space, Ethiopic's wordspace and Tibetan's tsheg."""
    if "\u200b" in line or "፡" in line or "་" in line or "༌" in line:
        line = _SEPARATOR.sub(" ", line)
    return line.split()


def segment(runs: Sequence[str]) -> list[list[str]]:
    """Split runs of a script without spaces into words by ICU's dictionaries, or into syllables if they are Yi.

    ICU is given all at once, a run to a line, since it takes longer to start than to split a run.
    """
    if not runs:
        return []
    lines = _YI_SYLLABLE.sub(r" \g<0> ", "\n".join(runs))
    return [line.split() for line in " ".join(WordBreaker(lines, "und")).split("\n")]


def may_be_spaceless(text: str) -> bool:
    """Say quickly whether a text may hold a script that `segment` splits."""
    return not text.isascii() and bool(_maybe_spaceless().search(text))


@cache
def _maybe_spaceless() -> re.Pattern[str]:
    return re.compile(f"[{basic_plane(SPACELESS)}\U00010000-\U0010ffff]")


def longest_run(text: str) -> int:
    """Return the length of the longest run of letters that `segment` would split."""
    return max(map(len, _SPACELESS_RUN.findall(text)), default=0)


def learn_longest_word(verses: Sequence[str]) -> int:
    """Return the longest run that is one word, if a Bible spaces a script that usually has no spaces, or else 0."""
    sample = " ".join(verses[:: 1 + len(verses) // SAMPLED_VERSES])
    runs = _SPACELESS_RUN.findall(sample) if may_be_spaceless(sample) else []
    if 2 * len(runs) < len(sample.split()) or not runs:
        return 0
    usual = median(map(len, runs))
    is_ideographic = 2 * sum(bool(_IDEOGRAPH.match(run)) for run in runs) > len(runs)
    if usual > (LONGEST_MEDIAN_IDEOGRAPHIC_WORD if is_ideographic else LONGEST_MEDIAN_WORD):
        return 0
    return int(LONGEST_WORD_IN_MEDIANS * usual)


def is_unsplit(token: str) -> bool:
    """Say whether a token is a whole phrase, in a script that has no spaces and that nothing here can split."""
    return len(token) >= SHORTEST_UNSPLIT_RUN and bool(_UNSPLIT_RUN.search(token))
