"""IBM-2 with a fixed diagonal prior, which finds the words before the HMM learns their order.

With prior(i, j) = exp(-tension |i/n - j/m|) and Z(j) = Σ_i prior(i, j), the forward posterior is

    q(i, j) = prior(i, j) count(i, j) scale(i) share(j)        share(j) = 1 / (Z(j) null(j) odds(j))
    odds(j) = 1 + Σ_i prior(i, j) count(i, j) scale(i) / (Z(j) null(j))

and the reverse posterior likewise. The two differ only by a factor for each token, so their geometric mean is found
without either of them.
"""

from math import log
from typing import NamedTuple

from jaxtyping import Float
from torch import Tensor

from bibletensor.alignment.directions import SOURCE, TARGET
from bibletensor.alignment.sums import ordered_sum

LEAST_NORMALISER = 1e-12  # Only the Z of padding is smaller.


class Agreement(NamedTuple):
    """What the two directions believe about a block."""

    links: Float[Tensor, "source target column"]  # The geometric mean of their posteriors.
    forward_log_odds: Float[Tensor, "column"]  # The log likelihood, less that of the null word's emitting every token.
    reverse_log_odds: Float[Tensor, "column"]


def diagonal_agreement(
    counts: Float[Tensor, "source target column"],
    source_places: Float[Tensor, "source column"],
    target_places: Float[Tensor, "target column"],
    source_scales: Float[Tensor, "source column"],
    target_scales: Float[Tensor, "target column"],
    source_inverse_nulls: Float[Tensor, "source column"],
    target_inverse_nulls: Float[Tensor, "target column"],
    tension: float,
) -> Agreement:
    """Run both directions on a block. The scales and the inverse nulls are those of `jump_posteriors`."""
    prior = (source_places[:, None] - target_places).abs_().mul_(-tension / log(2)).exp2_()
    source_shares = source_inverse_nulls[:, None] / ordered_sum(prior, TARGET).clamp_(min=LEAST_NORMALISER)
    target_shares = target_inverse_nulls / ordered_sum(prior, SOURCE).clamp_(min=LEAST_NORMALISER)
    weights = prior.mul_(counts)
    source_odds = ordered_sum(weights * target_scales, TARGET).mul_(source_shares).add_(1)
    target_odds = ordered_sum(weights * source_scales[:, None], SOURCE).mul_(target_shares).add_(1)
    source_factors = source_shares.div_(source_odds).mul_(source_scales[:, None]).sqrt_()
    target_factors = target_shares.div_(target_odds).mul_(target_scales).sqrt_()
    return Agreement(
        links=weights.mul_(source_factors).mul_(target_factors),
        forward_log_odds=target_odds.log_().sum((SOURCE, TARGET)),
        reverse_log_odds=source_odds.log_().sum((SOURCE, TARGET)),
    )
