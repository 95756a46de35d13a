"""What a Bible shows of its words without any tag: counts, capitals, neighbours, and which words are used alike."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import normalize, pad

from bibletensor.corpus.text import Text, offsets_of
from bibletensor.features.linear import FeatureBatch
from bibletensor.features.spelling import capitalised
from bibletensor.taggers.stacked.affixes import affix_batches
from bibletensor.taggers.stacked.hashing import HashedWords

LEAST_COMPARED_COUNT = 5
MOST_COMPARED_WORDS = 1500
CONTEXT_WORDS = 200  # Words are compared by which of this many commonest words stand beside them.
LIKENESS_SHARPNESS = 25
LIKENESS_COUNT_POWER = 0.25


class WordCounts(NamedTuple):
    """How often words occur. A capital says something only where it follows another word."""

    tokens: Float[Tensor, "*word"]
    after_word: Float[Tensor, "*word"]
    capitalised: Float[Tensor, "*word"]  # These are among the tokens that follow a word.


class Likeness(NamedTuple):
    """For each common word w, weights on the others: s(w, v) ∝ exp(25 cos(w, v)) count(v)^¼."""

    words: Int[Tensor, " common"]
    weights: Float[Tensor, "common common"]


def _count_neighbours(text: Text, distance: int) -> Float[Tensor, "word+1 word+1"]:
    """Count the words at a distance from each word, as a sparse matrix. The last word is the edge of a verse."""
    edge = len(text.words)
    size = edge + 1
    neighbours = text.shifted(text.tokens, distance, edge)
    beside_edge = text.tokens[text.shifted(text.tokens, -distance, edge) == edge]
    cells, counts = torch.cat([text.tokens * size + neighbours, edge * size + beside_edge]).unique(return_counts=True)
    row_starts = offsets_of((cells // size).bincount(minlength=size))
    return torch.sparse_csr_tensor(row_starts, cells % size, counts.float(), (size, size), check_invariants=False)


def _compare_words(counts: Float[Tensor, " word"], is_spelled: Bool[Tensor, " word"], *sides: Tensor) -> Likeness:
    """Compare the commonest words by the cosine of the square roots of their neighbours' counts."""
    edge = len(counts)
    ranked = counts.argsort(descending=True, stable=True)
    common = ranked[(is_spelled & (counts >= LEAST_COMPARED_COUNT))[ranked]][:MOST_COMPARED_WORDS]
    contexts = pad(ranked[:CONTEXT_WORDS], (0, 1), value=edge)
    pick_contexts = (torch.arange(edge + 1, device=counts.device)[:, None] == contexts).float()
    vectors = torch.cat([normalize((side @ pick_contexts)[common].sqrt()) for side in sides], 1)
    cosines = (vectors @ vectors.T / len(sides)).fill_diagonal_(-1)
    return Likeness(common, (LIKENESS_SHARPNESS * cosines + LIKENESS_COUNT_POWER * counts[common].log()).softmax(1))


@dataclass(frozen=True, eq=False)
class Profile:
    """The statistics of a Bible's lower-case words."""

    hashed: HashedWords
    affix_batches: list[FeatureBatch]
    counts: WordCounts
    lengths: Int[Tensor, " word"]
    following: Float[Tensor, "word+1 word+1"]  # These bigram counts are sparse, and the last word is the edge.
    preceding: Float[Tensor, "word+1 word+1"]
    likeness: Likeness

    @classmethod
    def of(cls, text: Text) -> Self:
        """Count a text as it is written."""
        device = text.device
        lower = text.map_words(str.lower)
        is_word = torch.tensor([word[:1].isalpha() for word in text.words], device=device)
        follows_word = text.shifted(is_word[text.tokens], -1, False)
        has_capital = follows_word & capitalised(text.words, device).bool()[text.tokens]
        counts = WordCounts(
            tokens=lower.word_counts().float(),
            after_word=lower.tokens[follows_word].bincount(minlength=len(lower.words)).float(),
            capitalised=lower.tokens[has_capital].bincount(minlength=len(lower.words)).float(),
        )
        hashed = HashedWords.of(lower.words, device)
        following = _count_neighbours(lower, 1)
        preceding = _count_neighbours(lower, -1)
        is_spelled = torch.tensor([any(map(str.isalpha, word)) for word in lower.words], device=device)
        return cls(
            hashed=hashed,
            affix_batches=affix_batches(hashed.affixes, counts.capitalised > counts.after_word / 2),
            counts=counts,
            lengths=torch.tensor(list(map(len, lower.words)), device=device),
            following=following,
            preceding=preceding,
            likeness=_compare_words(counts.tokens, is_spelled, following, preceding),
        )
