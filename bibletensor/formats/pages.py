"""HTML pages that need no other file and have no script. Users' text in them is always escaped."""

import unicodedata
from collections.abc import Iterable
from functools import cache

import jinja2

_LEFTWARDS = {"R": 1, "AL": 1, "L": -1}  # These are Unicode's strong bidirectional classes.


@cache
def _leftwards(character: str) -> int:
    return _LEFTWARDS.get(unicodedata.bidirectional(character), 0)


def direction(words: Iterable[str]) -> str:
    """Return `rtl` if most of the letters are written from right to left, and else `ltr`."""
    letters = "".join(words)
    return "rtl" if not letters.isascii() and sum(map(_leftwards, letters)) > 0 else "ltr"


def load_template(name: str, package: str = __package__) -> jinja2.Template:
    """Find a template of a package. It may extend `page.html`, which is here."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(__package__)])
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["direction"] = direction
    return environment.get_template(name)
