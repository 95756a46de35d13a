"""The two models, behind one set of names."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment import hmm, ibm2
from bibletensor.alignment.cells import Cells
from bibletensor.alignment.directions import BothSides, BothWays
from bibletensor.alignment.hmm.expectation import first_step, hmm_step, ibm2_step
from bibletensor.alignment.ibm2.expectation import count_group, decode_group
from bibletensor.alignment.links import Alignment
from bibletensor.alignment.results import Blend, Fit, ParameterTables, PassWatcher, Shares
from bibletensor.alignment.settings import AlignerSettings, HmmSettings, Ibm2Settings


class AlignmentModel(NamedTuple):
    """What can be done with a model. Each `Any` is the model's own class of settings."""

    train: Callable[[Cells, Any, PassWatcher], Alignment]
    fit: Callable[[Cells, Any, PassWatcher, Blend | None], Fit]
    decode: Callable[[Cells, Any, ParameterTables], Alignment]
    combine: Callable[[ParameterTables, ParameterTables, Shares], ParameterTables]
    translations: Callable[[ParameterTables, BothSides[Int[Tensor, "pair"]]], BothWays[Float[Tensor, "pair"]]]
    floor: float  # This is the parameter of two words that never met.
    steps: tuple[Callable[..., Any], ...]  # These are the twins of the kernels that it runs.


HMM = AlignmentModel(
    hmm.train_hmm,
    hmm.fit_hmm,
    hmm.decode_hmm,
    hmm.combine_hmm,
    hmm.hmm_translations,
    hmm.LEAST_COUNT,
    steps=(first_step, ibm2_step, hmm_step),
)
IBM2 = AlignmentModel(
    ibm2.train_ibm2,
    ibm2.fit_ibm2,
    ibm2.decode_ibm2,
    ibm2.combine_ibm2,
    ibm2.ibm2_translations,
    ibm2.LEAST_PROBABILITY,
    steps=(count_group, decode_group),
)


def model_of(settings: AlignerSettings) -> AlignmentModel:
    """Return the model that the settings are for."""
    if isinstance(settings, HmmSettings):
        return HMM
    if isinstance(settings, Ibm2Settings):
        return IBM2
    raise TypeError("Give HmmSettings or Ibm2Settings.")
