"""Small random groups of blocks, on which the kernels are held to their twins."""

import torch
from jaxtyping import Float
from torch import Tensor

from bibletensor.alignment.blocks import BlockShape
from bibletensor.alignment.directions import LANGUAGES, BothSides
from bibletensor.alignment.groups import BlockGroup
from bibletensor.alignment.hmm.expectation import SlotParameters, StepInputs
from bibletensor.alignment.hmm.jumps import FARTHEST_JUMP
from bibletensor.alignment.sides import PADDING_PLACES
from bibletensor.runtime.kernels import uniform

TRIAL_PAIRS = 500


def trial_group(device: torch.device, shapes: list[BlockShape]) -> tuple[BlockGroup, BothSides[Float[Tensor, "slot"]]]:
    """Make verses of unequal lengths, and their places. A block's first column is full, and its last one is empty."""
    lengths = []
    places = []
    for language in LANGUAGES:
        block_lengths = []
        block_places = []
        for shape in shapes:
            width = shape[language]
            verse_lengths = (uniform(device, width, shape.verse)[0] * width).ceil()
            verse_lengths[0] = width
            verse_lengths[-1] = 0
            positions = torch.arange(1, width + 1, device=device)[:, None]
            # The noise leaves no two links tied, since a tie may go either way.
            token_places = positions / verse_lengths + uniform(device, width, shape.verse) / 20
            block_lengths.append(verse_lengths.int())
            block_places.append(token_places.where(positions <= verse_lengths, PADDING_PLACES[language]).flatten())
        lengths.append(torch.cat(block_lengths))
        places.append(torch.cat(block_places))
    pairs = uniform(device, sum(shape.cell_count for shape in shapes)) * (TRIAL_PAIRS - 1)
    return BlockGroup(pairs.int(), shapes, BothSides(*lengths)), BothSides(*places)


def hmm_trial_inputs(device: torch.device, shapes: list[BlockShape]) -> StepInputs:
    """Make a group with the HMM aligner's parameters."""
    group, places = trial_group(device, shapes)
    jumps = uniform(device, len(LANGUAGES), sum(shape.tile_count for shape in shapes), 2 * FARTHEST_JUMP + 1)
    sides = []
    for language, side_places in enumerate(places):
        scales, inverse_nulls = uniform(device, 2, len(side_places)) * (side_places != PADDING_PLACES[language])
        sides.append(SlotParameters(side_places, scales, 100 * inverse_nulls, jumps[language]))
    return StepInputs(group, uniform(device, TRIAL_PAIRS) ** 4, BothSides(*sides))
