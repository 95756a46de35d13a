"""An interlinear and a concordance as HTML pages."""

from collections.abc import Iterator
from functools import cache, lru_cache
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
from bibletensor.formats.pages import load_template

DOUBTFUL = 0.6  # The page marks a tag whose confidence is below this.
TICK = " ✓"
_REMEMBERED_WORDS = 1 << 14


@cache
def _tag_line(tag: str, confidence: float | None, is_checked: bool) -> str:
    is_doubtful = confidence is not None and confidence < DOUBTFUL
    percentage = "" if confidence is None else f" {confidence:.0%}"
    return f'<bdi class="tag{" doubtful" * is_doubtful}">{escape(tag)}{percentage}{TICK * is_checked}</bdi>'


@lru_cache(maxsize=_REMEMBERED_WORDS)
def _form_and_gloss(form: str, headword: str, gloss: str, is_linked: bool, is_checked: bool) -> str:
    kind = ' class="usual"' if gloss and not (is_linked or is_checked) else ""
    gloss_line = f"<bdi{kind}>{escape(gloss)}{TICK * is_checked}</bdi>"
    return f'<div title="{escape(headword)}"><span class="form">{escape(form)}</span> {gloss_line} '


def _word_block(word: GlossedWord) -> str:
    """Write a word with its gloss and its tag. A template would take several times as long over a whole Bible."""
    if is_punctuation(word.form):
        return f'<div><span class="form">{escape(word.form)}</span></div>\n'
    tag = "" if word.tag is None else _tag_line(word.tag, word.confidence, TAG in word.checked)
    return (
        f"{_form_and_gloss(word.form, word.headword, word.gloss, word.is_linked, GLOSS in word.checked)}{tag}</div>\n"
    )


def format_page(interlinear: Interlinear) -> Iterator[str]:
    """Write an interlinear as a page, with a key to the tags that it uses."""
    words = interlinear.distinct_words()
    used = {tag for form, tag in {(word.form, word.tag) for word in words} if not is_punctuation(form)}
    blocks = interlinear.word_writer(_word_block, words)

    def words_of(verse: GlossedVerse) -> Markup:
        return Markup("".join(blocks(verse)))

    return load_template("interlinear.html").generate(
        interlinear=interlinear,
        words_of=words_of,
        descriptions={tag: description for tag, description in interlinear.tags.items() if tag in used},
        has_confidence=any(word.confidence is not None for word in words),
        has_checked=any(word.checked for word in words),
        doubtful=DOUBTFUL,
    )


def format_concordance_page(concordance: Concordance) -> Iterator[str]:
    """Write a concordance as a page, with a section for each headword."""

    def headword_of(occurrence: Occurrence) -> str:
        return occurrence.word.headword if occurrence.word else ""

    sections = [(headword, list(found)) for headword, found in groupby(concordance.occurrences, headword_of)]
    return load_template("concordance.html").generate(concordance=concordance, sections=sections)
