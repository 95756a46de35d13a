"""Which language a file is in, as an ISO 639-3 code."""

import re
from contextlib import suppress

import langcodes

from bibletensor.corpus.references import is_book
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles

_LEADING_CODE = re.compile(r"([a-z]{2,3})(?![^-_.])")


def three_letters(code: str) -> str:
    """`da` gives `dan`, and `baq` gives `eus`. A code that is not known stays as it is."""
    with suppress(LookupError, ValueError):
        standard = langcodes.Language.get(code)
        is_bibliographic = standard.to_alpha3("B") == code
        return (standard if is_bibliographic else langcodes.Language.get(code, normalize=False)).to_alpha3()
    return code


def matching_key(code: str) -> str:
    """Equal for codes that are used for one another, such as `pes`, `fas` and `fa`."""
    with suppress(LookupError, ValueError):
        code = langcodes.standardize_tag(code, macro=True) if _LEADING_CODE.fullmatch(code) else code
    return "no" if code in ("nb", "nn") else code  # UD files both written Norwegians under `no`


def leading_code(name: str) -> str | None:
    match = _LEADING_CODE.match(name)
    return three_letters(match[1]) if match else None


def bible_language(bible: BibleFiles) -> str:
    """A Paratext project's code; a code at the start of the name; a major language's name; the header; any name.

    Headers come after major names because some are wrong, and before others because those are ambiguous.
    """
    full_name, named, declared = bible.place.absolute().name, None, None
    with suppress(UserError):  # reading the file will report it
        declared = bible.declared_language()
    if code := (bible.settings and declared) or leading_code(full_name):
        return three_letters(code)
    name = re.split(r"[-_.]", full_name)[0]
    with suppress(LookupError):
        named = None if is_book(name) else langcodes.find(name, language="en").language
    if named and len(named) == 2:
        return three_letters(named)
    return three_letters(declared or named or re.sub(r"\W+", "_", name.lower()).strip("_") or "und")
