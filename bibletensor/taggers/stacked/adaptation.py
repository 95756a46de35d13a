"""Learning from text in the language itself: weights for its own words and affixes, and a tuned network."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.corpus.text import NO_TAG, Text
from bibletensor.taggers.linear import linear_scores
from bibletensor.taggers.protocol import Log
from bibletensor.taggers.stacked.evidence import Evidence, shares
from bibletensor.taggers.stacked.hashing import BUCKETS, PRIME
from bibletensor.taggers.stacked.inputs import Row, read_row
from bibletensor.taggers.stacked.learning import Lesson, descend, draw_places, tagging_loss
from bibletensor.taggers.stacked.network import Network

BATCH_PLACES, LEAST_STEPS, MOST_STEPS = 512, 60, 1500
OWN_RATE, OWN_DROPOUT = 0.01, 0.5
LEAST_CONFIDENCE = 0.8  # for a guess to be learned from


class Schedule(NamedTuple):
    epochs: int
    network_rate: float


LABELLED, GUESSED = Schedule(12, 2e-3), Schedule(2, 3e-4)


class Adapted(NamedTuple):
    network: Network
    own: Tensor | None  # [bucket, tag]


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


def confident_guesses(text: Text, probabilities: Tensor) -> Tensor:
    """[token] its tag, judged with all the word's other tokens too, or NO_TAG where that is unsure."""
    lower = text.map_words(str.lower)
    pooled = probabilities.new_zeros(len(lower.words), probabilities.shape[1]).index_add_(
        0, lower.tokens, probabilities
    )
    confidence, tags = shares(probabilities * shares(pooled)[lower.tokens]).max(1)
    return tags.masked_fill_(confidence < LEAST_CONFIDENCE, NO_TAG)


def adapt(
    start: Adapted, evidence: Evidence, lesson: Lesson, schedule: Schedule, generator: torch.Generator, log: Log
) -> Adapted:
    """The own weights are hidden from half the tokens, so that the network stays fit for words that are new."""
    inputs, length = read_row(lesson.row, evidence), len(lesson.tags)
    used, slots = own_slots(lesson.row).unique(return_inverse=True)
    table = inputs.opinions.new_zeros(BUCKETS, inputs.opinions.shape[-1]) if start.own is None else start.own.float()
    own = table[used].requires_grad_()
    weights = [values.clone().requires_grad_() for values in vars(start.network).values()]
    tuned = Network(*weights)

    def loss_of() -> Tensor:
        places = draw_places(length, BATCH_PLACES, generator)
        shown = torch.rand(len(places), 1, generator=generator, device=places.device) > OWN_DROPOUT
        scores = linear_scores(slots[places], own * (used > 0)[:, None]) * shown
        return tagging_loss(tuned.scores(inputs.at(places), scores, generator), lesson.tags[None, places])

    groups = [
        {"params": weights, "lr": schedule.network_rate, "weight_decay": 0},
        {"params": [own], "lr": OWN_RATE, "weight_decay": 0},
    ]
    descend(groups, loss_of, min(MOST_STEPS, LEAST_STEPS + schedule.epochs * length // BATCH_PLACES), log)
    table.index_copy_(0, used.long(), own.detach())
    return Adapted(Network(*(values.detach() for values in weights)), table.half())
