"""Gradient descent on runs of places, as teaching and adaptation both do it."""

from collections.abc import Callable, Iterable
from math import ceil
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import cross_entropy

from bibletensor.corpus.text import NO_TAG
from bibletensor.taggers.protocol import Log
from bibletensor.taggers.stacked.network import REACH, Scores

ADAM_BETAS = (0.9, 0.99)
WARM_UP_STEPS = 10
WORD_LAYER_WEIGHT = 0.3
LOGGED_STEPS = 25
CHECKS = 8  # A held-out curve has this many points.


def descend(
    groups: Iterable[dict[str, Any]],
    next_loss: Callable[[], Tensor],
    steps: int,
    log: Log,
    check: Callable[[int], None] | None = None,
) -> None:
    """Run AdamW on groups of frozen weights, with a rate that falls to 0, and freeze them again.

    The loss is logged as it goes. Now and then `check` is given the step, so that it can log a held-out score.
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
        if check and (step % ceil(steps / CHECKS) == 0 or step == steps):
            with torch.no_grad():
                check(step)
    for values in weights:
        values.requires_grad_(False)


def draw_runs(lengths: Int[Tensor, " run"], places: int, generator: torch.Generator) -> Int[Tensor, "run place"]:
    """Draw a run of places from each of some rows, with a margin at both ends. A run may go round a row's end."""
    starts = (torch.rand(len(lengths), generator=generator, device=lengths.device) * lengths).long()
    return (starts[:, None] + torch.arange(places + 2 * REACH, device=lengths.device)) % lengths[:, None]


def tagging_loss(scores: Scores, tags: Int[Tensor, "run place"], smoothing: float = 0) -> Float[Tensor, ""]:
    """Return the cross-entropy for each place inside the margins. The word layer is also held to the tags by itself."""
    wanted = tags[:, REACH:-REACH].flatten()

    def loss(values: Float[Tensor, "run place tag"]) -> Tensor:
        inside = values[:, REACH:-REACH].flatten(0, 1)
        return cross_entropy(inside, wanted, ignore_index=NO_TAG, reduction="sum", label_smoothing=smoothing)

    return (WORD_LAYER_WEIGHT * loss(scores.word) + loss(scores.context)) / len(wanted)
