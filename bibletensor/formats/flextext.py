"""An interlinear as FLExText, the format that FieldWorks and ELAN import."""

from itertools import groupby

from lxml import etree

from bibletensor.corpus.glosses import GlossedWord, Interlinear, is_punctuation
from bibletensor.formats.xml_writing import Element, add_element, serialise

_GUESSED = "guessByStatisticalAnalysis"
_CHECKED = "guessByHumanApproved"  # A person gave the word its tags, but did not look at this token.


def format_flextext(interlinear: Interlinear) -> bytes:
    """Write a text for each book, and in it a paragraph of one phrase for each verse."""
    root = etree.Element("document", version="2")
    for book, verses in groupby(interlinear.verses, lambda verse: verse.reference.split()[0]):
        text = add_element(root, "interlinear-text")
        add_element(text, "item", book, type="title", lang=interlinear.gloss_language)
        paragraphs = add_element(text, "paragraphs")
        for verse in verses:
            phrase = add_element(add_element(add_element(paragraphs, "paragraph"), "phrases"), "phrase")
            written = "".join(f"{word.form} " if word.space_after else word.form for word in verse.words)
            add_element(phrase, "item", written.rstrip(), type="txt", lang=interlinear.language)
            add_element(phrase, "item", verse.reference, type="segnum", lang=interlinear.gloss_language)
            words = add_element(phrase, "words")
            for word in verse.words:
                _add_word(words, word, interlinear)
            if verse.translation:
                add_element(phrase, "item", verse.translation, type="gls", lang=interlinear.gloss_language)
        languages = add_element(text, "languages")
        add_element(languages, "language", lang=interlinear.language, vernacular="true")
        add_element(languages, "language", lang=interlinear.gloss_language)
    return serialise(root)


def _add_word(words: Element, word: GlossedWord, interlinear: Interlinear) -> None:
    element = add_element(words, "word")
    if is_punctuation(word.form):
        add_element(element, "item", word.form, type="punct", lang=interlinear.language)
        return
    language = interlinear.gloss_language
    add_element(element, "item", word.form, type="txt", lang=interlinear.language)
    if word.gloss:
        add_element(element, "item", word.gloss, type="gls", lang=language, analysisStatus=_GUESSED)
    if word.tag is not None:
        status = _CHECKED if word.is_checked else _GUESSED
        add_element(element, "item", word.tag, type="pos", lang=language, analysisStatus=status)
    if word.confidence is not None:
        add_element(element, "item", f"{word.confidence:.2f}", type="confidence", lang=language)
