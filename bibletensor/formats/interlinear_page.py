"""An interlinear as an HTML page."""

from collections.abc import Iterator

from bibletensor.corpus.glosses import Interlinear, is_punctuation
from bibletensor.corpus.tag_names import describe_tags
from bibletensor.formats.pages import load_template

DOUBTFUL = 0.6  # The page marks a tag whose confidence is below this.


def format_page(interlinear: Interlinear) -> Iterator[str]:
    """Write an interlinear as a page, with a key to the tags that it uses."""
    used = {word.tag for verse in interlinear.verses for word in verse.words if not is_punctuation(word.form)}
    descriptions = {tag: description for tag, description in describe_tags(interlinear.tagset).items() if tag in used}
    has_confidence = any(word.confidence is not None for verse in interlinear.verses for word in verse.words)
    has_checked = any(word.is_checked for verse in interlinear.verses for word in verse.words)
    return load_template("interlinear.html").generate(
        interlinear=interlinear,
        descriptions=descriptions,
        has_confidence=has_confidence,
        has_checked=has_checked,
        doubtful=DOUBTFUL,
        is_punctuation=is_punctuation,
    )
