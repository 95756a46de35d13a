"""Aligning bitexts by either model: choose the verses, stem the words, index the cells, and train."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.links import Alignment, Links, no_links
from bibletensor.alignment.models import model_of
from bibletensor.alignment.results import PassWatcher, ignore_pass
from bibletensor.alignment.settings import AlignerSettings, stem_count
from bibletensor.alignment.sides import joined_lengths
from bibletensor.corpus.stems import conflate_together
from bibletensor.corpus.text import Text, offsets_of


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
    """Align bitexts that have one `longest` as a batch. Each has its own model, and they share the launches."""
    if not bitexts:
        return []
    (longest,) = {bitext.longest for bitext in bitexts}
    sources = _joined([bitext.source for bitext in bitexts])
    whole = Bitext(sources, _joined([bitext.target for bitext in bitexts]), longest)
    verses = whole.usable_verses()
    members = _split_members(bitexts, whole.select(verses), verses)
    has_verses = [member.source.sentence_count > 0 for member in members]
    if not any(has_verses):
        return [bitext.unaligned() for bitext in bitexts]

    batch = whole.spread(_train(list(compress(members, has_verses)), settings, watch), verses)
    curves = zip(batch.log_likelihood.unbind(-1), batch.tension.unbind(-1), strict=True)
    by_bitext = zip(
        batch.forward.split([len(bitext.target.tokens) for bitext in bitexts]),
        batch.reverse.split([len(bitext.source.tokens) for bitext in bitexts]),
        batch.verse_scores.split([bitext.source.sentence_count for bitext in bitexts], dim=1),
        strict=True,
    )
    return [
        Alignment(forward, reverse, *next(curves), scores) if is_aligned else bitext.unaligned()
        for bitext, is_aligned, (forward, reverse, scores) in zip(bitexts, has_verses, by_bitext, strict=True)
    ]


def _joined(texts: Sequence[Text]) -> Text:
    """Put texts one after another, with their own ids. The result has no words, and serves only to pick verses."""
    if len(texts) == 1:
        return texts[0]
    return Text([], torch.cat([text.tokens for text in texts]), offsets_of(joined_lengths(texts)))


def _split_members(bitexts: Sequence[Bitext], usable: Bitext, verses: Int[Tensor, "verse"]) -> list[Bitext]:
    """Return each bitext with only its usable verses, given those of them all."""
    if len(verses) == sum(bitext.source.sentence_count for bitext in bitexts):
        return list(bitexts)
    first_verses = offsets_of(verses.new_tensor([bitext.source.sentence_count for bitext in bitexts]))
    bounds = torch.searchsorted(verses, first_verses)
    starts = torch.stack([bounds, usable.source.offsets[bounds], usable.target.offsets[bounds]], 1).tolist()
    members = []
    for bitext, ((first, *first_tokens), (end, *token_ends)) in zip(bitexts, pairwise(starts), strict=True):
        source, target = (
            replace(own, tokens=joined.tokens[start:stop], offsets=joined.offsets[first : end + 1] - start)
            for own, joined, start, stop in zip(bitext[:2], usable[:2], first_tokens, token_ends, strict=True)
        )
        members.append(bitext._replace(source=source, target=target))
    return members


def _train(members: Sequence[Bitext], settings: AlignerSettings, watch: PassWatcher) -> Alignment:
    """Align bitexts all of whose verses are usable, and return the alignment of their batch."""
    sources = [member.source for member in members]
    targets = [member.target for member in members]
    if least_count := stem_count(settings):
        sources = conflate_together(sources, least_count, [member.source_beginnings for member in members])
        targets = conflate_together(targets, least_count, [member.target_beginnings for member in members])
    return model_of(settings).train(index_cells(sources, targets), settings, watch)
