"""Which signs an orthography uses as letters, such as a colon for length or `!` for a click.

Punctuation stands beside any word now and then. A letter belongs to its word, which is then never seen without it. So
a sign is a letter at a word's start, inside it or at its end if most of the repeated words that have it there never
lack it.

Length makes many minimal pairs, so a final colon has a second test: as punctuation it never stands before a comma or a
full stop. It may be used both ways, so the words after which it usually ends a clause are set apart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import regex
import torch
from jaxtyping import Bool, Int
from torch import Tensor

from bibletensor.corpus.characters import APOSTROPHES, SPACELESS, WORD_CHARACTER
from bibletensor.corpus.tagsets import WORD_SIGN
from bibletensor.corpus.text import Text

LEAST_BOUND_WORDS = 5  # A letter has this many repeated words that never lack it.
LEAST_CLAUSE_ENDS = 3  # A sign that a word never lacks is still punctuation if it always ends a clause, this often.
LEAST_STOPPED_SHARE = 0.05  # Of the words that end in a colon for length, this share are seen before a comma or stop.
NO_WORD = -1

# Stops, commas, brackets and quotation marks can cling to a class of words, such as final verbs or abbreviated names
# of books, so they are never letters. Nor is a dash, though the hyphen writes tone.
_SIGN = regex.compile(
    rf"""[:;!?-]|(?!{WORD_SIGN.pattern}|[{WORD_CHARACTER}{APOSTROPHES}"<>\p{{Terminal_Punctuation}}\p{{Pd}}…¿¡])"""
    r"[\p{Po}\p{S}]"
)
_SPELLING = regex.compile(rf"[{APOSTROPHES}]*(?![{SPACELESS}])[\p{{L}}\p{{Co}}]")
_OPENS_CLAUSE = regex.compile(r"[\p{Lu}\p{Pi}\p{Pf}\p{Ps}\p{Pd}\"<¿¡]")
_ELIDING = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}]")
_ENDS_CLAUSES = ":;"
_STOPS = {",", "."}
_ENDS_SENTENCES = "!?"  # A question's verb may always have one, so these end words only if they also stand inside them.


class Signs(NamedTuple):
    """The signs that are letters in each place of a word."""

    initial: str
    inner: str
    final: str
    punctuated_words: tuple[str, ...]  # On these words, which are written with it, a final one is punctuation.


class _Neighbours(NamedTuple):
    """The words on either side of a mark, in each distinct chunk that has it, or NO_WORD."""

    before: Int[Tensor, " mark"]
    after: Int[Tensor, " mark"]
    chunks: Int[Tensor, " mark"]
    is_before_capital: Bool[Tensor, " mark"]


@dataclass(frozen=True, eq=False)
class Chunks:
    """The distinct chunks that stand between two spaces of a Bible, split at every sign."""

    verses: Text  # Its words are the chunks.
    tokens: Text  # It has a sentence for each chunk, as it is written.
    keys: Text  # These are the same tokens, folded.

    @cached_property
    def uses(self) -> Int[Tensor, " chunk"]:
        """Count the uses of each chunk."""
        return self.verses.word_counts()

    @cached_property
    def word_uses(self) -> Int[Tensor, " word"]:
        """Count the uses of each word of `keys`."""
        return self.uses.new_zeros(len(self.keys.words)).index_add_(0, self.keys.tokens, self.uses[self._chunk_ids])

    @cached_property
    def marks(self) -> dict[str, list[int]]:
        """For each mark that is a token, the ids of that token and of its double."""
        found: dict[str, list[int]] = {}
        for number, token in enumerate(self.tokens.words):
            if len(token) <= 2 and not token[0].isalnum() and token[0] == token[-1]:
                found.setdefault(token[0], []).append(number)
        return found

    def neighbours(self, marks: list[int]) -> _Neighbours:
        """Find the neighbours of some tokens. Two of those in a row count as one."""
        is_mark = torch.zeros(len(self.tokens.words), dtype=torch.bool).index_fill_(0, torch.tensor(marks), True)
        places = is_mark[self.tokens.tokens].nonzero().squeeze(1)
        chunks = self._chunk_ids[places]
        starts = self.tokens.offsets[chunks]
        ends = self.tokens.offsets[chunks + 1]

        def token_at(text: Text, place: Int[Tensor, " mark"]) -> Int[Tensor, " mark"]:
            return text.tokens[place.clamp(0, len(text.tokens) - 1)].where((starts <= place) & (place < ends), NO_WORD)

        mark = self.tokens.tokens[places]
        is_first = token_at(self.tokens, places - 1) != mark
        following = places + 1 + (token_at(self.tokens, places + 1) == mark)
        is_capital = _test_words(self.tokens, token_at(self.tokens, following), lambda token: token[0].isupper())
        columns = token_at(self.keys, places - 1), token_at(self.keys, following), chunks, is_capital
        return _Neighbours(*(column[is_first] for column in columns))

    def sum_by_word(self, hosts: Int[Tensor, " host"], counts: Int[Tensor, " host"]) -> Int[Tensor, " word"]:
        """Add up some counts for each word of `keys`."""
        return torch.zeros_like(self.word_uses).index_add_(0, hosts, counts)

    def bound_words(self, hosts: Int[Tensor, " host"], chunks: Int[Tensor, " host"]) -> Bool[Tensor, " word"]:
        """Say which words have all their uses in these chunks."""
        return self.sum_by_word(hosts, self.uses[chunks]) >= self.word_uses

    def count_clause_ends(self, chunks: Int[Tensor, " chosen"], sign: str) -> Int[Tensor, " chosen"]:
        """Count how often some chunks end in a sign before a capital, an opening mark or the end of a verse."""
        verses = self.verses
        ends_in_sign = torch.zeros(len(verses.words), dtype=torch.bool)
        ends_in_sign[chunks] = _test_words(verses, chunks, lambda chunk: chunk.endswith(sign))
        places = ends_in_sign.index_select(0, verses.tokens).nonzero().squeeze(1)
        following = verses.tokens[(places + 1).clamp(max=len(verses.tokens) - 1)]
        ends_clause = torch.isin(places + 1, verses.offsets) | _test_words(verses, following, _OPENS_CLAUSE.match)
        return verses.tokens[places[ends_clause]].bincount(minlength=len(verses.words))[chunks]

    def are_usually_bound(self, hosts: Int[Tensor, " host"], is_bound: Bool[Tensor, " word"]) -> bool:
        """Say whether most of the repeated words among these are bound, and enough of them."""
        repeated = hosts[self.word_uses[hosts] > 1].unique()
        bound = int(is_bound[repeated].sum())
        return bound >= LEAST_BOUND_WORDS and 2 * bound > len(repeated)

    @cached_property
    def _chunk_ids(self) -> Int[Tensor, " token"]:
        return self.tokens.sentence_ids()


def _test_words(text: Text, words: Int[Tensor, " item"], test: Callable[[str], object]) -> Bool[Tensor, " item"]:
    """Apply a test once to each distinct word among these. NO_WORD fails it."""
    distinct, places = words.unique(return_inverse=True)
    passes = [word != NO_WORD and bool(test(text.words[word])) for word in distinct.tolist()]
    return torch.tensor(passes, dtype=torch.bool)[places]


def learn_signs(chunks: Chunks) -> Signs:
    """Find the signs that are letters. One that begins or ends words may also stand inside them."""
    initial = inner = final = ""
    punctuated_words = []
    for sign in sorted(filter(_SIGN.match, chunks.marks)):
        before, after, holding, is_before_capital = chunks.neighbours(chunks.marks[sign])
        follows_word = _test_words(chunks.keys, before, _SPELLING.match)
        precedes_word = _test_words(chunks.keys, after, _SPELLING.match)
        hosts = torch.cat([before[follows_word], after[precedes_word]])
        is_bound = chunks.bound_words(hosts, torch.cat([holding[follows_word], holding[precedes_word]]))
        is_inside = follows_word & precedes_word
        is_inner = chunks.are_usually_bound(torch.cat([before[is_inside], after[is_inside]]), is_bound)
        is_first = precedes_word & ~is_inside & ~is_before_capital  # Before a capital it may mark a heading.
        is_initial = chunks.are_usually_bound(after[is_first], is_bound)
        is_last = follows_word & ~is_inside
        last_hosts = before[is_last]
        is_final = chunks.are_usually_bound(last_hosts, is_bound)
        if sign in _ENDS_SENTENCES:
            is_final = is_final and is_inner
        elif sign in _ENDS_CLAUSES:
            is_stopped = _test_words(chunks.keys, after[is_last], _STOPS.__contains__)
            least_words = max(LEAST_BOUND_WORDS, LEAST_STOPPED_SHARE * len(last_hosts.unique()))
            is_final = is_final or len(last_hosts[is_stopped].unique()) >= least_words
        if is_final:
            final += sign
        if is_final and sign in _ENDS_CLAUSES:
            is_punctuated = _ends_clauses(chunks, sign, last_hosts, holding[is_last], is_bound)
            punctuated_words += [word + sign for word in compress(chunks.keys.words, is_punctuated.tolist())]
        if sign != "-":  # A hyphen is inside a word already, and before one it is often the dash that opens speech.
            initial += sign * is_initial
            inner += sign * (is_initial or is_inner or is_final)
    return Signs(initial, inner, final, tuple(sorted(punctuated_words)))


def _ends_clauses(
    chunks: Chunks,
    sign: str,
    hosts: Int[Tensor, " host"],
    holding: Int[Tensor, " host"],
    is_bound: Bool[Tensor, " word"],
) -> Bool[Tensor, " word"]:
    """Say after which words a sign usually ends a clause, given the chunks in which it ends a word."""
    uses = chunks.sum_by_word(hosts, chunks.uses[holding])
    ends = chunks.sum_by_word(hosts, chunks.count_clause_ends(holding, sign))
    return torch.where(is_bound, (ends == uses) & (uses >= LEAST_CLAUSE_ENDS), 2 * ends > uses)


def find_words_bound_to_apostrophes(chunks: Chunks) -> set[str]:
    """Find the words that never lack an apostrophe at one end, where that apostrophe is no quotation mark there.

    It is none if it would count as a letter there, or if nothing could pair with it.
    """
    tokens = chunks.tokens.words
    found = {mark: chunks.neighbours([tokens.index(mark)]) for mark in APOSTROPHES if mark in tokens}
    openings = {
        mark: _test_words(chunks.keys, beside.after, _is_word) & ~_test_words(chunks.keys, beside.before, _is_word)
        for mark, beside in found.items()
    }
    could_open = any(opens.any() for opens in openings.values())
    could_close = not all(opens.all() for opens in openings.values())
    words: set[str] = set()
    for mark, beside in found.items():
        # What a low comma opens, ‘ closes.
        for form, is_here, neighbours, could_pair in (
            ("'{}", openings[mark], beside.after, could_close),
            ("{}'", ~openings[mark], beside.before, could_open or mark == "‘"),
        ):
            is_host = is_here & _test_words(chunks.keys, neighbours, _ELIDING.match)
            is_bound = chunks.bound_words(neighbours[is_host], beside.chunks[is_host])
            if not chunks.are_usually_bound(neighbours[is_host], is_bound):
                if could_pair:
                    continue
                is_host &= ~beside.is_before_capital  # That may open a quotation which a short text never closes.
            hosts = neighbours[is_host]
            words.update(form.format(chunks.keys.words[host]) for host in hosts[is_bound[hosts]].tolist())
    return words


def _is_word(token: str) -> bool:
    return token[0].isalnum()
