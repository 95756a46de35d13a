"""`bibletensor export RUN interlinear`: a text with a gloss, a tag and a confidence under each word."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise, repeat
from typing import NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from bibletensor.commands.edited_lexemes import EditedLexemes
from bibletensor.commands.gloss_inputs import GlossInputs, tell
from bibletensor.commands.glossing import gloss_bible
from bibletensor.commands.own_text import OwnText, sentence_name, spaces_after
from bibletensor.commands.written_bible import read_first_bible
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.edits import ANY
from bibletensor.corpus.glosses import GLOSS, HEADWORD, TAG, GlossedVerse, GlossedWord, Interlinear
from bibletensor.corpus.references import book_of
from bibletensor.corpus.text import Text
from bibletensor.corpus.verse_ranges import VerseRange, parse_ranges
from bibletensor.data.languages import matching_key
from bibletensor.errors import UserError
from bibletensor.formats.categories import CategoryNames
from bibletensor.formats.flextext import annotate_flextext, format_flextext
from bibletensor.formats.flextext_reading import Analysis, Phrase
from bibletensor.formats.interlinear_conllu import annotate_conllu, format_conllu
from bibletensor.formats.interlinear_page import format_page
from bibletensor.taggers.model import Model

INTERLINEAR_ENDINGS = (".conllu", ".html", ".flextext")


class ChosenVerses(NamedTuple):
    """Some verses of a Bible that is glossed as a whole."""

    edited: EditedLexemes
    verses: Int[Tensor, " chosen"]


def choose_verses(inputs: GlossInputs, verses: str | None) -> ChosenVerses:
    """Find verses such as `MRK 1`, or all of them. They need not be in the books that a run was trained on."""
    ranges = [] if verses is None else parse_ranges(verses)
    inputs = replace(inputs, books=sorted({*inputs.books, *(book_of(wanted.first) for wanted in ranges)}))
    written = read_first_bible(inputs)
    chosen = _verses_in(written.bible, ranges, str(inputs.bible.files))
    return ChosenVerses(EditedLexemes(gloss_bible(inputs, written), inputs.model), chosen)


def _verses_in(bible: Bible, ranges: Sequence[VerseRange], name: str) -> Int[Tensor, " chosen"]:
    """Return the indices of the verses that any range touches, or of all verses if there is no range."""
    is_chosen = torch.full_like(bible.references, not ranges, dtype=torch.bool)
    for wanted in ranges:
        is_inside = (bible.ends >= wanted.first) & (bible.references <= wanted.last)
        if not is_inside.any():
            raise UserError(f"--verses: {name} has no {wanted.written}. `bibletensor verses` lists what it has.")
        is_chosen |= is_inside
    return is_chosen.nonzero().squeeze(1)


def gloss_verses(edited: EditedLexemes, verses: Int[Tensor, " chosen"]) -> list[GlossedVerse]:
    """Gloss and tag the verses of the Bible that have these indices."""
    glossed = edited.glossed
    written = glossed.written
    tokens = written.forms.token_ids(verses)
    spellings = [*glossed.other.spellings, ""]  # A token with no gloss has the index -1.
    words = _gloss_words(
        edited,
        forms=written.forms.select(verses).compact(),
        spaced=written.spaced[tokens].tolist(),
        glosses=map(spellings.__getitem__, glossed.token_glosses.words[tokens].tolist()),
        is_linked=glossed.token_glosses.is_linked[tokens],
    )
    return [
        GlossedVerse(written.reference(verse), written.texts[verse], verse_words, glossed.verse_translations[verse])
        for verse, verse_words in zip(verses.tolist(), words, strict=True)
    ]


def _predictions(model: Model | None, text: Text) -> list[Iterable[str | float | None]]:
    """Return each token's tag, its UPOS and its confidence, as three columns."""
    if model is None:
        return [repeat(None)] * 3
    tags, upos, probabilities = model.predict(text)
    return [
        map(model.tagset.__getitem__, tags.tolist()),
        map(model.upos_tagset.__getitem__, upos.tolist()),
        repeat(None) if probabilities is None else probabilities.amax(dim=1).double().round(decimals=2).tolist(),
    ]


def _gloss_words(
    edited: EditedLexemes,
    forms: Text,
    spaced: Iterable[bool],
    glosses: Iterable[str],
    is_linked: Bool[Tensor, " token"],
) -> list[list[GlossedWord]]:
    """Describe each token of some sentences, given its guessed gloss. Tokens that are alike share one description."""
    keys = list(map(edited.key, forms.words))
    headwords = edited.headwords(keys)
    checked = list(map(edited.checked, keys))

    @cache
    def describe(
        form: int, space: bool, gloss: str, linked: bool, tag: str | None, upos: str | None, confidence: float | None
    ) -> GlossedWord:
        parts = checked[form]
        if GLOSS in parts:
            given = edited.given_gloss(keys[form], tag or ANY, gloss)
            if given is None:
                parts = tuple(part for part in parts if part != GLOSS)
            else:
                linked = linked and given == gloss
                gloss = given
        return GlossedWord(forms.words[form], space, headwords[form], gloss, linked, tag, upos, confidence, parts)

    columns = [forms.tokens.tolist(), spaced, glosses, is_linked.tolist(), *_predictions(edited.model, forms)]
    words = list(map(describe, *columns))
    return [words[start:end] for start, end in pairwise(forms.offsets.tolist())]


def bible_interlinear(inputs: GlossInputs, verses: str | None = None) -> Interlinear:
    """Gloss and tag the Bible, or some verses of it."""
    edited, chosen = choose_verses(inputs, verses)
    return Interlinear(
        title=f"{inputs.bible.name}: {verses}" if verses else inputs.bible.name,
        language=edited.glossed.language,
        gloss_language=edited.glossed.gloss_language,
        tags=inputs.model.describe_tags() if inputs.model else {},
        verses=gloss_verses(edited, chosen),
        is_bible=True,
    )


def text_interlinear(inputs: GlossInputs, text: OwnText) -> Interlinear:
    """Gloss and tag a user's text. Each word gets its usual gloss in the Bible, or else its lexeme's."""
    edited = choose_verses(inputs, None).edited
    glossed = edited.glossed
    forms = Text.from_sentences(sentence.forms for sentence in text.sentences)
    usual = edited.usual_glosses(list(map(edited.key, forms.words)))
    words = _gloss_words(
        edited,
        forms,
        spaced=(space for sentence in text.sentences for space in spaces_after(sentence)),
        glosses=map(usual.__getitem__, forms.tokens.tolist()),
        is_linked=torch.zeros_like(forms.tokens, dtype=torch.bool),
    )
    verses = [
        GlossedVerse(sentence_name(sentence) or str(number), sentence.text or " ".join(sentence.forms), found, "")
        for number, (sentence, found) in enumerate(zip(text.sentences, words, strict=True), 1)
    ]
    language = glossed.language
    if text.document:
        verses = [_as_analysed(verse, phrase, edited) for verse, phrase in zip(verses, text.phrases, strict=True)]
        language = text.document.language or language
        if matching_key(language.partition("-")[0]) != matching_key(glossed.language.partition("-")[0]):
            tell(f"{text.name} is in {language}, and the Bible is in {glossed.language}. Check --text.")
    tags = inputs.model.describe_tags() if inputs.model else {}
    return Interlinear(text.name, language, glossed.gloss_language, tags, verses, is_bible=False)


def _as_analysed(verse: GlossedVerse, phrase: Phrase, edited: EditedLexemes) -> GlossedVerse:
    """Give a sentence the reference and the translation of its phrase, and what a person approved in it."""
    language = edited.glossed.gloss_language.partition("-")[0]
    model = edited.model

    def revised(word: GlossedWord, analysis: Analysis) -> GlossedWord:
        tag = CategoryNames(model.tagset).tag(analysis.category) if model and analysis.category else None
        given = {TAG: tag, GLOSS: analysis.glosses.get(language), HEADWORD: analysis.headword}
        if model and tag:
            word = word._replace(tag=tag, upos=model.upos_of.get(tag, tag), confidence=None)
        return word._replace(
            gloss=given[GLOSS] or word.gloss,
            headword=analysis.headword or word.headword,
            checked=tuple(part for part, value in given.items() if value or part in word.checked),
        )

    words = verse.words
    if len(words) == len(phrase.words):
        words = [revised(word, found.analysis) for word, found in zip(words, phrase.words, strict=True)]
    return GlossedVerse(phrase.reference or verse.reference, verse.text, words, phrase.translations.get(language, ""))


def format_interlinear(interlinear: Interlinear, ending: str, text: OwnText | None = None) -> bytes | Iterable[str]:
    """Return the content of a file with one of `INTERLINEAR_ENDINGS`. A user's text keeps what else it had."""
    if ending == ".html":
        return format_page(interlinear)
    if ending == ".conllu":
        return annotate_conllu(text.sentences, interlinear) if text else format_conllu(interlinear)
    if text and text.document:
        return annotate_flextext(text.document, text.phrases, interlinear)
    return format_flextext(interlinear)
