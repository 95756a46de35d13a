"""The alignment tensor: verse by language by token, one sparse matrix per target language."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Self

import torch
from torch import Tensor

from bibletensor.alignment.aligner import align_texts
from bibletensor.alignment.links import NO_LINK, Links
from bibletensor.alignment.settings import AlignerSettings
from bibletensor.alignment.symmetrisation import partner_tokens
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import parse_reference
from bibletensor.corpus.text import offsets_of
from bibletensor.errors import UserError

FULL_WEIGHT = 255
ESCAPE = 255

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


@dataclass(frozen=True)
class PackedLinks:
    """Two bytes a token. Fresh and cached runs both read these, so they agree."""

    positions: Tensor  # [token] uint8 position + 1, 0 for no link, or ESCAPE
    far_positions: Tensor  # [escaped token] int16
    weights: Tensor  # [token] uint8 posterior, out of FULL_WEIGHT

    @classmethod
    def pack(cls, links: Links) -> Self:
        shifted = links.positions + 1
        weights = (links.posteriors * FULL_WEIGHT).ceil().clamp(max=FULL_WEIGHT)
        return cls(shifted.clamp(max=ESCAPE).byte(), shifted[shifted >= ESCAPE].short(), weights.byte())

    def unpack(self) -> Links:
        shifted = self.positions.short().masked_scatter_(self.positions == ESCAPE, self.far_positions)
        return Links(shifted.long() - 1, self.weights / FULL_WEIGHT)


@dataclass(frozen=True)
class PairAlignment:
    """Two Bibles' links, for the tokens of the verses that both have."""

    first: PackedLinks  # of the first Bible's tokens
    second: PackedLinks
    log_likelihood: Tensor  # [direction, pass]
    tension: Tensor  # [direction, pass]

    def swapped(self) -> "PairAlignment":
        return PairAlignment(self.second, self.first, self.log_likelihood.flip(0), self.tension.flip(0))


def align_bibles(first: Bible, second: Bible, settings: AlignerSettings) -> PairAlignment:
    """Align the lower-cased verses that both have."""
    source, target = (passages.text for passages in first.shared_passages(second))
    usable = torch.maximum(source.lengths, target.lengths) <= settings.longest_verse
    forward, reverse, log_likelihood, tension = align_texts(source, target, settings, usable)
    return PairAlignment(PackedLinks.pack(reverse), PackedLinks.pack(forward), log_likelihood, tension)


class VerseLink(NamedTuple):
    position: int  # in the verse that was looked up
    language: str
    other_position: int
    other_word: str
    weight: float


class AlignmentTensor:
    """Token `t` of language `l` is column `starts[l] + t`. Pairs come from `pair` when first needed."""

    def __init__(self, bibles: Mapping[str, Bible], pair: Callable[[str, str], PairAlignment]) -> None:
        self.bibles, self._pair = bibles, pair
        *starts, self.token_count = accumulate((len(bible.text.tokens) for bible in bibles.values()), initial=0)
        self.starts = dict(zip(bibles, starts, strict=True))

    def overlap(self, first: str, second: str) -> bool:
        """Whether the two have a verse in common."""
        return bool(torch.isin(self.bibles[first].references, self.bibles[second].references).any())

    def links(self, target: str, other: str, mutual: bool = False) -> tuple[Tensor, Tensor]:
        """[target token] its best partner among `other`'s tokens or NO_LINK, and the link's weight.

        A `mutual` link is the best in both directions, and weighs the product of both posteriors. Weights
        are whole numbers up to FULL_WEIGHT, so float32 adds them exactly, in any order.
        """
        own, theirs, pair = self.bibles[target], self.bibles[other], self._pair(target, other)
        (own_text, own_tokens), (their_text, their_tokens) = own.shared_passages(theirs)
        outward = pair.first.unpack()
        partners, weights = partner_tokens(outward, own_text, their_text), outward.posteriors
        linked, reached = partners != NO_LINK, partners.clamp(min=0)
        if mutual:
            inward = pair.second.unpack()
            returned = partner_tokens(inward, their_text, own_text).index_select(0, reached)
            linked &= returned == torch.arange(len(partners), device=partners.device)
            weights = weights * inward.posteriors.index_select(0, reached)
        partners = torch.where(linked, their_tokens.index_select(0, reached), NO_LINK)
        weights = (weights * FULL_WEIGHT).round_().clamp_(min=1) * linked
        spread = Links(partners, weights).spread(own_tokens, len(own.text.tokens))
        return spread.positions, spread.posteriors

    def matrix(self, target: str, others: Sequence[str], mutual: bool = False) -> Tensor:
        """[target token, token of any language] sparse CSR link weights, with int32 indices."""
        text = self.bibles[target].text
        shape = len(others), len(text.tokens)
        columns = torch.empty(shape, dtype=torch.int32, device=text.device)
        weights = torch.empty(shape, dtype=torch.uint8, device=text.device)
        for row, other in enumerate(sorted(others, key=self.starts.__getitem__)):
            partners, weights[row] = self.links(target, other, mutual)
            columns[row] = partners + self.starts[other]
        columns, weights = columns.T.contiguous(), weights.T.contiguous()
        linked = weights > 0
        return torch.sparse_csr_tensor(
            offsets_of(linked.sum(1)).int(),
            columns.masked_select(linked),
            weights.masked_select(linked).float(),
            size=(len(text.tokens), self.token_count),
            check_invariants=False,
        )

    def _span(self, language: str, verse: str) -> slice:
        if language not in self.bibles:
            raise UserError(f"'{language}' is not in this tensor. Choose from: {', '.join(self.bibles)}.")
        bible = self.bibles[language]
        wanted = parse_reference(verse)
        found = ((bible.references <= wanted) & (wanted <= bible.ends)).nonzero().flatten().tolist()
        return slice(*bible.text.offsets[found[0] : found[0] + 2].tolist()) if found else slice(0, 0)

    def tokens(self, language: str, verse: str) -> list[str]:
        """The tokens of a verse such as `MRK 1:1`; none if the Bible lacks it."""
        span, text = self._span(language, verse), self.bibles[language].text
        return [text.words[word] for word in text.tokens[span].tolist()]

    def verse_links(
        self, language: str, verse: str, others: Sequence[str] | None = None, mutual: bool = False
    ) -> list[VerseLink]:
        """The links from a verse's tokens into other languages, by default all."""
        found, span = [], self._span(language, verse)
        for other in [name for name in self.bibles if name != language] if others is None else others:
            text, (partners, weights) = self.bibles[other].text, self.links(language, other, mutual)
            partners, weights = partners[span], weights[span]
            rows = zip(*(v.tolist() for v in (text.positions()[partners], text.tokens[partners], weights)), strict=True)
            found += [
                VerseLink(position, other, other_position, text.words[word], weight / FULL_WEIGHT)
                for position, (other_position, word, weight) in enumerate(rows)
                if weight
            ]
        return sorted(found)
