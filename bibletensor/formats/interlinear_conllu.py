"""An interlinear as CoNLL-U, with headwords in LEMMA and glosses in MISC."""

from collections.abc import Iterator, Sequence

from bibletensor.corpus.glosses import GlossedVerse, GlossedWord, Interlinear
from bibletensor.formats.conllu import LEMMA, UPOS, Sentence, set_misc, tag_column

_UNFILLED = ["_"] * 7  # These are the columns from LEMMA to DEPS.


def _fill_row(row: list[str], word: GlossedWord, column: int) -> None:
    if row[LEMMA] == "_":  # A lemma that a user's text gives is kept.
        row[LEMMA] = word.headword
    if word.tag is not None:
        row[column] = word.tag
    if word.upos is not None:
        row[UPOS] = word.upos
    if word.gloss:
        set_misc(row, "Gloss", word.gloss.replace("|", "ǀ"))  # A bar would end the field.
    if word.confidence is not None:
        set_misc(row, "Confidence", f"{word.confidence:.2f}")
    if word.checked:
        set_misc(row, "Checked", ",".join(word.checked))


def _translation(verse: GlossedVerse, interlinear: Interlinear) -> str:
    return f"# text_{interlinear.gloss_language} = {verse.translation}"


def format_conllu(interlinear: Interlinear) -> Iterator[str]:
    """Write a sentence for each verse, with its translation as a comment."""
    column = tag_column(list(interlinear.tags))

    def line(word: GlossedWord) -> str:
        """Write a word's line, less its id."""
        row = ["", word.form, *_UNFILLED, "_" if word.space_after else "SpaceAfter=No"]
        _fill_row(row, word, column)
        return "\t".join(row) + "\n"

    word_lines = interlinear.word_writer(line)
    for verse in interlinear.verses:
        text = "".join([f"{word.form} " if word.space_after else word.form for word in verse.words]).rstrip()
        lines = [f"# sent_id = {verse.reference.replace(' ', '_')}\n# text = {text}\n"]
        if verse.translation:
            lines.append(_translation(verse, interlinear) + "\n")
        lines += [f"{number}{rest}" for number, rest in enumerate(word_lines(verse), 1)]
        yield "".join(lines) + "\n"


def annotate_conllu(sentences: Sequence[Sentence], interlinear: Interlinear) -> Iterator[str]:
    """Fill in the sentences that an interlinear was made from. Their other columns and comments stay."""
    column = tag_column(list(interlinear.tags))
    for sentence, verse in zip(sentences, interlinear.verses, strict=True):
        for row, word in zip(sentence.words, verse.words, strict=True):
            _fill_row(row, word, column)
        if verse.translation:
            sentence.rows.insert(sum(len(row) == 1 for row in sentence.rows), [_translation(verse, interlinear)])
        yield str(sentence)
