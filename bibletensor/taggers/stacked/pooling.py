"""From the votes for a Bible's words, or for its pieces, to the evidence that a model keeps."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.corpus.pieces import Segmenter
from bibletensor.corpus.text import Text
from bibletensor.taggers.stacked.affixes import fit_affixes, guess
from bibletensor.taggers.stacked.evidence import Evidence, PieceEvidence, Usage
from bibletensor.taggers.stacked.hashing import Form, Table
from bibletensor.taggers.stacked.profile import Profile, WordCounts
from bibletensor.taggers.stacked.relatives import (
    Borrowed,
    SourceLexicon,
    WordVotes,
    borrow,
    measure_kinship,
    pool_votes,
)
from bibletensor.taggers.stacked.shares import shares, sharpened

LEAST_USAGE_COUNT = 3  # The neighbours of a rarer word are not kept.
GUESS_WEIGHT = 0.1  # The guess from a word's affixes counts as this many votes.
BIGRAM_SMOOTHING = 0.1
CLITIC_RATIO = 10  # A clitic is this many times commoner as a piece than as a word.


class _Summary(NamedTuple):
    affixes: Float[Tensor, "bucket tag"]
    usage: Usage
    bigrams: Float[Tensor, "tag+1 tag+1"]


def _summarise(
    profile: Profile, votes: Float[Tensor, "word tag"], attachment: Float[Tensor, "word attachment"], form: Form
) -> _Summary:
    """Learn the affixes from the votes, give every word its shares of the tags, and count those around each word."""
    counts = profile.counts.tokens[:, None]
    mass = votes.sum(1, keepdim=True)
    affixes = fit_affixes(profile.affix_batches, sharpened(votes) * (mass / counts.sqrt()).clamp(max=1))

    word_tags = shares(sharpened(votes) * mass + GUESS_WEIGHT * guess(profile.hashed.affixes, affixes))
    with_edge = pad(word_tags, (0, 1, 0, 1))
    with_edge[-1, -1] = 1
    before = profile.preceding @ with_edge
    after = profile.following @ with_edge
    bigrams = with_edge.T @ after + BIGRAM_SMOOTHING

    keys: Int[Tensor, " word"] = profile.hashed.keys[:, form]
    is_kept = profile.counts.tokens >= LEAST_USAGE_COUNT
    common, likeness = profile.likeness
    usage = Usage(
        neighbours=Table.summed(keys[is_kept], torch.cat([before, after], 1)[:-1][is_kept]),
        alike=Table.summed(keys[common], (likeness @ word_tags[common]) * counts[common]),
        attachment=Table.summed(profile.hashed.keys[is_kept, Form.LOWER_CASE], attachment[is_kept]),
    )
    return _Summary(affixes, usage, bigrams / bigrams.sum())


def capitalised_share(counts: WordCounts, weights: Float[Tensor, " word"]) -> float:
    """Return the weighted share of the words that have a capital where they follow another word."""
    weights = weights.masked_fill(counts.after_word == 0, 0)
    return float((shares(weights) * counts.capitalised / counts.after_word.clamp(min=1)).sum())


def pool_words(
    profile: Profile,
    votes: WordVotes,
    attachment: Float[Tensor, "word attachment"],
    lexicons: Mapping[str, SourceLexicon],
    pieces: PieceEvidence | None = None,
) -> Evidence:
    """Return the evidence about a language. `lexicons` may have treebanks that do not vote, and lack some that do."""
    kinship = measure_kinship(profile, votes, lexicons)
    pooled = pool_votes(votes, kinship)
    summary = _summarise(profile, pooled, attachment, Form.ROMANISED)
    if lexicons:
        borrowed = borrow(list(lexicons.values()), torch.stack(list(kinship.values())))
    else:
        borrowed = Borrowed.nothing(pooled.shape[1], pooled.device)
    return Evidence(
        keys=profile.hashed.keys,
        votes=(pooled / profile.counts.tokens[:, None]).half(),
        counts=profile.counts,
        affixes=summary.affixes,
        usage=summary.usage,
        bigrams=summary.bigrams,
        borrowed=borrowed,
        pieces=pieces,
    )


def _find_clitics(pieces: Text) -> dict[str, str]:
    """Find the affixes that the Bible seldom or never writes as words."""
    counts = dict(zip(pieces.words, pieces.word_counts().tolist(), strict=True))
    affixes = sorted((piece for piece in counts if piece != piece.strip()), key=counts.__getitem__)
    return {piece.strip(): piece for piece in affixes if counts[piece] > CLITIC_RATIO * counts.get(piece.strip(), 0)}


def pool_pieces(
    segmenter: Segmenter, pieces: Text, profile: Profile, votes: WordVotes, attachment: Float[Tensor, "word attachment"]
) -> PieceEvidence:
    """Return the evidence about the pieces of a Bible, which are the words of `pieces` and of its profile."""
    pooled = pool_votes(votes, kinship={})
    summary = _summarise(profile, pooled, attachment, Form.LOWER_CASE)
    values = torch.cat([pooled, profile.counts.tokens[:, None]], 1)
    table = Table.summed(profile.hashed.keys[:, Form.LOWER_CASE], values)
    return PieceEvidence(segmenter, _find_clitics(pieces), table, summary.affixes, summary.usage)
