"""IBM-2's parameters, as they are kept."""

from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Float64, Int
from torch import Tensor

from bibletensor.alignment.directions import BothSides, BothWays
from bibletensor.alignment.ibm2.translation import LEAST_PROBABILITY
from bibletensor.alignment.results import ParameterTables, Shares


class Ibm2Parameters(NamedTuple):
    """The parameters of both directions, for every member of a batch."""

    translations: BothWays[Float[Tensor, "pair"]]  # t(emitted word | given word)
    nulls: BothSides[Float[Tensor, "word"]]  # t(word | null)
    tensions: BothWays[Float64[Tensor, "member"]]

    def to_tables(self) -> ParameterTables:
        """A pair has its two probabilities, a word its null probability, and a direction its tension."""
        by_word = BothSides(self.nulls.source[None], self.nulls.target[None])
        return ParameterTables(torch.stack(self.translations), by_word, torch.stack(self.tensions))

    @classmethod
    def from_tables(cls, tables: ParameterTables) -> Self:
        """Undo `to_tables`."""
        nulls = BothSides(tables.by_word.source.squeeze(0), tables.by_word.target.squeeze(0))
        return cls(BothWays(*tables.by_pair), nulls, BothWays(*tables.by_direction))


def combine_ibm2(earlier: ParameterTables, later: ParameterTables, shares: Shares) -> ParameterTables:
    """Average the parameters of two texts. Each text weighs in t(f | e) by how often it has the word e."""
    translations = earlier.by_pair.lerp(later.by_pair, torch.stack(shares.by_pair))
    nulls = (first.lerp(second, shares.overall) for first, second in zip(earlier.by_word, later.by_word, strict=True))
    tensions = earlier.by_direction.lerp(later.by_direction, shares.overall)
    return ParameterTables(translations.clamp_(min=LEAST_PROBABILITY), BothSides(*nulls), tensions)


def ibm2_translations(tables: ParameterTables, pair_words: BothSides[Int[Tensor, "pair"]]) -> BothWays[Tensor]:
    """Return each pair's t(target | source) and t(source | target)."""
    return Ibm2Parameters.from_tables(tables).translations
