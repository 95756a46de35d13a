"""What answers settle outright: the tags of an answered word, and of a tagged token between the same neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.answers import Answers, Key
from bibletensor.corpus.text import NO_TAG, TaggedText, Text, count_pairs, look_up

LATER_TAG_WEIGHT = 0.1  # Each tag of an answer has this share of the weight of the one before it.
OTHER_SPELLING_WEIGHT = 0.02  # This is the weight of a tag that was given for Bill, when the word is bill.
EDGE = -2  # An unknown word has the id -1.


def _trigrams(text: Text, words: Int[Tensor, " token"], size: int) -> Int[Tensor, " token"]:
    """Number each token's trigram, given word ids from EDGE up to `size`."""
    base = size - EDGE
    return (text.shifted(words, -1, EDGE) * base + words) * base + text.shifted(words, 1, EDGE)


def _tag_weights(answer: Sequence[str], of_any_spelling: Sequence[str], tagset: Sequence[str]) -> list[float]:
    weights = dict.fromkeys(of_any_spelling, OTHER_SPELLING_WEIGHT)
    weights |= {tag: max(LATER_TAG_WEIGHT**rank, OTHER_SPELLING_WEIGHT) for rank, tag in enumerate(answer)}
    return [weights.get(tag, 0.0) for tag in tagset]


@dataclass(frozen=True, eq=False)
class Constraints:
    """Weights for the tags of answered words and of tagged trigrams. A tag with no weight is ruled out."""

    answer_ids: dict[str, int]  # It holds each answered word's key, and its spellings that were answered.
    answer_weights: Float[Tensor, "answer+1 tag"]  # The last row is all 1, and is that of any other word.
    sentence_words: dict[str, int]  # These are the keys of the words in the sentences.
    tagged_words: frozenset[str]
    trigrams: Int[Tensor, " trigram"]  # These rise.
    trigram_counts: Float[Tensor, "trigram tag"]

    @classmethod
    def of(cls, answers: Answers, key: Key, tagset: tuple[str, ...], device: torch.device) -> Self:
        """Gather the constraints of answers whose words are in lookup forms."""
        by_key = answers.by_key(key)
        answered = by_key | answers.words
        rows = [_tag_weights(tags, by_key[key(word)], tagset) for word, tags in answered.items()]
        tagged = TaggedText.from_sentences(answers.sentences, tagset).to(device)
        text = tagged.text.map_words(key)
        trigrams, places = _trigrams(text, text.tokens, len(text.words)).unique(return_inverse=True)
        return cls(
            answer_ids=dict(zip(answered, count())),
            answer_weights=torch.tensor([*rows, [1.0] * len(tagset)], device=device),
            sentence_words=text.word_ids,
            tagged_words=frozenset(text.words[word] for word in text.tokens[tagged.tags != NO_TAG].unique().tolist()),
            trigrams=trigrams,
            trigram_counts=count_pairs(places, tagged.tags, (len(trigrams), len(tagset))).float(),
        )

    def is_labelled(self, text: Text) -> Bool[Tensor, " token"]:
        """Say of each token whether its word was answered, or tagged in a sentence."""
        keyed = text.keyed
        by_word = [word in self.answer_ids or word in self.tagged_words for word in keyed.words]
        return torch.tensor(by_word, dtype=torch.bool, device=text.device)[keyed.tokens]

    def word_weights(self, text: Text) -> Float[Tensor, "token tag"]:
        """Weigh each token's tags by its word's answer."""
        spellings = [word if word in self.answer_ids else text.key(word) for word in text.words]
        return self.answer_weights[look_up(spellings, self.answer_ids, text.device)[text.tokens]]

    def token_weights(self, text: Text) -> Float[Tensor, "token tag"]:
        """Weigh each token's tags by its word's answer, and by its trigram's tags if that answer allows any."""
        by_word = self.word_weights(text)
        if len(self.trigrams) == 0:
            return by_word
        words = look_up(text.keyed.words, self.sentence_words, text.device)[text.keyed.tokens]
        trigrams = _trigrams(text, words, len(self.sentence_words))
        places = torch.searchsorted(self.trigrams, trigrams).clamp_(max=len(self.trigrams) - 1)
        by_both = by_word * self.trigram_counts[places] * (self.trigrams[places] == trigrams)[:, None]
        return torch.where(by_both.any(1, keepdim=True), by_both, by_word)
