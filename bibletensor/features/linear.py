"""Linear scores over sparse named features, and the optimisers that the discriminative taggers share.

An item, such as a word or a token, has a fixed number of slots. Each slot holds the id of a feature, or NO_FEATURE.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, count
from typing import Any, NamedTuple, Self

import torch
from jaxtyping import Float, Int, Shaped
from torch import Tensor
from torch.nn.functional import embedding_bag

from bibletensor.corpus.text import intern, look_up, offsets_of
from bibletensor.runtime.records import Stored
from bibletensor.runtime.sums import ordered_index_add_

# A template names a word's features. It gives equally many names for every word, with "" for an empty slot.
Template = Callable[[str], list[str]]

NO_FEATURE = 0  # Its name is "", and its weights stay 0.
LBFGS_HISTORY = 8


@dataclass(frozen=True, eq=False)
class FeatureIndex:
    """The names of a model's features, in the order of their ids."""

    names: list[str]

    @classmethod
    def build(
        cls, words: Sequence[str], template: Template, counts: Shaped[Tensor, "word"], least: float
    ) -> "IndexedWords":
        """Index the features whose words' `counts` add up to at least `least`."""
        names, ids = intern(chain([""], chain.from_iterable(map(template, words))))
        slots = ids[1:].view(len(words), -1).to(counts.device)
        totals = counts.new_zeros(len(names))
        ordered_index_add_(totals, slots.flatten(), counts.repeat_interleave(slots.shape[1]))
        kept = totals >= least
        kept[NO_FEATURE] = True
        new_ids = torch.where(kept, kept.cumsum(0) - 1, NO_FEATURE)
        return IndexedWords(cls(list(compress(names, kept.tolist()))), new_ids[slots].int())

    @cached_property
    def _ids(self) -> dict[str, int]:
        return dict(zip(self.names, count()))

    def encode(self, words: Sequence[str], template: Template, device: torch.device) -> Int[Tensor, "word slot"]:
        """Look up each word's features. One that is not in the index leaves its slot empty."""
        slot_count = len(template("a"))
        ids = look_up(chain.from_iterable(map(template, words)), self._ids, device)
        return ids.clamp_(min=NO_FEATURE).view(len(words), slot_count).int()

    def to_stored(self) -> Stored:
        """Describe the index as model files hold it."""
        return {"names": self.names}

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the index that `to_stored` described."""
        return cls(stored["names"])


class IndexedWords(NamedTuple):
    """A new index, and the features of the words that it was built from."""

    features: FeatureIndex
    slots: Int[Tensor, "word slot"]


def linear_scores(slots: Int[Tensor, "item slot"], weights: Float[Tensor, "feature tag"]) -> Float[Tensor, "item tag"]:
    """Add up the weights of each item's features."""
    return embedding_bag(slots, weights, mode="sum")


class FeatureBatch(NamedTuple):
    """Some items' features, together with the items that have each feature.

    The second view makes a gradient a sum in a fixed order. A scatter would add in any order on a GPU.

    Attributes:
        slots: Each item's features.
        features: The distinct features in use, in rising order.
        holders: The items, grouped by those features.
        starts: Where each group begins.
    """

    slots: Int[Tensor, "item slot"]
    features: Int[Tensor, "used"]
    holders: Int[Tensor, "filled_slot"]
    starts: Int[Tensor, "used"]

    @classmethod
    def of(cls, slots: Int[Tensor, "item slot"]) -> Self:
        """Group the items by their features."""
        (batch,) = cls.of_runs(slots, [len(slots)])
        return batch

    @classmethod
    def of_runs(cls, slots: Int[Tensor, "item slot"], sizes: list[int]) -> list[Self]:
        """Make a batch of each run of items. One sort serves them all, by the key `run * span + feature`."""
        span = int(slots.max()) + 1 if slots.numel() else 1
        run_sizes = slots.new_tensor(sizes, dtype=torch.int64)
        runs = torch.repeat_interleave(run_sizes, output_size=len(slots))
        filled = (slots != NO_FEATURE).flatten().nonzero().squeeze(1)
        key_type = torch.int32 if len(sizes) * span < 2**31 else torch.int64  # Short keys sort faster.
        keys = (slots + (runs * span).to(key_type)[:, None]).flatten().index_select(0, filled)
        keys, order = keys.sort(stable=True)
        used, group_sizes = keys.unique_consecutive(return_counts=True)

        used_runs = used // span
        first_groups = offsets_of(used_runs.bincount(minlength=len(sizes)))
        starts = offsets_of(group_sizes)
        first_holders = starts[first_groups]
        place_in_run = torch.arange(len(slots), device=slots.device) - offsets_of(run_sizes)[runs]
        holders = place_in_run.int().index_select(0, filled.index_select(0, order) // slots.shape[1])
        group_counts = first_groups.diff().tolist()
        parts = zip(
            slots.split(sizes),
            (used % span).long().split(group_counts),
            holders.split(first_holders.diff().tolist()),
            (starts[:-1] - first_holders[used_runs]).int().split(group_counts),
            strict=True,
        )
        return list(map(cls._make, parts))

    def gradient(self, by_item: Float[Tensor, "item tag"]) -> Float[Tensor, "used tag"]:
        """Turn a gradient for the items' scores into one for the weights of the features in use."""
        return embedding_bag(self.holders, by_item.contiguous(), self.starts, mode="sum")


class Adagrad:
    """Gradient ascent by Adagrad (Duchi et al. 2011), with one step size for each row of weights.

    For each row w that a batch uses, with the gradient g:

        g ← g - decay w;   s ← s + mean(g²);   w ← w + rate g / √s,

    where s starts at `damping`.
    """

    def __init__(
        self, weights: Float[Tensor, "feature tag"], rate: float, decay: float = 0, damping: float = 1e-3
    ) -> None:
        self.weights = weights
        self.rate = rate
        self.decay = decay
        self.squares = weights.new_full((len(weights), 1), damping)

    def step(self, gradient: Float[Tensor, "used tag"], rows: Int[Tensor, "used"] | None = None) -> None:
        """Update the given rows in place, or all of them."""
        if rows is None:
            rows = torch.arange(len(gradient), device=gradient.device)
        weights = self.weights.index_select(0, rows)
        if self.decay:
            gradient = gradient.sub(weights, alpha=self.decay)
        squares = self.squares.index_select(0, rows).add_(gradient.square().mean(1, keepdim=True))
        self.squares.index_copy_(0, rows, squares)
        self.weights.index_copy_(0, rows, weights.addcmul_(gradient, squares.rsqrt(), value=self.rate))


class Objective(NamedTuple):
    """A function's value at some weights, and its gradient there."""

    value: Float[Tensor, ""]
    gradient: Float[Tensor, "feature tag"]


class _Lbfgs(torch.optim.LBFGS):
    """The same optimiser, without the import of torch's compiler, which takes over a second."""

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.param_groups.append(self.defaults | param_group)


def minimise(
    objective: Callable[[Tensor], Objective], start: Float[Tensor, "feature tag"], iterations: int
) -> Float[Tensor, "feature tag"]:
    """Minimise a function by L-BFGS. It supplies its own gradient, so this works with autograd turned off."""
    weights = start.clone()
    optimiser = _Lbfgs([weights], max_iter=iterations, history_size=LBFGS_HISTORY, line_search_fn="strong_wolfe")

    def evaluate() -> Float[Tensor, ""]:
        value, gradient = objective(weights)
        weights.grad = gradient
        return value

    optimiser.step(evaluate)
    return weights.detach()
