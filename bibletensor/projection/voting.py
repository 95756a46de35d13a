"""Votes across links, and the labels and dictionary that they give."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.alignment.tensor import SharedLinks
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.errors import require_choice, require_range
from bibletensor.projection.dictionary import TagDictionary, force_shapes


@dataclass(frozen=True)
class ProjectionSettings:
    links: str = "intersect"  # forward: each target token's best link; intersect: only those best both ways
    vote: str = "weighted"  # majority: a link counts once; weighted: by its posterior
    dictionary_threshold: float = 0.3  # a word loses tags with under this share of its best tag's votes
    shapes: bool = True  # label digits, symbols and punctuation by rule
    kept_verses: float = 1.0  # the share of the verses that keep their labels, the most agreed first

    def __post_init__(self) -> None:
        require_choice("projection.links", self.links, ("forward", "intersect"))
        require_choice("projection.vote", self.vote, ("majority", "weighted"))
        require_range("projection.dictionary_threshold", self.dictionary_threshold, 0, 1)
        require_range("projection.kept_verses", self.kept_verses, 0.001, 1)


class Projection(NamedTuple):
    labelled: TaggedText  # with a gap where no vote is left
    dictionary: TagDictionary
    agreement: Tensor  # [token] the label's share of the token's votes, 0 in a gap


def ballots(tags: Tensor, tag_count: int) -> Tensor:
    """[token, tag] one-hot rows, all 0 for NO_TAG."""
    return (tags[:, None] == torch.arange(tag_count, device=tags.device)).float()


def count_votes(links: Tensor, voter_ballots: Tensor, weighted: bool) -> Tensor:
    """[target token, tag] the sparse product of links [target token, voter] and ballots [voter, tag]."""
    if not weighted:
        ones = torch.ones_like(links.values())
        links = torch.sparse_csr_tensor(
            links.crow_indices(), links.col_indices(), ones, links.shape, check_invariants=False
        )
    return links @ voter_ballots


def add_votes(votes: Tensor, links: SharedLinks, voter_tags: Tensor, weighted: bool) -> None:
    """One voter's part of `count_votes`, added to int32 votes [target token, tag]. The voter has no gaps.

    This reads a byte of the voter's for each link, where the product reads a row of floats.
    """
    places = torch.add(voter_tags.index_select(0, links.partners), links.tokens, alpha=votes.shape[1])
    votes.view(-1).index_add_(0, places, (links.weights if weighted else links.weights.clamp(max=1)).int())


def project(text: Text, votes: Tensor, tagset: tuple[str, ...], settings: ProjectionSettings) -> Projection:
    """Each token takes its most voted tag among those that its word keeps. Ties go to the first tag."""
    by_word = votes.new_zeros(len(text.words), len(tagset), dtype=torch.float64)
    by_word.index_add_(0, text.tokens, votes.double())
    if settings.shapes:
        ruled = force_shapes(torch.zeros_like(by_word, dtype=torch.bool), text.words, tagset)
        has_rule = ruled.any(1, keepdim=True)
        by_word = torch.where(has_rule, ruled * text.word_counts()[:, None], by_word)
        votes = torch.where(has_rule[text.tokens], ruled[text.tokens], votes)
    dictionary = TagDictionary(text.words, tagset, by_word.float()).pruned(settings.dictionary_threshold)
    best, tags = (votes * (dictionary.weights > 0)[text.tokens]).max(1)
    agreement = (best / votes.sum(1)).nan_to_num(0)
    agreement[text.token_ids(text.ranked(agreement)[ceil(settings.kept_verses * text.sentence_count) :])] = 0
    return Projection(TaggedText(text, torch.where(agreement > 0, tags, NO_TAG), tagset), dictionary, agreement)
