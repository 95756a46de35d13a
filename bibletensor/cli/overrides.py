"""Quoting for Hydra's override grammar, which rejects the spaces, brackets and letters that paths and names hold."""

import os
import re

from hydra.core.override_parser.types import Quote, QuotedString

from bibletensor.errors import UserError

PATH_KEYS = frozenset(
    {
        "cache",
        "data.bibles",
        "data.labelled",
        "data.raw",
        "data.treebanks",
        "dictionaries",
        "encoder",
        "labelled",
        "lexicon",
        "out",
        "tagger.network",
        "text",
        "unlabelled",
    }
)
NAME_LIST_KEYS = frozenset({"languages", "sources"})  # Their items may be the names of files and folders.
LIST_KEYS = NAME_LIST_KEYS | {"data.bibles"}

_QUOTED_ITEM = re.compile(r"""\s*('[^']*'|"[^"]*")\s*(?=[,\]]|$)""")
_CHOICE = re.compile(r"choice\((.*)\)")
LEXICON_NUMBERS = ("1", "2", "3")


def quote_override(argument: str, sweeping: bool) -> str:
    """Quote the paths and names in `KEY=VALUE`. In a sweep, commas part the values unless the whole is a path."""
    prefixed_key, equals, value = argument.partition("=")
    key = prefixed_key.lstrip("+")
    if not equals or key not in PATH_KEYS | NAME_LIST_KEYS:
        return argument
    if key in PATH_KEYS and not _is_null(value) and (key == "out" or os.path.exists(value)):  # noqa: PTH110
        return f"{prefixed_key}={_quote_path(key, value)}"  # Path.exists would raise an error for a long list.

    written_as_choice = _CHOICE.fullmatch(value) if sweeping else None
    choices = _split_at_commas(written_as_choice[1] if written_as_choice else value)
    # Without -m a comma is part of a path. Several lists are still a sweep, for which Hydra then asks.
    if not sweeping and not all(_is_list(choice) or choice in LEXICON_NUMBERS for choice in choices):
        choices = [value]
    return f"{prefixed_key}={','.join(_quote_choice(key, choice) for choice in choices)}"


def _quote_choice(key: str, value: str) -> str:
    """Quote one value of a setting, which may be null, a list, or the number of a lexicon."""
    if _is_null(value) or (key == "lexicon" and value in LEXICON_NUMBERS):
        return value
    if key in LIST_KEYS and _is_list(value):
        return f"[{','.join(quote(item) for item in _split_at_commas(value[1:-1]) if item)}]"
    return _quote_path(key, value) if key in PATH_KEYS else value


def _quote_path(key: str, path: str) -> str:
    if not path:
        raise UserError(f"{key} is empty. Give a path, or leave {key} out.")
    return quote(path)


def _split_at_commas(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes. A quotation mark counts only around a whole item."""
    items = [""]
    depth = 0
    position = 0
    while position < len(text):
        starts_item = position == 0 or text[position - 1] in ",["
        quoted = _QUOTED_ITEM.match(text, position) if starts_item else None
        piece = quoted[0] if quoted else text[position]
        position += len(piece)
        depth = max(0, depth + (piece == "[") - (piece == "]"))
        if piece == "," and depth == 0:
            items.append("")
        else:
            items[-1] += piece
    return [item.strip() for item in items]


def _is_null(text: str) -> bool:
    return text.lower() == "null"


def _is_list(text: str) -> bool:
    return text.startswith("[") and text.endswith("]")


def _is_quoted(text: str) -> bool:
    return len(text) > 1 and text[0] == text[-1] and text[0] in "'\""


def quote(text: str) -> str:
    """Quote a text for Hydra. `${` would start an interpolation, so it is escaped, with any backslashes before it."""
    if _is_quoted(text):
        return text
    escaped = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(escaped, Quote.single).with_quotes()
