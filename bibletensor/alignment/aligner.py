"""Aligning bitexts by either model: choose the verses, stem the words, index the cells, and train."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.alignment.cells import Cells, index_cells
from bibletensor.alignment.hmm import train_hmm
from bibletensor.alignment.ibm2 import train_ibm2
from bibletensor.alignment.links import Alignment, Links, no_links
from bibletensor.alignment.results import Training
from bibletensor.alignment.settings import AlignerSettings, HmmSettings, Ibm2Settings, stem_count
from bibletensor.corpus.stems import find_stems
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
        is_usable = torch.minimum(self.source.lengths, self.target.lengths) > 0
        if self.longest is not None:
            is_usable &= torch.maximum(self.source.lengths, self.target.lengths) <= self.longest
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
        return alignment._replace(forward=forward, reverse=reverse)

    def unaligned(self) -> Alignment:
        """Return an alignment with no links and no passes."""
        device = self.source.device
        curves = torch.zeros(2, 0, device=device)
        forward = no_links(len(self.target.tokens), device)
        reverse = no_links(len(self.source.tokens), device)
        return Alignment(forward, reverse, log_likelihood=curves, tension=curves)


def train_model(cells: Cells, settings: AlignerSettings) -> Training:
    """Train the model that the settings are for."""
    if isinstance(settings, HmmSettings):
        return train_hmm(cells, settings)
    if isinstance(settings, Ibm2Settings):
        return train_ibm2(cells, settings)
    raise TypeError("Give HmmSettings or Ibm2Settings.")


def align_texts(source: Text, target: Text, settings: AlignerSettings, longest: int | None = None) -> Alignment:
    """Train a model on one bitext, and return its links. Sentence pairs of over `longest` tokens get none."""
    (alignment,) = align_together([Bitext(source, target, longest)], settings)
    return alignment


def align_together(bitexts: Sequence[Bitext], settings: AlignerSettings) -> list[Alignment]:
    """Align several bitexts as one batch. Each has its own model, and they share the device's operations."""
    usable = [bitext.usable_verses() for bitext in bitexts]
    members = [
        _stemmed(bitext.select(verses), stem_count(settings))
        for bitext, verses in zip(bitexts, usable, strict=True)
        if len(verses)
    ]
    alignments = iter(_align_members(members, settings))
    return [
        bitext.spread(next(alignments), verses) if len(verses) else bitext.unaligned()
        for bitext, verses in zip(bitexts, usable, strict=True)
    ]


def _stemmed(bitext: Bitext, least_count: int) -> Bitext:
    if least_count == 0:
        return bitext
    source = find_stems(bitext.source, least_count, bitext.source_beginnings).conflated()
    target = find_stems(bitext.target, least_count, bitext.target_beginnings).conflated()
    return Bitext(source, target)


def _align_members(members: Sequence[Bitext], settings: AlignerSettings) -> list[Alignment]:
    """Align bitexts all of whose verses are usable."""
    if not members:
        return []
    sources = [member.source for member in members]
    targets = [member.target for member in members]
    batch = train_model(index_cells(sources, targets), settings).alignment
    forward = batch.forward.split([len(text.tokens) for text in targets])
    reverse = batch.reverse.split([len(text.tokens) for text in sources])
    return list(map(Alignment, forward, reverse, batch.log_likelihood.unbind(-1), batch.tension.unbind(-1)))
