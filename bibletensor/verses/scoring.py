"""The evidence that two passages translate each other, as log odds in nats: the sum of two terms.

**Length**, after Gale and Church (1993). Let x be the log ratio of the passages' letters, less its usual value for
the two Bibles. It is taken to be normal, with a narrow spread in translations and a wide one in unrelated verses.
A share of true translations are as far off as unrelated verses, which bounds what a length can say against a match:

    log((1 - OUTLIER_SHARE) N(x; TRUE_SPREAD) / N(x; FALSE_SPREAD) + OUTLIER_SHARE)

**Words.** A word and its translation share one random vector, scaled by their rarity, and a passage is the sum of
its words' vectors. If the cosine of two passages is normal with one variance, whether or not they match, its
log odds are linear. They are capped at MOST_WORD_EVIDENCE either way:

    slope (cosine - midpoint)        slope = (true mean - false mean) / variance
"""

from math import log
from typing import NamedTuple, Self

import torch
from einops import einsum
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag, normalize, pad

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import Text, offsets_of, ragged_range, run_sums
from bibletensor.verses.word_list import WordList

NO_MATCH = -1

TRUE_SPREAD = 0.2
FALSE_SPREAD = 0.55
OUTLIER_SHARE = 0.1
MOST_LENGTH_EVIDENCE = log((1 - OUTLIER_SHARE) * FALSE_SPREAD / TRUE_SPREAD + OUTLIER_SHARE)
LEAST_EXPONENT = -20  # Below this the first term of the length evidence is lost in the second, and `exp` is slow.

MOST_WORD_EVIDENCE = 3.0
LEAST_VARIANCE = 1e-6
LEAST_NORM = 1e-12
DIMENSIONS = 256
SAMPLED_VERSES = 8000  # At most this many matches are learned from.


class Matches(NamedTuple):
    """Pairs of verses, as indices into a Bible and into the pivot."""

    bible: Int[Tensor, "match"]
    pivot: Int[Tensor, "match"]

    @classmethod
    def of_partners(cls, partners: Int[Tensor, "verse"]) -> Self:
        """List the matches, given each verse's partner or NO_MATCH."""
        matched = (partners != NO_MATCH).nonzero().squeeze(1)
        return cls(bible=matched, pivot=partners[matched])

    def sample(self) -> "Matches":
        """Return evenly spaced matches to learn from."""
        step = 1 + len(self.bible) // SAMPLED_VERSES
        return Matches(self.bible[::step], self.pivot[::step])


class Runs(NamedTuple):
    """Runs of consecutive verses of one Bible, each from its first verse to its last."""

    first: Int[Tensor, "*run"]
    last: Int[Tensor, "*run"]

    @property
    def sizes(self) -> Int[Tensor, "*run"]:
        """The number of verses in each run."""
        return self.last + 1 - self.first


class Features(NamedTuple):
    """What is compared of verses, or of runs of them. Both features add up along a run."""

    letters: Int[Tensor, "*verse"]
    word_vectors: Float[Tensor, "*verse dimension"]

    def of_verses(self, verses: Int[Tensor, "*chosen"]) -> "Features":
        """Pick out the features of some verses."""
        return Features(self.letters[verses], embedding(verses, self.word_vectors))

    def of_runs(self, runs: Runs) -> "Features":
        """Sum the features over runs of verses."""
        letters = offsets_of(self.letters)
        sizes = runs.sizes.flatten()
        verses = ragged_range(runs.first.flatten(), sizes)
        vectors = embedding_bag(verses, self.word_vectors, offsets_of(sizes)[:-1], mode="sum")
        return Features(letters[runs.last + 1] - letters[runs.first], vectors.unflatten(0, runs.first.shape))

    def unit_vectors(self) -> Float[Tensor, "*verse dimension"]:
        """Scale the word vectors to length 1, so that their products are cosines."""
        return normalize(self.word_vectors, dim=-1)

    def cosines(self, others: "Features") -> Float[Tensor, "*verse"]:
        """Compare each verse's word vector with that of the other verse in the same place."""
        products = einsum(self.word_vectors, others.word_vectors, "... dimension, ... dimension -> ...")
        return products / (self.word_vectors.norm(dim=-1) * others.word_vectors.norm(dim=-1)).clamp(min=LEAST_NORM)


class MatchScorer(NamedTuple):
    """Scores passages of a Bible against passages of the pivot. With a slope of 0, words count for nothing."""

    bible: Features
    pivot: Features
    usual_log_ratio: float
    slope: float = 0  # In nats per unit of cosine.
    midpoint: float = 0  # The cosine that says nothing either way.

    @classmethod
    def by_length(cls, bible: Bible, pivot: Bible, matches: Matches) -> Self:
        """Fit a scorer that knows only lengths, to matches that are mostly right."""
        bible_features = _length_features(bible.text)
        pivot_features = _length_features(pivot.text)
        ratios = bible_features.letters[matches.bible] / pivot_features.letters[matches.pivot]
        return cls(bible_features, pivot_features, usual_log_ratio=float(ratios.median().log()))

    def with_words(self, word_list: WordList, matches: Matches) -> Self:
        """Add the evidence of words. The same matches, moved on by one verse, show what false ones look like."""
        bible_stems, pivot_stems, translations = word_list
        vectors = _random_vectors(pivot_stems, translations)
        bible_vectors = embedding_bag(translations[bible_stems.tokens], vectors, bible_stems.offsets[:-1], mode="sum")
        pivot_vectors = embedding_bag(pivot_stems.tokens, vectors, pivot_stems.offsets[:-1], mode="sum")
        bible_features = Features(self.bible.letters, bible_vectors)
        pivot_features = Features(self.pivot.letters, pivot_vectors)

        sample = matches.sample()
        matched = bible_features.of_verses(sample.bible)
        true_cosines = matched.cosines(pivot_features.of_verses(sample.pivot))
        false_cosines = matched.cosines(pivot_features.of_verses((sample.pivot - 1) % len(pivot_vectors)))
        variance = (true_cosines.var() + false_cosines.var()) / 2 + LEAST_VARIANCE
        slope = (true_cosines.mean() - false_cosines.mean()).clamp(min=0) / variance
        midpoint = (true_cosines.mean() + false_cosines.mean()) / 2
        return self._replace(bible=bible_features, pivot=pivot_features, slope=float(slope), midpoint=float(midpoint))

    @property
    def most_evidence(self) -> float:
        """The evidence for a perfect match."""
        return MOST_LENGTH_EVIDENCE + (MOST_WORD_EVIDENCE if self.slope else 0)

    def score_pairs(self, passages: Features, pivot_passages: Features) -> Float[Tensor, "*passage"]:
        """Score each passage against the pivot's passage in the same place."""
        log_ratios = (passages.letters / pivot_passages.letters).log()
        cosines = passages.cosines(pivot_passages)
        return self._length_evidence_(log_ratios).add_(self._word_evidence_(cosines))

    def score_grid(self, verses: Features, pivot_verses: Features) -> Float[Tensor, "*gap verse pivot_verse"]:
        """Score each of some verses against each of some of the pivot's."""
        log_ratios = verses.letters.log()[..., :, None] - pivot_verses.letters.log()[..., None, :]
        evidence = self._length_evidence_(log_ratios)
        if self.slope:
            evidence += self._word_evidence_(verses.unit_vectors() @ pivot_verses.unit_vectors().mT)
        return evidence

    def _length_evidence_(self, log_ratios: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        """Apply the module's first equation in place."""
        exponents = log_ratios.sub_(self.usual_log_ratio).square_().mul_((FALSE_SPREAD**-2 - TRUE_SPREAD**-2) / 2)
        exponents.clamp_(min=LEAST_EXPONENT).add_(log((1 - OUTLIER_SHARE) * FALSE_SPREAD / TRUE_SPREAD))
        return exponents.exp_().add_(OUTLIER_SHARE).log_()

    def _word_evidence_(self, cosines: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        """Apply its second equation in place."""
        return cosines.sub_(self.midpoint).mul_(self.slope).clamp_(-MOST_WORD_EVIDENCE, MOST_WORD_EVIDENCE)


def _length_features(text: Text) -> Features:
    """Count each verse's letters, with a space after every token. Its word vector is a single 0."""
    word_lengths = torch.tensor([len(word) + 1 for word in text.words], device=text.device)
    letters = run_sums(word_lengths[text.tokens], text.offsets)
    return Features(letters, torch.zeros(text.sentence_count, 1, device=text.device))


def _random_vectors(pivot: Text, translations: Int[Tensor, "word"]) -> Float[Tensor, "pivot_word+1 dimension"]:
    """Scale a fixed random vector for each of the pivot's words by log(verses / count).

    A word that translates nothing gets zeros, and so does the last row, which is for words with no translation.
    """
    row_count = len(pivot.words) + 1
    vectors = torch.randn(row_count, DIMENSIONS, generator=torch.Generator().manual_seed(0)).to(pivot.device)
    rarity = (pivot.sentence_count / pivot.word_counts().clamp(min=1)).log().clamp(min=0)
    is_translation = translations.bincount(minlength=row_count) > 0
    return vectors.mul_(torch.where(is_translation, pad(rarity, (0, 1)), 0)[:, None])
