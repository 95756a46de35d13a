"""Which verse of one Bible is which of another, from their lengths and words and not only their numbers."""

from math import log
from typing import NamedTuple, Self

import torch
from torch import Tensor

from bibletensor.alignment.aligner import align_texts
from bibletensor.alignment.links import NO_LINK
from bibletensor.alignment.settings import HmmSettings
from bibletensor.alignment.symmetrisation import partner_tokens
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.stems import stemmed
from bibletensor.corpus.text import Text, offsets_of

TRUE_SPREAD, FALSE_SPREAD = 0.2, 0.55  # of the log length ratio, in translations and in unrelated verses
MATCH_BONUS = 4.0  # in nats, like all evidence: leaving a verse unmatched needs a reason
MOST_WORD_EVIDENCE = 3.0
LEXICON_VERSES = 4000
DIMENSIONS = 256


class Profile(NamedTuple):
    """Verses, or runs of them. Both fields add up along a run."""

    letters: Tensor  # [..., verse]
    meaning: Tensor  # [..., verse, dimension] the sum of a random vector for each translated word

    def at(self, verses: Tensor) -> "Profile":
        return Profile(self.letters[verses], self.meaning[verses])

    def runs(self, first: Tensor, last: Tensor) -> "Profile":
        letters, meaning = offsets_of(self.letters), torch.nn.functional.pad(self.meaning.cumsum(0), (0, 0, 1, 0))
        return Profile(letters[last + 1] - letters[first], meaning[last + 1] - meaning[first])

    def direction(self) -> Tensor:
        return torch.nn.functional.normalize(self.meaning, dim=-1)


def _letters(text: Text) -> Tensor:
    sizes = torch.tensor([len(word) + 1 for word in text.words], device=text.device)
    return offsets_of(sizes[text.tokens])[text.offsets].diff()


def _meanings(own: Text, pivot: Text, own_verses: Tensor, pivot_verses: Tensor) -> tuple[Tensor, Tensor]:
    """Learn a word list from matched verses. A word and its translation get one vector, weighted by rarity."""
    own, pivot, step = stemmed(own, 20), stemmed(pivot, 20), 1 + len(own_verses) // LEXICON_VERSES
    source, target = pivot.select(pivot_verses[::step]), own.select(own_verses[::step])
    settings = HmmSettings(iterations=1, stem_count=0)
    usable = torch.maximum(source.lengths, target.lengths) <= 100
    links = align_texts(source, target, settings, usable).forward
    sure = links.posteriors > 0.5
    keys = target.tokens[sure] * len(pivot.words) + source.tokens[partner_tokens(links, target, source)[sure]]
    keys, counts = keys.unique(return_counts=True)
    keys, counts = keys[counts > 1], counts[counts > 1]
    ranked = keys.new_full((len(own.words),), NO_LINK)
    ranked.scatter_reduce_(0, keys // len(pivot.words), counts * len(pivot.words) + keys % len(pivot.words), "amax")
    translation = torch.where(ranked >= 0, ranked % len(pivot.words), len(pivot.words))

    vectors = torch.randn(len(pivot.words) + 1, DIMENSIONS, generator=torch.Generator().manual_seed(0)).to(own.device)
    rarity = torch.nn.functional.pad(
        (pivot.sentence_count / pivot.word_counts().clamp(min=1)).log().clamp(min=0), (0, 1)
    )
    vectors *= (rarity * (translation.bincount(minlength=len(vectors)) > 0))[:, None]
    bag = torch.nn.functional.embedding_bag
    return bag(translation[own.tokens], vectors, own.offsets[:-1], mode="sum"), bag(
        pivot.tokens, vectors, pivot.offsets[:-1], mode="sum"
    )


class Judge(NamedTuple):
    """The log odds that two passages translate each other."""

    own: Profile
    pivot: Profile
    ratio: float  # the usual log length ratio
    slope: float = 0  # nats per unit of cosine
    middle: float = 0

    @classmethod
    def by_length(cls, own: Bible, pivot: Bible, own_verses: Tensor, pivot_verses: Tensor) -> Self:
        mine, theirs = (
            Profile(size := _letters(bible.text), torch.zeros_like(size[:, None]).float()) for bible in (own, pivot)
        )
        return cls(mine, theirs, float((mine.letters[own_verses] / theirs.letters[pivot_verses]).median().log()))

    def with_words(self, own: Bible, pivot: Bible, own_verses: Tensor, pivot_verses: Tensor) -> Self:
        """Calibrated on matches that are mostly right, against the same verses moved on by one."""
        meanings = _meanings(own.lower_case, pivot.lower_case, own_verses, pivot_verses)
        mine, theirs = self.own._replace(meaning=meanings[0]), self.pivot._replace(meaning=meanings[1])
        near = mine.at(own_verses).direction()
        true, false = ((near * theirs.at(pivot_verses.roll(shift)).direction()).sum(1) for shift in (0, 1))
        slope = (true.mean() - false.mean()).clamp(min=0) / ((true.var() + false.var()) / 2 + 1e-6)
        return self._replace(own=mine, pivot=theirs, slope=float(slope), middle=float(true.mean() + false.mean()) / 2)

    def _evidence(self, log_ratio: Tensor, cosine: Tensor) -> Tensor:
        exponent = log_ratio.sub_(self.ratio).square_().mul_((FALSE_SPREAD**-2 - TRUE_SPREAD**-2) / 2).clamp_(min=-20)
        by_length = exponent.add_(log(0.9 * FALSE_SPREAD / TRUE_SPREAD)).exp_().add_(0.1).log_()
        return by_length.add_(cosine.sub_(self.middle).mul_(self.slope).clamp_(-MOST_WORD_EVIDENCE, MOST_WORD_EVIDENCE))

    def pairs(self, own: Profile, pivot: Profile) -> Tensor:
        return self._evidence((own.letters / pivot.letters).log(), (own.direction() * pivot.direction()).sum(-1))

    def grid(self, own: Profile, pivot: Profile) -> Tensor:
        """[book, own verse, pivot verse]."""
        log_ratio = own.letters.log()[..., None] - pivot.letters.log()[..., None, :]
        return self._evidence(log_ratio, own.direction() @ pivot.direction().mT)


def best_monotone_matching(gains: Tensor) -> Tensor:
    """[book, row] each row's column or -1, maximising the summed gains [book, row, column] without crossings."""
    books, _, columns = gains.shape
    best, choices = gains.new_zeros(books, columns + 1), []
    for row in gains.unbind(1):
        matched = torch.nn.functional.pad(best[:, :-1] + row, (1, 0), value=-torch.inf)
        took = matched > best
        best, origin = torch.maximum(matched, best).cummax(1)
        choices.append((origin.short(), took))
    column, found = torch.full((books, 1), columns, device=gains.device), []
    for origin, took in reversed(choices):
        column = origin.gather(1, column).long()
        is_match = took.gather(1, column)
        column = column - is_match.long()
        found.append(torch.where(is_match, column, NO_LINK))
    return torch.cat(found[::-1], 1)


def match_verses(own: Bible, pivot: Bible, judge: Judge, same_number_bonus: float) -> tuple[Tensor, Tensor]:
    """Matched verses, as indices into each Bible. Books of like size are matched together."""
    edges = torch.arange(1, 68, device=own.text.device) * 1_000_000
    starts = [torch.searchsorted(bible.references, edges) for bible in (own, pivot)]
    sizes = [own_starts.diff() for own_starts in starts]
    classes = (2 * torch.maximum(*sizes).clamp(min=1).log2()).long().masked_fill(torch.minimum(*sizes) == 0, -1)
    partner = torch.full_like(own.references, NO_LINK)
    for size_class in classes[classes >= 0].unique().tolist():
        books = classes == size_class
        places = [torch.arange(int(size[books].max()), device=edges.device) for size in sizes]
        real = [place < size[books, None] for place, size in zip(places, sizes, strict=True)]
        rows, columns = (
            (start[:-1][books, None] + place) * inside
            for start, place, inside in zip(starts, places, real, strict=True)
        )
        gains = judge.grid(judge.own.at(rows), judge.pivot.at(columns)).add_(MATCH_BONUS)
        gains.add_(own.references[rows][..., None] == pivot.references[columns][:, None], alpha=same_number_bonus)
        chosen = best_monotone_matching(gains.masked_fill_(~(real[0][..., None] & real[1][:, None]), -1))
        partner[rows[chosen >= 0]] = columns.gather(1, chosen.clamp(min=0))[chosen >= 0]
    matched = (partner >= 0).nonzero().squeeze(1)
    return matched, partner[matched]
