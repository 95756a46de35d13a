"""Linear scores over sparse named features, shared by the discriminative taggers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, count
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from bibletensor.corpus.text import intern, look_up, offsets_of
from bibletensor.runtime.records import Stored

Template = Callable[[str], list[str]]  # a word's feature names: equally many for every word, "" for none


@dataclass(frozen=True, eq=False)
class FeatureIndex:
    """Feature 0 stands for none, and its weights stay 0."""

    names: list[str]

    @classmethod
    def build(cls, words: Sequence[str], template: Template, counts: Tensor, least: float) -> tuple[Self, Tensor]:
        """Keep the features whose words' `counts` total at least `least`. Also returns `encode(words)`."""
        names, ids = intern(chain([""], chain.from_iterable(map(template, words))))
        slots = ids[1:].view(len(words), -1).to(counts.device)
        totals = counts.new_zeros(len(names)).index_add_(0, slots.flatten(), counts.repeat_interleave(slots.shape[1]))
        kept = totals >= least
        kept[0] = True
        return cls(list(compress(names, kept.tolist()))), ((kept.cumsum(0) - 1) * kept)[slots].int()

    @cached_property
    def _ids(self) -> dict[str, int]:
        return dict(zip(self.names, count()))

    def encode(self, words: Sequence[str], template: Template, device: torch.device) -> Tensor:
        """[word, slot] feature ids."""
        ids = look_up(chain.from_iterable(map(template, words)), self._ids, device)
        return ids.clamp_(min=0).view(len(words), len(template("a"))).int()

    def to_stored(self) -> Stored:
        """Describe the index as model files hold it."""
        return {"names": self.names}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the index that `to_stored` described."""
        return cls(names=stored["names"])


def linear_scores(slots: Tensor, weights: Tensor) -> Tensor:
    """[item, tag] the sum of the weights [feature, tag] of each item's features [item, slot]."""
    return embedding_bag(slots, weights, mode="sum")


class FeatureBatch(NamedTuple):
    """Items' features, and the items of each feature: so a gradient is a sum in a fixed order, not a scatter."""

    slots: Tensor  # [item, slot]
    features: Tensor  # [used]
    holders: Tensor  # items, grouped by feature
    starts: Tensor  # [used] where each group begins

    @classmethod
    def of(cls, slots: Tensor) -> Self:
        features, order = slots.flatten().sort(stable=True)
        absent = int((features == 0).sum())
        features, sizes = features[absent:].unique_consecutive(return_counts=True)
        return cls(slots, features.long(), (order[absent:] // slots.shape[1]).int(), offsets_of(sizes)[:-1].int())

    def gradient(self, by_item: Tensor) -> Tensor:
        """[used, tag] from the gradient of the items' scores."""
        return embedding_bag(self.holders, by_item.contiguous(), self.starts, mode="sum")


class Adagrad:
    """Ascent with a step size for each row of weights (Duchi et al. 2011), on the rows that a batch uses."""

    def __init__(self, weights: Tensor, rate: float, decay: float = 0, damping: float = 1e-3) -> None:
        self.weights, self.rate, self.decay = weights, rate, decay
        self.squares = weights.new_full((len(weights), 1), damping)

    def step(self, gradient: Tensor, rows: Tensor | None = None) -> None:
        rows = torch.arange(len(gradient), device=gradient.device) if rows is None else rows
        weights = self.weights.index_select(0, rows)
        gradient = gradient.sub(weights, alpha=self.decay)
        squares = self.squares.index_select(0, rows).add_(gradient.square().mean(1, keepdim=True))
        self.squares.index_copy_(0, rows, squares)
        self.weights.index_copy_(0, rows, weights.addcmul_(gradient, squares.rsqrt(), value=self.rate))


def minimise(objective: Callable[[Tensor], tuple[Tensor, Tensor]], start: Tensor, iterations: int) -> Tensor:
    """L-BFGS on a function that returns its value and gradient. The value never rises."""
    weights = start.clone()
    optimiser = torch.optim.LBFGS([weights], max_iter=iterations, history_size=8, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        value, weights.grad = objective(weights)
        return value

    optimiser.step(closure)
    return weights.detach()
