"""Brown clustering (Brown et al. 1992), with a window of K + 1 clusters as in Liang (2005).

The clusters are merged greedily so as to keep the mutual information between neighbouring tokens high. Up to constants
that is

    I = Σ_{a,b} n(a, b) log(n(a, b) / (n(a) n(b))),

where n(a, b) counts the bigrams from cluster a to cluster b, and n(a) counts the tokens of a.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from typing import ClassVar, NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.text import Text, offsets_of
from bibletensor.projection.dictionary import find_words
from bibletensor.runtime.records import Stored
from bibletensor.taggers.protocol import Log, Need, TaggerSettings, no_log
from bibletensor.taggers.supervision import Supervision

LOGGED_WORDS = 1000  # The mutual information is logged each time that this many more words have entered.


def _n_log_n(counts: Float[Tensor, "..."]) -> Float[Tensor, "..."]:
    return torch.xlogy(counts, counts)


def merge_gains(
    bigrams: Float[Tensor, "cluster cluster"], sizes: Float[Tensor, "cluster"]
) -> Float[Tensor, "cluster cluster"]:
    """Find the change in I that each merge of two clusters would make.

    I splits into Σ n(a, b) log n(a, b), less Σ m(a) log n(a), where m(a) counts the ends of bigrams that lie in a.
    """
    terms = _n_log_n(bigrams)
    rows_and_columns = torch.stack([bigrams, bigrams.T])

    # A merge adds two rows together, and two columns.
    apart = terms.sum(0) + terms.sum(1)
    together = _n_log_n(rows_and_columns[:, :, None] + rows_and_columns[:, None]).sum((0, 3))
    gains = together - apart[:, None] - apart

    # The four cells where those rows and columns cross become one cell, so their part above is replaced.
    within = bigrams.diagonal()[:, None]
    crossing = _n_log_n(within + rows_and_columns).sum(0) - terms - terms.diagonal()[:, None]
    half_block = within + bigrams
    gains += _n_log_n(half_block + half_block.T) - crossing - crossing.T

    ends = rows_and_columns.sum((0, 2))
    sizes_apart = torch.xlogy(ends, sizes)
    sizes_together = torch.xlogy(ends[:, None] + ends, sizes[:, None] + sizes)
    return gains - sizes_together + sizes_apart[:, None] + sizes_apart


class _WordBigrams(NamedTuple):
    """The distinct bigrams of words, grouped by the rarer word, since that is the one that enters the window last.

    Attributes:
        partners: The other word's rank.
        partner_leads: Whether the other word comes first in the bigram.
        counts: How often the bigram occurs.
        offsets: Where each word's group starts, and where the last one ends.
    """

    partners: Int[Tensor, "bigram"]
    partner_leads: Bool[Tensor, "bigram"]
    counts: Int[Tensor, "bigram"]
    offsets: list[int]


def _word_bigrams(text: Text, ranks: Int[Tensor, "token"]) -> _WordBigrams:
    word_count = len(text.words)
    following = text.shifted(ranks, 1, -1)
    first = ranks[following >= 0]
    second = following[following >= 0]
    # A key has three digits: the rarer word, whether that one comes second, and its partner.
    keys = (torch.maximum(first, second) * 2 + (second > first)) * word_count + torch.minimum(first, second)
    keys, counts = keys.unique(return_counts=True)
    rarer_words = keys // (2 * word_count)
    return _WordBigrams(
        partners=keys % word_count,
        partner_leads=(keys // word_count % 2).bool(),
        counts=counts,
        offsets=offsets_of(rarer_words.bincount(minlength=word_count)).tolist(),
    )


def _mutual_information(
    bigrams: Float[Tensor, "cluster cluster"], sizes: Float[Tensor, "cluster"], token_count: int
) -> float:
    independent = (sizes[:, None] * sizes).clamp(min=1)
    return float(torch.xlogy(bigrams, bigrams * token_count / independent).sum()) / token_count


def cluster_words(text: Text, cluster_count: int, log: Log = no_log) -> Int[Tensor, "word"]:
    """Cluster a text's words. They enter the window by falling frequency, and the best merge follows each entry."""
    frequencies, by_frequency = text.word_counts().sort(descending=True, stable=True)
    frequencies = frequencies.double()
    ranks = by_frequency.argsort()
    word_bigrams = _word_bigrams(text, ranks[text.tokens])

    window = cluster_count + 1
    slots = torch.arange(window, device=text.device)
    identity = torch.eye(window, dtype=torch.float64, device=text.device)
    is_repeated_pair = torch.ones_like(identity, dtype=torch.bool).tril()
    bigrams = torch.zeros_like(identity)
    no_bigrams = slots.new_zeros(window**2)
    sizes = identity.new_zeros(window)
    slot_of_rank = torch.zeros_like(ranks)
    free_slot = slots[:1]  # It stays a tensor, so that the loop reads nothing back from the device.
    for rank, (start, end) in enumerate(pairwise(word_bigrams.offsets)):
        slot_of_rank[rank : rank + 1] = free_slot
        partners = slot_of_rank[word_bigrams.partners[start:end]]
        partner_leads = word_bigrams.partner_leads[start:end]
        cells = torch.where(partner_leads, partners * window + free_slot, free_slot * window + partners)
        bigrams += no_bigrams.index_add(0, cells, word_bigrams.counts[start:end]).view_as(bigrams)
        sizes.index_add_(0, free_slot, frequencies[rank : rank + 1])
        if rank < cluster_count:
            free_slot = free_slot + 1
            continue

        best_pair = merge_gains(bigrams, sizes).masked_fill_(is_repeated_pair, -torch.inf).argmax().view(1)
        free_slot = best_pair % window
        new_slots = torch.where(slots == free_slot, best_pair // window, slots)
        merge = identity[new_slots]
        bigrams = merge.T @ bigrams @ merge
        sizes = sizes @ merge
        slot_of_rank[: rank + 1] = new_slots.index_select(0, slot_of_rank[: rank + 1])
        if rank % LOGGED_WORDS == 0 or rank == len(ranks) - 1:
            log("mutual_information", _mutual_information(bigrams, sizes, len(text.tokens)), rank)
    _, cluster_of_rank = slot_of_rank.unique(return_inverse=True)
    return cluster_of_rank[ranks]


@dataclass(frozen=True, eq=False)
class BrownClusters:
    """A tagger that gives each word its cluster.

    Attributes:
        words: The words of the training text.
        clusters: Their clusters. One more entry serves unknown words: the cluster with the most word types.
        backoff: Whether an unknown word is first looked up in lower case.
    """

    kind: ClassVar[str] = "brown"

    words: list[str]
    clusters: Int[Tensor, "word+1"]
    backoff: bool

    @cached_property
    def _ids(self) -> dict[str, int]:
        return dict(zip(self.words, count()))

    def tag(self, text: Text) -> Int[Tensor, "token"]:
        """Look up each token's cluster."""
        return self.clusters[find_words(text.words, self._ids, self.backoff, text.device, text.casing)][text.tokens]

    def to_stored(self) -> Stored:
        """Describe the tagger as model files hold it."""
        return {"words": self.words, "clusters": self.clusters, "backoff": self.backoff}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the tagger that `to_stored` described."""
        return cls(words=stored["words"], clusters=stored["clusters"], backoff=stored["backoff"])


@dataclass(frozen=True)
class BrownSettings(TaggerSettings):
    """The settings of `tagger=brown`, which makes as many clusters as there are tags."""

    needs: ClassVar[Need] = Need.DICTIONARY

    @property
    def induces_classes(self) -> bool:
        """Clusters have no names."""
        return True

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> BrownClusters:
        """Cluster the words of the text, without a look at its labels."""
        text = supervision.labelled.text
        clusters = cluster_words(text, len(supervision.labelled.tagset), log)
        largest = clusters.bincount().argmax().view(1)
        return BrownClusters(text.words, torch.cat([clusters, largest]), self.backoff)
