"""Aligning bitexts by either model: choose the verses, stem the words, index the cells, and train."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.links import Alignment, Links, no_links
from bibletensor.alignment.models import model_of
from bibletensor.alignment.results import PassWatcher, ignore_pass
from bibletensor.alignment.settings import AlignerSettings, stem_count
from bibletensor.corpus.stems import conflate_together
from bibletensor.corpus.text import Text


class Bitext(NamedTuple):
    """Sentence i of the source translates sentence i of the target."""

    source: Text
    target: Text
    longest: int | None = None  # A pair with more tokens than this on either side is not aligned.
    # Each side's `number_beginnings`, if the caller has them at hand, spare stemming all work on strings.
    source_beginnings: Int[Tensor, "cut word"] | None = None
    target_beginnings: Int[Tensor, "cut word"] | None = None

    def usable_verses(self) -> Int[Tensor, "verse"]:
        """List the sentence pairs that have words on both sides, and are not too long."""
        shorter, longer = torch.stack([self.source.lengths, self.target.lengths]).aminmax(dim=0)
        is_usable = shorter > 0
        if self.longest is not None:
            is_usable &= longer <= self.longest
        return is_usable.nonzero().squeeze(1)

    def select(self, verses: Int[Tensor, "verse"]) -> "Bitext":
        """Keep only these sentence pairs, which are given in rising order."""
        if len(verses) == self.source.sentence_count:
            return self
        return self._replace(source=self.source.select(verses), target=self.target.select(verses))

    def spread(self, alignment: Alignment, verses: Int[Tensor, "verse"]) -> Alignment:
        """Turn the alignment of `select(verses)` into that of the whole bitext, whose other verses get no links."""
        if len(verses) == self.source.sentence_count:
            return alignment

        def spread(links: Links, text: Text) -> Links:
            return links.spread(text.token_ids(verses), len(text.tokens))

        forward = spread(alignment.forward, self.target)
        reverse = spread(alignment.reverse, self.source)
        scores = self._no_scores().index_copy_(1, verses, alignment.verse_scores)
        return alignment._replace(forward=forward, reverse=reverse, verse_scores=scores)

    def unaligned(self) -> Alignment:
        """Return an alignment with no links and no passes."""
        device = self.source.device
        curves = torch.zeros(2, 0, device=device)
        forward = no_links(len(self.target.tokens), device)
        reverse = no_links(len(self.source.tokens), device)
        return Alignment(forward, reverse, log_likelihood=curves, tension=curves, verse_scores=self._no_scores())

    def _no_scores(self) -> Float[Tensor, "direction verse"]:
        return torch.full((2, self.source.sentence_count), torch.nan, device=self.source.device)


def align_texts(
    source: Text, target: Text, settings: AlignerSettings, longest: int | None = None, watch: PassWatcher = ignore_pass
) -> Alignment:
    """Train a model on one bitext, and return its links. Sentence pairs of over `longest` tokens get none."""
    (alignment,) = align_together([Bitext(source, target, longest)], settings, watch)
    return alignment


def align_together(
    bitexts: Sequence[Bitext], settings: AlignerSettings, watch: PassWatcher = ignore_pass
) -> list[Alignment]:
    """Align several bitexts as one batch. Each has its own model, and they share the device's operations."""
    usable = [bitext.usable_verses() for bitext in bitexts]
    members = [bitext.select(verses) for bitext, verses in zip(bitexts, usable, strict=True) if len(verses)]
    alignments = iter(_align_members(members, settings, watch))
    return [
        bitext.spread(next(alignments), verses) if len(verses) else bitext.unaligned()
        for bitext, verses in zip(bitexts, usable, strict=True)
    ]


def _align_members(members: Sequence[Bitext], settings: AlignerSettings, watch: PassWatcher) -> list[Alignment]:
    """Align bitexts all of whose verses are usable."""
    if not members:
        return []
    sources = [member.source for member in members]
    targets = [member.target for member in members]
    if least_count := stem_count(settings):
        sources = conflate_together(sources, least_count, [member.source_beginnings for member in members])
        targets = conflate_together(targets, least_count, [member.target_beginnings for member in members])
    batch = model_of(settings).train(index_cells(sources, targets), settings, watch)
    return list(
        map(
            Alignment,
            batch.forward.split([len(text.tokens) for text in targets]),
            batch.reverse.split([len(text.tokens) for text in sources]),
            batch.log_likelihood.unbind(-1),
            batch.tension.unbind(-1),
            batch.verse_scores.split([text.sentence_count for text in sources], dim=1),
        )
    )
