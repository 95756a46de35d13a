"""Brown clustering (Brown et al. 1992), with a window of K + 1 clusters as in Liang (2005)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from typing import ClassVar, Self

import torch
from torch import Tensor

from bibletensor.corpus.text import Text, offsets_of
from bibletensor.projection.dictionary import find_words
from bibletensor.runtime.records import Stored
from bibletensor.taggers.protocol import Log, TaggerSettings, no_log
from bibletensor.taggers.supervision import Supervision

LOGGED_WORDS = 1000


def merge_gains(pairs: Tensor, sizes: Tensor) -> Tensor:
    """[cluster, cluster] the change that a merge makes to Σ n(a, b) log(n(a, b) / (n(a) n(b)))."""

    def merged(first: Tensor, second: Tensor) -> Tensor:
        return torch.xlogy(total := first + second, total)

    both, terms = torch.stack([pairs, pairs.T]), torch.xlogy(pairs, pairs)
    lines = terms.sum(0) + terms.sum(1)
    gains = merged(both[:, :, None], both[:, None]).sum((0, 3)) - lines[:, None] - lines
    # The four cells that the two clusters share become one, and were counted twice above.
    own = pairs.diagonal()[:, None]
    corner = merged(own, both).sum(0) - terms - terms.diagonal()[:, None]
    gains += merged(own + pairs, (own + pairs).T) - corner - corner.T
    ends = both.sum((0, 2))
    apart = torch.xlogy(ends, sizes)
    return gains - torch.xlogy(ends[:, None] + ends, sizes[:, None] + sizes) + apart[:, None] + apart


def cluster_words(text: Text, clusters: int, log: Log = no_log) -> Tensor:
    """[word] cluster ids. Words enter by falling frequency, and each entry is followed by the best merge."""
    counts, order = text.word_counts().sort(descending=True, stable=True)
    ranks, words, window = order.argsort()[text.tokens], len(order), clusters + 1
    following = text.shifted(ranks, 1, -1)
    first, second = ranks[following >= 0], following[following >= 0]
    # A bigram joins the table when the rarer of its words enters: as a row, or else as a column.
    keys = (torch.maximum(first, second) * 2 + (second > first)) * words + torch.minimum(first, second)
    keys, amounts = keys.unique(return_counts=True)
    others, sides, amounts = keys % words, keys // words % 2, amounts.double()
    bounds = offsets_of((keys // (2 * words)).bincount(minlength=words)).tolist()

    slots = torch.arange(window, device=text.device)
    identity = torch.eye(window, dtype=torch.float64, device=text.device)
    unwanted = torch.ones_like(identity, dtype=torch.bool).tril()
    pairs, sizes, free, counts = torch.zeros_like(identity), identity.new_zeros(window), slots[:1], counts.double()
    member = torch.zeros_like(order)
    for word, (start, end) in enumerate(pairwise(bounds)):
        member[word : word + 1] = free
        near, side = member[others[start:end]], sides[start:end].bool()
        cells = torch.where(side, near * window + free, free * window + near)
        pairs.view(-1).index_add_(0, cells, amounts[start:end])
        sizes.index_add_(0, free, counts[word : word + 1])
        if word < clusters:
            free = free + 1
            continue
        best = merge_gains(pairs, sizes).masked_fill_(unwanted, -torch.inf).argmax().view(1)
        free = best % window
        moves = torch.where(slots == free, best // window, slots)
        merging = identity[moves]
        pairs, sizes = merging.T @ pairs @ merging, sizes @ merging
        member[: word + 1] = moves.index_select(0, member[: word + 1])
        if word % LOGGED_WORDS == 0 or word == words - 1:
            information = torch.xlogy(pairs, pairs * len(ranks) / (sizes[:, None] * sizes).clamp(min=1))
            log("mutual_information", float(information.sum()) / len(ranks), word)
    return member.unique(return_inverse=True)[1][order.argsort()]


@dataclass(frozen=True, eq=False)
class BrownClusters:
    kind: ClassVar[str] = "brown"

    words: list[str]
    clusters: Tensor  # [word + 1] the last is for unknown words: the cluster with the most word types
    backoff: bool

    @cached_property
    def _ids(self) -> dict[str, int]:
        return dict(zip(self.words, count()))

    def tag(self, text: Text) -> Tensor:
        return self.clusters[find_words(text.words, self._ids, self.backoff, text.device)][text.tokens]

    def to_stored(self) -> Stored:
        """Describe the tagger as model files hold it."""
        return {"words": self.words, "clusters": self.clusters, "backoff": self.backoff}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the tagger that `to_stored` described."""
        return cls(words=stored["words"], clusters=stored["clusters"], backoff=stored["backoff"])


@dataclass(frozen=True)
class BrownSettings(TaggerSettings):
    """As many clusters as there are tags."""

    @property
    def induces_classes(self) -> bool:
        return True

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> BrownClusters:
        text = supervision.labelled.text
        clusters = cluster_words(text, len(supervision.labelled.tagset), log)
        return BrownClusters(text.words, torch.cat([clusters, clusters.bincount().argmax().view(1)]), self.backoff)
