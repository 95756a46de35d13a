"""`bibletensor export RUN lexicon`: each word with its frequency, tags, glosses and an example."""

from bibletensor.commands.gloss_inputs import GlossInputs
from bibletensor.commands.glossing import gloss_bible, read_first_bible
from bibletensor.commands.word_use import Concordance, answered_words, format_shares, leading_tags
from bibletensor.corpus.glosses import Entry, Example, Lexicon, is_word
from bibletensor.corpus.text import count_pairs
from bibletensor.formats.lift import format_lift
from bibletensor.formats.sheets import ANSWER, Cell, Sheet, format_sheet

LEXICON_ENDINGS = (".tsv", ".xlsx", ".csv", ".lift")
_TAG_COLUMNS = ("tag", "other tags", "checked", ANSWER)


def build_lexicon(inputs: GlossInputs) -> Lexicon:
    """List the Bible's words by falling frequency, and then any answered words that it lacks."""
    glossed = gloss_bible(inputs, read_first_bible(inputs))
    words = glossed.words
    model = inputs.model
    tags: list[dict[str, float]] = [{}] * len(words.words)
    if model:
        token_tags = model.tag_ids(glossed.written.bible.text)
        tags = leading_tags(count_pairs(words.tokens, token_tags, (len(words.words), len(model.tagset))), model.tagset)
    answers = answered_words(model)
    concordance = Concordance(words, glossed.has_usual_gloss())
    counts = words.word_counts().tolist()

    def example(word: int) -> Example:
        verse = concordance.places(word, most=1)[0].sentence
        written = glossed.written
        return Example(written.reference(verse), written.verses[verse].text, glossed.verse_translations[verse])

    entries = [
        Entry(
            word=form,
            headword=glossed.written.spellings[word],
            frequency=counts[word],
            tags=tags[word],
            answer=answers.get(form, ()),
            glosses=glossed.glosses(word),
            example=example(word),
        )
        for word, form in enumerate(words.words)
        if is_word(form) or form in answers
    ]
    entries += [
        Entry(word=form, headword=form, frequency=0, tags={}, answer=answer, glosses=[], example=None)
        for form, answer in answers.items()
        if form not in words.word_ids
    ]
    entries.sort(key=lambda entry: (-entry.frequency, entry.word))
    return Lexicon(glossed.language, glossed.gloss_language, model.tagset if model else (), entries)


def format_lexicon(lexicon: Lexicon, suffix: str) -> bytes:
    """Return the content of a LIFT file, or of a sheet that can be answered and handed back."""
    if suffix == ".lift":
        return format_lift(lexicon)
    header = [
        "word",
        "count",
        *(_TAG_COLUMNS if lexicon.tagset else ()),
        "gloss",
        "reference",
        "example",
        "translation",
    ]
    rows = []
    for entry in lexicon.entries:
        row: list[Cell] = [entry.word, entry.frequency]
        if lexicon.tagset:
            tag = next(iter(entry.tags or entry.answer))
            others = {other: share for other, share in entry.tags.items() if other != tag}
            row += [tag, format_shares(others), "yes" if entry.answer else "no", " ".join(entry.answer)]
        rows.append([*row, ", ".join(entry.glosses), *(entry.example or Example("", "", ""))])
    return format_sheet(Sheet("lexicon", header, rows, lexicon.tagset), suffix)
