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

_LIST_ITEM = re.compile(r"""\s*'[^']*'(?=\s*(?:,|$))|\s*"[^"]*"|[^,]+""")
_FLAT_LIST = re.compile(r"\[[^\[\]$]*\]")
_LEXICON_NUMBERS = re.compile(r"[123](?:,[123])*")


def quote_override(argument: str, sweeping: bool) -> str:
    """Quote the paths and names in `KEY=VALUE`. In a sweep, commas part the values unless the whole is a path."""
    key, equals, value = argument.partition("=")
    if key in NAME_LIST_KEYS and _FLAT_LIST.fullmatch(value):
        return f"{key}={_quote_list(value)}"
    if not equals or key not in PATH_KEYS or value == "null" or _is_quoted(value):
        return argument
    if key == "lexicon" and _LEXICON_NUMBERS.fullmatch(value):
        return argument
    if not value:
        raise UserError(f"{key} is empty. Give a path, or leave {key} out.")
    if os.path.exists(value) or key == "out":  # noqa: PTH110 - Path.exists raises an error for a long list.
        return f"{key}={_quote(value)}"
    if key == "data.bibles" and value.startswith("[") and value.endswith("]"):
        return f"{key}={_quote_list(value)}"
    choices = value.split(",") if sweeping else [value]
    return f"{key}={','.join(map(_quote, choices))}"


def _is_quoted(text: str) -> bool:
    return len(text) > 1 and text[0] == text[-1] and text[0] in "'\""


def _quote(text: str) -> str:
    """`${` would start an interpolation. It is escaped, and so are any backslashes just before it."""
    if _is_quoted(text):
        return text
    escaped = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(escaped, Quote.single).with_quotes()


def _quote_list(text: str) -> str:
    items = [item.strip() for item in _LIST_ITEM.findall(text[1:-1])]
    return f"[{','.join(_quote(item) for item in items if item)}]"
