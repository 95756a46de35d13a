"""The regular expressions that split a chunk, which is what stands between two spaces, into tokens."""

import re
from dataclasses import dataclass
from functools import cached_property

import regex

from bibletensor.corpus.characters import APOSTROPHES, HYPHENS, SPACELESS, WORD_CHARACTER, basic_plane

_LETTERS = rf"[{WORD_CHARACTER}][{WORD_CHARACTER}\p{{Cf}}]*"
_INNER_MARK = "|".join([
    rf"(?<![{SPACELESS}\p{{Hangul}}])[{APOSTROPHES}]",  # After these scripts, it closes a quotation.
    rf"[\p{{Pc}}{HYPHENS}]",  # The underscore and the undertie are connectors.
    r"(?<=\p{Nd})[.,:፡](?=\p{Nd})",
    r"(?<=[\p{Cased}\p{M}])[·‧:](?=\p{Ll})|(?<=\p{Lu})[·&](?=\p{Lu})",  # As in col·lecció, EU:n and H&M.
    r'(?<=\p{Hebrew})["״](?=\p{Hebrew}\p{M}*\b)',  # It stands before an acronym's last letter.
])  # fmt: skip
_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]*+"
_ADDRESS = "|".join([
    r"(?i:(?:https?|ftp)://|www\.)(?:[\w/?#@!$&*+,;=:.%~-]|\(\w*\))*(?:[\w/=#]|\(\w*\))",
    rf"[\w.+-]{{1,64}}+@{_NAME}(?:\.{_NAME})+",
    rf"(?:{_NAME}\.){{1,5}}(?:com|org|net|edu|gov|info)\b(?:/[\w/.-]*[\w/])?",
    r"[@#]\p{L}\w+",
])  # fmt: skip
_LETTER = rf"(?![{SPACELESS}\p{{Hangul}}])\p{{L}}\p{{M}}*+"
_INITIALS = rf"(?:(?:{_LETTER}){{1,2}}\.){{2,}}(?:{_LETTER}\b)?(?!\.\.)|{_LETTER}\.{_LETTER}\b"  # As in U.S. and a.m
_DOUBLED = r"''|``|,,|<<|>>|\|\||፡፡"  # Each is typed for one quotation mark or stop.
_EMOTICON = r"^[:;]-?[()]$"
_OTHER = rf"\.{{2,}}|-{{2,}}|{_DOUBLED}|{_EMOTICON}|[\x82-\x84\x86-\x9f]|(?![\s\p{{Cc}}\p{{Cf}}])\X"
_MAY_HOLD_ADDRESS = regex.compile(r"\.\w|[@#]|://")
_LONE_MARKS = ';:!?"()[]«»“”„¿¡—।॥،؛؟۔።፣፤։'  # Beside a word, each of these is a token by itself.


def _one_or_two(signs: str) -> str:
    return f"[{regex.escape(signs)}]{{1,2}}"


@dataclass(frozen=True)
class Patterns:
    """The expressions for one orthography. `Tokeniser` describes the fields."""

    apostrophe_is_letter: bool
    initial_marks: str
    inner_marks: str
    final_marks: str

    def split(self, chunk: str) -> list[str]:
        """Split any chunk into words, numbers, addresses and marks."""
        pattern = self._with_addresses if _MAY_HOLD_ADDRESS.search(chunk) else self._without_addresses
        return pattern.findall(chunk, concurrent=False)

    @cached_property
    def lone_word(self) -> re.Pattern[str]:
        """A short cut for the usual chunk, which is one word of a spaced script with punctuation around it.

        Where it matches a whole chunk, `split` gives each character of its first group, its second group, and each
        character of its third. The standard library matches it ten times as fast.
        """
        letters = basic_plane(rf"[\p{{L}}\p{{M}}]--[{SPACELESS}]")
        hangul = basic_plane(r"\p{Hangul}")
        marks = re.escape("".join(mark for mark in _LONE_MARKS if mark not in self.initial_marks + self.final_marks))
        word = rf"(?=\w)[{letters}]++(?:(?:-|(?<![{hangul}])['’])[{letters}]++)*+"
        return re.compile(rf"([{marks}]*+)({word})((?:[{marks}]|\.(?!\.)|,(?!,))*+)")

    @cached_property
    def _word(self) -> str:
        letters = _LETTERS + "['’\x92`´]?" if self.apostrophe_is_letter else _LETTERS
        opening = rf"(?:(?!--|''){_one_or_two(self.initial_marks)}(?=\p{{L}}))?" if self.initial_marks else ""
        inner = rf"|(?<!\d){_one_or_two(self.inner_marks)}(?![\d\p{{Lu}}])" if self.inner_marks else ""
        closing = rf"(?:(?<!\d)(?!--){_one_or_two(self.final_marks)})?" if self.final_marks else ""
        return f"{opening}{letters}(?:(?:{_INNER_MARK}{inner})?{letters})*+{closing}"

    @cached_property
    def _without_addresses(self) -> regex.Pattern[str]:
        return regex.compile(f"{self._word}|{_OTHER}")

    @cached_property
    def _with_addresses(self) -> regex.Pattern[str]:
        """This is slower, so only the few chunks that need it are given to it."""
        return regex.compile(f"{_ADDRESS}|{_INITIALS}|{self._word}|{_OTHER}")
