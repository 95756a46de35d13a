"""The phrases of a FLExText as sentences to tag."""

from collections.abc import Sequence

import regex

from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.formats.conllu import Sentence, new_sentence
from bibletensor.formats.flextext_reading import FlexText, Phrase

_OPENS = regex.compile(r"[\p{Ps}\p{Pi}¿¡]+")
_CLOSES = regex.compile(r"[\p{Pe}\p{Pf}\p{Terminal_Punctuation}]+")


def phrase_sentences(document: FlexText, tokeniser: Tokeniser) -> list[tuple[Phrase, Sentence]]:
    """Make a sentence of each phrase that has any text. One that is divided into words keeps them."""
    found = [(phrase, _sentence(phrase, number, tokeniser)) for number, phrase in enumerate(document.phrases, 1)]
    return [(phrase, sentence) for phrase, sentence in found if sentence.words]


def _sentence(phrase: Phrase, number: int, tokeniser: Tokeniser) -> Sentence:
    """Some programs write a whole transcription as a phrase's one word, and some give no words."""
    forms = [word.form for word in phrase.words]
    is_whole = len(forms) == 1 and not phrase.words[0].element.get("guid") and not any(phrase.words[0].analysis)
    if not forms or is_whole:
        return new_sentence(str(number), *tokeniser.one_sentence(phrase.text or " ".join(forms)))
    return new_sentence(str(number), forms, _spaces(forms, phrase.text))


def _spaces(forms: Sequence[str], text: str) -> list[bool]:
    """Find the spaces between words in their text or, where it does not spell them, by their punctuation."""
    spaced = []
    for form, following in zip(forms, [*forms[1:], ""], strict=True):
        if text.startswith(form):
            text = text.removeprefix(form)
            spaced.append(not text or text[0].isspace())
            text = text.lstrip()
        else:
            spaced.append(not (_OPENS.fullmatch(form) or _CLOSES.fullmatch(following)))
    return spaced
