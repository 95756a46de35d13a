"""A few verses with the links and votes behind their tags, kept in the run folder for the report."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from bibletensor.alignment.pairs import FULL_WEIGHT
from bibletensor.alignment.tensor import AlignmentTensor, SharedLinks
from bibletensor.corpus.references import format_reference
from bibletensor.taggers.model import Model

VERSES, VOTERS = 3, 8
SHORTEST, LONGEST = 6, 14  # tokens, so that a verse fits the page


def _choose(lengths: Tensor, covered: Tensor) -> list[int]:
    """Evenly spaced, and not by how well they come out."""
    fitting = covered & (lengths >= SHORTEST) & (lengths <= LONGEST)
    verses = (fitting if fitting.any() else covered).nonzero().squeeze(1).tolist()
    return sorted({verses[len(verses) * step // (VERSES + 1)] for step in range(1, VERSES + 1) if verses})


class Samples:
    """Notes the chosen verses' links as each voter's go by."""

    def __init__(self, tensor: AlignmentTensor, name: str, tags: Mapping[str, Tensor]) -> None:
        self.tensor, self.bible, self.tags = tensor, tensor.bibles[name], tags
        self.verses = _choose(self.bible.text.lengths, tensor.census.covered(name, list(tags)))
        self.tokens = self.bible.text.token_ids(self.bible.references.new_tensor(self.verses)).int()
        self.links: dict[str, Tensor] = {}  # [(partner, weight), token]

    def note(self, voter: str, links: SharedLinks) -> None:
        if len(links.tokens):
            places = torch.searchsorted(links.tokens, self.tokens).clamp_(max=len(links.tokens) - 1)
            weights = links.weights[places] * (links.tokens[places] == self.tokens)
            self.links[voter] = torch.stack([links.partners[places], weights.int()])

    def _voter(self, name: str, links: Tensor, tagset: Sequence[str]) -> dict[str, Any]:
        text = self.tensor.bibles[name].text
        linked = [(own, other, weight) for own, (other, weight) in enumerate(links.T.tolist()) if weight]
        verses = torch.searchsorted(text.offsets, text.offsets.new_tensor([link[1] for link in linked]), right=True)
        first, end = text.offsets[torch.stack([verses.min() - 1, verses.max()])].tolist()
        return {
            "language": name,
            "words": [text.words[word] for word in text.tokens[first:end].tolist()],
            "tags": [tagset[tag] for tag in self.tags[name][first:end].tolist()],
            "links": [[own, other - first, round(weight / FULL_WEIGHT, 2)] for own, other, weight in linked],
        }

    def describe(self, model: Model, votes: Tensor, tagset: Sequence[str]) -> list[dict[str, Any]]:
        text, names, samples = self.bible.text, list(self.links), []
        noted = torch.stack(list(self.links.values())).cpu().split(text.lengths[self.verses].tolist(), 2)
        for verse, links in zip(self.verses, noted, strict=True):
            first, end = text.offsets[verse : verse + 2].tolist()
            words, weights = [text.words[word] for word in text.tokens[first:end].tolist()], links[:, 1].sum(1)
            voters = weights.argsort(descending=True, stable=True)[: int(weights.count_nonzero())].tolist()
            shares = (votes[first:end] / votes[first:end].sum(1, keepdim=True)).tolist()
            samples.append(
                {
                    "reference": format_reference(int(self.bible.references[verse])),
                    "words": words,
                    "tags": [tag for _, tag in model.tag(words)],
                    "votes": [
                        {tag: round(share, 2) for tag, share in zip(tagset, row, strict=True) if share >= 0.05}
                        for row in shares
                    ],
                    "voter_count": len(voters),
                    "voters": [self._voter(names[voter], links[voter], tagset) for voter in voters[:VOTERS]],
                }
            )
        return [sample for sample in samples if sample["voters"]]
