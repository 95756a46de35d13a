"""Scores from raw text, as the CoNLL 2018 shared task defined them and Universal Dependencies' scorer computes them.

Both sides spell the same characters, so a sentence or a token is a span of those, spaces aside. A word is right if the
other side has a word with its span. Around a multiword token, whose words have no spans of their own, the words are
paired by the longest common subsequence of their forms. Then F1 = 2 right / (gold + predicted).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

from bibletensor.corpus.splitting import GoldToken
from bibletensor.corpus.tagsets import UD_TO_UNIVERSAL
from bibletensor.evaluation.scores import Scores, percent

_UNWRITTEN = regex.compile(r"[\s\p{Cc}\p{Cf}]+")  # The tokeniser drops these where they stand between tokens.


def written_characters(text: str) -> str:
    """Return a text without its spaces and invisible characters."""
    return _UNWRITTEN.sub("", text)


class Span(NamedTuple):
    """A range of a text's written characters."""

    start: int
    end: int


class Word(NamedTuple):
    """A syntactic word, with the span of its token."""

    span: Span
    form: str  # This is in lower case.
    in_multiword_token: bool


@dataclass
class Segmentation:
    """One way of dividing a text."""

    sentences: list[Span] = field(default_factory=list)
    tokens: list[Span] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)

    @classmethod
    def of(cls, sentences: Iterable[Sequence[GoldToken]]) -> "Segmentation":
        """Lay sentences of tokens end to end."""
        segmentation = cls()
        place = 0
        for sentence in sentences:
            start = place
            for token in sentence:
                span = Span(place, place + len(written_characters(token.form)))
                segmentation.tokens.append(span)
                segmentation.words += [Word(span, word.lower(), len(token.words) > 1) for word in token.words]
                place = span.end
            segmentation.sentences.append(Span(start, place))
        return segmentation


class Pair(NamedTuple):
    """The places of a gold word and of the predicted word that is the same."""

    gold: int
    predicted: int


def _common_subsequence(gold: Sequence[Word], predicted: Sequence[Word], start: Pair, end: Pair) -> Iterator[Pair]:
    """Pair as many equal forms as can be paired in order, between two places."""
    longest: dict[Pair, int] = {}  # This is how many can be paired from each place on.

    def longest_from(gold_place: int, predicted_place: int) -> int:
        return longest.get(Pair(gold_place, predicted_place), 0)

    for row in reversed(range(start.gold, end.gold)):
        for column in reversed(range(start.predicted, end.predicted)):
            paired = 1 + longest_from(row + 1, column + 1) if gold[row].form == predicted[column].form else 0
            longest[Pair(row, column)] = max(paired, longest_from(row + 1, column), longest_from(row, column + 1))
    row, column = start
    while row < end.gold and column < end.predicted:
        if gold[row].form == predicted[column].form:
            yield Pair(row, column)
            row += 1
            column += 1
        elif longest_from(row + 1, column) == longest_from(row, column):
            row += 1
        else:
            column += 1


def _end_of_stretch(gold: Sequence[Word], predicted: Sequence[Word], start: Pair, reach: int) -> Pair:
    """Pass all words up to the character `reach`, which moves on to the end of each multiword token that is met."""

    def is_within(words: Sequence[Word], place: int) -> bool:
        if place == len(words):
            return False
        span = words[place].span
        return span.start < reach if words[place].in_multiword_token else span.end <= reach

    row, column = start
    while is_within(gold, row) or is_within(predicted, column):
        if column == len(predicted) or (row < len(gold) and gold[row].span.start <= predicted[column].span.start):
            word = gold[row]
            row += 1
        else:
            word = predicted[column]
            column += 1
        if word.in_multiword_token:
            reach = max(reach, word.span.end)
    return Pair(row, column)


def pair_words(gold: Sequence[Word], predicted: Sequence[Word]) -> Iterator[Pair]:
    """Find the words that both sides have."""
    row = column = 0
    while row < len(gold) and column < len(predicted):
        left = gold[row]
        right = predicted[column]
        if left.in_multiword_token or right.in_multiword_token:
            # A plain word that began before the multiword token is no part of the stretch.
            if not right.in_multiword_token and right.span.start < left.span.start:
                column += 1
            elif not left.in_multiword_token and left.span.start < right.span.start:
                row += 1
            start = Pair(row, column)
            end = _end_of_stretch(gold, predicted, start, (left if left.in_multiword_token else right).span.end)
            yield from _common_subsequence(gold, predicted, start, end)
            row, column = end
        elif left.span == right.span:
            yield Pair(row, column)
            row += 1
            column += 1
        elif left.span.start <= right.span.start:
            row += 1
        else:
            column += 1


def _span_f1(gold: Sequence[Span], predicted: Sequence[Span]) -> float | None:
    return percent(2 * len(set(gold) & set(predicted)), len(gold) + len(predicted))


def score_segmentation(
    gold: Segmentation,
    predicted: Segmentation,
    gold_tags: Sequence[str | None],
    predicted_tags: Sequence[str],
    also_12_tags: bool,
) -> Scores:
    """Score sentences, tokens, words and tags. A gold word without a tag counts for no tag score, nor does its pair."""
    pairs = list(pair_words(gold.words, predicted.words))
    words = len(gold.words) + len(predicted.words)
    tag_pairs = [(tag, predicted_tags[pair.predicted]) for pair in pairs if (tag := gold_tags[pair.gold])]
    scored_words = words - gold_tags.count(None) - (len(pairs) - len(tag_pairs))
    scores = {
        "sentences_f1": _span_f1(gold.sentences, predicted.sentences),
        "tokens_f1": _span_f1(gold.tokens, predicted.tokens),
        "words_f1": percent(2 * len(pairs), words),
        "upos_f1": percent(2 * sum(truth == guess for truth, guess in tag_pairs), scored_words),
    }
    if also_12_tags:
        right = sum(UD_TO_UNIVERSAL[truth] == UD_TO_UNIVERSAL[guess] for truth, guess in tag_pairs)
        scores["upos_f1_12_tags"] = percent(2 * right, scored_words)
    return scores
