"""The sampler's Metropolis-Hastings test, which takes groups of sentences in turn."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from bibletensor.runtime.kernels import fused

LEAST_MASS = 1e-30  # This keeps Γ finite for a tag that has no prior mass at all.


@fused("bibletensor.taggers.bayesian.kernels.acceptance")
def accept_in_turn(
    shapes: Float[Tensor, "chain tag"],
    changes: Float[Tensor, "chain group tag"],
    least_gains: Float[Tensor, "chain group"],
) -> Bool[Tensor, "chain group"]:
    """Accept each group whose change raises -Σ_t ln Γ(shape_t) by its least gain, and then apply that change."""
    acceptances = []
    for change, least_gain in zip(changes.unbind(1), least_gains.unbind(1), strict=True):
        moved = (shapes + change).clamp_(min=LEAST_MASS)
        is_accepted = (shapes.lgamma() - moved.lgamma()).sum(1) >= least_gain
        shapes = torch.where(is_accepted[:, None], moved, shapes)
        acceptances.append(is_accepted)
    return torch.stack(acceptances, 1)
