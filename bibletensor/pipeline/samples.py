"""A few verses with the links and votes behind their tags, kept in the run folder for the report."""

from typing import Any

import torch
from torch import Tensor

from bibletensor.alignment.tensor import FULL_WEIGHT, AlignmentTensor
from bibletensor.corpus.references import format_reference
from bibletensor.taggers.model import Model

VERSES, VOTERS = 3, 8
SHORTEST, LONGEST = 6, 14  # tokens, so that a verse fits the page


def _choose(lengths: Tensor, voted: Tensor) -> list[int]:
    """Evenly spaced, and not by how well they came out."""
    fitting = voted & (lengths >= SHORTEST) & (lengths <= LONGEST)
    verses = (fitting if fitting.any() else voted).nonzero().squeeze(1).tolist()
    return sorted({verses[len(verses) * step // (VERSES + 1)] for step in range(1, VERSES + 1)})


def _voter(tensor: AlignmentTensor, name: str, tags: Tensor, tagset: tuple[str, ...], links: Tensor) -> dict[str, Any]:
    """`links` is [(position, column, weight), link]."""
    text, start = tensor.bibles[name].text, tensor.starts[name]
    verses = torch.searchsorted(text.offsets, links[1] - start, right=True) - 1
    first, end = int(text.offsets[verses.min()]), int(text.offsets[verses.max() + 1])
    return {
        "language": name,
        "words": [text.words[word] for word in text.tokens[first:end].tolist()],
        "tags": [tagset[tag] for tag in tags[start + first : start + end].tolist()],
        "links": [
            [own, other - start - first, round(weight / FULL_WEIGHT, 2)] for own, other, weight in links.T.tolist()
        ],
    }


def sample_verses(
    tensor: AlignmentTensor, model: Model, links: Tensor, tags: Tensor, votes: Tensor, tagset: tuple[str, ...]
) -> list[dict[str, Any]]:
    """From the target's matrix of `links`, the `tags` of all its columns, and the `votes` that they gave."""
    bible, names, samples = tensor.bibles[model.language], list(tensor.starts), []
    rows, starts = links.crow_indices().long(), torch.tensor(list(tensor.starts.values()), device=tags.device)
    for verse in _choose(bible.text.lengths, rows[bible.text.offsets].diff() > 0):
        first, end = bible.text.offsets[verse : verse + 2].tolist()
        own = slice(int(rows[first]), int(rows[end]))
        positions = torch.repeat_interleave(rows[first : end + 1].diff())
        found = torch.stack([positions, links.col_indices()[own].long(), links.values()[own].long()])
        voters = torch.searchsorted(starts, found[1], right=True) - 1
        weights = voters.bincount(found[2].float())
        best = weights.argsort(descending=True, stable=True)[: min(VOTERS, int(weights.count_nonzero()))].tolist()
        words = [bible.text.words[word] for word in bible.text.tokens[first:end].tolist()]
        shares = (votes[first:end] / votes[first:end].sum(1, keepdim=True)).tolist()
        samples.append(
            {
                "reference": format_reference(int(bible.references[verse])),
                "words": words,
                "tags": [tag for _, tag in model.tag(words)],
                "votes": [
                    {tag: round(share, 2) for tag, share in zip(tagset, row, strict=True) if share >= 0.05}
                    for row in shares
                ],
                "voter_count": int(weights.count_nonzero()),
                "voters": [_voter(tensor, names[voter], tags, tagset, found[:, voters == voter]) for voter in best],
            }
        )
    return samples
