"""Pretraining the network on the treebanks of other languages, whose features come from their Bibles as a target's do.

The training languages are easier than most targets, so their examples are augmented to be harder.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.tagsets import tag_groups
from bibletensor.corpus.text import offsets_of
from bibletensor.features.hashing import HashedWords
from bibletensor.runtime.devices import with_gradients
from bibletensor.taggers.neural import optimise
from bibletensor.taggers.protocol import Log, TrainingLanguage, no_log
from bibletensor.taggers.stacked.augmentation import mirror, mislink, poorly_linked_words
from bibletensor.taggers.stacked.inputs import Batch, TextInputs, gather
from bibletensor.taggers.stacked.network import Network, draw_windows, group_loss, tagging_loss

TREEBANK_TOKENS = 14_000  # This many are taken from each language's treebank.
MOST_STEPS = 1400
LEAST_STEPS = 10
POSITIONS_FOR_A_STEP = 500  # Less data gets fewer steps, so that the network does not overfit its languages.
HELD_OUT_PARTS = 25  # The last of this many parts of each text is only scored, for a held-out curve.
HELD_OUT_WINDOWS = 200
BATCH_WINDOWS = 40
WINDOW_POSITIONS = 24
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.4
LABEL_SMOOTHING = 0.1
# With the distant voters, these shares of the words are not found in the Bible in lower case, romanised, and as sounds.
WORD_DROPOUT = (0.4, 0.4, 0.1)
UNCASED_SHARE = 0.3


class Examples(NamedTuple):
    """A training language's tagged text, with the features that other languages' votes give its words."""

    inputs: TextInputs
    tags: Int[Tensor, " position"]
    tagset: tuple[str, ...]
    weight: float


def make_examples(language: TrainingLanguage, generator: torch.Generator) -> list[Examples]:
    """Return a language's text with all its voters, and again with its distant voters and some words unknown."""
    treebank = language.treebank.sample(TREEBANK_TOKENS)
    text = treebank.text
    hashed = HashedWords.of(list(map(text.key, text.words)), text.device)
    draws = torch.rand(len(text.words), 1, generator=generator, device=text.device)
    is_dropped = draws < draws.new_tensor(WORD_DROPOUT)
    both = [
        TextInputs.of(text, language.features, hashed),
        TextInputs.of(
            text, language.distant_features, replace(hashed, hashes=hashed.hashes.masked_fill(is_dropped, 0))
        ),
    ]
    return [Examples(inputs, inputs.targets(treebank), treebank.tagset, language.weight) for inputs in both]


class _Dataset:
    """All the examples as one sequence over one table of words, from which batches of windows are drawn."""

    def __init__(self, examples: Sequence[Examples]) -> None:
        texts = [example.inputs for example in examples]
        self._tags = torch.cat([example.tags for example in examples])
        self._features = {name: torch.cat([text.features[name] for text in texts]) for name in texts[0].features}
        self._allowed = torch.cat([text.allowed for text in texts])
        first_words = offsets_of(self._tags.new_tensor([len(text.allowed) for text in texts]))
        self._words = torch.cat([text.words + first for text, first in zip(texts, first_words, strict=False)])
        self._has_mixed_case = torch.cat([text.has_mixed_case for text in texts])
        self._bigrams = torch.stack([text.bigrams for text in texts])
        lengths = self._tags.new_tensor([len(text.words) for text in texts])
        self._starts = offsets_of(lengths)
        self._held_out_lengths = (lengths // HELD_OUT_PARTS).clamp(min=1)
        self._training_lengths = lengths - self._held_out_lengths
        self._weights = lengths.clamp(max=TREEBANK_TOKENS).sqrt()
        self._weights *= self._weights.new_tensor([example.weight for example in examples])
        self._poorly_linked = poorly_linked_words(self._features)

    def draw(self, generator: torch.Generator) -> tuple[Batch, Int[Tensor, "window position"]]:
        """Draw windows with their tags, and augment them."""
        texts = torch.multinomial(self._weights, BATCH_WINDOWS, replacement=True, generator=generator)
        positions = self._starts[texts, None] + draw_windows(self._training_lengths[texts], WINDOW_POSITIONS, generator)
        keeps_case = torch.rand(BATCH_WINDOWS, 1, generator=generator, device=generator.device) > UNCASED_SHARE
        batch = self._gather(texts, positions, keeps_case)
        return mirror(mislink(batch, self._poorly_linked, generator), self._tags[positions])

    def held_out(self, generator: torch.Generator) -> tuple[Batch, Int[Tensor, "window position"]]:
        """Draw windows, as they are, from the parts of the texts that `draw` leaves alone."""
        texts = torch.multinomial(self._weights, HELD_OUT_WINDOWS, replacement=True, generator=generator)
        starts = self._starts[texts] + self._training_lengths[texts]
        positions = starts[:, None] + draw_windows(self._held_out_lengths[texts], WINDOW_POSITIONS, generator)
        return self._gather(texts, positions, keeps_case=True), self._tags[positions]

    def _gather(self, texts: Tensor, positions: Tensor, keeps_case: Tensor | bool) -> Batch:
        has_mixed_case = self._has_mixed_case[positions] & keeps_case
        return gather(self._features, self._allowed, self._words[positions], has_mixed_case, self._bigrams[texts])


def pretrain(languages: Iterable[TrainingLanguage], generator: torch.Generator, log: Log = no_log) -> Network:
    """Train a network to give the languages' tags from their features. Only one language is held at a time."""
    examples = [examples for language in languages for examples in make_examples(language, generator)]
    return train_network(examples, generator, log)


@with_gradients()
def train_network(examples: Sequence[Examples], generator: torch.Generator, log: Log = no_log) -> Network:
    """Train a network on examples.

    The loss also counts the groups of the 12 universal tags, since treebanks differ most in how they divide those.
    """
    dataset = _Dataset(examples)
    held_out = dataset.held_out(generator)
    network = Network.untrained(len(examples[0].tagset), generator)
    groups = tag_groups(examples[0].tagset, generator.device)

    def loss(batch: Batch, tags: Tensor, noise: torch.Generator | None = None) -> Float[Tensor, ""]:
        word, context = network(batch, generator=noise)
        of_tags = tagging_loss(word.logits, context.logits, tags, LABEL_SMOOTHING)
        return of_tags + group_loss(context.logits, tags, groups)

    def validate(step: int) -> None:
        log("held_out_loss", float(loss(*held_out)), step)

    positions = sum(len(example.tags) for example in examples)
    steps = min(MOST_STEPS, LEAST_STEPS + positions // POSITIONS_FOR_A_STEP)
    parameters = [{"params": network.parameters(), "lr": LEARNING_RATE, "weight_decay": WEIGHT_DECAY}]
    optimise(parameters, lambda: loss(*dataset.draw(generator), generator), steps, log, validate)
    return network
