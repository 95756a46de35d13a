"""Learning from text in the language itself: weights for its own words and affixes, and a tuned network."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.taggers.linear import linear_scores
from bibletensor.taggers.protocol import Log
from bibletensor.taggers.stacked.evidence import Evidence
from bibletensor.taggers.stacked.hashing import BUCKETS, PRIME
from bibletensor.taggers.stacked.inputs import Row, read_row
from bibletensor.taggers.stacked.learning import Lesson, descend, draw_places, tagging_loss
from bibletensor.taggers.stacked.network import Network

A = {"net": 2e-3, "own": 0.03, "drop": 0.5, "epochs": 12, "least": 60}
BATCH_PLACES = 512
MOST_STEPS = 1500


class Adapted(NamedTuple):
    network: Network
    own: Tensor  # [bucket, tag]


def own_slots(row: Row, start: int = 0, end: int | None = None) -> Tensor:
    """[place, slot] buckets for the word's forms and affixes, and for its neighbours' forms and endings."""
    words = row.words[start:end]
    keys, affixes = (
        pad(values, (0, 0, 0, 1)).index_select(0, words) for values in (row.hashed.keys, row.hashed.affixes)
    )
    beside = torch.stack([keys[:, 0], affixes[:, 1]], 1)
    named = torch.cat([keys, beside.roll(1, 0), beside.roll(-1, 0)], 1).long()
    salted = (named * 48271 + 1_000_003 * torch.arange(named.shape[1], device=words.device)) % PRIME
    return torch.cat([affixes, (salted % (BUCKETS - 1) + 1).int()], 1)


def adapt(network: Network, evidence: Evidence, lesson: Lesson, generator: torch.Generator, log: Log) -> Adapted:
    """The own weights are hidden from half the tokens, so that the network stays fit for words that are new."""
    inputs, length = read_row(lesson.row, evidence), len(lesson.tags)
    used, slots = own_slots(lesson.row).unique(return_inverse=True)
    own = inputs.opinions.new_zeros(len(used), inputs.opinions.shape[-1]).requires_grad_()
    weights = [values.clone().requires_grad_() for values in vars(network).values()]
    tuned = Network(*weights)

    def loss_of() -> Tensor:
        places = draw_places(length, BATCH_PLACES, generator)
        shown = torch.rand(len(places), 1, generator=generator, device=places.device) > A["drop"]
        scores = linear_scores(slots[places], own * (used > 0)[:, None]) * shown
        return tagging_loss(tuned.scores(inputs.at(places), scores, generator), lesson.tags[None, places])

    groups = [
        {"params": weights, "lr": A["net"], "weight_decay": 0},
        {"params": [own], "lr": A["own"], "weight_decay": 0},
    ]
    descend(groups, loss_of, min(MOST_STEPS, A["least"] + A["epochs"] * length // BATCH_PLACES), log)
    table = own.new_zeros(BUCKETS, own.shape[1]).index_copy_(0, used.long(), own.detach())
    return Adapted(Network(*(values.detach() for values in weights)), table.half())
