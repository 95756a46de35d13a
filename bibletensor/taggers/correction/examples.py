"""Answers and unlabelled words as tokens in context, with the tagger's probabilities for them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import one_hot, pad

from bibletensor.corpus.answers import Answers
from bibletensor.corpus.text import NO_TAG, TaggedText, Text, look_up, offsets_of, run_sums
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.taggers.correction.contexts import EDGE, WordContexts

WINDOWS_OF_AN_ANSWER = 3
UNLABELLED_TOKENS = 2000
COUNT_POWER = 0.5  # Rare words are most of what is left unanswered, so unlabelled words are drawn by a root of a count.


class Origin(IntEnum):
    """Where an example comes from. Only running text shows how common each tag is."""

    WORD = 0
    CHOSEN_TOKEN = 1  # It is in a sentence that has gaps.
    UNBIASED = 2  # It is in running text. This origin is the last.


@dataclass(frozen=True, eq=False)
class BaseTagger:
    """What a correction is built on."""

    probabilities: Callable[[Text], Float[Tensor, "token upos"]]
    tokeniser: Tokeniser
    dictionary: TagDictionary
    contexts: WordContexts

    def usage(self, text: Text) -> Float[Tensor, "word usage"]:
        """Say how the Bible uses each word of a text, as spelled or else in lower case. It is 0 for a new word."""
        known = self.dictionary.word_ids
        spellings = [word if word in known else text.key(word) for word in text.words]
        return self._usage[look_up(spellings, known, text.device)]

    @cached_property
    def _usage(self) -> Float[Tensor, "word+1 usage"]:
        return pad(self.contexts.usage(self.dictionary), (0, 0, 0, 1))


class Labelled(NamedTuple):
    """Tokens that have answers."""

    places: Int[Tensor, " example"]
    has_context: Bool[Tensor, " example"]
    tags: Bool[Tensor, "example used_tag"]  # Any of these is right.
    weights: Float[Tensor, " example"]  # Those of an answered word add up to 1.
    origins: Int[Tensor, " example"]
    units: Int[Tensor, " example"]  # This numbers the answered words, and then the sentences.

    def tags_in(self, tagset: tuple[str, ...], used_tags: list[str]) -> Bool[Tensor, "example tag"]:
        """Return the right tags as flags over a tagset that has all those used."""
        columns = [used_tags.index(tag) if tag in used_tags else -1 for tag in tagset]
        return pad(self.tags, (0, 1))[:, columns]

    def select(self, examples: Tensor) -> "Labelled":
        """Return some of the examples."""
        return Labelled(*(values[examples] for values in self))


@dataclass(frozen=True, eq=False)
class Examples:
    """One text that holds the windows of the answered words, the tagged sentences, and windows of other words."""

    tagger: BaseTagger
    answers: Answers  # Their words are in lookup forms.
    used_tags: list[str]
    text: Text
    base: Float[Tensor, "token upos"]
    labelled: Labelled
    unlabelled: Int[Tensor, " unlabelled"]
    unlabelled_has_context: Bool[Tensor, " unlabelled"]


class WordWindows(NamedTuple):
    """A text with a sentence for each window of some words."""

    text: Text
    places: Int[Tensor, " window"]  # These are the words' own tokens.
    owners: Int[Tensor, " window"]  # Each is an index into the words.
    is_real: Bool[Tensor, " window"]


def word_windows(tagger: BaseTagger, words: list[str], most: int = WINDOWS_OF_AN_ANSWER) -> WordWindows:
    """Put each of some lookup forms between its neighbours in the Bible or, if it is not there, between any words."""
    known = tagger.dictionary.words
    rows = look_up(words, tagger.dictionary.word_ids, tagger.contexts.counts.device)
    rows = torch.where(rows >= 0, rows, len(known) + torch.arange(len(rows), device=rows.device))
    windows = tagger.contexts.around(rows, most)
    is_word = windows.words != EDGE
    offsets = offsets_of(is_word.sum(1))
    text = Text(known + words, windows.words[is_word], offsets).compact()
    return WordWindows(text, offsets[:-1] + is_word[:, 0], windows.owners, windows.is_real)


def usual_spellings(tagger: BaseTagger, answers: Answers) -> list[str]:
    """Spell each answered word as the Bible mostly does or, if it lacks the word, as the answer does.

    A sheet shows names in lower case, so they get their capital back.
    """
    key = tagger.tokeniser.key
    given = {word.title() if tags == ("PROPN",) else word for word, tags in answers.words.items()}
    by_rising_count = [tagger.dictionary.words[row] for row in tagger.contexts.counts.argsort(stable=True).tolist()]
    spellings = {key(word): word for word in [*answers.words, *sorted(given), *by_rising_count]}
    return [spellings[word] for word in answers.by_key(key)]


def gather_examples(tagger: BaseTagger, answers: Answers) -> Examples:
    """Put each answered word into its contexts, and tag those along with the sentences and the unlabelled words."""
    device = tagger.dictionary.weights.device
    answers = answers.in_forms(tagger.tokeniser.lookup_form)
    used_tags = answers.used_tags()
    spellings = usual_spellings(tagger, answers)
    words = word_windows(tagger, spellings)
    known = tagger.dictionary.words
    drawn = tagger.contexts.draw(min(UNLABELLED_TOKENS, len(known)), COUNT_POWER)
    others = word_windows(tagger, [known[row] for row in drawn.tolist()], 1)
    tagged = TaggedText.from_sentences(answers.sentences, used_tags).to(device)

    flags = [[tag in tags for tag in used_tags] for tags in answers.by_key(tagger.tokeniser.key).values()]
    of_words = Labelled(
        places=words.places,
        has_context=words.is_real,
        tags=torch.tensor(flags, dtype=torch.bool, device=device).view(len(flags), len(used_tags))[words.owners],
        weights=1 / words.owners.bincount()[words.owners],
        origins=torch.full_like(words.owners, Origin.WORD),
        units=words.owners,
    )
    of_tokens = _labelled_tokens(tagged, first_place=len(words.text.tokens), first_unit=len(flags))
    labelled = Labelled(*map(torch.cat, zip(of_words, of_tokens, strict=True)))
    text = tagger.tokeniser.looked_up(Text.join([words.text, tagged.text, others.text]))
    unlabelled = others.places + len(text.tokens) - len(others.text.tokens)
    return Examples(tagger, answers, used_tags, text, tagger.probabilities(text), labelled, unlabelled, others.is_real)


def _labelled_tokens(tagged: TaggedText, first_place: int, first_unit: int) -> Labelled:
    """A sentence is running text if it has no gaps, and more than one tag."""
    text = tagged.text
    has_gaps = run_sums(tagged.tags == NO_TAG, text.offsets) > 0
    changes = run_sums(tagged.tags != tagged.tags[text.offsets[text.sentence_ids()]], text.offsets)
    origins = torch.where(has_gaps | (changes == 0), Origin.CHOSEN_TOKEN, Origin.UNBIASED)
    places = (tagged.tags != NO_TAG).nonzero().squeeze(1)
    sentences = text.sentence_ids()[places]
    return Labelled(
        places=places + first_place,
        has_context=torch.ones_like(places, dtype=torch.bool),
        tags=one_hot(tagged.tags[places], len(tagged.tagset)).bool(),
        weights=torch.ones(len(places), device=text.device),
        origins=origins[sentences],
        units=sentences + first_unit,
    )
