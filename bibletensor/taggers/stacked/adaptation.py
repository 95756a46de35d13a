"""Tuning a tagger on much running text in its language: a treebank, or raw text with the tagger's surer guesses."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.features.linear import NO_FEATURE, linear_scores
from bibletensor.runtime.devices import with_gradients
from bibletensor.taggers.curves import log_held_out, prefixed
from bibletensor.taggers.protocol import Log
from bibletensor.taggers.stacked.descent import descend, draw_runs, tagging_loss
from bibletensor.taggers.stacked.hashing import BUCKETS
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.row import lexical_slots
from bibletensor.taggers.stacked.shares import shares
from bibletensor.taggers.stacked.tagger import Stacked

BATCH_PLACES = 512
LEAST_STEPS = 60
MOST_STEPS = 1500
LEXICAL_RATE = 0.01
LEXICAL_DROPOUT = 0.5  # Half of the tokens do without their lexical weights, so the network stays fit for new words.
LEAST_CONFIDENCE = 0.8  # A guess is learned from only if it is this sure.
MOST_RAW_TOKENS = 400_000


class Schedule(NamedTuple):
    """How far the network is tuned."""

    epochs: int
    network_rate: float


TREEBANK_SCHEDULE = Schedule(epochs=12, network_rate=2e-3)
GUESSED_SCHEDULE = Schedule(epochs=2, network_rate=3e-4)


def confident_guesses(text: Text, probabilities: Float[Tensor, "token tag"]) -> Int[Tensor, " token"]:
    """Judge each token together with all the other tokens of its word. An unsure one gets NO_TAG."""
    words = text.map_words(str.lower)
    pooled = probabilities.new_zeros(len(words.words), probabilities.shape[1])
    pooled.index_add_(0, words.tokens, probabilities)
    confidence, tags = shares(probabilities * shares(pooled)[words.tokens]).max(1)
    return tags.masked_fill_(confidence < LEAST_CONFIDENCE, NO_TAG)


@with_gradients()
def adapt(tagger: Stacked, tagged: TaggedText, schedule: Schedule, generator: torch.Generator, log: Log) -> Stacked:
    """Tune a copy of the network, and learn weights for the language's words and affixes."""
    reading = tagger.read(tagged.text)
    row = reading.row
    tags = row.spread(tagged.tags, NO_TAG).masked_fill_(reading.features.is_ruled[row.place_words], NO_TAG)
    slots = lexical_slots(row).joined()
    buckets, rows = slots.unique(return_inverse=True)
    is_feature = (buckets != NO_FEATURE)[:, None]
    weights = torch.zeros(len(buckets), len(tagger.tagset), device=tagger.device)
    network = Network.from_stored(tagger.network.to_stored())
    length = tags.new_tensor([len(tags)])

    def next_loss() -> Tensor:
        (places,) = draw_runs(length, BATCH_PLACES, generator)
        inputs = tagger.inputs(reading, places[None])
        is_hidden = torch.rand(len(places), 1, generator=generator, device=places.device) < LEXICAL_DROPOUT
        lexical = linear_scores(rows[places], weights * is_feature).masked_fill(is_hidden, 0)
        scores = network(inputs, lexical, generator)
        finished = tagger.finish(scores.context[0], inputs.traits[0], slots[places])
        return tagging_loss(scores._replace(context=finished[None]), tags[None, places])

    def tuned() -> Stacked:
        table = weights.new_zeros(BUCKETS, weights.shape[1]).index_copy_(0, buckets.long(), weights)
        return replace(tagger, network=network, lexical_weights=table.half())

    groups = [
        {"params": network.parameters(), "lr": schedule.network_rate, "weight_decay": 0},
        {"params": [weights], "lr": LEXICAL_RATE, "weight_decay": 0},
    ]
    steps = min(MOST_STEPS, LEAST_STEPS + schedule.epochs * len(tags) // BATCH_PLACES)
    descend(groups, next_loss, steps, log, check=partial(log_held_out, log, tuned))
    return tuned()


def adapt_to_raw_text(tagger: Stacked, raw: Text, generator: torch.Generator, log: Log) -> Stacked:
    """Tune a tagger on its own surer guesses. If an encoder helps to make them, it so teaches the light tagger."""
    sample = raw.sample(MOST_RAW_TOKENS)
    guessed = TaggedText(sample, confident_guesses(sample, tagger.probabilities(sample)), tagger.tagset)
    light = adapt(tagger.without_encoder(), guessed, GUESSED_SCHEDULE, generator, prefixed(log, "raw_"))
    return replace(light, encoder=tagger.encoder)
