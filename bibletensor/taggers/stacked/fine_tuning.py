"""Fine-tuning a tagger on much running text in its language: a treebank, or raw text with its own surer predictions."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.features.distributions import normalise
from bibletensor.features.hashing import BUCKETS
from bibletensor.features.linear import NO_FEATURE, linear_scores
from bibletensor.runtime.devices import with_gradients
from bibletensor.runtime.sums import ordered_index_add_
from bibletensor.taggers.curves import log_held_out, prefixed
from bibletensor.taggers.neural import optimise
from bibletensor.taggers.protocol import Log
from bibletensor.taggers.stacked.inputs import TextInputs
from bibletensor.taggers.stacked.network import Network, draw_windows, tagging_loss
from bibletensor.taggers.stacked.tagger import Stacked

BATCH_POSITIONS = 512
LEAST_STEPS = 60
MOST_STEPS = 1500
LEXICAL_LEARNING_RATE = 0.01
LEXICAL_DROPOUT = 0.5  # Half of the tokens do without their lexical weights, so the network stays fit for new words.
LEAST_CONFIDENCE = 0.8  # A prediction is learned from only if it is this sure.
MOST_RAW_TOKENS = 400_000


class Schedule(NamedTuple):
    """How far the network is fine-tuned."""

    epochs: int
    learning_rate: float


TREEBANK_SCHEDULE = Schedule(epochs=12, learning_rate=2e-3)
RAW_TEXT_SCHEDULE = Schedule(epochs=2, learning_rate=3e-4)


def pseudo_labels(text: Text, probabilities: Float[Tensor, "token tag"]) -> Int[Tensor, " token"]:
    """Judge each token together with all the other tokens of its word. An unsure one gets NO_TAG."""
    words = text.keyed
    pooled = probabilities.new_zeros(len(words.words), probabilities.shape[1])
    ordered_index_add_(pooled, words.tokens, probabilities)
    confidence, tags = normalise(probabilities * normalise(pooled)[words.tokens]).max(1)
    return tags.masked_fill_(confidence < LEAST_CONFIDENCE, NO_TAG)


@with_gradients()
def fine_tune(tagger: Stacked, tagged: TaggedText, schedule: Schedule, generator: torch.Generator, log: Log) -> Stacked:
    """Train a copy of the network further, and learn weights for the language's words and affixes."""
    inputs = TextInputs.of(tagged.text, tagger.tables)
    tags = inputs.targets(tagged)
    slots = inputs.lexical_slots(torch.arange(len(tags), device=tags.device))
    buckets, rows = slots.unique(return_inverse=True)
    is_feature = (buckets != NO_FEATURE)[:, None]
    weights = torch.zeros(len(buckets), len(tagged.tagset), device=tags.device)
    network = Network.from_stored(tagger.network.to_stored())
    length = tags.new_tensor([len(tags)])

    def next_loss() -> Tensor:
        (positions,) = draw_windows(length, BATCH_POSITIONS, generator)
        batch = inputs.batch(positions)
        is_dropped = torch.rand(len(positions), 1, generator=generator, device=tags.device) < LEXICAL_DROPOUT
        lexical_logits = linear_scores(rows[positions], weights * is_feature).masked_fill(is_dropped, 0)
        output = network(batch, lexical_logits, generator)
        logits = tagger.adjusted(output.context.logits[0], batch, slots[positions])
        return tagging_loss(output.word.logits, logits[None], tags[None, positions])

    def tuned() -> Stacked:
        table = weights.new_zeros(BUCKETS, weights.shape[1]).index_copy_(0, buckets.long(), weights)
        return replace(tagger, network=network, lexical_weights=table.half())

    groups = [
        {"params": network.parameters(), "lr": schedule.learning_rate, "weight_decay": 0},
        {"params": [weights], "lr": LEXICAL_LEARNING_RATE, "weight_decay": 0},
    ]
    steps = min(MOST_STEPS, LEAST_STEPS + schedule.epochs * len(tags) // BATCH_POSITIONS)
    optimise(groups, next_loss, steps, log, validate=partial(log_held_out, log, tuned))
    return tuned()


def fine_tune_on_raw_text(tagger: Stacked, raw: Text, generator: torch.Generator, log: Log) -> Stacked:
    """Fine-tune a tagger on its own surer predictions. An encoder that helps to make them is so distilled into it."""
    sample = raw.sample(MOST_RAW_TOKENS)
    labelled = TaggedText(sample, pseudo_labels(sample, tagger.probabilities(sample)), tagger.tables.tagset)
    tuned = fine_tune(tagger.without_encoder(), labelled, RAW_TEXT_SCHEDULE, generator, prefixed(log, "raw_"))
    return replace(tuned, ensemble=tagger.ensemble)
