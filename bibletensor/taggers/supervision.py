"""What the published taggers learn from: text with labels and gaps, and a tag dictionary."""

from dataclasses import dataclass
from itertools import compress
from typing import Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.text import NO_TAG, TaggedText, Text, count_pairs
from bibletensor.projection.dictionary import TagDictionary

# A word is rare up to this count or this share of the projected tokens. So fifty rare words are half a percent of them.
RARE_COUNT = 2
RARE_SHARE = 1e-4
# Labelled running text is a fair sample of the language once it has this many tokens and sentences.
FAIR_SAMPLE_TOKENS = 100
FAIR_SAMPLE_SENTENCES = 5
CONVINCING_SENTENCES = 3  # In less text than that, a word must be in this many sentences to overrule the projection.
CONTEXT_LABELS = 100  # Fewer labels than this say nothing of contexts that is worth the noise that they bring.


def _running_text(gold: TaggedText) -> Text:
    """Pick the sentences that are wholly tagged, with more than one tag. The others are lists, or partial fixes."""
    text = gold.text
    counts = count_pairs(text.sentence_ids(), gold.tags, (text.sentence_count, len(gold.tagset)))
    is_running = (counts.sum(1) == text.lengths) & (counts.count_nonzero(1) > 1)
    return text.select(is_running.nonzero().squeeze(1))


def _well_attested(gold: TaggedText) -> Bool[Tensor, "word"]:
    """Mark the words whose usual tags can be read off the labels, because they were met in enough running text."""
    text = _running_text(gold)
    word_count = len(text.words)
    is_fair_sample = len(text.tokens) >= FAIR_SAMPLE_TOKENS and text.sentence_count >= FAIR_SAMPLE_SENTENCES
    words_of_sentences = (text.sentence_ids() * word_count + text.tokens).unique() % word_count
    return words_of_sentences.bincount(minlength=word_count) >= (1 if is_fair_sample else CONVINCING_SENTENCES)


@dataclass(frozen=True)
class Supervision:
    """A tagger's training data.

    Attributes:
        labelled: The text and its labels, which may have gaps.
        dictionary: The tags that each word may take. It lists the text's words first.
        confidence: How sure each label is, from 0 to 1.
        raw: More text, with no labels.
        is_gold: Whether the labels come from a treebank. Otherwise they were projected.
        word_labels: Counts of the labels that a user gave apart from `labelled`. The dictionary has them too.
        settled_words: The words whose tags in the dictionary are the user's alone. No tagger should add to those.
    """

    labelled: TaggedText
    dictionary: TagDictionary
    confidence: Float[Tensor, "token"]
    raw: Text | None = None
    is_gold: bool = False
    word_labels: TagDictionary | None = None
    settled_words: frozenset[str] = frozenset()

    @classmethod
    def from_gold(cls, labelled: TaggedText, raw: Text | None = None) -> Self:
        """Learn from a treebank alone."""
        return cls(labelled, TagDictionary.from_tagged(labelled), (labelled.tags != NO_TAG).float(), raw, is_gold=True)

    def corrected(self, gold: TaggedText) -> "Supervision":
        """Add a user's labels, and let them overrule the projection where that is safe.

        A label shows that a word can take a tag, but not that it takes no other: "that" is a pronoun, yet more often a
        conjunction. So a label counts as one more token of its word. Only a word that is rare, or well attested in
        labelled running text, loses the projected tags that the user never gave it.

        Sentences join the text if there are enough labels to learn contexts from. Lone words never do.
        """
        both = Text.join([self.labelled.text, gold.text])
        tokens, gold_tokens = both.tokens.split([len(self.labelled.tags), len(gold.tags)])
        gold_in_both = TaggedText(Text(both.words, gold_tokens, gold.text.offsets), gold.tags, gold.tagset)
        gold_counts = gold_in_both.word_tag_counts().float()
        frequencies = tokens.bincount(minlength=len(both.words))
        is_rare = frequencies <= max(RARE_COUNT, RARE_SHARE * len(tokens))
        is_overruled = gold_counts.any(1) & (is_rare | _well_attested(gold_in_both))

        votes = self.dictionary.rows(both.words)
        votes_per_token = votes.sum(1, keepdim=True) / frequencies.clamp(min=1)[:, None]
        pooled = votes + gold_counts * torch.where(votes_per_token > 0, votes_per_token, 1)
        dictionary = TagDictionary(both.words, gold.tagset, torch.where(is_overruled[:, None], gold_counts, pooled))

        tags = self.labelled.tags
        is_confirmed = (tags != NO_TAG) & (gold_counts[tokens, tags] > 0)
        tags = torch.where(is_overruled[tokens] & ~is_confirmed, gold_counts.argmax(1)[tokens], tags)

        has_context = (gold.text.lengths > 1) & ((gold.tags != NO_TAG).sum() >= CONTEXT_LABELS)
        sentences = gold.select(has_context.nonzero().squeeze(1))
        lone_words = gold.select((~has_context).nonzero().squeeze(1))
        text = Text.join([self.labelled.text, sentences.text.compact()])
        return Supervision(
            labelled=TaggedText(text, torch.cat([tags, sentences.tags]), gold.tagset),
            dictionary=dictionary,
            confidence=torch.cat([self.confidence, (sentences.tags != NO_TAG).float()]),
            raw=self.raw,
            word_labels=TagDictionary.from_tagged(lone_words).listed(),
            settled_words=frozenset(compress(both.words, is_overruled.tolist())),
        )

    def label_counts(self) -> TagDictionary:
        """Count how often each word has each tag, in the text and apart from it."""
        counts = TagDictionary.from_tagged(self.labelled)
        return counts if self.word_labels is None else TagDictionary.join([counts, self.word_labels])

    def ranked_sentences(self) -> Int[Tensor, "sentence"]:
        """List the sentences by falling mean confidence."""
        return self.labelled.text.ranked(self.confidence)
