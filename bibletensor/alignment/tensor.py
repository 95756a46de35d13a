"""The alignment tensor: verse by language by token, held as packed links and read a target language at a time."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.alignment.census import Census
from bibletensor.alignment.links import NO_LINK, Links
from bibletensor.alignment.pairs import FULL_WEIGHT, PairAlignment
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import parse_reference
from bibletensor.corpus.text import offsets_of
from bibletensor.errors import UserError

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


class SharedLinks(NamedTuple):
    """A target's links into one other language, for its tokens in the verses that both have."""

    tokens: Tensor  # [link] rising
    partners: Tensor  # [link] the other's token; without a link, any
    weights: Tensor  # [link] uint8 out of FULL_WEIGHT, or 0 for no link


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
        self.failed: set[frozenset[str]] = set()  # pairs that could not be aligned

    @cached_property
    def census(self) -> Census:
        return Census(self.bibles)

    def overlap(self, first: str, second: str) -> bool:
        """Whether the two have a verse in common, and can be aligned."""
        return self.census.verses(first, second) > 0 and frozenset((first, second)) not in self.failed

    def shared_links(self, target: str, other: str, mutual: bool = False) -> SharedLinks:
        """Each token's best link. A `mutual` one is the best in both directions, and weighs their product."""
        pair, (own, theirs) = self._pair(target, other), self.bibles[target].shared_spans(self.bibles[other])
        weights, count = pair.first.weights, len(pair.first.weights)
        spans = torch.repeat_interleave(own.lengths.int(), output_size=count)
        numbers, firsts = torch.arange(count, dtype=torch.int32, device=spans.device), offsets_of(own.lengths)[:-1]

        def by_link(values: Tensor) -> Tensor:
            return values.int().index_select(0, spans)

        places = pair.first.places().clamp_(min=0)
        if mutual:
            reached = by_link(offsets_of(theirs.lengths)).add_(places)
            agreed = by_link(firsts).add_(pair.second.places().index_select(0, reached)) == numbers
            product = weights.float().mul_(pair.second.weights.index_select(0, reached)).mul_(agreed)
            weights = torch.maximum(product.sign(), product.div(FULL_WEIGHT).round_()).byte()
        return SharedLinks(by_link(own.starts - firsts).add_(numbers), by_link(theirs.starts).add_(places), weights)

    def links(self, target: str, other: str, mutual: bool = False) -> tuple[Tensor, Tensor]:
        """[target token] its partner among `other`'s tokens or NO_LINK, and the link's weight.

        Weights are whole numbers up to FULL_WEIGHT, so float32 adds them exactly, in any order.
        """
        tokens, partners, weights = self.shared_links(target, other, mutual)
        found = Links(torch.where(weights > 0, partners, NO_LINK).long(), weights.float())
        return found.spread(tokens.long(), len(self.bibles[target].text.tokens))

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
