"""What training returns, in a form that is the same for both models."""

from collections.abc import Callable
from typing import NamedTuple

from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.directions import BothSides


class ParameterTables(NamedTuple):
    """A model's parameters for a single bitext, grouped by what they belong to.

    In this form they are stored, and carried over to the words of another text, whatever the model.
    """

    by_pair: Float[Tensor, "pair_parameter pair"]
    by_word: BothSides[Float[Tensor, "word_parameter word"]]
    by_direction: Float[Tensor, "direction value"]


class Fit(NamedTuple):
    """The parameters that EM found in one bitext."""

    tables: ParameterTables
    pair_words: BothSides[Int[Tensor, "pair"]]  # The pairs that the tables are for: pruning may have dropped some.


class Shares(NamedTuple):
    """How much of all that a model has read is in the newer of two texts."""

    by_pair: BothSides[Float[Tensor, "pair"]]  # The share of the tokens of each of a pair's two words.
    overall: float  # The share of all tokens.


# This is given each pass's log likelihood. It stays on the device, so the host waits only if the watcher reads it.
PassWatcher = Callable[[Float[Tensor, "direction member"]], None]
# To go on from an earlier model, this adds what it knew to what an M-step found in the new text.
Blend = Callable[[ParameterTables], ParameterTables]


def ignore_pass(log_likelihood: Float[Tensor, "direction member"]) -> None:
    """Watch nothing."""
