"""Where sentences end, and the choices of tokens that need a whole paragraph in view."""

from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import compress, count
from typing import NamedTuple

import regex

from bibletensor.corpus.characters import APOSTROPHES, count_syllables, starts_in_lower_case

LONGEST_ABBREVIATION = 4  # It has this many letters at most, unless ICU lists it.
LONGEST_ORDINAL = 2  # A number of more digits before a full stop is taken for a year.
LONGEST_QUOTATION = 40  # Two single quotation marks that are more tokens apart than this are not a pair.

# Unicode's list lacks Tibetan's shad and the Greek question mark, and has Myanmar's comma.
_STOP = regex.compile(r"(?:(?!၊)[\p{Sentence_Terminal}…\x85།༎។\u037e])+")
# These marks are typed for a stop that they look like, after a letter of the script that has that stop.
_BRAHMIC = regex.compile(r"[\p{Devanagari}\p{Bengali}\p{Gurmukhi}\p{Oriya}\p{Gujarati}\p{Kannada}\p{Telugu}]")
_LOOKALIKE_STOPS = {
    ";": regex.compile(r"\p{Greek}"),
    ":": regex.compile(r"[\p{Armenian}\p{Ethiopic}]"),
    "፡፡": regex.compile(r"\p{Ethiopic}"),
    "|": _BRAHMIC,
    "||": _BRAHMIC,
}
_ALWAYS_CLOSES = regex.compile(r"[\p{Pe}\p{Pf}\x92\x94]|>>")
_QUOTE = regex.compile(r"[\p{Pi}\"'`´]|''")
_ELIDES = regex.compile(r"[\p{Latin}\p{Greek}]")
_PAUSE = regex.compile("[,;:،、，]")
_ONE_LETTER = regex.compile(r"(?![\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}])\p{L}\p{M}*")
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")


class SpacedTokens(NamedTuple):
    """Tokens as they are written, and the spaces between them."""

    forms: list[str]
    spaced: list[bool]  # This says whether a space follows each token.

    def joined(self, places: Collection[int]) -> "SpacedTokens":
        """Join the token at each of these places to the next one, with any space between them."""
        if not places:
            return self
        forms: list[str] = []
        spaced: list[bool] = []
        for place, form in enumerate(self.forms):
            if place - 1 in places:
                forms[-1] += f" {form}" if spaced.pop() else form
            else:
                forms.append(form)
            spaced.append(self.spaced[place])
        return SpacedTokens(forms, spaced)


class Lexicon(NamedTuple):
    """What a model knows of its language, which helps to tell an abbreviation from the end of a sentence."""

    language: str
    words: Collection[str]
    key: Callable[[str], str] = str.lower  # A tokeniser puts its own here.

    def has(self, word: str) -> bool:
        """Say whether the language has this word in lower case."""
        return self.key(word) in self.words


NO_LEXICON = Lexicon("und", ())


def attach_apostrophes(tokens: SpacedTokens) -> SpacedTokens:
    """Put on its word each apostrophe that does not pair with another as a quotation mark, as in 'em and po'."""
    forms, spaced = tokens
    if set(APOSTROPHES).isdisjoint(forms):
        return tokens
    unpaired_openings: list[int] = []
    joins = set()
    for place, form in enumerate(forms):
        if len(form) > 1 or form not in APOSTROPHES:
            continue
        before = forms[place - 1] if place and not spaced[place - 1] else ""
        if not spaced[place] and forms[place + 1][0].isalnum() and not before.isalnum():
            unpaired_openings.append(place)
        elif before:
            distance = place - unpaired_openings[-1] if unpaired_openings else LONGEST_QUOTATION
            is_elided_letter = len(before) == 1 and before.islower() and distance > 2
            if distance < LONGEST_QUOTATION and not is_elided_letter:
                unpaired_openings.pop()
            elif _ELIDES.match(before[-1]):
                joins.add(place - 1)
    joins.update(place for place in unpaired_openings if starts_in_lower_case(forms[place + 1]))
    return tokens.joined(joins)


@lru_cache(maxsize=1 << 14)
def _is_listed_abbreviation(word: str, language: str) -> bool:
    """Ask ICU's sentence breaker, which lists the abbreviations of a few large languages."""
    from icu4py.breakers import SentenceBreaker

    locale = "".join(filter(str.isalpha, language[:3])) if language.isascii() else "und"
    return len(list(SentenceBreaker(f"{word}. Next", f"{locale}@ss=standard"))) == 1


def _is_abbreviation(word: str, following: str, lexicon: Lexicon, case_counts: bool) -> bool:
    """Say whether the full stop between a word and the next one belongs to the word."""
    if _PAUSE.fullmatch(following):
        return len(word) <= LONGEST_ABBREVIATION and word.isalpha()
    if _ONE_LETTER.fullmatch(word):
        if word.isupper():
            is_word = word in lexicon.words and following[0].isupper() and lexicon.has(following)
            return not is_word or len(following) == 1
        return not lexicon.has(word) if case_counts or not word.islower() else count_syllables(word) == 0
    if len(word) > LONGEST_ABBREVIATION or not _LETTERS.fullmatch(word) or lexicon.has(word):
        return False
    if following[0].isdigit() or (case_counts and starts_in_lower_case(following)):
        if not lexicon.words:  # Then nothing but its lack of vowels shows that it is no word.
            return count_syllables(word) == 0
        return word.islower() or (word.istitle() and word not in lexicon.words)
    if word.isupper() or word in lexicon.words:
        return False
    if count_syllables(word) == 0:
        return word.istitle() or len(word) == 2
    # Titles such as Prof. are borrowed widely, so the longer ones on the English list count in any language.
    language = "eng" if len(word) == LONGEST_ABBREVIATION and word.istitle() else lexicon.language
    return _is_listed_abbreviation(word, lexicon.language) or _is_listed_abbreviation(word, language)


def _is_ordinal(number: str, following: str, lexicon: Lexicon) -> bool:
    """Say whether a number and a full stop are an ordinal, as in "3. Mai", and so end no sentence."""
    if len(number) > LONGEST_ORDINAL or not number.isdigit():
        return False
    return following[0].isdigit() or (following[0].isupper() and not lexicon.has(following))


@lru_cache(maxsize=1 << 16)
def _may_be_stop(form: str) -> bool:
    return not form.isalnum() and (form in _LOOKALIKE_STOPS or bool(_STOP.fullmatch(form)))


def _is_stop(forms: list[str], place: int) -> bool:
    """Say whether a token that may be a stop is one here."""
    script = _LOOKALIKE_STOPS.get(forms[place])
    return script is None or (place > 0 and bool(script.match(forms[place - 1][-1])))


def _end_of_closing_marks(tokens: SpacedTokens, start: int, stop: int) -> int:
    """Return the place after a stop and the brackets, quotation marks and further stops that close on it."""
    forms, spaced = tokens
    end = stop + 1
    while end < len(forms):
        form = forms[end]
        opens_a_word = not spaced[end] and forms[end + 1][0].isalnum()
        if _STOP.fullmatch(form) or (form == forms[stop] and form in _LOOKALIKE_STOPS):
            closes = True
        elif _ALWAYS_CLOSES.fullmatch(form):
            closes = not (spaced[end - 1] and opens_a_word)  # Some languages open a quotation with » or ”.
        elif not _QUOTE.fullmatch(form):
            closes = False
        elif form == '"' and spaced[end - 1] == spaced[end]:
            closes = forms[start:end].count(form) % 2 == 1
        else:
            closes = not spaced[end - 1] and not opens_a_word
        if not closes:
            break
        end += 1
    return end


def _next_word(forms: list[str], place: int) -> str:
    """Return the first word from a place on, past a dash and an opening mark or two."""
    if forms[place][0].isalnum():
        return forms[place]
    words = (form.lstrip(APOSTROPHES) for form in forms[place : place + 3])
    return next((word for word in words if word[:1].isalnum()), forms[place])


def split_sentences(tokens: SpacedTokens, lexicon: Lexicon = NO_LEXICON) -> Iterator[SpacedTokens]:
    """Split a paragraph after each stop and what closes on it, and give an abbreviation its full stop.

    A sentence goes on if lower case follows the stop, unless it began in lower case itself.
    """
    forms, spaced = tokens
    start = end = 0
    abbreviations: set[int] = set()  # These are places in the sentence.
    for place in compress(count(), map(_may_be_stop, forms)):
        if place < end or not _is_stop(forms, place):
            continue
        end = _end_of_closing_marks(tokens, start, place)
        if end == len(forms):
            break
        goes_on = bool(_PAUSE.fullmatch(forms[end]))
        following = forms[end] if goes_on else _next_word(forms, end)
        case_counts = not starts_in_lower_case(_next_word(forms, start))
        if forms[place] == "." and place > start and not spaced[place - 1] and end == place + 1:
            word = forms[place - 1]
            is_last_unit = place > 1 and forms[place - 2][-1].isdigit() and word.islower() and following[0].isupper()
            if not is_last_unit and _is_abbreviation(word, following, lexicon, case_counts):
                abbreviations.add(place - 1 - start)
                continue
            numbers_an_item = place - 1 == start and word.isdigit()
            goes_on = goes_on or numbers_an_item or _is_ordinal(word, following, lexicon)
        if starts_in_lower_case(following) and (case_counts or end > place + 1 or len(forms[place]) > 1):
            continue
        if not goes_on and (spaced[end - 1] or not forms[place].isascii()):
            yield SpacedTokens(forms[start:end], spaced[start:end]).joined(abbreviations)
            start = end
            abbreviations = set()
    if forms:
        yield SpacedTokens(forms[start:], spaced[start:]).joined(abbreviations)
