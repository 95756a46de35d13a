"""ISO 639 codes and English names of languages, and which of them mean the same."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

import langcodes
from langcodes.data_dicts import MACROLANGUAGES

_CODE = re.compile(r"[a-z]{2,3}")
_LEADING_CODE = re.compile(r"([a-z]{2,3})(?![^-_.])")


def three_letters(code: str) -> str:
    """Return a code's ISO 639-3 form: `dan` for `da`, and `eus` for `baq`. An unknown code stays as it is."""
    with suppress(LookupError, ValueError):
        standard = langcodes.Language.get(code)
        if standard.to_alpha3("B") == code:  # A librarians' code, such as `ger`, is replaced by the usual one.
            return standard.to_alpha3()
        return langcodes.Language.get(code, normalize=False).to_alpha3()
    return code


@cache
def matching_key(code: str) -> str:
    """Return a key that is equal for codes that are used for one another, such as `pes`, `fas` and `fa`.

    Plain Norwegian counts as Bokmål. Nynorsk is a language apart.
    """
    if not _CODE.fullmatch(code):
        return code
    key = langcodes.standardize_tag(code, macro=True)
    return "no" if key == "nb" else key


def is_code(word: str) -> bool:
    """Say whether a word is a language's code, in lower case."""
    return bool(_CODE.fullmatch(word)) and langcodes.tag_is_valid(word)


def is_major(code: str) -> bool:
    """Say whether a language is one of the 180 or so that also have a two-letter code."""
    return len(matching_key(code)) == 2 or len(_shortest(code)) == 2


def is_variety(code: str, macrolanguage: str) -> bool:
    """Say whether ISO 639 counts the first language under the second, as it does `rmn` under `rom`."""
    return MACROLANGUAGES.get(_shortest(code)) == _shortest(macrolanguage)


def is_named_after(code: str, other: str) -> bool:
    """Say whether the first language's English name ends in the second's, as Ancient Hebrew does in Hebrew."""
    names = _english_names().items()
    endings = tuple(f" {name}" for name, found in names if found.decode() == _shortest(other))
    return any(name.endswith(endings) for name, found in names if found.decode() == _shortest(code))


def _shortest(code: str) -> str:
    return langcodes.standardize_tag(code) if _CODE.fullmatch(code) else code


def leading_code(name: str) -> str | None:
    """Return the code that a file's name starts with, as in `da_ddt-ud-train.conllu`."""
    match = _LEADING_CODE.match(name)
    return three_letters(match[1]) if match else None


def code_of_name(name: str) -> str | None:
    """Return the code of the language that has exactly this English name, in any case."""
    found = _english_names().get(name.casefold().replace("’", "'"))
    return three_letters(found[0].decode().partition("-")[0]) if found else None


def requested_language(name: str) -> str:
    """Return the matching key of a language that the user gives by code or by English name."""
    is_name = len(name) > 3 or name.istitle()
    code = code_of_name(name.replace("_", " ")) if is_name else None
    return matching_key(code or name.lower())


@cache
def _english_names() -> Any:
    """Load the table behind `langcodes.find`, which itself would take "English Creole" for English."""
    from language_data.names import load_trie  # type: ignore[import-untyped]
    from language_data.util import data_filename  # type: ignore[import-untyped]

    return load_trie(data_filename("trie/en/name_to_language.marisa"))
