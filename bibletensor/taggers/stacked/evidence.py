"""What a Bible's votes and the sources' treebanks say about a language's words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple, Self

import torch
from torch import Tensor

from bibletensor.corpus.text import Text, offsets_of
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.taggers.linear import FeatureBatch
from bibletensor.taggers.spelling import capitalised
from bibletensor.taggers.stacked.affixes import affix_batches, fit_affixes, guess
from bibletensor.taggers.stacked.hashing import HashedWords, Table

MOST_BORROWED = 60_000  # words kept from the sources' treebanks
LEAST_COUNT = 3  # for a word's neighbours to be kept
KINSHIP_GAIN = 40  # a source votes with the weight 1 + gain * kinship
DISTANT_SHARE = 0.6
MOST_COMPARED, CONTEXT_WORDS, SHARPNESS = 1500, 200, 25


def shares(values: Tensor, smoothing: float = 1e-9) -> Tensor:
    """Rows that sum to 1, or to less where their total is not well above `smoothing`."""
    return values / (values.sum(-1, keepdim=True) + smoothing)


@dataclass(frozen=True, eq=False)
class Relative:
    """A source's treebank, as it may bear on a language like it."""

    words: Table  # tag counts, by romanised word
    affixes: Tensor  # [bucket, tag]

    @classmethod
    def of(cls, counts: TagDictionary) -> Self:
        hashed = HashedWords.of(counts.words, counts.weights.device)
        affixes = fit_affixes(
            affix_batches(hashed.affixes, capitalised(counts.words, counts.weights.device)), shares(counts.weights)
        )
        return cls(Table.summed(hashed.keys[:, 1], counts.weights), affixes)


class Voter(NamedTuple):
    votes: Tensor  # [lower-case word, tag] at most 1 for each token
    relative: Relative | None


def _alike(counts: Tensor, is_spelled: Tensor, *sides: Tensor) -> tuple[Tensor, Tensor]:
    """The commonest words, and for each the others that have most nearly the same words beside them."""
    ranked = counts.argsort(descending=True, stable=True)
    common = ranked[(is_spelled & (counts >= 5))[ranked]][:MOST_COMPARED]
    contexts = torch.nn.functional.pad(ranked[:CONTEXT_WORDS], (0, 1), value=len(counts))
    picker = (torch.arange(len(counts) + 1, device=counts.device)[:, None] == contexts).float()
    vectors = torch.cat([torch.nn.functional.normalize((side @ picker)[common].sqrt()) for side in sides], 1)
    cosines = (vectors @ vectors.T / 2).fill_diagonal_(-1)
    return common, (SHARPNESS * cosines + 0.25 * counts[common].log()).softmax(1)


@dataclass(frozen=True, eq=False)
class Profile:
    """What a Bible shows of its lower-case words without any tag."""

    hashed: HashedWords
    batches: list[FeatureBatch]
    counts: Tensor  # [word, 3] all tokens, those that follow a word, and those of them with a capital
    lengths: Tensor  # [word]
    following: Tensor  # [word + 1, word + 1] sparse bigram counts; the last word is the verse's edge
    preceding: Tensor
    common: Tensor  # [common word]
    likeness: Tensor  # [common word, common word] a row's weights sum to 1

    @classmethod
    def of(cls, text: Text) -> Self:
        lower = text.map_words(str.lower)
        size, hashed = len(lower.words), HashedWords.of(lower.words, text.device)
        is_word = torch.tensor([word[:1].isalpha() for word in text.words], device=text.device)
        inner = text.shifted(is_word[text.tokens], -1, False)
        capitals = inner & capitalised(text.words, text.device).bool()[text.tokens]
        counts = [own.bincount(minlength=size) for own in (lower.tokens, lower.tokens[inner], lower.tokens[capitals])]

        def neighbours(distance: int) -> Tensor:
            others = lower.shifted(lower.tokens, distance, size)
            edges = lower.tokens[lower.shifted(lower.tokens, -distance, size) == size]
            keys, totals = torch.cat([lower.tokens * (size + 1) + others, size * (size + 1) + edges]).unique(
                return_counts=True
            )
            rows = offsets_of((keys // (size + 1)).bincount(minlength=size + 1))
            return torch.sparse_csr_tensor(
                rows, keys % (size + 1), totals.float(), (size + 1, size + 1), check_invariants=False
            )

        lengths = torch.tensor(list(map(len, lower.words)), device=text.device)
        following, preceding = neighbours(1), neighbours(-1)
        is_spelled = torch.tensor([any(map(str.isalpha, word)) for word in lower.words], device=text.device)
        return cls(
            hashed,
            affix_batches(hashed.affixes, 2 * counts[2] > counts[1]),
            torch.stack(counts, 1).float(),
            lengths,
            following,
            preceding,
            *_alike(counts[0], is_spelled, following, preceding),
        )


def _kinships(profile: Profile, voters: Sequence[Voter]) -> Tensor:
    """[voter] the share of the Bible's longer words that its treebank has, with the tags that they were voted."""
    votes, keys = shares(torch.stack([voter.votes for voter in voters]).sum(0)), profile.hashed.keys[:, 1]
    votes *= shares(profile.counts[:, 0].sqrt() * (profile.lengths >= 3))[:, None]
    return torch.stack(
        [(shares(own.words.rows(keys)) * votes).sum() if own else votes.new_zeros(()) for _, own in voters]
    )


def most_distant(profile: Profile, voters: Sequence[Voter]) -> list[Voter]:
    order = _kinships(profile, voters).argsort(stable=True)[: ceil(DISTANT_SHARE * len(voters))]
    return [voters[place] for place in order.tolist()]


def _borrow(relatives: Sequence[Relative], kinship: Tensor) -> tuple[Table, Tensor]:
    """The treebanks' words and affixes as one, each weighing by its kinship."""
    weights = (kinship + 1e-3) ** 2
    rows = [weight * shares(own.words.values, 1) for weight, own in zip(weights, relatives, strict=True)]
    words = Table.summed(torch.cat([own.words.keys for own in relatives]), torch.cat(rows))
    kept = words.values.sum(1).argsort(descending=True, stable=True)[:MOST_BORROWED].sort().values
    affixes = torch.einsum("s,sbt->bt", shares(weights), torch.stack([own.affixes for own in relatives]).float())
    return Table(words.keys[kept], (100 * words.values[kept]).half()), affixes.half()


class WordEvidence(NamedTuple):
    opinions: Tensor  # [word, opinion, tag] shares, the first a blend of the rest
    traits: Tensor  # [word, trait] how far each opinion can be trusted, and the like
    neighbours: Tensor  # [word, side, tag + 1] what comes before it in the Bible, and after


@dataclass(frozen=True, eq=False)
class Evidence:
    keys: Tensor  # [Bible word, form]
    votes: Tensor  # [Bible word, tag] per token
    counts: Tensor  # [Bible word, 3] as in Profile
    affixes: Tensor  # [bucket, tag]
    neighbours: Table
    alike: Table  # the tags of the words that are used as this one is
    bigrams: Tensor  # [tag + 1, tag + 1] shares
    borrowed_words: Table
    borrowed_affixes: Tensor  # [bucket, tag]
    kinship: Tensor  # of the nearest source

    @classmethod
    def gather(cls, profile: Profile, voters: Sequence[Voter]) -> Self:
        stacked, keys, tokens = (
            torch.stack([voter.votes for voter in voters]),
            profile.hashed.keys,
            profile.counts[:, :1],
        )
        kinship = _kinships(profile, voters)
        votes = torch.einsum("v,vwt->wt", shares(1 + KINSHIP_GAIN * kinship), stacked)
        sharp = shares(votes.square())
        affixes = fit_affixes(profile.batches, sharp * (votes.sum(1, keepdim=True) / tokens.sqrt()).clamp(max=1))

        tags = torch.nn.functional.pad(
            shares(sharp * votes.sum(1, keepdim=True) + 0.1 * guess(profile.hashed.affixes, affixes)), (0, 1, 0, 1)
        )
        tags[-1, -1] = 1
        before, after = profile.preceding @ tags, profile.following @ tags
        common = tokens[:, 0] >= LEAST_COUNT
        neighbours = Table.summed(keys[common, 1], torch.cat([before, after], 1)[:-1][common])
        alike = Table.summed(
            keys[profile.common, 1], (profile.likeness @ tags[profile.common, :-1]) * tokens[profile.common]
        )
        bigrams = tags.T @ after + 0.1

        relatives = [voter.relative for voter in voters if voter.relative]
        kin = kinship[[place for place, voter in enumerate(voters) if voter.relative]]
        borrowed = _borrow(relatives, kin) if relatives else (Table(keys[:0, 1], votes[:0]), torch.zeros_like(affixes))
        return cls(
            keys,
            (votes / tokens).half(),
            profile.counts,
            affixes,
            neighbours,
            alike,
            bigrams / bigrams.sum(),
            *borrowed,
            kinship.max(),
        )

    @cached_property
    def _lexicons(self) -> list[Table]:
        values = torch.cat([self.votes * self.counts[:, :1], self.counts], 1)
        return [Table.summed(keys, values) for keys in self.keys.T]

    def about(self, hashed: HashedWords) -> WordEvidence:
        found = torch.stack([table.rows(keys) for table, keys in zip(self._lexicons, hashed.keys.T, strict=True)], 1)
        votes, (tokens, inner, capitals) = found[..., :-3], found[..., -3:].unbind(-1)
        borrowed, mass = self.borrowed_words.rows(hashed.keys[:, 1]), votes.sum(-1)
        guessed, borrowed_guess = guess(hashed.affixes, self.affixes), guess(hashed.affixes, self.borrowed_affixes)
        sharp = shares(votes.square()) * (mass / (mass + 1))[..., None]
        blend = torch.einsum("f,wft->wt", sharp.new_tensor([1, 0.3, 0.1]), sharp) + 0.05 * (guessed + borrowed_guess)
        blend = shares(blend + 0.5 * shares(borrowed, 3))
        opinions = torch.stack(
            [
                blend,
                *shares(votes).unbind(1),
                guessed,
                shares(borrowed),
                borrowed_guess,
                shares(self.alike.rows(hashed.keys[:, 1]), 3),
            ],
            1,
        )
        frequency = (tokens / self.counts[:, 0].sum() * 1e4).log1p() / 3
        traits = [
            *(mass / (mass + 1)).T,
            *(mass / (tokens + 0.1)).T,
            *frequency.T[1:],
            capitals[:, 1] / (inner[:, 1] + 0.5),
            (inner - capitals)[:, 1] / (inner[:, 1] + 0.5),
            (10 * borrowed.sum(1)).log1p() / 3,
        ]
        neighbours = self.neighbours.rows(hashed.keys[:, 1]).view(len(blend), 2, -1)
        return WordEvidence(opinions, torch.stack(traits, 1), shares(neighbours, 3))
