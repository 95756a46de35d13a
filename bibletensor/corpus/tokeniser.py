"""The one tokeniser, for Bibles and for text to be tagged.

It knows no language. What its apostrophes, hyphens and spaces do is learned from the Bible (see `orthography`), and
how its words divide is learned from labelled text (see `splitting`). A model keeps both.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, filterfalse, pairwise
from typing import Any, Self

import regex

from bibletensor.corpus.casing import Casing, lower_case
from bibletensor.corpus.characters import APOSTROPHES, HYPHENS, SPACELESS, fold, straighten_apostrophes
from bibletensor.corpus.characters import normalise as normalise
from bibletensor.corpus.patterns import Patterns
from bibletensor.corpus.sentences import NO_LEXICON, Lexicon, SpacedTokens, attach_apostrophes, split_sentences
from bibletensor.corpus.spacing import longest_run, may_be_spaceless, segment, split_chunks
from bibletensor.corpus.splitting import LearnedSplits
from bibletensor.corpus.syllables import SyllableJoiner
from bibletensor.corpus.tagsets import WORD_SIGN
from bibletensor.corpus.text import Text
from bibletensor.corpus.variants import Variants

REMEMBERED_CHUNKS = 200_000  # A chunk is what stands between two spaces. This many keep their tokens.

_JOINER = re.compile(f"[{APOSTROPHES}{HYPHENS}]")
_SPACELESS = regex.compile(f"[{SPACELESS}]")
_BEFORE_FORMAT_3 = {
    "inner_marks": "",
    "final_marks": "",
    "punctuated_words": (),
    "casing": "legacy",
    "variants": None,
    "longest_word": 0,
}


def _is_apostrophe(token: str) -> bool:
    return len(token) == 1 and token in APOSTROPHES


@dataclass(frozen=True)
class Tokeniser:
    """The rules of one orthography. Its lists hold words in lower case."""

    proclitics: tuple[str, ...] = ()  # These are split from the word after them, as l' is.
    enclitics: tuple[str, ...] = ()  # These are split from the word before them, as 's and -lhe are.
    apostrophe_is_letter: bool = False  # If so, it also stays on the end of a word.
    initial_marks: str = ""  # These stay on the start of a word, where they write a tone or a glottal stop.
    inner_marks: str = ""  # These join the letters on either side.
    final_marks: str = ""  # These stay on the end of a word, as a colon for length does.
    punctuated_words: tuple[str, ...] = ()  # On these, such as `said:`, that mark is punctuation after all.
    elided_words: tuple[str, ...] = ()  # These begin or end with an apostrophe, as 'n and po' do.
    straightens_apostrophes: bool = False  # If so, l`eau is looked up as l'eau.
    attaches_apostrophes: bool = True  # If so, one that is no quotation mark stays on its word, as in Petrus'.
    hides_word_signs: bool = False  # If so, a sign such as ۾ is looked up as a mere symbol. Only old models do this.
    syllables: SyllableJoiner | None = None  # An orthography with a space after every syllable has one.
    splits: LearnedSplits | None = None  # This is what labelled text taught.
    casing: Casing = "default"
    variants: Variants | None = None  # Models of formats 1 and 2 look each variant of a letter up as it is.
    longest_word: int = 0  # If the Bible spaces a script such as Thai, a dictionary splits only longer runs than this.

    @property
    def learned_marks(self) -> str:
        """The marks without which a chunk is split as by a tokeniser that has learned nothing."""
        clitics = "".join(self.proclitics + self.enclitics)
        apostrophes = APOSTROPHES if "'" in clitics or self.apostrophe_is_letter or self.elided_words else ""
        hyphens = HYPHENS if "-" in clitics else ""
        return self.initial_marks + self.inner_marks + self.final_marks + apostrophes + hyphens

    def lookup_form(self, token: str) -> str:
        """Return the form under which a tagger knows a token."""
        form = normalise(token)
        if self.hides_word_signs and not form.isalnum() and WORD_SIGN.fullmatch(form):
            return "☼" if unicodedata.category(form) == "So" else "‽"
        if self.straightens_apostrophes:
            form = straighten_apostrophes(form)
        return self.variants.respell(form) if self.variants else form

    def key(self, word: str) -> str:
        """Return a word's one identity, however it was typed: its lookup form in lower case."""
        return lower_case(self.lookup_form(word), self.casing)

    def looked_up(self, text: Text) -> Text:
        """Return a text as a tagger takes it: in lookup forms, and with the casing that gives their keys."""
        return replace(text.map_words(self.lookup_form), casing=self.casing)

    def written_tokens(self, verses: Iterable[str]) -> Text:
        """Split verses into the tokens that their Bible has, spelled as they are written."""
        chunks = Text.from_sentences(map(split_chunks, verses))
        return chunks.spelled_out(Text.from_sentences(self.split_each(chunks.words)))

    def tokenise(self, text: str) -> list[str]:
        """Split each chunk of a text by itself. Every token is a substring of the text."""
        return list(chain.from_iterable(self.split_each(split_chunks(text))))

    def split_each(self, chunks: Sequence[str]) -> list[list[str]]:
        """Return the tokens of each chunk."""
        split = [[chunk] if chunk.isalpha() else self._split_at_marks(chunk) for chunk in chunks]
        if not may_be_spaceless("".join(chunks)):
            return split
        distinct = dict.fromkeys(chain.from_iterable(split))
        phrases = [token for token in distinct if len(token) > max(self.longest_word, 1) and _SPACELESS.search(token)]
        words = dict(zip(phrases, segment(phrases), strict=True))
        return [[word for token in tokens for word in words.get(token, (token,))] for tokens in split]

    def spaced_tokens(self, line: str) -> SpacedTokens:
        """Split a line as the verses of the Bible are split."""
        return self._split_line(line, with_examples=False)

    def sentences(self, paragraph: str, lexicon: Lexicon = NO_LEXICON) -> Iterator[SpacedTokens]:
        """Split running text into sentences of tokens. A line break in it is a space."""
        is_unspaced = self.longest_word and longest_run(paragraph) > self.longest_word
        tokens = (self._for_unspaced_text if is_unspaced else self)._split_line(paragraph, with_examples=True)
        has_enclitic = any(clitic.startswith("'") for clitic in self.enclitics)  # Then boys' is two words, as boy's is.
        if self.attaches_apostrophes and not has_enclitic:
            tokens = attach_apostrophes(tokens)
        for sentence in split_sentences(tokens, lexicon._replace(key=self.key)):
            yield self._join_words(sentence)

    def one_sentence(self, line: str, lexicon: Lexicon = NO_LEXICON) -> SpacedTokens:
        """Split a line that is known to be one sentence."""
        whole = SpacedTokens([], [])
        for sentence in self.sentences(line, lexicon):
            whole.forms.extend(sentence.forms)
            whole.spaced.extend(sentence.spaced)
        return whole

    def words_of(self, token: str) -> list[str]:
        """Return the words of a multiword token, such as de and el for del. Any other token is its one word."""
        return self.splits.words_of(token) if self.splits else [token]

    def to_stored(self) -> dict[str, Any]:
        """Return what a model file holds."""
        return {
            "proclitics": self.proclitics,
            "enclitics": self.enclitics,
            "apostrophe_is_letter": self.apostrophe_is_letter,
            "initial_marks": self.initial_marks,
            "inner_marks": self.inner_marks,
            "final_marks": self.final_marks,
            "punctuated_words": self.punctuated_words,
            "elided_words": self.elided_words,
            "straightens_apostrophes": self.straightens_apostrophes,
            "attaches_apostrophes": self.attaches_apostrophes,
            "hides_word_signs": self.hides_word_signs,
            "syllables": self.syllables.to_stored() if self.syllables else None,
            "splits": self.splits.to_stored() if self.splits else None,
            "casing": self.casing,
            "variants": self.variants.to_stored() if self.variants else None,
            "longest_word": self.longest_word,
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Undo `to_stored`."""
        stored = _BEFORE_FORMAT_3 | stored
        return cls(
            proclitics=tuple(stored["proclitics"]),
            enclitics=tuple(stored["enclitics"]),
            apostrophe_is_letter=stored["apostrophe_is_letter"],
            initial_marks=stored["initial_marks"],
            inner_marks=stored["inner_marks"],
            final_marks=stored["final_marks"],
            punctuated_words=tuple(stored["punctuated_words"]),
            elided_words=tuple(stored["elided_words"]),
            straightens_apostrophes=stored["straightens_apostrophes"],
            attaches_apostrophes=stored["attaches_apostrophes"],
            hides_word_signs=stored["hides_word_signs"],
            syllables=SyllableJoiner.from_stored(stored["syllables"]) if stored["syllables"] else None,
            splits=LearnedSplits.from_stored(stored["splits"]) if stored["splits"] else None,
            casing=stored["casing"],
            variants=Variants.from_stored(stored["variants"]) if stored["variants"] else None,
            longest_word=stored["longest_word"],
        )

    @cached_property
    def _patterns(self) -> Patterns:
        return Patterns(self.apostrophe_is_letter, self.initial_marks, self.inner_marks, self.final_marks)

    @cached_property
    def _elided_words(self) -> frozenset[str]:
        return frozenset(self.elided_words)

    @cached_property
    def _punctuated_words(self) -> frozenset[str]:
        return frozenset(self.punctuated_words)

    @cached_property
    def _for_unspaced_text(self) -> "Tokeniser":
        return replace(self, longest_word=0)

    @cached_property
    def _remembered(self) -> dict[bool, dict[str, list[str]]]:
        """The tokens of the chunks met so far, with and without what labelled text taught."""
        return {True: {}, False: {}}

    def _split_line(self, line: str, with_examples: bool) -> SpacedTokens:
        remembered = self._remembered[with_examples]
        if len(remembered) > REMEMBERED_CHUNKS:
            remembered.clear()
        splits = self.splits if with_examples else None
        chunks = split_chunks(line)
        if new := list(filterfalse(remembered.__contains__, chunks)):
            split = self.split_each(new)
            remembered.update(zip(new, map(splits.revise, split) if splits else split, strict=True))
        forms: list[str] = []
        spaced: list[bool] = []
        for tokens in map(remembered.__getitem__, chunks):
            forms += tokens
            if len(tokens) > 1:
                spaced += [False] * (len(tokens) - 1)
            if tokens:
                spaced.append(True)
        return SpacedTokens(forms, spaced)

    def _split_at_marks(self, chunk: str) -> list[str]:
        if parts := self._patterns.lone_word.fullmatch(chunk):
            opening, word, closing = parts.groups()
            if (self.proclitics or self.enclitics) and _JOINER.search(word):
                return [*opening, *self._split_clitics(word), *closing]
            return [*opening, word, *closing]
        tokens = self._patterns.split(chunk)
        if self.punctuated_words and tokens and fold(tokens[-1]) in self._punctuated_words:
            tokens[-1:] = tokens[-1][:-1], tokens[-1][-1]
        if not _JOINER.search(chunk) or _SPACELESS.search(chunk):
            return tokens
        if self.elided_words:
            tokens = self._join_elisions(tokens)
        if not (self.proclitics or self.enclitics):
            return tokens
        return [word for token in tokens for word in self._split_clitics(token)]

    def _join_elisions(self, tokens: list[str]) -> list[str]:
        """Put an apostrophe back on the word beside it, where the two make a listed word."""
        joined: list[str] = []
        for token in tokens:
            by_apostrophe = joined and (_is_apostrophe(token) or _is_apostrophe(joined[-1]))
            if by_apostrophe and fold(joined[-1] + token) in self._elided_words:
                joined[-1] += token
            else:
                joined.append(token)
        return joined

    def _split_clitics(self, word: str) -> list[str]:
        """Split off a proclitic and an enclitic. A hyphen before an enclitic is a token of its own."""
        marks = [match.start() for match in _JOINER.finditer(word, 1, len(word) - 1)]
        if not marks or "." in word or "@" in word:
            return [word]
        cuts = {0, len(word)}
        if fold(word[: marks[0] + 1]) in self.proclitics:
            cuts.add(marks.pop(0) + 1)
        if marks and fold(word[marks[-1] :]) in self.enclitics:
            cuts.add(marks[-1])
            if word[marks[-1]] in HYPHENS:
                cuts.add(marks[-1] + 1)
        return [word[start:end] for start, end in pairwise(sorted(cuts))]

    def _join_words(self, sentence: SpacedTokens) -> SpacedTokens:
        """Make one token of each word that has spaces in it."""
        if self.splits:
            sentence = self.splits.join_spaced_words(sentence)
        return self.syllables.join(sentence) if self.syllables else sentence
