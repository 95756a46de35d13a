"""What training returns, in a form that is the same for both models."""

from typing import NamedTuple, Protocol

from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.directions import BothSides
from bibletensor.alignment.links import Alignment


class ParameterTables(NamedTuple):
    """A model's parameters for a single bitext, grouped by what they belong to.

    In this form they are stored, and carried over to the words of another text, whatever the model.
    """

    by_pair: Float[Tensor, "pair_parameter pair"]
    by_word: BothSides[Float[Tensor, "word_parameter word"]]
    by_direction: Float[Tensor, "direction value"]


class Parameters(Protocol):
    """The parameters of either model."""

    def to_tables(self) -> ParameterTables:
        """Group the parameters of a batch of one bitext. Each model says here what the rows mean."""


class Training(NamedTuple):
    """The links of a batch, and the parameters that gave them."""

    alignment: Alignment
    parameters: Parameters
    pair_words: BothSides[Int[Tensor, "pair"]]  # The pairs that the parameters are for: pruning may have dropped some.
