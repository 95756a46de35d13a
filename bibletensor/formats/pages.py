"""HTML pages that need no other file and have no script. Users' text in them is always escaped."""

from collections.abc import Iterable

import jinja2
import regex

_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]+")
_LEFT_TO_RIGHT = regex.compile(r"\p{Bidi_Class=L}+")


def direction(words: Iterable[str]) -> str:
    """Return `rtl` if most of the letters are written from right to left, and else `ltr`."""
    text = words if isinstance(words, str) else "".join(words)
    leftwards = 0 if text.isascii() else sum(map(len, _RIGHT_TO_LEFT.findall(text)))
    return "rtl" if leftwards and leftwards > sum(map(len, _LEFT_TO_RIGHT.findall(text))) else "ltr"


def load_template(name: str, package: str = __package__) -> jinja2.Template:
    """Find a template of a package. It may extend `page.html`, which is here."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(__package__)])
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["direction"] = direction
    return environment.get_template(name)
