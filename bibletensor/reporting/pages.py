"""HTML pages that need no other file and have no script. Users' text in them is always escaped."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import jinja2

from bibletensor.corpus.glosses import Interlinear, is_punctuation
from bibletensor.corpus.tag_names import describe_tags

DOUBTFUL = 0.6  # The interlinear marks a tag whose confidence is below this.


def direction(words: Iterable[str]) -> str:
    """Return `rtl` if most of the letters are written from right to left, and else `ltr`."""
    kinds = Counter(map(unicodedata.bidirectional, "".join(words)))
    return "rtl" if kinds["R"] + kinds["AL"] > kinds["L"] else "ltr"


def render(template: str, **values: Any) -> str:
    """Fill in one of the templates."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["direction"] = direction
    return environment.get_template(template).render(values)


def render_interlinear(interlinear: Interlinear) -> str:
    """Write an interlinear as a page, with a key to the tags that it uses."""
    used = {word.tag for verse in interlinear.verses for word in verse.words if not is_punctuation(word.form)}
    descriptions = {tag: description for tag, description in describe_tags(interlinear.tagset).items() if tag in used}
    has_confidence = any(word.confidence is not None for verse in interlinear.verses for word in verse.words)
    has_checked = any(word.is_checked for verse in interlinear.verses for word in verse.words)
    return render(
        "interlinear.html",
        interlinear=interlinear,
        descriptions=descriptions,
        has_confidence=has_confidence,
        has_checked=has_checked,
        doubtful=DOUBTFUL,
        is_punctuation=is_punctuation,
    )
