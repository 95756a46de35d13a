"""A few verses with the links and votes behind their tags, kept in the run folder for the report."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.alignment.pairs import FULL_WEIGHT
from bibletensor.alignment.tensor import AlignmentTensor, TokenLinks
from bibletensor.corpus.references import format_reference
from bibletensor.corpus.text import Text
from bibletensor.projection.voters import Voter
from bibletensor.taggers.model import Model
from bibletensor.taggers.protocol import TargetData

VERSES = 3
SHOWN_VOTERS = 8
SHORTEST_VERSE = 6
LONGEST_VERSE = 14  # A verse of this many tokens still fits the page.
LEAST_SHOWN_SHARE = 0.05


def choose_samples(tensor: AlignmentTensor, name: str, voters: Sequence[str]) -> Int[Tensor, " sample"]:
    """Choose verses that some voter has. They are evenly spaced, and not chosen by how well they come out."""
    lengths = tensor.bibles[name].text.lengths
    covered = tensor.overlap.covered(name, voters)
    fitting = covered & (lengths >= SHORTEST_VERSE) & (lengths <= LONGEST_VERSE)
    candidates = (fitting if fitting.any() else covered).nonzero().squeeze(1)
    places = {len(candidates) * step // (VERSES + 1) for step in range(1, VERSES + 1)}
    return candidates[sorted(places)]


def describe_samples(
    verses: Int[Tensor, " sample"],
    target: TargetData,
    voters: Mapping[str, Voter],
    model: Model,
    tensor: AlignmentTensor,
) -> list[dict[str, Any]]:
    """Describe the verses from the very projection that the tagger was given, which traced their tokens' links."""
    text = target.bible.text
    votes = target.projection.votes
    assert votes.by_token is not None
    names = list(votes.traced)
    partners = torch.stack([links.partners for links in votes.traced.values()]).cpu()
    weights = torch.stack([links.weights for links in votes.traced.values()]).cpu()
    tagset = target.projection.labels.labelled.tagset
    sentences = text.select(verses).sentences()
    starts = accumulate(map(len, sentences), initial=0)

    samples = []
    for verse, words, tagged, start in zip(verses.tolist(), sentences, model.tag(sentences), starts, strict=False):
        traced = slice(start, start + len(words))
        totals = weights[:, traced].sum(1)
        linked = totals.argsort(descending=True, stable=True)[: int(totals.count_nonzero())].tolist()
        if not linked:
            continue
        shown = {names[row]: TokenLinks(partners[row, traced], weights[row, traced]) for row in linked[:SHOWN_VOTERS]}
        first_token = int(text.offsets[verse])
        samples.append(
            {
                "reference": format_reference(int(target.bible.references[verse])),
                "words": words,
                "tags": [tag for _, tag in tagged],
                "votes": _describe_votes(votes.by_token[first_token : first_token + len(words)], tagset),
                "voter_count": len(linked),
                "voters": [
                    {"language": name} | _describe_links(links, tensor.bibles[name].text, voters[name])
                    for name, links in shown.items()
                ],
            }
        )
    return samples


def _describe_votes(votes: Int[Tensor, "token tag"], tagset: Sequence[str]) -> list[dict[str, float]]:
    shares = votes / votes.sum(1, keepdim=True).clamp(min=1)
    return [
        {tag: round(share, 2) for tag, share in zip(tagset, row, strict=True) if share >= LEAST_SHOWN_SHARE}
        for row in shares.tolist()
    ]


def _describe_links(links: TokenLinks, text: Text, voter: Voter) -> dict[str, Any]:
    """Describe the voter's verses that the links reach. They are several where the target has a bridge."""
    entries = enumerate(zip(links.partners.tolist(), links.weights.tolist(), strict=True))
    rows = [(position, partner, weight) for position, (partner, weight) in entries if weight]
    partners = [partner for _, partner, _ in rows]
    outermost = text.offsets.new_tensor([min(partners), max(partners)])
    first_verse, last_verse = (after - 1 for after in torch.searchsorted(text.offsets, outermost, right=True).tolist())
    start, *_, end = text.offsets[first_verse : last_verse + 2].tolist()
    return {
        "words": [text.words[word] for word in text.tokens[start:end].tolist()],
        "tags": [voter.tagset[tag] for tag in voter.tags[start:end].tolist()],
        "links": [[position, partner - start, round(weight / FULL_WEIGHT, 2)] for position, partner, weight in rows],
    }
