"""Lower case, by Unicode's rules for a language."""

import unicodedata
from typing import Literal

# `turkic` pairs I with ı. `legacy` is `str.lower` alone, with which models of formats 1 and 2 were trained.
Casing = Literal["default", "turkic", "legacy"]


def lower_case(form: str, casing: Casing) -> str:
    """Return a composed word in lower case, still composed. İ is the capital of i in every language."""
    if casing == "legacy":
        return form.lower()
    if casing == "turkic":
        form = form.replace("I", "ı")
    if form.isascii():
        return form.lower()
    return unicodedata.normalize("NFC", form.replace("İ", "i").lower())
