"""The glosses of senses, words and tokens, from the partners that a Bible's tokens have in its translation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.alignment.links import NO_LINK
from bibletensor.corpus.text import Text
from bibletensor.lexicon.headwords import headword_merits
from bibletensor.lexicon.partners import Partners
from bibletensor.lexicon.tables import HashedTotals, Totals, best_in_groups

LEAST_SHARE = 0.1  # A gloss is listed if it has this share of a sense's partners.
LEAST_USUAL_SHARE = 0.25  # It can stand in for a missing partner if this share of the sense's tokens have it.
REGULAR_SHARE = 0.5  # A lexeme's gloss is regular if it is the partner of this share of its tokens,
UNUSUAL_SHARE = 0.2  # and a partner is unusual below this share.
STRONG_ASSOCIATION = 0.75  # These are shares of the tokens of a partner's lexeme.
WEAK_ASSOCIATION = 0.25
LEAST_ASSOCIATION = 0.1  # Below this, a partner that a lexeme seldom has belongs to other words.
CHANCE_SHARE = 0.02  # A partner that fewer of a lexeme's tokens have is no gloss, even if there is no other.
RARE_COUNT = 2  # A form this rare has no usual gloss but its lexeme's.
FUNCTION_WORD_SHARE = 0.002  # A lexeme with this share of a Bible's tokens is taken for a function word.
COMMONER = 2.0  # A pronoun is at least this many times commoner than the name that it stands for.


class RankedGlosses(NamedTuple):
    """The glosses of some senses, in order of sense and then from the best down."""

    senses: Int[Tensor, " gloss"]
    words: Int[Tensor, " gloss"]  # These are words of the translation.
    ranks: Int[Tensor, " gloss"]
    shares: Float[Tensor, " gloss"]  # This share of the sense's tokens has a partner of that word's lexeme.

    def best(self, sense_count: int, least_share: float = 0) -> Int[Tensor, " sense"]:
        """Return each sense's first gloss, or NO_LINK if it has none with that share."""
        is_best = (self.ranks == 0) & (self.shares >= least_share)
        return self.words.new_full((sense_count,), NO_LINK).index_copy_(0, self.senses[is_best], self.words[is_best])


class TokenGlosses(NamedTuple):
    """Each token's gloss."""

    words: Int[Tensor, " token"]  # This is a word of the translation, or NO_LINK.
    is_linked: Bool[Tensor, " token"]  # The gloss is from the verse. Otherwise it is the word's usual one.


@dataclass(frozen=True, eq=False)
class Glossary:
    """Two lower-case Bibles with their headwords, and each token's partner in the second."""

    text: Text
    heads: Int[Tensor, " word"]
    other: Text
    other_heads: Int[Tensor, " other_word"]
    partners: Partners

    def rank(self, senses: Int[Tensor, " token"], most: int, inflected: bool = False) -> RankedGlosses:
        """Gloss any groups of tokens. A token with a negative sense is left out.

        The forms of one lexeme of the translation count together. It is written as the commonest of them if
        `inflected`, and otherwise as the one most like a headword. A partner counts by the root of its association,
        so that "he", which stands for many words, does not come before a name.
        """
        tokens = ((senses >= 0) & (self.partners.words != NO_LINK)).nonzero().squeeze(1)
        width = len(self.other.words)
        uses, use_counts = (senses[tokens] * width + self.partners.words[tokens]).unique(return_counts=True)
        use_words = uses % width
        merits = use_counts.float() if inflected else headword_merits(self.other, use_words, use_counts)
        use_keys = uses - use_words + self.other_heads[use_words]
        words = use_words[best_in_groups(use_keys.unique(return_inverse=True)[1], merits, 1).items]

        token_keys = senses[tokens] * width + self.other_heads[self.partners.words[tokens]]
        keys, scores = Totals.of(token_keys, self._associations[tokens].sqrt())
        link_counts = Totals.of(use_keys, use_counts.float()).sums
        gloss_senses = keys // width
        listed = (link_counts >= LEAST_SHARE * senses[tokens].bincount()[gloss_senses]).nonzero().squeeze(1)
        best, ranks = best_in_groups(gloss_senses[listed], scores[listed], most)
        kept = listed[best]
        shares = link_counts[kept] / senses[senses >= 0].bincount()[gloss_senses[kept]]
        return RankedGlosses(gloss_senses[kept], words[kept], ranks, shares)

    @cached_property
    def lexeme_glosses(self) -> Int[Tensor, " word"]:
        """The usual gloss of each word's lexeme, or NO_LINK."""
        ranked = self.rank(self._lexemes, most=1)
        return ranked.best(len(self.heads), LEAST_USUAL_SHARE)[self.heads]

    @cached_property
    def usual_glosses(self) -> Int[Tensor, " word"]:
        """Each word's usual gloss, or else its lexeme's, or NO_LINK."""
        own = self.rank(self.text.tokens, most=1, inflected=True).best(len(self.heads), LEAST_USUAL_SHARE)
        return torch.where(own == NO_LINK, self.lexeme_glosses, own)

    @cached_property
    def token_glosses(self) -> TokenGlosses:
        """Each token's partner, or its usual gloss if it has none or if the translation seems to lack the word.

        That is so where a partner is unusual for the lexeme and is either doubtful or another word's, and where a
        pronoun stands for a name or a noun. A token whose partner is borrowed from its neighbour may get no gloss.
        """
        partners, is_doubtful = self.partners
        is_rare = (self.text.word_counts() <= RARE_COUNT) & (self.lexeme_glosses != NO_LINK)
        usual = torch.where(is_rare, self.lexeme_glosses, self.usual_glosses)[self.text.tokens]
        is_regular = self._share_with(usual) >= REGULAR_SHARE
        is_content_word = self._lexeme_counts < FUNCTION_WORD_SHARE * len(self.text.tokens)
        links = self._lexeme_links.at(self._lexeme_keys(partners))
        belongs_elsewhere = self._associations < LEAST_ASSOCIATION
        is_suspect = is_doubtful | ((links == 1) & is_regular & is_content_word & belongs_elsewhere)
        is_stray = is_suspect & (self._share_with(partners) < UNUSUAL_SHARE) & (is_regular | is_content_word)

        counts = self._other_lexeme_counts
        least_counts = (COMMONER * counts[usual]).clamp(min=FUNCTION_WORD_SHARE * len(self.other.tokens))
        owns_gloss = is_regular & (self._association_with(usual) >= STRONG_ASSOCIATION)
        is_pronoun = owns_gloss & (counts[partners] >= least_counts) & (self._associations < WEAK_ASSOCIATION)

        is_borrowed = is_doubtful & (links < CHANCE_SHARE * self._lexeme_counts) & belongs_elsewhere
        gives_way = is_borrowed | ((is_stray | is_pronoun) & (usual != NO_LINK))
        is_linked = (partners != NO_LINK) & ~(gives_way & (usual != partners))
        return TokenGlosses(torch.where(is_linked, partners, usual), is_linked)

    def settled(self) -> "Glossary":
        """Return a glossary whose partners are these token glosses, so that its lists leave the stray ones out."""
        return replace(self, partners=self.partners._replace(words=self.token_glosses.words))

    @cached_property
    def _lexemes(self) -> Int[Tensor, " token"]:
        return self.heads[self.text.tokens]

    @cached_property
    def _lexeme_counts(self) -> Int[Tensor, " token"]:
        return self._lexemes.bincount()[self._lexemes]

    @cached_property
    def _other_lexeme_counts(self) -> Int[Tensor, " other_word"]:
        return self.other_heads[self.other.tokens].bincount(minlength=len(self.other_heads))[self.other_heads]

    @cached_property
    def _lexeme_links(self) -> HashedTotals:
        return HashedTotals(Totals.of(self._lexeme_keys(self.partners.words), (self.partners.words != NO_LINK).float()))

    @cached_property
    def _associations(self) -> Float[Tensor, " token"]:
        return self._association_with(self.partners.words)

    def _lexeme_keys(self, other_words: Int[Tensor, " token"]) -> Int[Tensor, " token"]:
        return self._lexemes * len(self.other_heads) + self.other_heads[other_words]

    def _share_with(self, other_words: Int[Tensor, " token"]) -> Float[Tensor, " token"]:
        """Return the smoothed share of each token's lexeme whose partners are of the other word's lexeme."""
        return (self._lexeme_links.at(self._lexeme_keys(other_words)) + 1) / (self._lexeme_counts + 2)

    def _association_with(self, other_words: Int[Tensor, " token"]) -> Float[Tensor, " token"]:
        """Return the share of the tokens of each other word's lexeme that are partners of the token's lexeme."""
        links = self._lexeme_links.at(self._lexeme_keys(other_words)) * (other_words != NO_LINK)
        return (links / (self._other_lexeme_counts[other_words] + 1)).clamp(max=1)
