"""What the small networks share: layers and dropout that draw on a generator of their own, and the training loop."""

from collections.abc import Callable, Iterable
from math import ceil
from typing import Any

import torch
from torch import Tensor, nn

from bibletensor.taggers.protocol import Log

ADAM_BETAS = (0.9, 0.99)
WARM_UP_STEPS = 10
LOGGED_STEPS = 25
VALIDATIONS = 8  # A held-out curve has this many points.


class UninitialisedLinear(nn.Linear):
    """A layer whose weights are left for its owner to fill, so that making one draws no shared random numbers."""

    def reset_parameters(self) -> None:
        """Leave the weights as they are."""


def dropout(values: Tensor, rate: float, generator: torch.Generator | None, whole_vectors: bool = False) -> Tensor:
    """Drop values if there is a generator. That of `nn.Dropout` is shared by the languages that train at once."""
    if generator is None:
        return values
    shape = (*values.shape[:-1], 1) if whole_vectors else values.shape
    is_kept = torch.rand(shape, generator=generator, device=values.device) > rate
    return values * is_kept / (1 - rate)


def optimise(
    groups: Iterable[dict[str, Any]],
    next_loss: Callable[[], Tensor],
    steps: int,
    log: Log,
    validate: Callable[[int], None] | None = None,
) -> None:
    """Run AdamW on groups of frozen weights, with a learning rate that falls to 0, and freeze them again.

    The loss is logged as it goes. Now and then `validate` is given the step, so that it can log a held-out score.
    """
    optimiser = torch.optim.AdamW(groups, betas=ADAM_BETAS, fused=True)
    weights = [values for group in optimiser.param_groups for values in group["params"]]
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
    )
    for values in weights:
        values.requires_grad_(True)
    losses = []
    for step in range(1, steps + 1):
        loss = next_loss()
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        losses.append(loss.detach())
        if step % LOGGED_STEPS == 0 or step == steps:
            log("loss", float(torch.stack(losses).mean()), step)
            losses.clear()
        if validate and (step % ceil(steps / VALIDATIONS) == 0 or step == steps):
            with torch.no_grad():
                validate(step)
    for values in weights:
        values.requires_grad_(False)
