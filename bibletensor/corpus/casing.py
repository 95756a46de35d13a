"""Lower case by Unicode's rules, and which of those rules a Bible follows."""

import unicodedata
from collections.abc import Collection
from typing import Literal

# `turkic` pairs I with ı. `legacy` is `str.lower` alone, with which models of formats 1 and 2 were trained.
Casing = Literal["default", "turkic", "legacy"]

STRAY_SHARE = 0.1  # Where no capital decides, ı is a slip of the keyboard if it is this much rarer than i.


def lower_case(form: str, casing: Casing) -> str:
    """Return a composed word in lower case, still composed. İ is the capital of i in every language."""
    if casing == "legacy":
        return form.lower()
    if casing == "turkic":
        form = form.replace("I", "ı")
    if form.isascii():
        return form.lower()
    return unicodedata.normalize("NFC", form.replace("İ", "i").lower())


def learn_casing(words: Collection[str]) -> Casing:
    """Tell whether I is the capital of ı or of i, by which of the two begins the same words in lower case."""
    letters = "".join(words)
    if "ı" not in letters:
        return "default"
    vocabulary = set(words)
    rests = [word[1:] for word in words if word.startswith("I") and len(word) > 1]
    for_dotless = sum(f"ı{rest}" in vocabulary for rest in rests) + sum(word.startswith("İ") for word in words)
    for_dotted = sum(f"i{rest}" in vocabulary for rest in rests)
    if for_dotless == for_dotted:
        return "turkic" if letters.count("ı") > STRAY_SHARE * letters.count("i") else "default"
    return "turkic" if for_dotless > for_dotted else "default"
