"""An interlinear and a concordance as HTML pages."""

from collections.abc import Iterator
from functools import cache
from html import escape
from itertools import groupby

from markupsafe import Markup

from bibletensor.corpus.glosses import (
    GLOSS,
    TAG,
    Concordance,
    GlossedVerse,
    GlossedWord,
    Interlinear,
    Occurrence,
    is_punctuation,
)
from bibletensor.formats.pages import direction, load_template

DOUBTFUL = 0.6  # The page marks a tag whose confidence is below this.
TICK = " ✓"


@cache
def _tag_line(tag: str, confidence: float | None, is_checked: bool) -> str:
    is_doubtful = confidence is not None and confidence < DOUBTFUL
    percentage = "" if confidence is None else f" {confidence:.0%}"
    return f'<bdi class="tag{" doubtful" * is_doubtful}">{escape(tag)}{percentage}{TICK * is_checked}</bdi>'


def _word_block(word: GlossedWord) -> str:
    """Write a word with its gloss and its tag. A template would take several times as long over a whole Bible."""
    form = f'<span class="form">{escape(word.form)}</span>'
    if is_punctuation(word.form):
        return f"<div>{form}</div>\n"
    is_checked = GLOSS in word.checked
    kind = ' class="usual"' if word.gloss and not (word.is_linked or is_checked) else ""
    tag = "" if word.tag is None else _tag_line(word.tag, word.confidence, TAG in word.checked)
    gloss = f"<bdi{kind}>{escape(word.gloss)}{TICK * is_checked}</bdi>"
    return f'<div title="{escape(word.headword)}">{form} {gloss} {tag}</div>\n'


def format_page(interlinear: Interlinear) -> Iterator[str]:
    """Write an interlinear as a page, with a key to the tags that it uses."""
    blocks = {word: _word_block(word) for word in {word for verse in interlinear.verses for word in verse.words}}
    used = {word.tag for word in blocks if not is_punctuation(word.form)}

    def words_of(verse: GlossedVerse) -> Markup:
        return Markup("".join(map(blocks.__getitem__, verse.words)))

    return load_template("interlinear.html").generate(
        interlinear=interlinear,
        words_of=words_of,
        descriptions={tag: description for tag, description in interlinear.tags.items() if tag in used},
        has_confidence=any(word.confidence is not None for word in blocks),
        has_checked=any(word.checked for word in blocks),
        doubtful=DOUBTFUL,
    )


def format_concordance_page(concordance: Concordance) -> Iterator[str]:
    """Write a concordance as a page, with a section for each headword and its words lined up in the middle."""

    def headword_of(occurrence: Occurrence) -> str:
        return occurrence.word.headword if occurrence.word else ""

    sections = [(headword, list(found)) for headword, found in groupby(concordance.occurrences, headword_of)]
    return load_template("concordance.html").generate(
        concordance=concordance,
        sections=sections,
        text_direction=direction(found.before + found.after for found in concordance.occurrences[:100]),
    )
