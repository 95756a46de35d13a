"""`bibletensor review`: a sheet of the words whose tags a speaker can most usefully give."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import regex
import torch

from bibletensor.commands.gloss_inputs import GlossInputs
from bibletensor.commands.glossing import GlossedBible, gloss_bible
from bibletensor.commands.word_use import (
    Concordance,
    Place,
    Tagging,
    answered_words,
    format_shares,
    leading_tags,
    tag_text,
)
from bibletensor.commands.written_bible import read_first_bible
from bibletensor.corpus.glosses import is_punctuation
from bibletensor.corpus.tagsets import tag_groups
from bibletensor.corpus.text import Text, count_pairs
from bibletensor.data.texts import read_text
from bibletensor.errors import UserError
from bibletensor.formats.sheets import ANSWER, Cell, Sheet
from bibletensor.taggers.model import Model

HEADER = ("word", "count", "tag", "other tags", ANSWER, "gloss", "examples", "translations")
COUNT_DISCOUNT = 0.8
FINE_DOUBT_WEIGHT = 0.1  # Doubt within a universal tag, such as between NOUN and PROPN, counts this much.
EXAMPLES = 3
LONGEST_EXAMPLE = 25  # A longer sentence is cut to this many tokens around the word.

_OPENS = regex.compile(r"[\p{Ps}¿¡]")
_CLOSES = regex.compile(r"[\p{Pe}\p{Terminal_Punctuation}]+")


def choose_words(model: Model, text: Text, tagging: Tagging, most: int) -> list[str]:
    """Return the lower-case words of a text whose answers should help most, the best first.

    A word's worth is the doubt to expect of it in other text: the mean entropy of its tokens' tags, times its count
    less 0.8, since a word that is met once may not come again. Without confidences, it is the count alone. Answered
    words are not asked again.
    """
    words = text.map_words(str.lower)
    counts = words.word_counts()
    worth = counts - COUNT_DISCOUNT
    probabilities = tagging.probabilities
    if probabilities is not None:
        groups = probabilities @ tag_groups(model.tagset, probabilities.device)
        doubts = torch.special.entr(groups).sum(1).lerp(torch.special.entr(probabilities).sum(1), FINE_DOUBT_WEIGHT)
        worth *= words.tokens.bincount(doubts, minlength=len(words.words)) / counts.clamp(min=1)
    ranked = [words.words[word] for word in worth.argsort(descending=True, stable=True).tolist()]
    answered = answered_words(model)
    return [word for word in ranked if word not in answered and not is_punctuation(word)][:most]


class Excerpt(NamedTuple):
    """A word in use, and the translation of its verse if it is from the Bible."""

    text: str
    translation: str


def build_review(inputs: GlossInputs, text_path: Path | None, most: int, encoding: str | None = None) -> Sheet:
    """Make a row for each of the best words to ask about, from a text or else from the Bible."""
    model = inputs.model
    if model is None:
        raise UserError(f"{inputs.bible.files} is a Bible, and has no tagger to review. Give a run, or add --model.")
    written = read_first_bible(inputs)
    text = read_text(text_path, model.tokeniser, encoding) if text_path else written.bible.text
    tagging = tag_text(model, text)
    chosen = choose_words(model, text, tagging, most)
    if not chosen:
        raise UserError(f"{text_path or inputs.bible.files} has no word that is still unanswered. Give other text.")
    glossed = gloss_bible(inputs, written)

    words = text.map_words(str.lower)
    ids = [words.word_ids[word] for word in chosen]
    counts = words.word_counts()[ids].tolist()
    in_bible = Concordance(glossed.words, glossed.has_usual_gloss())
    in_text = Concordance(words) if text_path else None
    rows: list[list[Cell]] = []
    for word, count, (tag, others) in zip(chosen, counts, _opinions(model, tagging, words, ids), strict=True):
        bible_word = glossed.words.word_ids.get(word)
        verses = [] if bible_word is None else in_bible.places(bible_word, EXAMPLES)
        sentences = in_text.places(words.word_ids[word], EXAMPLES - 1 if verses else EXAMPLES) if in_text else []
        excerpts = [_from_text(text, place) for place in sentences] + [_from_bible(glossed, place) for place in verses]
        excerpts = list(dict.fromkeys(excerpts))[:EXAMPLES]
        rows.append(
            [
                word,
                count,
                tag,
                format_shares(others),
                "",
                "" if bible_word is None else ", ".join(glossed.glosses(bible_word)),
                _numbered([excerpt.text for excerpt in excerpts]),
                _numbered([excerpt.translation for excerpt in excerpts]),
            ]
        )
    return Sheet("review", HEADER, rows, model.tagset)


class Opinion(NamedTuple):
    """What a model makes of a word."""

    tag: str  # This is the tag that it gives most often.
    others: dict[str, float]  # These are the runners-up, with their mean probabilities.


def _opinions(model: Model, tagging: Tagging, words: Text, ids: list[int]) -> list[Opinion]:
    """Sum up a model's tags for some of `words`, which is the tagged text in lower case."""
    counts = count_pairs(words.tokens, tagging.tags, (len(words.words), len(model.tagset)))
    weights = counts.float()
    if tagging.probabilities is not None:
        weights = torch.zeros_like(weights).index_add_(0, words.tokens, tagging.probabilities.float())
    commonest = [model.tagset[tag] for tag in counts[ids].argmax(dim=1).tolist()]
    return [
        Opinion(tag, {other: share for other, share in shares.items() if other != tag})
        for tag, shares in zip(commonest, leading_tags(weights[ids], model.tagset), strict=True)
    ]


def _from_text(text: Text, place: Place) -> Excerpt:
    (tokens,) = text.select(torch.tensor([place.sentence])).sentences()
    # The text's own spaces are not kept, so one goes wherever no punctuation is likely to hold two tokens together.
    spaced = [not (_OPENS.fullmatch(token) or _CLOSES.fullmatch(after)) for token, after in pairwise([*tokens, ""])]
    return Excerpt(_around(tokens, spaced, place.position), "")


def _from_bible(glossed: GlossedBible, place: Place) -> Excerpt:
    written = glossed.written
    tokens, spaced = written.bible.tokeniser.spaced_tokens(written.verses[place.sentence].text)
    translation = f"{written.reference(place.sentence)} {glossed.verse_translations[place.sentence]}"
    return Excerpt(_around(tokens, spaced, place.position), translation.strip())


def _around(tokens: Sequence[str], spaced: Sequence[bool], position: int) -> str:
    """Write the tokens around one, which is put in brackets."""
    start = max(0, min(position - LONGEST_EXAMPLE // 2, len(tokens) - LONGEST_EXAMPLE))
    end = min(len(tokens), start + LONGEST_EXAMPLE)
    pieces = ["… "] if start > 0 else []
    for index in range(start, end):
        pieces.append(f"[{tokens[index]}]" if index == position else tokens[index])
        if spaced[index]:
            pieces.append(" ")
    if end < len(tokens):
        pieces.append("…")
    return "".join(pieces).strip()


def _numbered(lines: Sequence[str]) -> str:
    """Number lines, so that an example can be matched with its translation in the next column."""
    return "\n".join(f"({number}) {line}" for number, line in enumerate(lines, 1) if line)
