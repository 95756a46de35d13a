"""How a user's labelled text divides its words, learned so that raw text is divided in the same way.

Labelled text departs from the tokeniser's rules in four ways. It splits a token (well-known as three tokens), it
keeps several tokens whole (Inc.), it has words with spaces, and it has multiword tokens (del as de and el). What it
shows of a token is remembered. For a token that it lacks, the longest beginning and the longest ending that it does
show decide, as in a decision list.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

from bibletensor.corpus.sentences import SpacedTokens

LONGEST_CONTEXT = 5  # A beginning or an ending has this many characters at most.
LEAST_TOKENS = 3  # A beginning or an ending decides only if this many distinct tokens have it.
LEAST_AGREEMENT = 0.6  # This share of them must be split alike, or a new token stays whole.
LEAST_STEM = 2  # This many characters remain when affixes are split off.
LONGEST_SPACED_WORD = 4  # It is made of this many tokens at most.

_INNER_HYPHEN = re.compile(r"(?<=[^\W_]|[^\x00-\x7f])([-‐‑])(?=\w)")

Pieces = tuple[str, ...]


class GoldToken(NamedTuple):
    """A token of labelled text."""

    form: str
    words: Pieces  # A multiword token has several.
    spaced: bool


def _key(token: str) -> str:
    """Return a token in lower case, with its length unchanged, so that a place in one is a place in the other."""
    lower = token.lower()
    return (lower if len(lower) == len(token) else token).replace("’", "'")


def _cut_like(token: str, pieces: Sequence[str]) -> list[str]:
    """Cut a token into parts as long as these pieces."""
    return [token[start:end] for start, end in pairwise([0, *accumulate(map(len, pieces))])]


def _mirror(pieces: Pieces) -> Pieces:
    return tuple(piece[::-1] for piece in reversed(pieces))


def _learn_beginnings(examples: Iterable[Pieces]) -> dict[str, Pieces]:
    """Learn which pieces come before the longest one, given a token's first characters."""
    outcomes: defaultdict[str, Counter[Pieces]] = defaultdict(Counter)
    for pieces in examples:
        stem = max(range(len(pieces)), key=lambda place: len(pieces[place]))
        token = "".join(pieces)
        for length in range(1, min(LONGEST_CONTEXT, len(token) - 1) + 1):
            outcomes[token[:length]][pieces[:stem]] += 1
    rules: dict[str, Pieces] = {}
    for context in sorted(outcomes, key=len):
        total = outcomes[context].total()
        prefixes, count = outcomes[context].most_common(1)[0]
        if count < LEAST_AGREEMENT * total or len("".join(prefixes)) > len(context):
            prefixes = ()
        if total >= LEAST_TOKENS and prefixes != _apply(rules, context):
            rules[context] = prefixes
    return rules


def _apply(rules: dict[str, Pieces], token: str) -> Pieces:
    """Return the pieces that the longest listed beginning of a token splits off."""
    beginnings = (token[:length] for length in range(LONGEST_CONTEXT, 0, -1))
    return next((rules[beginning] for beginning in beginnings if beginning in rules), ())


@dataclass(frozen=True)
class Divider:
    """One way of dividing tokens, which are in lower case here."""

    beginnings: dict[str, Pieces]
    endings: dict[str, Pieces]  # These are written backwards.
    exceptions: dict[str, Pieces]  # These are the tokens that were seen, where the rules would be wrong.

    @classmethod
    def learn(cls, seen: dict[str, Counter[Pieces]], earlier: "Divider | None") -> Self:
        """Learn from how often each token was divided in each way. Earlier lessons stand where these are silent."""
        usual = {token: ways.most_common(1)[0][0] for token, ways in seen.items()}
        plain_cuts = [pieces for token, pieces in usual.items() if "".join(pieces) == token]
        earlier = earlier or cls({}, {}, {})
        beginnings = earlier.beginnings | _learn_beginnings(plain_cuts)
        endings = earlier.endings | _learn_beginnings(map(_mirror, plain_cuts))
        by_rule = cls(beginnings, endings, {})
        usual = earlier.exceptions | usual
        exceptions = {token: pieces for token, pieces in usual.items() if tuple(by_rule.divide(token)) != pieces}
        return cls(beginnings, endings, exceptions)

    def divide(self, token: str) -> list[str]:
        """Return a token's parts, in the token's own case."""
        key = _key(token)
        if pieces := self.exceptions.get(key):
            if "".join(pieces) == key:
                return _cut_like(token, pieces)
            return [pieces[0].capitalize() if token[0].isupper() else pieces[0], *pieces[1:]]
        prefixes = _apply(self.beginnings, key[:-1])
        suffixes = _mirror(_apply(self.endings, key[:0:-1]))
        stem = key[len("".join(prefixes)) : len(key) - len("".join(suffixes))]
        return _cut_like(token, [*prefixes, stem, *suffixes]) if len(stem) >= LEAST_STEM else [token]

    def to_stored(self) -> dict[str, Any]:
        """Return what a model file holds."""
        return {
            "beginnings": list(self.beginnings.items()),
            "endings": list(self.endings.items()),
            "exceptions": list(self.exceptions.items()),
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Undo `to_stored`."""

        def table(name: str) -> dict[str, Pieces]:
            return {key: tuple(pieces) for key, pieces in stored[name]}

        return cls(table("beginnings"), table("endings"), table("exceptions"))


class _Chunk(NamedTuple):
    """What stands between two spaces of labelled text."""

    text: str
    cuts: set[int]  # Its gold tokens start and end at these places.
    has_multiword_token: bool


def _chunks(sentence: Sequence[GoldToken]) -> Iterator[_Chunk]:
    run: list[GoldToken] = []
    for place, token in enumerate(sentence, 1):
        run.append(token)
        if token.spaced or place == len(sentence):
            text = "".join(member.form for member in run)
            cuts = {0, *accumulate(len(member.form) for member in run)}
            if " " not in text:
                yield _Chunk(text, cuts, any(len(member.words) > 1 for member in run))
            run = []


def _split_at_hyphens(tokens: Iterable[str]) -> list[str]:
    return [piece for token in tokens for piece in _INNER_HYPHEN.split(token)]


def _prefers_split_hyphens(chunks: Iterable[_Chunk]) -> bool:
    """Say whether most of the distinct hyphenated words are split on both sides of the hyphen."""
    is_split = {
        chunk.text: {hyphen.start(), hyphen.end()} <= chunk.cuts
        for chunk in chunks
        if not chunk.has_multiword_token and (hyphen := _INNER_HYPHEN.search(chunk.text))
    }
    return sum(is_split.values()) >= max(LEAST_TOKENS, LEAST_AGREEMENT * len(is_split))


def _find_spaced_words(sentences: Sequence[Sequence[GoldToken]]) -> list[str]:
    """Find the words with spaces whose parts stand as one word at least as often as they stand apart."""
    together = Counter(_key(token.form) for sentence in sentences for token in sentence if " " in token.form)
    apart = Counter(
        _key(f"{first.form} {second.form}") for sentence in sentences for first, second in pairwise(sentence)
    )
    return sorted(word for word, count in together.items() if count >= apart[word])


@dataclass(frozen=True)
class LearnedSplits:
    """All that labelled text shows of its tokens and words."""

    splits_hyphens: bool
    tokens: Divider  # This divides one of the rules' tokens into several.
    joins: tuple[str, ...]  # These pairs of neighbours are one token. A space divides the pair here.
    spaced_words: tuple[str, ...]
    words: Divider  # This divides a multiword token into its words.

    @classmethod
    def learn(
        cls,
        sentences: Sequence[Sequence[GoldToken]],
        tokenise: Callable[[str], list[str]],
        earlier: "LearnedSplits | None" = None,
    ) -> Self:
        """Compare labelled sentences with what the tokeniser's rules make of them, and add to what was learned."""
        chunks = [chunk for sentence in sentences for chunk in _chunks(sentence)]
        splits_hyphens = _prefers_split_hyphens(chunks) or bool(earlier and earlier.splits_hyphens)
        divisions: defaultdict[str, Counter[Pieces]] = defaultdict(Counter)
        join_votes = Counter(earlier.joins if earlier else ())
        for chunk in chunks:
            ruled = _split_at_hyphens(tokenise(chunk.text)) if splits_hyphens else tokenise(chunk.text)
            if "".join(ruled) != chunk.text:
                continue
            text = _key(chunk.text)
            previous = ""
            for start, end in pairwise([0, *accumulate(map(len, ruled))]):
                cuts = [start, *sorted(cut for cut in chunk.cuts if start < cut < end), end]
                pieces = tuple(text[left:right] for left, right in pairwise(cuts))
                divisions[text[start:end]][pieces] += 1
                if previous and not chunk.has_multiword_token:
                    join_votes[f"{previous} {pieces[0]}"] += -1 if start in chunk.cuts else 1
                previous = pieces[-1]

        words: defaultdict[str, Counter[Pieces]] = defaultdict(Counter)
        for sentence in sentences:
            for token in sentence:
                words[_key(token.form)][tuple(map(_key, token.words))] += 1
        return cls(
            splits_hyphens=splits_hyphens,
            tokens=Divider.learn(divisions, earlier.tokens if earlier else None),
            joins=tuple(sorted(pair for pair, votes in join_votes.items() if votes > 0)),
            spaced_words=tuple(sorted({*_find_spaced_words(sentences), *(earlier.spaced_words if earlier else ())})),
            words=Divider.learn(words, earlier.words if earlier else None),
        )

    @property
    def changes_nothing(self) -> bool:
        """Say whether the labelled text agreed with the rules throughout."""
        dividers = (self.tokens, self.words)
        divides = any(divider.beginnings or divider.endings or divider.exceptions for divider in dividers)
        return not (self.splits_hyphens or self.joins or self.spaced_words or divides)

    def revise(self, ruled: list[str]) -> list[str]:
        """Turn the rules' tokens for one chunk into those that the labelled text would have."""
        revised: list[str] = []
        previous = ""
        for token in _split_at_hyphens(ruled) if self.splits_hyphens else ruled:
            pieces = self.tokens.divide(token)
            joins = _key(f"{previous} {pieces[0]}") in self._joins
            previous = pieces[-1]
            if joins:
                revised[-1] += pieces.pop(0)
            revised += pieces
        return revised

    def join_spaced_words(self, tokens: SpacedTokens) -> SpacedTokens:
        """Join the longest listed word with spaces that starts at each place, from the left."""
        if not self.spaced_words:
            return tokens
        keys = list(map(_key, tokens.forms))
        joins: set[int] = set()
        for start in range(len(keys)):
            if start - 1 in joins:
                continue
            for end in range(min(start + LONGEST_SPACED_WORD, len(keys)), start + 1, -1):
                if " ".join(keys[start:end]) in self._spaced_words:
                    joins.update(range(start, end - 1))
                    break
        return tokens.joined(joins)

    def words_of(self, token: str) -> list[str]:
        """Return the words of a token."""
        return [token] if " " in token else self.words.divide(token)

    def to_stored(self) -> dict[str, Any]:
        """Return what a model file holds."""
        return {
            "splits_hyphens": self.splits_hyphens,
            "tokens": self.tokens.to_stored(),
            "joins": self.joins,
            "spaced_words": self.spaced_words,
            "words": self.words.to_stored(),
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Undo `to_stored`."""
        return cls(
            splits_hyphens=stored["splits_hyphens"],
            tokens=Divider.from_stored(stored["tokens"]),
            joins=tuple(stored["joins"]),
            spaced_words=tuple(stored["spaced_words"]),
            words=Divider.from_stored(stored["words"]),
        )

    @cached_property
    def _joins(self) -> frozenset[str]:
        return frozenset(self.joins)

    @cached_property
    def _spaced_words(self) -> frozenset[str]:
        return frozenset(self.spaced_words)
