"""The alignment tensor: the links between the tokens of every two Bibles, as torch sparse tensors.

It is a matrix of blocks, one for each ordered pair of languages. A block has a row for each token of the target and
a column for each token of the other language. Links are stored packed, and a block is unpacked when it is asked for.
"""

import warnings
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self, cast

import torch
from jaxtyping import Float, Int, UInt8
from torch import Tensor

from bibletensor.alignment.links import NO_LINK
from bibletensor.alignment.overlap import VerseOverlap
from bibletensor.alignment.pairs import FULL_WEIGHT, PackedLinks, PairAlignment
from bibletensor.corpus.bible import Bible, spans_of_pairs
from bibletensor.corpus.references import parse_reference
from bibletensor.corpus.text import offsets_of
from bibletensor.errors import UserError

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
# Torch 2.11 says this even of a tensor that is made with `check_invariants=False`.
warnings.filterwarnings("ignore", "Sparse invariant checks are implicitly disabled")

PairSource = Callable[[Bible, Bible], PairAlignment]  # It aligns two Bibles, or finds their links in a store.


class TokenLinks(NamedTuple):
    """Each target token's link into one other language."""

    partners: Int[Tensor, " token"]  # This is a token of the other language, or NO_LINK.
    weights: Float[Tensor, " token"]  # This is a whole number up to FULL_WEIGHT, and 0 without a link.

    @classmethod
    def of(cls, block: Tensor, tokens: Tensor | slice = slice(None)) -> Self:
        """Return the entries in these rows of a block."""
        weights = block.values()[tokens]
        partners = torch.where(weights > 0, block.col_indices()[tokens], NO_LINK)
        return cls(partners.long(), weights.float())


class VerseLink(NamedTuple):
    """A link from the token at `position` in a verse to a token of the same verse in another language."""

    position: int
    language: str
    other_position: int
    other_word: str
    weight: float


@dataclass(frozen=True, eq=False)
class AlignmentTensor:
    """The links among some Bibles. A pair is aligned, or read from the cache, when it is first needed."""

    bibles: Mapping[str, Bible]
    pairs: PairSource
    unaligned: frozenset[frozenset[str]] = frozenset()  # The alignment of these pairs failed.

    @cached_property
    def starts(self) -> dict[str, int]:
        """Each language's first column in `matrix`: its token `t` is column `starts[language] + t`."""
        sizes = [len(bible.text.tokens) for bible in self.bibles.values()]
        return dict(zip(self.bibles, accumulate(sizes, initial=0), strict=False))

    @property
    def token_count(self) -> int:
        """The number of tokens in all the Bibles."""
        return sum(len(bible.text.tokens) for bible in self.bibles.values())

    @cached_property
    def overlap(self) -> VerseOverlap:
        """What each pair of the Bibles has in common."""
        return VerseOverlap(self.bibles)

    def are_linked(self, first: str, second: str) -> bool:
        """Say whether two Bibles have a verse in common, and their alignment has not failed."""
        return self.overlap.verses(first, second) > 0 and frozenset((first, second)) not in self.unaligned

    def with_bibles(self, bibles: Mapping[str, Bible]) -> Self:
        """Return a tensor that also holds these Bibles, such as a copy of one that is cut into other tokens."""
        return replace(self, bibles=ChainMap(dict(bibles), cast(dict[str, Bible], self.bibles)))

    def block(self, target: str, other: str, mutual: bool = False) -> UInt8[Tensor, "target_token other_token"]:
        """Return each target token's best link into another language, as a sparse CSR matrix of weights.

        A weight is the link's posterior, out of FULL_WEIGHT. A `mutual` link is the best in both directions, and
        weighs the product of the two. Every row stores one entry, which is 0 for a token with no link. So the block
        is made with no sorting, and no size has to be read from the device.
        """
        (block,) = self.blocks(target, [other], mutual)
        return block

    def blocks(self, target: str, others: Sequence[str], mutual: bool = False) -> list[Tensor]:
        """Return the `block` of each of some languages, with the operations that one takes."""
        target_bible = self._bible(target)
        other_bibles = list(map(self._bible, others))
        pairs = [self.pairs(target_bible, other_bible) for other_bible in other_bibles]
        first = PackedLinks.join([pair.first for pair in pairs])
        target_spans, other_spans = spans_of_pairs([(target_bible, other_bible) for other_bible in other_bibles])
        device = target_bible.text.device
        row_count = len(target_bible.text.tokens)

        # The pairs have a link for each token of their shared verses, and those are numbered from 0 on either side.
        weights = first.weights
        numbers = torch.arange(len(weights), dtype=torch.int32, device=device)
        span_of_link = torch.repeat_interleave(target_spans.lengths.int(), output_size=len(weights))
        first_numbers = offsets_of(target_spans.lengths)[:-1]

        def for_each_link(by_span: Tensor) -> Tensor:
            return by_span.int().index_select(0, span_of_link)

        positions = first.places().clamp_(min=0)
        if mutual:
            second = PackedLinks.join([pair.second for pair in pairs])
            partner_numbers = for_each_link(offsets_of(other_spans.lengths)).add_(positions)
            returned = for_each_link(first_numbers).add_(second.places().index_select(0, partner_numbers))
            product = weights.float().mul_(second.weights.index_select(0, partner_numbers))
            product.masked_fill_(returned != numbers, 0)
            weights = torch.maximum(product.sign(), product.div(FULL_WEIGHT).round_()).byte()  # No link rounds to 0.

        shape = (len(others), row_count)
        first_rows = torch.arange(len(others), device=device).mul_(row_count)
        span_rows = (
            (target_spans.starts - first_numbers)
            .view(len(others), len(target_bible.references))
            .add_(first_rows[:, None])
        )
        rows = for_each_link(span_rows.flatten()).add_(numbers).long()
        partners = for_each_link(other_spans.starts).add_(positions)
        columns = partners.new_zeros(len(others) * row_count).scatter_(0, rows, partners).view(shape)
        values = weights.new_zeros(len(others) * row_count).scatter_(0, rows, weights).view(shape)
        row_starts = torch.arange(row_count + 1, dtype=torch.int32, device=device)
        return [
            torch.sparse_csr_tensor(
                row_starts, columns[place], values[place], (row_count, len(other.text.tokens)), check_invariants=False
            )
            for place, other in enumerate(other_bibles)
        ]

    def links(self, target: str, other: str, mutual: bool = False) -> TokenLinks:
        """Return the entries of a block as two plain vectors."""
        return TokenLinks.of(self.block(target, other, mutual))

    def matrix(self, target: str, others: Sequence[str], mutual: bool = False) -> Float[Tensor, "target_token token"]:
        """Return a target's blocks side by side, as one sparse CSR matrix with int32 indices and no stored zeros.

        It has a column for each token of every language. Only those of `others` hold links.
        """
        text = self._bible(target).text
        shape = (len(text.tokens), len(others))
        columns = torch.empty(shape, dtype=torch.int32, device=text.device)
        weights = torch.empty(shape, dtype=torch.uint8, device=text.device)
        for place, other in enumerate(sorted(others, key=lambda name: self.starts.get(name, 0))):
            block = self.block(target, other, mutual)
            columns[:, place] = block.col_indices() + self.starts[other]
            weights[:, place] = block.values()
        is_link = weights > 0
        return torch.sparse_csr_tensor(
            offsets_of(is_link.sum(1)).int(),
            columns.masked_select(is_link),
            weights.masked_select(is_link).float(),
            size=(len(text.tokens), self.token_count),
            check_invariants=False,
        )

    def tokens(self, language: str, verse: str) -> list[str]:
        """Return the tokens of a verse such as `MRK 1:1`. There are none if the Bible lacks it."""
        text = self._bible(language).text
        return [text.words[word] for word in text.tokens[self._span(language, verse)].tolist()]

    def verse_links(
        self, language: str, verse: str, others: Sequence[str] | None = None, mutual: bool = False
    ) -> list[VerseLink]:
        """Return the links from a verse's tokens into other languages, by default all of them."""
        span = self._span(language, verse)
        if others is None:
            others = [name for name in self.bibles if name != language]
        found = []
        for other in others:
            text = self._bible(other).text
            partners, weights = TokenLinks.of(self.block(language, other, mutual), span)
            other_positions = text.positions()[partners].tolist()
            other_words = [text.words[word] for word in text.tokens[partners].tolist()]
            found += [
                VerseLink(position, other, other_positions[position], other_words[position], weight / FULL_WEIGHT)
                for position, weight in enumerate(weights.tolist())
                if weight
            ]
        return sorted(found)

    def _bible(self, language: str) -> Bible:
        if language not in self.bibles:
            raise UserError(f"'{language}' is not in this tensor. Choose from: {', '.join(self.bibles)}.")
        return self.bibles[language]

    def _span(self, language: str, verse: str) -> slice:
        """Return the tokens of the verse, or of the bridge that covers it."""
        bible = self._bible(language)
        wanted = parse_reference(verse)
        found = ((bible.references <= wanted) & (wanted <= bible.ends)).nonzero().flatten().tolist()
        if not found:
            return slice(0, 0)
        start, end = bible.text.offsets[found[0] : found[0] + 2].tolist()
        return slice(start, end)
