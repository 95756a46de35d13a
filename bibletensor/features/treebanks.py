"""How similar each source's treebank is to a language, how much its votes therefore count, and what its words lend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from einops import einsum
from jaxtyping import Float
from torch import Tensor

from bibletensor.corpus.text import TaggedText
from bibletensor.features.affixes import affix_batches, fit_affixes
from bibletensor.features.distributions import normalise, sharpen
from bibletensor.features.hashing import BUCKETS, Form, HashedWords, HashTable
from bibletensor.features.spelling import capitalised
from bibletensor.features.vocabulary import Vocabulary

SHORTEST_COMPARED_WORD = 3  # Shorter words are alike by chance.
SIMILARITY_GAIN = 40
LEAST_SIMILARITY = 1e-3
POOLED_TREEBANKS = 5  # Only this many of the most similar treebanks lend their words.
MOST_POOLED_WORDS = 60_000
POOLED_SCALE = 100  # A word of a treebank with a similarity of 0.1 then weighs about 1.

WordVotes = Mapping[str, Float[Tensor, "word tag"]]  # These are each voter's votes for the lower-case words.


@dataclass(frozen=True, eq=False)
class TreebankSummary:
    """The words and affixes of one treebank or several, in forms that a related language may share."""

    words: HashTable  # It has each romanised word's weights for the tags.
    affixes: Float[Tensor, "bucket tag"]

    @classmethod
    def of(cls, treebank: TaggedText) -> Self:
        """Summarise a treebank."""
        text = treebank.text
        counts = treebank.word_tag_counts().float()
        hashed = HashedWords.of(list(map(text.key, text.words)), text.device)
        batches = affix_batches(hashed.affixes, capitalised(text.words, text.device).bool())
        return cls(HashTable.summed(hashed.hashes[:, Form.ROMANISED], counts), fit_affixes(batches, normalise(counts)))

    @classmethod
    def empty(cls, tags: int, device: torch.device) -> Self:
        """Return the summary of no treebank."""
        return cls(HashTable.empty(tags, device), torch.zeros(BUCKETS, tags, dtype=torch.float16, device=device))


def lexical_similarity(
    vocabulary: Vocabulary, counts: Float[Tensor, " word"], votes: WordVotes, treebanks: Mapping[str, TreebankSummary]
) -> dict[str, Float[Tensor, ""]]:
    """Return the share of a Bible's words that each treebank has too, with the tags that they were voted.

    κ_s = Σ_w q(w) Σ_t P_votes(t | w) P_s(t | romanised w), where q(w) ∝ √count(w) for words of three letters or more.
    """
    importance = normalise(counts.sqrt().masked_fill(vocabulary.lengths < SHORTEST_COMPARED_WORD, 0))
    voted = normalise(torch.stack(list(votes.values())).sum(0)) * importance[:, None]
    # Rising hashes are found faster.
    words = HashTable.summed(vocabulary.hashed.hashes[:, Form.ROMANISED], voted)
    return {
        name: (normalise(treebank.words.rows(words.hashes)) * words.values).sum()
        for name, treebank in treebanks.items()
    }


def pool_votes(votes: WordVotes, similarity: Mapping[str, Tensor]) -> Float[Tensor, "word tag"]:
    """Return the mean of the voters' votes, in which a voter weighs (1 + 40 κ) m². One with no treebank has κ = 0.

    m is the sum of all its votes. It is small for a voter that aligns poorly, has few verses, or has a small treebank.
    """
    by_voter = torch.stack(list(votes.values()))
    similarities = torch.stack([similarity.get(name, by_voter.new_zeros(())) for name in votes])
    weights = normalise((1 + SIMILARITY_GAIN * similarities) * sharpen(by_voter.sum((1, 2))))
    return einsum(weights, by_voter, "voter, voter word tag -> word tag")


def pool_treebanks(treebanks: Sequence[TreebankSummary], similarity: Float[Tensor, " treebank"]) -> TreebankSummary:
    """Pool the nearest treebanks, each with the weight (κ + 0.001)², so that a close relative outweighs the others."""
    nearest = similarity.argsort(descending=True, stable=True)[:POOLED_TREEBANKS]
    treebanks = [treebanks[index] for index in nearest.tolist()]
    weights = (similarity[nearest] + LEAST_SIMILARITY).square()
    rows = [weight * normalise(treebank.words.values, 1) for weight, treebank in zip(weights, treebanks, strict=True)]
    words = HashTable.summed(torch.cat([treebank.words.hashes for treebank in treebanks]), torch.cat(rows))
    kept = words.values.sum(1).argsort(descending=True, stable=True)[:MOST_POOLED_WORDS].sort().values
    affixes = torch.zeros_like(treebanks[0].affixes, dtype=torch.float32)
    for weight, treebank in zip(normalise(weights), treebanks, strict=True):
        affixes.addcmul_(treebank.affixes.float(), weight)
    return TreebankSummary(HashTable(words.hashes[kept], (POOLED_SCALE * words.values[kept]).half()), affixes.half())
