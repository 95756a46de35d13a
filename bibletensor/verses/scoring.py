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
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag, normalize, pad

from bibletensor.alignment.aligner import align_texts
from bibletensor.alignment.links import Links
from bibletensor.alignment.settings import HmmSettings
from bibletensor.alignment.symmetrisation import partner_tokens
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.stems import find_stems
from bibletensor.corpus.text import Text, offsets_of, ragged_range, run_sums

NO_MATCH = -1

TRUE_SPREAD = 0.2
FALSE_SPREAD = 0.55
OUTLIER_SHARE = 0.1
LEAST_EXPONENT = -20  # Below this the first term of the length evidence is lost in the second, and `exp` is slow.

MOST_WORD_EVIDENCE = 3.0
LEAST_VARIANCE = 1e-6
DIMENSIONS = 256

# The word list is learned by a short run of the aligner, on a sample of the matched verses.
WORD_LIST_SETTINGS = HmmSettings(iterations=1, stem_count=0)
WORD_LIST_VERSES = 4000
WORD_LIST_LONGEST_VERSE = 100
WORD_LIST_STEM_COUNT = 20
WORD_LIST_POSTERIOR = 0.5  # A link counts if it is more probable than this.
WORD_LIST_LINKS = 2  # A translation needs this many links.


class Matches(NamedTuple):
    """Pairs of verses, as indices into a Bible and into the pivot."""

    bible: Int[Tensor, "match"]
    pivot: Int[Tensor, "match"]

    @classmethod
    def of_partners(cls, partners: Int[Tensor, "verse"]) -> Self:
        """List the matches, given each verse's partner or NO_MATCH."""
        matched = (partners != NO_MATCH).nonzero().squeeze(1)
        return cls(bible=matched, pivot=partners[matched])


class Runs(NamedTuple):
    """Runs of consecutive verses of one Bible, each from its first verse to its last."""

    first: Int[Tensor, "*run"]
    last: Int[Tensor, "*run"]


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
        sizes = (runs.last + 1 - runs.first).flatten()
        verses = ragged_range(runs.first.flatten(), sizes)
        vectors = embedding_bag(verses, self.word_vectors, offsets_of(sizes)[:-1], mode="sum")
        return Features(letters[runs.last + 1] - letters[runs.first], vectors.unflatten(0, runs.first.shape))

    def unit_vectors(self) -> Float[Tensor, "*verse dimension"]:
        """Scale the word vectors to length 1, so that their products are cosines."""
        return normalize(self.word_vectors, dim=-1)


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

    def with_words(self, word_list: "WordList", matches: Matches) -> Self:
        """Add the evidence of words. The same matches, moved on by one verse, show what false ones look like."""
        bible_stems, pivot_stems, translations = word_list
        vectors = _random_vectors(pivot_stems, translations)
        bible_vectors = embedding_bag(translations[bible_stems.tokens], vectors, bible_stems.offsets[:-1], mode="sum")
        pivot_vectors = embedding_bag(pivot_stems.tokens, vectors, pivot_stems.offsets[:-1], mode="sum")
        bible_features = Features(self.bible.letters, bible_vectors)
        pivot_features = Features(self.pivot.letters, pivot_vectors)

        matched = bible_features.of_verses(matches.bible).unit_vectors()
        partners = pivot_features.of_verses(matches.pivot).unit_vectors()
        true_cosines = (matched * partners).sum(1)
        false_cosines = (matched * partners.roll(1, 0)).sum(1)
        variance = (true_cosines.var() + false_cosines.var()) / 2 + LEAST_VARIANCE
        slope = (true_cosines.mean() - false_cosines.mean()).clamp(min=0) / variance
        midpoint = (true_cosines.mean() + false_cosines.mean()) / 2
        return self._replace(bible=bible_features, pivot=pivot_features, slope=float(slope), midpoint=float(midpoint))

    def score_pairs(self, passages: Features, pivot_passages: Features) -> Float[Tensor, "*passage"]:
        """Score each passage against the pivot's passage in the same place."""
        log_ratios = (passages.letters / pivot_passages.letters).log()
        cosines = (passages.unit_vectors() * pivot_passages.unit_vectors()).sum(-1)
        return self._length_evidence_(log_ratios).add_(self._word_evidence_(cosines))

    def score_grid(self, verses: Features, pivot_verses: Features) -> Float[Tensor, "*book verse pivot_verse"]:
        """Score each verse of a book against every verse of the pivot's book."""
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


class WordList(NamedTuple):
    """A Bible and the pivot as stems, and what each stem of the Bible translates."""

    bible: Text
    pivot: Text
    translations: Int[Tensor, "word"]  # A stem with no translation has the number after the pivot's last.


def _length_features(text: Text) -> Features:
    """Count each verse's letters, with a space after every token. Its word vector is a single 0."""
    word_lengths = torch.tensor([len(word) + 1 for word in text.words], device=text.device)
    letters = run_sums(word_lengths[text.tokens], text.offsets)
    return Features(letters, torch.zeros(text.sentence_count, 1, device=text.device))


def _stems(bible: Bible) -> Text:
    """Return the Bible in lower case, with one word for each stem."""
    return find_stems(bible.lower_case, WORD_LIST_STEM_COUNT, bible.beginnings).compact()


def learn_word_list(bible: Bible, pivot: Bible, matches: Matches) -> WordList:
    """Align a sample of the matched verses."""
    stems = _stems(bible)
    pivot_stems = _stems(pivot)
    step = 1 + len(matches.bible) // WORD_LIST_VERSES
    source = pivot_stems.select(matches.pivot[::step])
    target = stems.select(matches.bible[::step])
    alignment = align_texts(source, target, WORD_LIST_SETTINGS, WORD_LIST_LONGEST_VERSE)
    return WordList(stems, pivot_stems, _commonest_partners(source, target, alignment.forward))


def _commonest_partners(source: Text, target: Text, links: Links) -> Int[Tensor, "word"]:
    """Give each target word the source's word that it links to most often, or else the number after its last word."""
    is_sure = links.posteriors > WORD_LIST_POSTERIOR
    linked_words = target.tokens[is_sure]
    partner_words = source.tokens[partner_tokens(links, target, source)[is_sure]]

    pivot_size = len(source.words)
    pairs, counts = (linked_words * pivot_size + partner_words).unique(return_counts=True)
    is_repeated = counts >= WORD_LIST_LINKS
    words = pairs[is_repeated] // pivot_size
    partners = pairs[is_repeated] % pivot_size
    # The greatest rank has the greatest count, and its remainder is the partner.
    ranks = counts[is_repeated] * pivot_size + partners
    best_ranks = ranks.new_zeros(len(target.words)).scatter_reduce_(0, words, ranks, "amax")
    return torch.where(best_ranks > 0, best_ranks % pivot_size, pivot_size)


def _random_vectors(pivot: Text, translations: Int[Tensor, "word"]) -> Float[Tensor, "pivot_word+1 dimension"]:
    """Scale a fixed random vector for each of the pivot's words by log(verses / count).

    A word that translates nothing gets zeros, and so does the last row, which is for words with no translation.
    """
    row_count = len(pivot.words) + 1
    vectors = torch.randn(row_count, DIMENSIONS, generator=torch.Generator().manual_seed(0)).to(pivot.device)
    rarity = (pivot.sentence_count / pivot.word_counts().clamp(min=1)).log().clamp(min=0)
    is_translation = translations.bincount(minlength=row_count) > 0
    return vectors.mul_(torch.where(is_translation, pad(rarity, (0, 1)), 0)[:, None])
