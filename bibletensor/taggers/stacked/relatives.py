"""How near each source is to a language, how much it therefore counts, and what its treebank lends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from einops import einsum
from jaxtyping import Float
from torch import Tensor

from bibletensor.features.spelling import capitalised
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.taggers.stacked.affixes import affix_batches, fit_affixes
from bibletensor.taggers.stacked.hashing import BUCKETS, Form, HashedWords, Table
from bibletensor.taggers.stacked.profile import Profile
from bibletensor.taggers.stacked.shares import shares, sharpened

SHORTEST_COMPARED_WORD = 3  # Shorter words are alike by chance.
KINSHIP_GAIN = 40
LEAST_KINSHIP = 1e-3
MOST_BORROWED_WORDS = 60_000
BORROWED_SCALE = 100  # A word of a source with a kinship of 0.1 then weighs about 1.

WordVotes = Mapping[str, Float[Tensor, "word tag"]]  # These are each voter's votes for the lower-case words.


@dataclass(frozen=True, eq=False)
class SourceLexicon:
    """A treebank's words and affixes, in forms that a related language may share."""

    words: Table  # It has each romanised word's tag counts.
    affixes: Float[Tensor, "bucket tag"]

    @classmethod
    def of(cls, counts: TagDictionary) -> Self:
        """Summarise the tag counts of a treebank's words."""
        device = counts.weights.device
        hashed = HashedWords.of(counts.words, device)
        batches = affix_batches(hashed.affixes, capitalised(counts.words, device).bool())
        words = Table.summed(hashed.keys[:, Form.ROMANISED], counts.weights)
        return cls(words, fit_affixes(batches, shares(counts.weights)))


def measure_kinship(profile: Profile, votes: WordVotes, lexicons: Mapping[str, SourceLexicon]) -> dict[str, Tensor]:
    """Return the share of a Bible's words that each treebank has too, with the tags that they were voted.

    κ_s = Σ_w q(w) Σ_t P_votes(t | w) P_s(t | romanised w), where q(w) ∝ √count(w) for words of three letters or more.
    """
    importance = shares(profile.counts.tokens.sqrt().masked_fill(profile.lengths < SHORTEST_COMPARED_WORD, 0))
    voted = shares(torch.stack(list(votes.values())).sum(0)) * importance[:, None]
    keys = profile.hashed.keys[:, Form.ROMANISED]
    return {name: (shares(lexicon.words.rows(keys)) * voted).sum() for name, lexicon in lexicons.items()}


def pool_votes(votes: WordVotes, kinship: Mapping[str, Tensor]) -> Float[Tensor, "word tag"]:
    """Return the mean of the voters' votes, in which a voter weighs (1 + 40 κ) m². One with no treebank has κ = 0.

    m is the sum of all its votes. It is small for a voter that aligns poorly, has few verses, or has a small treebank.
    """
    by_voter = torch.stack(list(votes.values()))
    kinships = torch.stack([kinship.get(name, by_voter.new_zeros(())) for name in votes])
    weights = shares((1 + KINSHIP_GAIN * kinships) * sharpened(by_voter.sum((1, 2))))
    return einsum(weights, by_voter, "voter, voter word tag -> word tag")


class Borrowed(NamedTuple):
    """The treebanks' words and affixes as one. They bring the modern words that a Bible lacks."""

    words: Table
    affixes: Float[Tensor, "bucket tag"]
    nearest_kinship: Float[Tensor, ""]

    @classmethod
    def nothing(cls, tag_count: int, device: torch.device) -> Self:
        """Return what there is to borrow when there is no treebank."""
        affixes = torch.zeros(BUCKETS, tag_count, dtype=torch.float16, device=device)
        return cls(Table.empty(tag_count, device), affixes, torch.zeros((), device=device))


def borrow(lexicons: Sequence[SourceLexicon], kinship: Float[Tensor, " source"]) -> Borrowed:
    """Pool the treebanks, each with the weight (κ + 0.001)², so that a near relative outweighs all the others."""
    weights = (kinship + LEAST_KINSHIP).square()
    rows = [weight * shares(lexicon.words.values, 1) for weight, lexicon in zip(weights, lexicons, strict=True)]
    words = Table.summed(torch.cat([lexicon.words.keys for lexicon in lexicons]), torch.cat(rows))
    kept = words.values.sum(1).argsort(descending=True, stable=True)[:MOST_BORROWED_WORDS].sort().values
    affixes = torch.zeros_like(lexicons[0].affixes, dtype=torch.float32)
    for weight, lexicon in zip(shares(weights), lexicons, strict=True):
        affixes += weight * lexicon.affixes.float()
    return Borrowed(
        Table(words.keys[kept], (BORROWED_SCALE * words.values[kept]).half()), affixes.half(), kinship.max()
    )
