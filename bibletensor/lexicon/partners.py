"""Choosing the word of a verse's translation that carries a token's meaning.

An aligner's best link is often a function word of the phrase that translates the token: "him" in "they crucified
him". So every word of the translation is scored by a log-linear model, from the links of the token and of its
neighbours, and from how the two lexemes are linked all over the Bible. Choosing none has the score 0.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.alignment.links import NO_LINK
from bibletensor.alignment.pairs import FULL_WEIGHT
from bibletensor.alignment.tensor import TokenLinks
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.glosses import is_punctuation
from bibletensor.corpus.text import Text
from bibletensor.lexicon.cells import Cells, verse_cells
from bibletensor.lexicon.roots import root_concepts, token_concepts
from bibletensor.lexicon.spellings import Spellings
from bibletensor.lexicon.tables import Features, HashedTotals, Totals, logits, narrowed, sum_by
from bibletensor.lexicon.weights import PARTNER_WEIGHTS
from bibletensor.runtime.devices import batch_elements

LANDMARK_POSTERIOR = 0.3  # A neighbour's link shows where to look if it is this likely.
LEAST_SHARE = 0.003  # This keeps the logarithm of a share finite.
LEAST_ODDS = 0.3  # A partner is shown if it is at least this likely, against there being none.
SURE_ODDS = 100.0  # Up to half of all links are this likely. Another word hardly ever beats one, so none is tried.


@dataclass(frozen=True, eq=False)
class LinkedText:
    """One of two aligned Bibles."""

    bible: Bible
    heads: Int[Tensor, " word"]  # These are the headwords of the words of `bible.lower_case`.
    links: TokenLinks  # Each token has its own best link, whether or not that is mutual.

    @property
    def text(self) -> Text:
        """The Bible in lower case."""
        return self.bible.lower_case

    @cached_property
    def lexemes(self) -> Int[Tensor, " token"]:
        """Each token's headword."""
        return self.heads[self.text.tokens]

    @cached_property
    def posteriors(self) -> Float[Tensor, " token"]:
        """The probability of each token's link, or 0."""
        return self.links.weights / FULL_WEIGHT

    @cached_property
    def word_counts(self) -> Float[Tensor, " token"]:
        """How often each token's word is in the Bible."""
        return self.text.word_counts()[self.text.tokens].float()

    @cached_property
    def lexeme_counts(self) -> Float[Tensor, " token"]:
        """How often each token's lexeme is in the Bible."""
        return self.lexemes.bincount()[self.lexemes].float()

    def words_at(self, tokens: Int[Tensor, " other_token"]) -> Int[Tensor, " other_token"]:
        """Return the words of some tokens, with NO_LINK for NO_LINK."""
        return self.text.tokens[tokens].masked_fill_(tokens == NO_LINK, NO_LINK)

    def is_glossable(self) -> Bool[Tensor, " token"]:
        """Say which tokens are words or numbers."""
        is_glossable = torch.tensor([not is_punctuation(word) for word in self.text.words], device=self.text.device)
        return is_glossable[self.text.tokens]

    def mutual_shares(self, other: "LinkedText") -> Float[Tensor, " token"]:
        """Return the share of each token's lexeme that is linked both ways. It is low for most function words."""
        is_mutual = other.links.partners[self.links.partners] == torch.arange(
            len(self.lexemes), device=self.text.device
        )
        mutual_links = sum_by(self.lexemes, self.posteriors * is_mutual, len(self.heads))
        return (mutual_links[self.lexemes] + 0.5) / (self.lexeme_counts + 1)


class Partners(NamedTuple):
    """The word of its translation that each token most likely stands for."""

    words: Int[Tensor, " token"]  # A token with no likely partner has NO_LINK.
    is_doubtful: Bool[Tensor, " token"]  # Having no partner is likelier, or another token has a better claim to it.


class PartnerModel:
    """Describes and scores the cells of two aligned Bibles."""

    def __init__(self, own: LinkedText, other: LinkedText) -> None:
        self._own = own
        self._other = other
        self._lexeme_links = self._count_links(own.lexemes, other.lexemes)
        self._word_links = self._count_links(own.text.tokens, other.text.tokens)
        self._claims = sum_by(own.links.partners.clamp(min=0), own.posteriors, len(other.lexemes))
        self._own_shares = own.mutual_shares(other)
        self._other_shares = other.mutual_shares(own)
        self._concepts = token_concepts(other.bible)
        roots = root_concepts(own.bible, Spellings.of(own.text.words, own.text.device), other.bible)
        self._roots = HashedTotals(Totals.of(self._key(roots.forms, roots.concepts), roots.weights))

        # A token's landmarks are the partners of the nearest tokens before and after it that are surely linked.
        tokens = torch.arange(len(own.lexemes), device=own.text.device)
        is_sure = own.posteriors > LANDMARK_POSTERIOR
        before = torch.where(is_sure, tokens, 0).cummax(0).values.roll(1)
        after = torch.where(is_sure, tokens, len(tokens) - 1).flip(0).cummin(0).values.flip(0).roll(-1)
        self._landmarks = own.links.partners[torch.stack([before, after])]

    def cells(self, is_wanted: Bool[Tensor, " token"]) -> Iterator[Cells]:
        """Give the cells of some tokens, in batches of bounded size."""
        return verse_cells(self._own.bible, self._other.bible, is_wanted, self._other.is_glossable())

    def features(self, cells: Cells) -> Features:
        """Describe cells. Counts over the Bible leave out the cell's own links."""
        own, other = self._own, self._other
        tokens, partners = cells

        def of_token(values: Tensor) -> Tensor:
            return values.index_select(0, tokens)

        def of_partner(values: Tensor) -> Tensor:
            return values.index_select(0, partners)

        own_posteriors = of_token(own.posteriors)
        other_posteriors = of_partner(other.posteriors)
        link_distances = (partners - of_token(own.links.partners)).abs()
        forward = own_posteriors * (link_distances == 0)
        reverse = other_posteriors * (of_partner(other.links.partners) == tokens)

        def links_elsewhere(links: HashedTotals, own_ids: Tensor, other_ids: Tensor) -> Tensor:
            found = links.at(self._key(of_token(own_ids), of_partner(other_ids)))
            return (found - (forward + reverse) / 2).clamp_(min=0)

        lexeme_links = links_elsewhere(self._lexeme_links, own.lexemes, other.lexemes)
        word_links = links_elsewhere(self._word_links, own.text.tokens, other.text.tokens)
        lexeme_counts = of_token(own.lexeme_counts)
        other_lexeme_counts = of_partner(other.lexeme_counts)
        other_word_counts = of_partner(other.word_counts)
        after_previous = (partners - of_token(self._landmarks[0])).float()
        before_next = (of_token(self._landmarks[1]) - partners).float()
        jumps = [(distances - 1).abs_().log1p_() for distances in (after_previous, before_next)]
        return {
            "is_link": forward.sign(),
            "is_beside_link": (link_distances == 1) * own_posteriors.sign(),
            "links_elsewhere": other_posteriors - reverse,
            "linked_by_others": (of_partner(self._claims) - forward).clamp_(max=1),
            "short_jump": torch.minimum(*jumps),
            "long_jump": torch.maximum(*jumps),
            "is_between": ((after_previous > 0) & (before_next > 0)).float(),
            "share_of_lexeme": (lexeme_links / lexeme_counts + LEAST_SHARE).log_(),
            "share_of_other_lexeme": (lexeme_links / other_lexeme_counts + LEAST_SHARE).log_(),
            "share_of_other_word": (word_links / other_word_counts).sqrt_(),
            "root": self._roots.at(self._key(of_token(own.text.tokens), of_partner(self._concepts))).sqrt_(),
            "rarity": (len(other.lexemes) / other_word_counts).log_(),
            "frequency_gap": (other_word_counts / of_token(own.word_counts)).log_().abs_(),
            "commoner_lexeme": (other_lexeme_counts / lexeme_counts).log_().clamp_(min=0),
            "other_mutual_share": of_partner(self._other_shares),
            "mutual_share": of_token(self._own_shares),
            "posterior": own_posteriors,
        }

    def best_partners(self, weights: Mapping[str, float] = PARTNER_WEIGHTS) -> Partners:
        """Give each token the word of its translation that scores best, unless that is unlikely."""
        best = torch.full_like(self._own.lexemes, NO_LINK)
        best_odds = torch.full_like(self._own.posteriors, LEAST_ODDS)

        def odds_of(cells: Cells) -> Float[Tensor, " cell"]:
            return logits(self.features(cells), weights).exp_()

        is_glossable = self._own.is_glossable()
        links = self._own.links.partners
        is_linked = is_glossable & (links != NO_LINK) & self._other.is_glossable()[links]
        for tokens in is_linked.nonzero().squeeze(1).split(batch_elements(links.device)):
            odds = odds_of(Cells(tokens, links[tokens]))
            is_sure = odds >= SURE_ODDS
            best[tokens] = torch.where(is_sure, links[tokens], NO_LINK)
            best_odds[tokens] = torch.where(is_sure, odds, LEAST_ODDS)
        for cells in self.cells(is_glossable & (best == NO_LINK)):
            odds = odds_of(cells)
            best_odds.scatter_reduce_(0, cells.tokens, odds, "amax")
            is_best = odds == best_odds.index_select(0, cells.tokens)
            best.scatter_reduce_(0, cells.tokens, cells.partners.masked_fill(~is_best, NO_LINK), "amax")
        winning_odds = torch.ones_like(self._other.posteriors).scatter_reduce_(0, best.clamp(min=0), best_odds, "amax")
        return Partners(self._other.words_at(best), best_odds < winning_odds[best])

    def _key(self, own_ids: Int[Tensor, " item"], other_ids: Int[Tensor, " item"]) -> Int[Tensor, " item"]:
        return other_ids.add(own_ids, alpha=len(self._other.heads))

    def _count_links(self, own_ids: Int[Tensor, " token"], other_ids: Int[Tensor, " other_token"]) -> HashedTotals:
        """Sum the posteriors of the links between each two ids, as the mean of both directions."""
        own, other = self._own, self._other
        forward = self._key(own_ids, other_ids[own.links.partners])
        reverse = self._key(own_ids[other.links.partners], other_ids)
        posteriors = torch.cat([own.posteriors, other.posteriors])
        keys = narrowed(torch.cat([forward, reverse]), (len(own.heads) * len(other.heads)).bit_length())
        distinct, sums = Totals.of(keys, posteriors / 2)
        return HashedTotals(Totals(distinct.long(), sums))
