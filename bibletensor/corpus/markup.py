"""Removing the markup, notes and callers that were typed into a verse's text.

Orthographies use ASCII punctuation for quotation marks, clicks and tones. So letters are removed only where their shape
leaves little doubt, and stay wherever it does not.
"""

import html
from html.entities import name2codepoint
from typing import NamedTuple

import regex

# Tags for a style may stand inside a word. Any other tag parts the words on either side.
_STYLE_TAGS = {"a", "b", "big", "em", "font", "i", "j", "sc", "small", "span", "strong", "u"}
_LONE_TAGS = _STYLE_TAGS - {"a"} | {"br", "div", "hr", "p", "pb", "sub", "sup"}
_ENTITIES = {*name2codepoint, "apos"}

_ESCAPE = regex.compile(r"&(?:#[0-9]{2,7}|#[xX][0-9a-fA-F]{2,6}|(?<name>[a-zA-Z0-9]+));")
_TAG = regex.compile(
    r"""<(?<end>/)?(?<name>[a-zA-Z][a-zA-Z0-9]*+)"""
    r"""(?<attributes>(?:\s++[\w:-]++=(?:"[^"<>]*+"|'[^'<>]*+'|[\#\w]++))*+)\s*+/?>"""
)
_BIBLE_SOFTWARE_TAG = regex.compile(r"W?[GH][0-9]+|F[IOR]|F[ior]|C[ILM]")  # These mark Strong's numbers and styles.
_TYPED_NOTE = regex.compile(r"/\s+<\*[^<>]*+>|(?<!<)<\*++\s[^<>]*+>")
# A caller is joined to the end of a word, and counts the notes: `*1*`, `*f1*` or `*fa*`.
_CALLER = regex.compile(r"(?<=[^\s*\p{Ps}\p{Pi}\"'<])\*(?:f[a-z]|\p{L}?\d{1,2})\*(?![\p{L}\p{N}])")
_SIGNS_INSIDE_WORD = regex.compile(r"(?<=[\p{L}\p{M}\p{N}])[*¶]++(?=[\p{L}\p{N}])")
_SIGNS = regex.compile(r"[*¶]")
_TYPED_NUMBER = regex.compile(r"\(\d+:\d+\)|\[\d+:\d+\]")


class PlainText(NamedTuple):
    """A verse without what is not its text."""

    text: str
    had_note: bool = False  # A note or a caller was told by its shape alone, which the user should be able to check.


def may_have_markup(text: str) -> bool:
    """Say whether `remove_markup` might change a verse. Looking for single characters is quicker than a pattern."""
    if "&" in text or "<" in text or "*" in text or "¶" in text:
        return True
    return ("(" in text or "[" in text) and _TYPED_NUMBER.search(text) is not None


def remove_markup(text: str) -> PlainText:
    """Undo HTML escapes, and drop tags, typed notes, callers, asterisks, `¶` and numbers such as `(3:2)`."""
    text = _ESCAPE.sub(_unescape, text)
    text, notes = _TYPED_NOTE.subn("", text)
    text, callers = _CALLER.subn("", text)
    text = _remove_tags(text)
    text = _SIGNS.sub("", _SIGNS_INSIDE_WORD.sub(" ", text))
    return PlainText(_TYPED_NUMBER.sub(" ", text), had_note=notes + callers > 0)


def _unescape(escape: regex.Match[str]) -> str:
    """Undo only whole escapes. A browser would also take the `&not` of `&nothing` for one."""
    is_known = escape["name"] is None or escape["name"] in _ENTITIES
    return html.unescape(escape[0]) if is_known else escape[0]


def _remove_tags(text: str) -> str:
    """Drop each tag that has a partner or attributes, or is well known. `<<Word>>` and `<Word>` are quotations."""
    tags = list(_TAG.finditer(text))
    opened = {tag["name"].lower() for tag in tags if not tag["end"]}
    paired = opened & {tag["name"].lower() for tag in tags if tag["end"]}

    def replacement(tag: regex.Match[str]) -> str:
        name = tag["name"].lower()
        is_doubled = text[tag.start() - 1 : tag.start()] == "<" and text[tag.end() : tag.end() + 1] == ">"
        is_known = name in _LONE_TAGS or _BIBLE_SOFTWARE_TAG.fullmatch(tag["name"])
        if name in paired or tag["attributes"] or (is_known and not is_doubled):
            return "" if name in _STYLE_TAGS else " "
        return tag[0]

    return _TAG.sub(replacement, text) if tags else text
