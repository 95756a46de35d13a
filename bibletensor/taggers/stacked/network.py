"""The network that weighs the evidence. It sees shares of tags and never a word, so it serves any language.

Each of two layers adds to the scores a correction, and opinions weighted by gates. The first looks at the word
alone. The second also has its neighbours' first guesses, and what those imply under the language's own bigrams.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from bibletensor.taggers.stacked.evidence import shares
from bibletensor.taggers.stacked.inputs import OPINIONS, TRAITS, Inputs

HIDDEN = 128
DROPOUT = 0.2
WINDOW_DROPOUT = 0.3  # of the neighbours' tags as a whole, since the teachers' word order may not be the target's
REACH = 2  # places to either side
CONTEXT_OPINIONS = 4
CONTEXT_GATE = 0.25  # before any training


@dataclass(frozen=True, eq=False)
class Network:
    word_in: Tensor  # [hidden, input + 1]
    word_out: Tensor  # [tag + opinion, hidden]
    context_in: Tensor
    context_out: Tensor

    @classmethod
    def untrained(cls, tags: int, generator: torch.Generator) -> Self:
        """It gives the blend of the opinions, tilted by the context."""
        device, hidden = generator.device, HIDDEN
        word = OPINIONS * tags + TRAITS + 1
        context = hidden + (CONTEXT_OPINIONS + 1) * tags + 2 * REACH * (tags + 1) + 1

        def noise(width: int) -> Tensor:
            return torch.randn(hidden, width, generator=generator, device=device) / width**0.5

        outputs = [torch.zeros(tags + gates, hidden, device=device) for gates in (OPINIONS, CONTEXT_OPINIONS)]
        return cls(noise(word), outputs[0], noise(context), outputs[1])

    def scores(
        self, inputs: Inputs, own: Tensor | float = 0, noise: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """[language, place, tag] from each layer. The `REACH` places at either end are not valid.

        `own` is added to the first layer's scores. With `noise`, there is dropout.
        """
        tags = inputs.opinions.shape[-1]

        def dropped(values: Tensor, rate: float, shape: tuple[int, ...]) -> Tensor:
            return (
                values
                if noise is None
                else values * (torch.rand(shape, generator=noise, device=values.device) > rate) / (1 - rate)
            )

        def layer(parts: list[Tensor], inward: Tensor, outward: Tensor, logs: Tensor) -> tuple[Tensor, Tensor]:
            hidden = linear(torch.cat(parts, -1), inward[:, :-1], inward[:, -1]).relu()
            outputs = linear(dropped(hidden, DROPOUT, hidden.shape), outward)
            return hidden, outputs[..., :tags] + (0.3 * outputs[..., tags:, None] * logs).sum(-2)

        logs = (inputs.opinions + 0.01).log()
        hidden, change = layer([inputs.opinions.sqrt().flatten(-2), inputs.traits], self.word_in, self.word_out, logs)
        first = logs[..., 0, :] + change + own
        guessed = torch.where(inputs.ruled.any(-1, keepdim=True), inputs.ruled, pad(first.softmax(-1), (0, 1)))
        prior = inputs.bigrams.sum(1, keepdim=True)
        implied = [guessed.roll(1, 1) @ shares(inputs.bigrams), guessed.roll(-1, 1) @ shares(inputs.bigrams.mT)]
        lifts = torch.cat([(torch.stack(implied, -2) / prior[:, None] + 0.05).log()[..., :-1], inputs.expected], -2)
        window = []
        for side in (1, -1):
            beside = guessed.roll(side, 1)
            window += [beside, beside.roll(side, 1) * (1 - beside[..., -1:])]  # not across an edge
        nearby = dropped(torch.cat(window, -1), WINDOW_DROPOUT, (*first.shape[:2], 1))
        _, change = layer(
            [hidden, guessed[..., :-1], 0.5 * lifts.flatten(-2), nearby], self.context_in, self.context_out, lifts
        )
        return first, first + change + CONTEXT_GATE * lifts.sum(-2)
