"""What a word's contexts in the Bible say of it: the tags beside it, and the tags of the words that are used alike."""

from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import normalize, pad

from bibletensor.corpus.text import Text, count_pairs
from bibletensor.features.distributions import normalise
from bibletensor.runtime.sums import ordered_index_add_

LEAST_COMPARED_COUNT = 5
MOST_COMPARED_WORDS = 1500
CONTEXT_WORDS = 200  # Words are compared by which of this many commonest words stand beside them.
SIMILARITY_SHARPNESS = 25
SIMILARITY_COUNT_POWER = 0.25

NEIGHBOUR_SMOOTHING = 3  # A neighbour is treated as if it also stood beside this many words with the usual tags.
WORD_SMOOTHING = 2  # A word is treated as if it had this many more neighbours, which show nothing.
LIFT_FLOOR = 0.05
PRIOR_FLOOR = 1e-3
LIFT_SHARPNESS = 4
PRIOR_POWER = 0.5


class WordBigrams(NamedTuple):
    """The distinct pairs of adjacent words in a text. The boundary of a verse is one more word."""

    first: Int[Tensor, " bigram"]
    second: Int[Tensor, " bigram"]
    counts: Float[Tensor, "bigram 1"]

    @classmethod
    def of(cls, text: Text) -> Self:
        """Count a text's bigrams."""
        words = with_boundaries(text)
        size = len(text.words) + 1
        ids, counts = (words[:-1] * size + words[1:]).unique(return_counts=True)
        return cls(ids // size, ids % size, counts.float()[:, None])


class ContextCounts(NamedTuple):
    """Counts of tags for each word. The last tag is the boundary of a verse."""

    before: Float[Tensor, "word tag+1"]
    after: Float[Tensor, "word tag+1"]
    similar: Float[Tensor, "word tag"]  # Only the commoner words have these.
    bigrams: Float[Tensor, "tag+1 tag+1"]


def token_positions(text: Text) -> Int[Tensor, " token"]:
    """Return each token's position in `with_boundaries`."""
    return torch.arange(len(text.tokens), device=text.device) + text.sentence_ids() + 1


def with_boundaries(text: Text) -> Int[Tensor, " position"]:
    """Return a text's words with a boundary before and after each sentence. Its id follows those of the words."""
    words = text.tokens.new_full((len(text.tokens) + text.sentence_count + 1,), len(text.words))
    return words.index_copy_(0, token_positions(text), text.tokens)


def count_contexts(
    text: Text, bigrams: WordBigrams, word_tags: Float[Tensor, "word tag"], has_letter: Bool[Tensor, " word"]
) -> ContextCounts:
    """Count the tags around each word of a text, given each word's tag distribution."""
    first, second, counts = bigrams
    tags = pad(word_tags, (0, 1, 0, 1))
    tags[-1, -1] = 1
    before = ordered_index_add_(torch.zeros_like(tags), second, tags.index_select(0, first).mul_(counts))
    after = ordered_index_add_(torch.zeros_like(tags), first, tags.index_select(0, second).mul_(counts))
    similar = _tags_of_similar_words(with_boundaries(text), text.word_counts(), word_tags, has_letter)
    return ContextCounts(before[:-1], after[:-1], similar, bigrams=tags.T @ after)


def tags_in_same_contexts(bigrams: WordBigrams, word_tags: Float[Tensor, "word tag"]) -> Float[Tensor, "word tag"]:
    """Give each word w the tags of the other words that stand where it does, beside its neighbours n on either side:

        P(t | w) ∝ P(t)^½ exp(4 Σ_n c(w, n) log (P(t | beside n, and not w) / P(t)) / (Σ_n c(w, n) + 2)).

    Every bigram weighs c, the square root of its count, so that a set phrase does not outweigh the others.
    """
    tags = pad(word_tags, (0, 0, 0, 1))
    weights = bigrams.counts.sqrt()
    total_lifts = torch.zeros_like(tags)
    total_weights = tags.new_zeros(len(tags), 1)
    for words, neighbours in ((bigrams.first, bigrams.second), (bigrams.second, bigrams.first)):
        own = tags.index_select(0, words).mul_(weights)
        beside = ordered_index_add_(torch.zeros_like(tags), neighbours, own)
        prior = normalise(beside.sum(0)) + PRIOR_FLOOR
        others = (beside + NEIGHBOUR_SMOOTHING * prior).index_select(0, neighbours).sub_(own)
        lifts = others.div_(others.sum(1, keepdim=True)).div_(prior).clamp_(min=0).add_(LIFT_FLOOR).log_()
        ordered_index_add_(total_lifts, words, lifts.mul_(weights))
        ordered_index_add_(total_weights, words, weights)
    logits = LIFT_SHARPNESS * total_lifts / (total_weights + WORD_SMOOTHING) + PRIOR_POWER * prior.log()
    return logits[:-1].softmax(1)


def _tags_of_similar_words(
    words: Int[Tensor, " position"],
    counts: Int[Tensor, " word"],
    word_tags: Float[Tensor, "word tag"],
    has_letter: Bool[Tensor, " word"],
) -> Float[Tensor, "word tag"]:
    """Give each common word w the tags of the others, weighted by s(w, v) ∝ exp(25 cos(w, v)) count(v)^¼.

    The cosine is that of the square roots of their neighbours' counts. The result is scaled by the count of w.
    """
    boundary = len(counts)
    ranked = counts.argsort(descending=True, stable=True)
    common = ranked[(has_letter & (counts >= LEAST_COMPARED_COUNT))[ranked]][:MOST_COMPARED_WORDS]
    contexts = pad(ranked[:CONTEXT_WORDS], (0, 1), value=boundary)

    def index_among(chosen: Int[Tensor, " chosen"]) -> Int[Tensor, " position"]:
        indices = torch.arange(len(chosen), device=words.device)
        return words.new_full((boundary + 1,), -1).index_copy_(0, chosen, indices).index_select(0, words)

    rows = index_among(common)
    columns = index_among(contexts)
    shape = (len(common), len(contexts))
    sides = [count_pairs(rows[1:], columns[:-1], shape), count_pairs(rows[:-1], columns[1:], shape)]
    vectors = torch.cat([normalize(side.sqrt()) for side in sides], 1)
    cosines = (vectors @ vectors.T / len(sides)).fill_diagonal_(-1)
    weights = (SIMILARITY_SHARPNESS * cosines + SIMILARITY_COUNT_POWER * counts[common].log()).softmax(1)
    return torch.zeros_like(word_tags).index_copy_(0, common, weights @ word_tags[common] * counts[common, None])
