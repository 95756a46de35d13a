"""What characters mean to the tokeniser, and the form under which a word is looked up."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import regex

# The constants in capitals are the insides of character classes, for use in patterns.
INVISIBLE = r"\xad\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\u061c"
# Unicode files many tone marks as symbols, and Armenian writes its stress and question marks inside the word.
# Private-use characters are the letters that Unicode lacks.
WORD_CHARACTER = r"\p{L}\p{N}\p{M}\p{Co}\u02c2-\u02d7\u02de-\u02ff\ua700-\ua721\ua789\ua78a\u055a-\u055c\u055e\u05f3"
SPACELESS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Yi}"
APOSTROPHES = "'’‘\x92`´"
HYPHENS = "‐‑-"

# Old Windows text that was decoded as Latin-1 has its punctuation at U+0080 to U+009F.
_WINDOWS_PUNCTUATION = {chr(code): bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}
_PLAIN_MARKS = _WINDOWS_PUNCTUATION | {"’": "'", "\x92": "'", "‐": "-", "‑": "-"}
_NOT_PLAIN = re.compile(f"[{INVISIBLE}{''.join(_PLAIN_MARKS)}]")
_APOSTROPHE_BY_LETTER = regex.compile(r"[‘`´](?:(?<=[\p{L}\p{M}].)|(?=\p{L}))")
_VOWEL = regex.compile("[aeiouyæøœıɛɔəɨʉʊɩǝαεηιουωаеиоуыэюяіъәөүұ]+")
_MARK = regex.compile(r"\p{M}")
_HAS_VOWEL_LETTERS = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}]")


@cache
def basic_plane(characters: str) -> str:
    """Spell out the inside of one of `regex`'s character classes for `re`, up to U+FFFF."""
    plane = "".join(map(chr, range(0x10000)))
    return "".join(f"{re.escape(run[0])}-{re.escape(run[-1])}" for run in regex.findall(f"(?V1)[{characters}]+", plane))


def _plain_mark(match: re.Match[str]) -> str:
    return _PLAIN_MARKS.get(match[0], "")


def normalise(word: str) -> str:
    """Return the form under which a word is looked up: composed, with one apostrophe and one hyphen, all visible."""
    if word.isascii():
        return word
    plain = _NOT_PLAIN.sub(_plain_mark, word)
    return unicodedata.normalize("NFC", plain) or word


def straighten_apostrophes(word: str) -> str:
    """Write as an apostrophe a backtick, an acute accent or an opening quotation mark that stands for one."""
    return _APOSTROPHE_BY_LETTER.sub("'", word) if "‘" in word or "`" in word or "´" in word else word


def normalise_all(tokens: Sequence[str]) -> list[str]:
    """Normalise tokens and straighten their apostrophes, as one string, which is several times as fast."""
    forms = straighten_apostrophes(normalise("\n".join(tokens))).split("\n") if tokens else []
    return forms if all(forms) else [form or token for form, token in zip(forms, tokens, strict=True)]


def fold(word: str) -> str:
    """Return the form under which the tokeniser's own lists hold a word, which is in lower case."""
    return straighten_apostrophes(normalise(word)).lower()


def starts_in_lower_case(word: str) -> bool:
    """Say whether a word could have begun with a capital and does not. Georgian's small letters never can."""
    return word[0].islower() and word[0].title() != word[0]


def count_syllables(word: str) -> int | None:
    """Count a word's runs of vowels. Only the Latin, Greek and Cyrillic scripts have a count."""
    if not _HAS_VOWEL_LETTERS.match(word):
        return None
    return len(_VOWEL.findall(_MARK.sub("", unicodedata.normalize("NFD", word.lower()))))
