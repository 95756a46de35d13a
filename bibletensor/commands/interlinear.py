"""`bibletensor export RUN interlinear`: a text with a gloss, a tag and a confidence under each word."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from bibletensor.commands.edited_lexemes import EditedLexemes
from bibletensor.commands.gloss_inputs import GlossInputs
from bibletensor.commands.glossing import gloss_bible
from bibletensor.commands.messages import tell
from bibletensor.commands.own_text import OwnText, sentence_name, spaces_after
from bibletensor.commands.token_tags import NONE, TokenTags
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


def gloss_verses(inputs: GlossInputs, edited: EditedLexemes, verses: Int[Tensor, " chosen"]) -> list[GlossedVerse]:
    """Gloss and tag the verses of the Bible that have these indices."""
    glossed = edited.glossed
    written = glossed.written
    tokens = written.forms.token_ids(verses)
    glosses, is_linked = glossed.token_glosses
    forms = written.forms.select(verses).compact()
    is_whole = len(verses) == len(written.texts)
    tags = (
        TokenTags.of_bible(inputs.model, written.bible, inputs.cache)
        if is_whole
        else TokenTags.of_text(inputs.model, forms)
    )
    guesses = _Guesses(forms, written.spaced[tokens], glosses[tokens], is_linked[tokens], glossed.other.spellings, tags)
    words = _gloss_words(edited, guesses)
    return [
        GlossedVerse(written.reference(verse), written.texts[verse], verse_words, glossed.verse_translations[verse])
        for verse, verse_words in zip(verses.tolist(), words, strict=True)
    ]


class _Guesses(NamedTuple):
    """What the aligner and the tagger say of some tokens."""

    forms: Text  # These are spelled as they are written.
    spaced: Bool[Tensor, " token"]
    glosses: Int[Tensor, " token"]
    is_linked: Bool[Tensor, " token"]
    spellings: Sequence[str]  # These are those of the glosses.
    tags: TokenTags


def _distinct_rows(columns: Sequence[Int[Tensor, " token"]]) -> tuple[list[list[int]], list[int]]:
    """Return the columns without repeated rows, and each token's row among them. No value is below `NONE`."""
    codes = torch.zeros_like(columns[0])
    for column in columns:
        codes = codes * (column.max() + 1 - NONE) + (column - NONE)
    distinct, rows = codes.unique(return_inverse=True)
    examples = torch.zeros_like(distinct).scatter_(0, rows, torch.arange(len(rows)))
    return [column[examples].tolist() for column in columns], rows.tolist()


def _gloss_words(edited: EditedLexemes, guesses: _Guesses) -> list[list[GlossedWord]]:
    """Lay people's edits over the guesses, sentence by sentence. Tokens that are alike share one description."""
    model = edited.model
    forms = guesses.forms
    keys = list(map(edited.key, forms.words))
    headwords = edited.headwords(keys)
    checked = list(map(edited.checked, keys))
    # Each of these lists ends with what `NONE` stands for.
    spellings = [*guesses.spellings, ""]
    tagset = [*(model.tagset if model else ()), None]
    upos_tagset = [*(model.upos_tagset if model else ()), None]
    confidences = [*(percent / 100 for percent in range(101)), None]

    def describe(form: int, spaced: int, gloss: int, is_linked: int, tag: int, upos: int, percent: int) -> GlossedWord:
        word = GlossedWord(
            form=forms.words[form],
            space_after=bool(spaced),
            headword=headwords[form],
            gloss=spellings[gloss],
            is_linked=bool(is_linked),
            tag=tagset[tag],
            upos=upos_tagset[upos],
            confidence=confidences[percent],
            checked=checked[form],
        )
        return _with_given_gloss(word, keys[form], edited) if GLOSS in word.checked else word

    columns = [forms.tokens, guesses.spaced.long(), guesses.glosses, guesses.is_linked.long()]
    distinct, rows = _distinct_rows([*columns, guesses.tags.tags, guesses.tags.upos, guesses.tags.percentages])
    words = list(map(list(map(describe, *distinct)).__getitem__, rows))
    return [words[start:end] for start, end in pairwise(forms.offsets.tolist())]


def _with_given_gloss(word: GlossedWord, key: str, edited: EditedLexemes) -> GlossedWord:
    given = edited.given_gloss(key, word.tag or ANY, word.gloss)
    if given is None:  # It was given for another tag.
        return word._replace(checked=tuple(part for part in word.checked if part != GLOSS))
    return word._replace(gloss=given, is_linked=word.is_linked and given == word.gloss)


def bible_interlinear(inputs: GlossInputs, verses: str | None = None) -> Interlinear:
    """Gloss and tag the Bible, or some verses of it."""
    edited, chosen = choose_verses(inputs, verses)
    return Interlinear(
        title=f"{inputs.bible.name}: {verses}" if verses else inputs.bible.name,
        language=edited.glossed.language,
        gloss_language=edited.glossed.gloss_language,
        tags=inputs.model.describe_tags() if inputs.model else {},
        verses=gloss_verses(inputs, edited, chosen),
        is_bible=True,
    )


def text_interlinear(inputs: GlossInputs, text: OwnText) -> Interlinear:
    """Gloss and tag a user's text. Each word gets its usual gloss in the Bible, or else its lexeme's."""
    edited = choose_verses(inputs, None).edited
    glossed = edited.glossed
    forms = Text.from_sentences(sentence.forms for sentence in text.sentences)
    usual = edited.usual_glosses(list(map(edited.key, forms.words)))
    spaced = torch.tensor([space for sentence in text.sentences for space in spaces_after(sentence)])
    token_tags = TokenTags.of_text(inputs.model, forms)
    words = _gloss_words(edited, _Guesses(forms, spaced, forms.tokens, torch.zeros_like(spaced), usual, token_tags))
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
