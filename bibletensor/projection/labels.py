"""From votes to a tag dictionary and a label for each token."""

from math import ceil
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.tagsets import TAGSETS, conversion, shape_tags
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.settings import ProjectionSettings
from bibletensor.runtime.devices import batch_elements

LEAST_WORD_TOKENS = 3  # A symbol must be seen this often before its votes can show that it is a word.
CLEAR_SHARE = 0.5  # It must also draw this share of the votes that the average word draws.


class Labels(NamedTuple):
    """A Bible as its votes label it."""

    labelled: TaggedText  # It has a gap where no vote is left.
    dictionary: TagDictionary
    agreement: Float[Tensor, " token"]  # This is the label's share of the token's votes, and 0 in a gap.


def _symbols_voted_words(
    shapes: Tensor, word_votes: Int[Tensor, "word tag"], counts: Tensor, tagset: tuple[str, ...]
) -> Bool[Tensor, " word"]:
    """Find the symbols that the voters take for words, as they do Sindhi's signs for "and" and "in".

    A true symbol has no counterpart in the other Bibles, or one that is a symbol too. So it draws few votes for the
    tags of words.
    """
    wordless = {name: tagset.index(conversion(tagset)[name]) for name in ("SYM", "PUNCT", "X")}
    votes_as_word = word_votes.sum(1) - word_votes[:, sorted(set(wordless.values()))].sum(1)
    is_spelled = shapes == NO_TAG
    usual_votes = torch.where(is_spelled, votes_as_word, 0).sum() / torch.where(is_spelled, counts, 0).sum()
    is_clear = (counts >= LEAST_WORD_TOKENS) & (votes_as_word > CLEAR_SHARE * usual_votes * counts)
    return (shapes == wordless["SYM"]) & is_clear


def _ruled_tags(text: Text, word_votes: Int[Tensor, "word tag"], tagset: tuple[str, ...]) -> Int[Tensor, " word"]:
    """Return the tag that each word has by its shape, or NO_TAG if it is left to its votes."""
    shapes = shape_tags(text.words, tagset, text.device)
    if tagset not in TAGSETS.values():
        return shapes
    return shapes.masked_fill(_symbols_voted_words(shapes, word_votes, text.word_counts(), tagset), NO_TAG)


def choose_labels(
    text: Text, votes: Int[Tensor, "token tag"], tagset: tuple[str, ...], settings: ProjectionSettings
) -> Labels:
    """Give each token its most voted tag among those that its word keeps. A tie goes to the first tag.

    A word keeps the tags whose votes, summed over its tokens, reach `dictionary_threshold` of its best tag's.
    """
    word_votes = votes.new_zeros(len(text.words), len(tagset), dtype=torch.int64)
    rows = batch_elements(text.device) // len(tagset)
    parts = list(zip(text.tokens.split(rows), votes.split(rows), strict=True))
    for words, part in parts:
        word_votes.index_add_(0, words, part.long())
    ruled = _ruled_tags(text, word_votes, tagset) if settings.shapes else torch.full_like(word_votes[:, 0], NO_TAG)
    is_ruled_tag = ruled[:, None] == torch.arange(len(tagset), device=text.device)
    word_votes = torch.where(ruled[:, None] == NO_TAG, word_votes, is_ruled_tag * text.word_counts()[:, None])
    dictionary = TagDictionary(text.words, tagset, word_votes.float()).pruned(settings.dictionary_threshold)

    is_kept = (dictionary.weights > 0).to(votes.dtype)
    best = [is_kept.index_select(0, words).mul_(part).max(1) for words, part in parts]
    best_votes, voted_tags = map(torch.cat, zip(*best, strict=True))
    ruled_tags = ruled.index_select(0, text.tokens)
    tags = torch.where(ruled_tags == NO_TAG, voted_tags, ruled_tags)
    agreement = (best_votes / votes.sum(1, dtype=votes.dtype)).nan_to_num_(0).masked_fill_(ruled_tags != NO_TAG, 1)
    dropped_verses = text.ranked(agreement)[ceil(settings.kept_verses * text.sentence_count) :]
    agreement[text.token_ids(dropped_verses)] = 0
    return Labels(TaggedText(text, torch.where(agreement > 0, tags, NO_TAG), tagset), dictionary, agreement)
