"""`bibletensor export RUN interlinear`: verses with a gloss, a tag and a confidence under each word."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.alignment.links import NO_LINK
from bibletensor.commands.gloss_inputs import GlossInputs
from bibletensor.commands.glossing import GlossedBible, gloss_bible, read_first_bible
from bibletensor.commands.word_use import answered_words, tag_text
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.glosses import GlossedVerse, GlossedWord, Interlinear, is_punctuation
from bibletensor.corpus.references import book_of
from bibletensor.corpus.verse_ranges import VerseRange, parse_ranges
from bibletensor.errors import UserError
from bibletensor.formats.conllu import new_sentence, set_misc, tag_column
from bibletensor.formats.flextext import format_flextext
from bibletensor.formats.interlinear_page import format_page

INTERLINEAR_ENDINGS = (".conllu", ".html", ".flextext")
LEAST_USUAL_SHARE = 0.25  # A gloss stands in for a missing link if this share of the word's tokens link to it.


def build_interlinear(inputs: GlossInputs, verses: str | None = None) -> Interlinear:
    """Gloss and tag verses such as `MRK 1`, or all of them. They need not be in the books that a run was trained on."""
    ranges = [] if verses is None else parse_ranges(verses)
    inputs = replace(inputs, books=sorted({*inputs.books, *(book_of(wanted.first) for wanted in ranges)}))
    written = read_first_bible(inputs)
    chosen = _choose_verses(written.bible, ranges, str(inputs.bible.files))
    glossed = gloss_bible(inputs, written)

    text = written.bible.text.select(chosen).compact()
    tags: Sequence[str | None] = [None] * len(text.tokens)
    confidences: Sequence[float | None] = [None] * len(text.tokens)
    if model := inputs.model:
        tagging = tag_text(model, text)
        tagset = model.tagset
        tags = [tagset[tag] for tag in tagging.tags.tolist()]
        if tagging.probabilities is not None:
            confidences = tagging.probabilities.amax(dim=1).tolist()
    answers = answered_words(inputs.model)
    tokens = written.bible.text.token_ids(chosen)
    words = glossed.words.tokens[tokens].tolist()
    partners = glossed.partner_words[tokens].tolist()
    usual_glosses = _usual_glosses(glossed)

    def gloss_word(token: int, form: str, space_after: bool) -> GlossedWord:
        gloss = "" if partners[token] == NO_LINK else glossed.other.spellings[partners[token]]
        is_linked = not (is_punctuation(gloss) or is_punctuation(form))
        return GlossedWord(
            form=form,
            space_after=space_after,
            gloss=gloss if is_linked else usual_glosses.get(words[token], ""),
            is_linked=is_linked,
            tag=tags[token],
            confidence=confidences[token],
            is_checked=glossed.words.words[words[token]] in answers,
        )

    def gloss_verse(verse: int, first_token: int) -> GlossedVerse:
        forms, spaced = written.bible.tokeniser.spaced_tokens(written.verses[verse].text)
        glossed_words = list(map(gloss_word, range(first_token, first_token + len(forms)), forms, spaced))
        return GlossedVerse(written.reference(verse), glossed_words, glossed.verse_translations[verse])

    return Interlinear(
        title=f"{inputs.bible.name}: {verses}" if verses else inputs.bible.name,
        language=glossed.language,
        gloss_language=glossed.gloss_language,
        tagset=inputs.model.tagset if inputs.model else (),
        verses=list(map(gloss_verse, chosen.tolist(), text.offsets.tolist())),
    )


def _choose_verses(bible: Bible, ranges: Sequence[VerseRange], name: str) -> Int[Tensor, " chosen"]:
    """Return the indices of the verses that any range touches, or of all verses if there is no range."""
    is_chosen = torch.full_like(bible.references, not ranges, dtype=torch.bool)
    for wanted in ranges:
        is_inside = (bible.ends >= wanted.first) & (bible.references <= wanted.last)
        if not is_inside.any():
            raise UserError(f"--verses: {name} has no {wanted.written}. `bibletensor verses` lists what it has.")
        is_chosen |= is_inside
    return is_chosen.nonzero().squeeze(1)


def _usual_glosses(glossed: GlossedBible) -> dict[int, str]:
    """Return the gloss of each lower-case word that has one regular enough to show where a token has no link."""
    counts = glossed.words.word_counts().tolist()
    return {
        word: glossed.other.spellings[translations[0].partner]
        for word, translations in glossed.translations.items()
        if translations[0].links >= LEAST_USUAL_SHARE * counts[word]
    }


def format_interlinear(interlinear: Interlinear, ending: str) -> bytes | Iterable[str]:
    """Return the content of a file with one of `INTERLINEAR_ENDINGS`."""
    if ending == ".flextext":
        return format_flextext(interlinear)
    return format_page(interlinear) if ending == ".html" else conllu_sentences(interlinear)


def conllu_sentences(interlinear: Interlinear) -> Iterator[str]:
    """Write a CoNLL-U sentence for each verse, with its translation as a comment, and glosses in MISC."""
    column = tag_column(interlinear.tagset)
    for verse in interlinear.verses:
        forms = [word.form for word in verse.words]
        sentence = new_sentence(verse.reference.replace(" ", "_"), forms, [word.space_after for word in verse.words])
        if verse.translation:
            comment_count = len(sentence.rows) - len(sentence.words)
            sentence.rows.insert(comment_count, [f"# text_{interlinear.gloss_language} = {verse.translation}"])
        for row, word in zip(sentence.words, verse.words, strict=True):
            if word.tag is not None:
                row[column] = word.tag
            if word.gloss:
                set_misc(row, "Gloss", word.gloss.replace("|", "ǀ"))  # A bar would end the field.
            if word.confidence is not None:
                set_misc(row, "Confidence", f"{word.confidence:.2f}")
        yield str(sentence)
