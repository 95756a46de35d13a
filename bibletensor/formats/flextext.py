"""An interlinear as FLExText, the format that FieldWorks and ELAN import.

FieldWorks drops a gloss that is itself marked as a guess, and records any other as approved, unless the word's
morphemes are marked as a guess. Then it keeps the gloss as a suggestion, but not the category. So every word has such
morphemes, and each phrase repeats its glosses and tags in a note, which always arrives.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from html import escape
from itertools import groupby

from lxml import etree

from bibletensor.corpus.glosses import GLOSS, HEADWORD, TAG, GlossedVerse, GlossedWord, Interlinear, is_punctuation
from bibletensor.formats.categories import category_of
from bibletensor.formats.edits import EXPORTED, check_code
from bibletensor.formats.flextext_reading import STATUS, FlexText, Phrase, item_text
from bibletensor.formats.xml_writing import Element, printable, serialise

_GUESS = f' {STATUS}="guess"'
_NOTE_MARK = ", as bibletensor guessed it: "


def _item(kind: str, language: str, text: str, status: str = "") -> str:
    if not text:
        return ""
    return f'<item type="{kind}" lang="{escape(language)}"{status}>{escape(printable(text), quote=False)}</item>'


def _summary(word: GlossedWord) -> str:
    parts = [word.form, word.gloss and f"‘{word.gloss}’", word.tag]
    return "" if is_punctuation(word.form) else " ".join(filter(None, parts))


class _Writer:
    """Writes the parts of an interlinear as text, which is far faster than building them as elements."""

    def __init__(self, interlinear: Interlinear) -> None:
        self.language = interlinear.language
        self.gloss_language = interlinear.gloss_language
        self._analysis = cache(self._analysis_of)
        self.words = interlinear.word_writer(self._word)
        self._summaries = interlinear.word_writer(_summary)

    def _word(self, word: GlossedWord) -> str:
        if is_punctuation(word.form):
            return f"<word>{_item('punct', self.language, word.form)}</word>\n"
        confidence = "" if word.confidence is None else f"{word.confidence:.2f}"
        analysis = self._analysis(word.form, word.headword, word.gloss, word.tag)
        return f"<word>{analysis}{_item('confidence', self.gloss_language, confidence)}</word>\n"

    def _analysis_of(self, form: str, headword: str, gloss: str, tag: str | None) -> str:
        category = category_of(tag or "")
        code = check_code(self.gloss_language, [(GLOSS, gloss), (TAG, category), (HEADWORD, headword)])
        written = _item("txt", self.language, form)
        parts = [
            written,
            f"<morphemes{_GUESS}><morph>{written}{_item('cf', self.language, headword)}</morph></morphemes>",
            _item("gls", self.gloss_language, gloss),
            _item("pos", self.gloss_language, category, _GUESS),
            _item(EXPORTED, self.gloss_language, code),
        ]
        return "".join(parts)

    def note(self, verse: GlossedVerse) -> str:
        """Write the note that has a verse's reference, glosses and tags."""
        summaries = filter(None, self._summaries(verse))
        return _item("note", self.gloss_language, verse.reference + _NOTE_MARK + "; ".join(summaries))

    def paragraph(self, verse: GlossedVerse) -> str:
        """Write a verse. FieldWorks reads its reference from `reference-label`, and ELAN from `segnum`."""
        parts = [
            "<paragraph><phrases><phrase>\n",
            _item("txt", self.language, verse.text),
            _item("segnum", self.gloss_language, verse.reference),
            _item("reference-label", self.gloss_language, verse.reference),
            "\n<words>\n",
            *self.words(verse),
            "</words>\n",
            _item("gls", self.gloss_language, verse.translation),
            self.note(verse),
            "\n</phrase></phrases></paragraph>\n",
        ]
        return "".join(parts)


def format_flextext(interlinear: Interlinear) -> Iterator[str]:
    """Write a text for each book of a Bible, or one for a user's text, with a paragraph for each verse or sentence."""
    writer = _Writer(interlinear)

    def title_of(verse: GlossedVerse) -> str:
        return verse.reference.split()[0] if interlinear.is_bible else interlinear.title

    yield '<?xml version="1.0" encoding="UTF-8"?>\n<document version="2">\n'
    for title, verses in groupby(interlinear.verses, title_of):
        yield f"<interlinear-text>\n{_item('title', writer.gloss_language, title)}\n<paragraphs>\n"
        yield from map(writer.paragraph, verses)
        yield f'</paragraphs>\n<languages><language lang="{escape(writer.language)}" vernacular="true"/>'
        yield f'<language lang="{escape(writer.gloss_language)}"/></languages>\n</interlinear-text>\n'
    yield "</document>\n"


def annotate_flextext(document: FlexText, phrases: Sequence[Phrase], interlinear: Interlinear) -> bytes:
    """Add guesses to the phrases that an interlinear was made from. All else stays, as does what a person approved."""
    writer = _Writer(interlinear)
    for phrase, verse in zip(phrases, interlinear.verses, strict=True):
        if [word.form for word in phrase.words] == [word.form for word in verse.words]:
            for word, guessed in zip(phrase.words, writer.words(verse), strict=True):
                if not any(word.analysis) and not _has_approved_morphemes(word.element):
                    _replace_guesses(word.element, etree.fromstring(guessed))
        else:
            _replace_words(phrase, verse, writer)
        for note in phrase.element.findall("item[@type='note']"):
            if _NOTE_MARK in item_text(note):
                phrase.element.remove(note)
        phrase.element.append(etree.fromstring(writer.note(verse)))
    for languages in document.root.iterfind("interlinear-text/languages"):
        if all(language.get("lang") != writer.gloss_language for language in languages):
            etree.SubElement(languages, "language", lang=writer.gloss_language)
    return serialise(document.root)


def _has_approved_morphemes(word: Element) -> bool:
    return any(not morphemes.get(STATUS, "").startswith("guess") for morphemes in word.iterfind("morphemes[morph]"))


def _replace_guesses(word: Element, guessed: Element) -> None:
    """Keep a word's spellings. With its id, FieldWorks would add the same suggestion again for each of its tokens."""
    spellings = ("txt", "punct")
    kept = [child for child in word if child.get("type") in spellings]
    word[:] = kept + [child for child in guessed if child.get("type") not in spellings]
    word.attrib.pop("guid", "")


def _replace_words(phrase: Phrase, verse: GlossedVerse, writer: _Writer) -> None:
    """Divide a phrase that came whole, as a transcription does, into its words."""
    words = etree.fromstring(f"<words>{''.join(writer.words(verse))}</words>")
    whole = phrase.element.find("words")
    if whole is None:
        phrase.element.append(words)
    else:
        phrase.element.replace(whole, words)
    if not phrase.text:
        phrase.element.insert(0, etree.fromstring(_item("txt", writer.language, verse.text)))
