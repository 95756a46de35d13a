"""The random draws that the sampler is built from. None reads anything back from the device."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

# α and β have a flat prior between these bounds. Without bounds their posterior would be improper.
LEAST_PRIOR = 1e-4
MOST_PRIOR = 10.0
PROPOSAL_SPREAD = 0.1  # A proposal's standard deviation is this share of the present value.


class Proposal(NamedTuple):
    """A proposed value x', and the Hastings correction log q(x | x') - log q(x' | x)."""

    value: Float[Tensor, "..."]
    log_correction: Float[Tensor, "..."]


def log_uniforms_like(values: Float[Tensor, "..."], generator: torch.Generator) -> Float[Tensor, "..."]:
    """Draw the logs of uniform numbers in (0, 1]."""
    return (1 - torch.empty_like(values).uniform_(generator=generator)).log_()


def log_gamma_draws(shapes: Float[Tensor, "..."], generator: torch.Generator) -> Float[Tensor, "..."]:
    """Draw the logs of Gamma variables, by log G(a) = log G(a + 1) + log(U) / a, so that a small a cannot underflow."""
    return torch._standard_gamma(shapes + 1, generator).log_() + log_uniforms_like(shapes, generator) / shapes


def draw_categorical(logs: Float[Tensor, "*item choice"], generator: torch.Generator) -> Int[Tensor, "*item"]:
    """Draw from unnormalised log probabilities, as the argmax of probability over exponential noise."""
    noise = torch.empty_like(logs).exponential_(generator=generator).clamp_(min=torch.finfo(logs.dtype).tiny)
    return (logs - noise.log_()).argmax(-1)


def propose(value: Float[Tensor, "..."], generator: torch.Generator) -> Proposal:
    """Propose x' ~ Normal(x, 0.1 x), as Goldwater and Griffiths (2007) do. A proposal out of bounds stays at x."""
    ratio = torch.empty_like(value).normal_(1, PROPOSAL_SPREAD, generator=generator)
    proposed = value * ratio
    ratio = torch.where(proposed.clamp(LEAST_PRIOR, MOST_PRIOR) == proposed, ratio, 1)
    squares = (ratio - 1).square() * (1 - ratio**-2)  # This is (x' - x)² (1 / x² - 1 / x'²).
    return Proposal(value * ratio, squares / (2 * PROPOSAL_SPREAD**2) - ratio.log())


def accepts(log_ratio: Float[Tensor, "..."], generator: torch.Generator) -> Bool[Tensor, "..."]:
    """Accept each proposal with the Metropolis-Hastings probability min(1, ratio)."""
    return log_uniforms_like(log_ratio, generator) < log_ratio
