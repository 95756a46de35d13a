"""The one tokeniser, for Bibles and for text to be tagged.

It knows no language. What an apostrophe or hyphen does is learned from the Bible and kept in the model.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import regex

# Old Windows text that was decoded as Latin-1 has its punctuation at U+0080 to U+009F.
_CONTROLS = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}
_JOINERS = {ord(mark): "'" for mark in "’\x92"} | {ord(mark): "-" for mark in "‐‑"}
_INVISIBLE = r"\xad\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\u061c"
_INVISIBLES = regex.compile(f"[{_INVISIBLE}]")
_LETTER = (
    r"\p{L}\p{N}\p{M}\u02c2-\u02d7\u02de-\u02ff\ua700-\ua721\ua789\ua78a"  # Unicode files many tone marks as symbols
)
_LETTERS = rf"[{_LETTER}][{_LETTER}\u200c\u200d{_INVISIBLE}]*"
_INITIAL_MARKS = "'’‘-=+"  # written before a word for a tone or a glottal stop, in some orthographies
_SPACELESS = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_APOSTROPHE = "['’\x92]"
_JOINER = regex.compile("['’‘\x92‐‑-]")
_NUMBER = r"\p{Nd}+(?:[.,:]\p{Nd}+)+"
_OTHER = r"\.{2,}|-{2,}|[\x82-\x84\x86-\x9f]|(?![\s\p{Cc}\p{Cf}])\X"
_TERMINAL = regex.compile(r"[\p{Sentence_Terminal}…]+")
_CLOSER = regex.compile(r"[\p{Sentence_Terminal}\p{Pe}\p{Pf}\p{Pi}\"']")

CLITIC_HOSTS = 15  # distinct words that a clitic must attach to
CLITIC_SHARE = 0.4  # of its hosts that must also stand alone
CLITIC_LENGTH = 6
LETTER_SHARE = 0.03  # of word types that must hold an apostrophe, clitics aside, for it to be a letter


def normalise(word: str) -> str:
    """The form under which a word is looked up: composed, one apostrophe, one hyphen, nothing invisible."""
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _INVISIBLES.sub("", word.translate(_CONTROLS | _JOINERS))) or word


def _key(piece: str) -> str:
    return normalise(piece).lower()


def _clitics(splits: Iterable[tuple[str, str]], words: set[str]) -> tuple[str, ...]:
    hosts = defaultdict(list)
    for clitic, host in splits:
        hosts[clitic].append(host in words)
    return tuple(
        clitic
        for clitic, alone in sorted(hosts.items())
        if len(clitic) <= CLITIC_LENGTH and sum(alone) >= max(CLITIC_HOSTS, CLITIC_SHARE * len(alone))
    )


def _words_bound_to(mark: str, chunks: set[str]) -> int:
    """How many words begin with the mark and are never seen without it, as they would be if it were a quote."""
    return sum(
        chunk[1:].isalpha() and chunk[1:].lower() not in chunks
        for chunk in chunks
        if chunk[0] == mark and chunk[1:].islower()
    )


def _segment(run: str) -> list[str]:
    """Words of a script that is written without spaces, by ICU's dictionaries."""
    from icu4py.breakers import WordBreaker

    return list(WordBreaker(run, "und")) if len(run) > 1 and _SPACELESS.search(run) else [run]


@dataclass(frozen=True)
class Tokeniser:
    proclitics: tuple[str, ...] = ()  # split from the word after them, such as l'
    enclitics: tuple[str, ...] = ()  # split from the word before them, such as 's or -lhe
    apostrophe_is_letter: bool = False  # then it also stays on the end of a word
    initial_marks: str = ""  # stay on the start of a word

    @classmethod
    def learn(cls, texts: Iterable[str]) -> Self:
        """A clitic is a short piece, joined by an apostrophe or hyphen, whose hosts are mostly words."""
        chunks = set(" ".join(texts).split())
        words = set(map(_key, cls().tokenise(" ".join(chunks))))
        joined = [word for word in words if len(word) > 2 and _JOINER.search(word)]
        heads = (word.partition("'") for word in joined)
        proclitics = _clitics(((head + mark, host) for head, mark, host in heads if mark), words)
        cuts = ((word, max(word.rfind("'"), word.rfind("-"))) for word in joined if not word.startswith(proclitics))
        enclitics = _clitics(((word[cut:], word[:cut]) for word, cut in cuts), words)
        pieces = cls(proclitics, enclitics).tokenise(" ".join(joined))
        inside = {piece for piece in pieces if "'" in piece[1:-1]}
        least = max(CLITIC_HOSTS, LETTER_SHARE * len(words))
        initial = "".join(mark for mark in _INITIAL_MARKS if _words_bound_to(mark, chunks) >= least)
        if len(inside) >= least:
            return cls((), tuple(clitic for clitic in enclitics if clitic[0] == "-"), True, initial)
        return cls(proclitics, enclitics, False, initial)

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        letters = _LETTERS + f"{_APOSTROPHE}?" * self.apostrophe_is_letter
        opening = rf"(?:[{regex.escape(self.initial_marks)}](?=\p{{L}}))?" if self.initial_marks else ""
        return regex.compile(f"{_NUMBER}|{opening}{letters}(?:{_JOINER.pattern}?{letters})*+|{_OTHER}")

    def _split_clitics(self, word: str) -> list[str]:
        marks = [match.start() for match in _JOINER.finditer(word, 1, len(word) - 1)]
        cuts = {0, len(word)}
        if marks and _key(word[: marks[0] + 1]) in self.proclitics:
            cuts.add(marks.pop(0) + 1)
        if marks and (enclitic := _key(word[marks[-1] :])) in self.enclitics:
            cuts |= {marks[-1], marks[-1] + enclitic.startswith("-")}
        return [word[start:end] for start, end in pairwise(sorted(cuts))]

    def tokenise(self, text: str) -> list[str]:
        """Tokens as they are written: each is a substring of `text`."""
        words = [text] if text.isalpha() else self._pattern.findall(text, concurrent=False)
        if not text.isascii() and _SPACELESS.search(text):
            return [piece for word in words for piece in _segment(word)]
        if (self.proclitics or self.enclitics) and _JOINER.search(text):
            return [piece for word in words for piece in ([word] if word.isalnum() else self._split_clitics(word))]
        return words

    def spaced_tokens(self, line: str) -> tuple[list[str], list[bool]]:
        """Tokens, and whether a space follows each of them."""
        tokens, spaced = [], []
        for chunk in line.replace("\u200b", " ").split():
            if pieces := self.tokenise(chunk):
                tokens += pieces
                spaced += [*[False] * (len(pieces) - 1), True]
        return tokens, spaced

    def sentences(self, line: str) -> Iterator[tuple[list[str], list[bool]]]:
        """`spaced_tokens`, sentence by sentence."""
        tokens, spaced = self.spaced_tokens(line)
        for start, end in pairwise([0, *_sentence_ends(tokens, spaced)]):
            yield tokens[start:end], spaced[start:end]


def _sentence_ends(tokens: Sequence[str], spaced: Sequence[bool]) -> Iterator[int]:
    """After a terminal mark and what closes on it, unless an initial precedes or lower case follows."""
    ending = False
    for index, (token, following) in enumerate(pairwise(tokens)):
        if _TERMINAL.fullmatch(token):
            before = tokens[index - 1] if index else ""
            ending = token != "." or not (len(before) == 1 and before.isupper())
            apart = spaced[index] or (not token.isascii() and not _CLOSER.fullmatch(following))
        else:
            ending, apart = ending and bool(_CLOSER.fullmatch(token)), spaced[index]
        closes = _CLOSER.fullmatch(following) and spaced[index + 1]
        if ending and apart and not closes and not following[0].islower():
            ending = False
            yield index + 1
    if tokens:
        yield len(tokens)
