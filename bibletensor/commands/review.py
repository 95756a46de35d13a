"""`bibletensor review`: a sheet of the words and sentences whose tags a speaker can most usefully give."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import regex
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import one_hot

from bibletensor.commands.edited_lexemes import EditedLexemes
from bibletensor.commands.export import Out, Output, PathName
from bibletensor.commands.gloss_inputs import find_gloss_inputs
from bibletensor.commands.glossing import GlossedBible, gloss_bible
from bibletensor.commands.questions import choose_sentences, choose_words, tag_shares
from bibletensor.commands.word_use import Concordance, Place, format_shares, leading_tags
from bibletensor.commands.written_bible import read_first_bible
from bibletensor.corpus.glosses import GLOSS
from bibletensor.corpus.text import Text, count_pairs
from bibletensor.data.texts import read_text
from bibletensor.errors import UserError
from bibletensor.formats.edits import EXPORTED, row_code
from bibletensor.formats.sheets import ANSWER, SHEET_SUFFIXES, Cell, Sheet, format_sheet
from bibletensor.runtime.devices import resolve_device
from bibletensor.taggers.model import Model, Prediction

HEADER = ("word", "count", "tag", "other tags", ANSWER, GLOSS, "examples", "translations", EXPORTED)
SENTENCE_HEADER = ("sentence", "position")
EXAMPLES = 3
WHOLE = -1  # As a position, this asks for a sentence with no word in brackets.
LONGEST_EXAMPLE = 25  # A longer sentence is cut to this many tokens around the word.

_OPENS = regex.compile(r"[\p{Ps}¿¡]")
_CLOSES = regex.compile(r"[\p{Pe}\p{Terminal_Punctuation}]+")

Row = dict[str, Cell]


class Excerpt(NamedTuple):
    """A word in use, and the translation of its verse if it is from the Bible."""

    text: str
    translation: str


class Reviewed(NamedTuple):
    """The text that questions are chosen from, with a model's tags, and the Bible that explains its words."""

    model: Model
    text: Text
    prediction: Prediction
    lexemes: EditedLexemes
    is_bible: bool


def review(
    run: PathName,
    language: str | None = None,
    out: Out = None,
    *,
    text: PathName | None = None,
    words: int = 100,
    sentences: int = 0,
    gloss: PathName | None = None,
    model: Model | PathName | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> Sheet:
    """Ask about the best words and sentences of a text or else of the Bible, as `.tsv`, `.xlsx` or `.csv`."""
    if min(words, sentences) < 0 or words == sentences == 0:
        raise UserError(f"--words {words} with --sentences {sentences} asks for nothing. Give 1 or more.")
    output = Output(out, overwrite)
    ending = output.choose_format(SHEET_SUFFIXES)
    other = None if gloss is None else str(gloss)
    inputs = find_gloss_inputs(Path(run), language, other, model, resolve_device(device), encoding)
    output.require_free([*inputs.files(), *([Path(text)] if text else [])])
    tagger = inputs.model
    if tagger is None:
        raise UserError(f"{inputs.bible.files} is a Bible, and has no tagger to review. Give a run, or add --model.")
    written = read_first_bible(inputs)
    source = read_text(Path(text), tagger.tokeniser, encoding) if text else written.bible.text
    prediction = tagger.predict(source)
    chosen_words = choose_words(tagger, source.keyed, prediction, words)
    chosen_sentences = choose_sentences(tagger, source.keyed, prediction, chosen_words, sentences) if sentences else []
    if not chosen_words and not chosen_sentences:
        raise UserError(f"{text or inputs.bible.files} has no word that is still unanswered. Give other text.")

    reviewed = Reviewed(
        tagger, source, prediction, EditedLexemes(gloss_bible(inputs, written), tagger), is_bible=not text
    )
    rows = list(_word_rows(reviewed, chosen_words))
    for number, sentence in enumerate(chosen_sentences, 1):
        rows += _sentence_rows(reviewed, sentence, number)
    for row in rows:
        row[EXPORTED] = row_code(reviewed.lexemes.glossed.gloss_language, row)
    header = HEADER + SENTENCE_HEADER if chosen_sentences else HEADER
    sheet = Sheet("review", header, [[row.get(title, "") for title in header] for row in rows], tagger.describe_tags())
    output.write(lambda: format_sheet(sheet, ending))
    return sheet


def _word_rows(reviewed: Reviewed, chosen: list[int]) -> Iterator[Row]:
    model, text, prediction, lexemes, is_bible = reviewed
    glossed = lexemes.glossed
    words = text.keyed
    counts = count_pairs(words.tokens, prediction.tags, (len(words.words), len(model.tagset)))[chosen]
    opinions = _tag_cells(model, counts.argmax(1).tolist(), tag_shares(model, words, prediction)[chosen])
    in_bible = Concordance(glossed.words, glossed.has_usual_gloss())
    in_text = None if is_bible else Concordance(words)
    for word, count, cells in zip(chosen, counts.sum(1).tolist(), opinions, strict=True):
        key = words.words[word]
        bible_word = glossed.words.word_ids.get(key)
        verses = [] if bible_word is None else in_bible.places(bible_word, EXAMPLES)
        sentences = in_text.places(word, EXAMPLES - 1 if verses else EXAMPLES) if in_text else []
        excerpts = [_from_text(text, place) for place in sentences] + [_from_bible(glossed, place) for place in verses]
        excerpts = list(dict.fromkeys(excerpts))[:EXAMPLES]
        yield (
            cells
            | _gloss_cells(reviewed, key)
            | {
                "word": key if bible_word is None else glossed.written.lower_spellings[bible_word],
                "count": count,
                "examples": _numbered([excerpt.text for excerpt in excerpts]),
                "translations": _numbered([excerpt.translation for excerpt in excerpts]),
            }
        )


def _sentence_rows(reviewed: Reviewed, sentence: int, number: int) -> Iterator[Row]:
    """Give each token a row. The first also has the whole sentence."""
    model, text, prediction, lexemes, is_bible = reviewed
    glossed = lexemes.glossed
    places = text.token_ids(torch.tensor([sentence]))
    tags = prediction.tags[places]
    given = prediction.probabilities
    opinions = _tag_cells(model, tags.tolist(), one_hot(tags, len(model.tagset)) if given is None else given[places])
    (forms,) = (glossed.written.forms if is_bible else text).select(torch.tensor([sentence])).sentences()
    whole = _from_bible(glossed, Place(sentence, WHOLE)) if is_bible else _from_text(text, Place(sentence, WHOLE))
    for position, (form, cells) in enumerate(zip(forms, opinions, strict=True), 1):
        context: Row = {"examples": whole.text, "translations": whole.translation} if position == 1 else {}
        yield (
            cells
            | context
            | _gloss_cells(reviewed, model.tokeniser.key(form))
            | {"word": form, "sentence": number, "position": position}
        )


def _gloss_cells(reviewed: Reviewed, key: str) -> Row:
    return {GLOSS: ", ".join(reviewed.lexemes.glosses(key))}


def _tag_cells(model: Model, tags: list[int], weights: Float[Tensor, "row tag"]) -> Iterator[Row]:
    """Write each row's tag, and the runners-up with their probabilities."""
    for tag, shares in zip(tags, leading_tags(weights, model.tagset), strict=True):
        shares.pop(model.tagset[tag], None)
        yield {"tag": model.tagset[tag], "other tags": format_shares(shares)}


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
    longest = len(tokens) if position == WHOLE else LONGEST_EXAMPLE
    start = max(0, min(position - longest // 2, len(tokens) - longest))
    end = min(len(tokens), start + longest)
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
