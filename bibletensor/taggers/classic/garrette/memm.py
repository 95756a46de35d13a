"""A second-order maximum-entropy Markov model with OpenNLP's features, constrained by a dictionary.

    P(t_i | t_{i-2}, t_{i-1}, words) = exp(s_i(t_i) + H(t_{i-2}, t_{i-1}, t_i)) / Z_i(t_{i-2}, t_{i-1}),

where s_i sums the weights of the features of the words around token i, and H those of the previous tag and of the
previous two. It is trained by Adagrad in place of iterative scaling, and decoded exactly in place of with a beam.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.chain.viterbi import trigram_viterbi
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.features import spelling
from bibletensor.features.linear import NO_FEATURE, Adagrad, FeatureBatch, Objective, linear_scores
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import ballots
from bibletensor.runtime.devices import batch_elements
from bibletensor.runtime.records import Stored
from bibletensor.taggers.classic.windows import Templates, WindowFeatures, batch_size, chunks, shuffled_order
from bibletensor.taggers.curves import log_held_out
from bibletensor.taggers.protocol import Log

BATCH_TOKENS = 8000
LEARNING_RATE = 0.2
LONGEST_AFFIX = 4
CHUNK_STEPS = 64  # Tagging holds the normalisers of about this many of Viterbi's steps at a time.


def _centre_features(word: str) -> list[str]:
    affixes = spelling.prefixes(word, LONGEST_AFFIX) + spelling.suffixes(word, LONGEST_AFFIX)
    return ["bias", f"w:{word}", *affixes, *spelling.flags(word)]


def _neighbour_features(word: str) -> list[str]:
    return [f"w:{word}"]


TEMPLATES = Templates(_centre_features, _neighbour_features, distances=(-2, -1, 1, 2))


class Examples(NamedTuple):
    """A training batch: some tokens' features, and their tags."""

    features: FeatureBatch
    tags: Int[Tensor, "token"]


def log_likelihood(examples: Examples, weights: Float[Tensor, "feature tag"]) -> Objective:
    """Find the log likelihood of the tags, and its gradient for the features that the batch uses."""
    logs = linear_scores(examples.features.slots, weights).log_softmax(1)
    wanted = ballots(examples.tags, weights.shape[1])
    return Objective((logs * wanted).sum(), examples.features.gradient(wanted - logs.exp()))


def _history_slots(tagged: TaggedText, first_id: int) -> Int[Tensor, "token 2"]:
    """Number the features of the previous tag, and after them those of the previous two. A gap gives no feature."""
    boundary = len(tagged.tagset)
    states = boundary + 1
    oldest = tagged.text.shifted(tagged.tags, -2, boundary)
    middle = tagged.text.shifted(tagged.tags, -1, boundary)
    previous_tag = first_id + middle
    previous_tag.masked_fill_(middle == NO_TAG, NO_FEATURE)
    previous_two = first_id + states + oldest * states + middle
    previous_two.masked_fill_((oldest == NO_TAG) | (middle == NO_TAG), NO_FEATURE)
    return torch.stack([previous_tag, previous_two], 1).int()


@dataclass(frozen=True, eq=False)
class Memm:
    """A trained MEMM, whose `history` is H. It gives a word only the tags that `constraints` allows."""

    kind: ClassVar[str] = "garrette"

    features: WindowFeatures
    weights: Float[Tensor, "feature tag"]
    history: Float[Tensor, "tag+1 tag+1 tag"]
    constraints: TagDictionary
    backoff: bool

    @classmethod
    def train(
        cls,
        tagged: TaggedText,
        constraints: TagDictionary,
        backoff: bool,
        cutoff: int,
        epochs: int,
        generator: torch.Generator,
        log: Log,
    ) -> "Memm":
        """Learn from the tokens that have a tag, with the features that occur at least `cutoff` times."""
        device = tagged.text.device
        tag_count = len(tagged.tagset)
        states = tag_count + 1
        features, window_slots = WindowFeatures.build(tagged.text, TEMPLATES, cutoff)
        window_size = features.size(TEMPLATES)
        slots = torch.cat([window_slots, _history_slots(tagged, first_id=window_size)], 1)
        del window_slots  # A whole Bible's slots are large.

        tokens = (tagged.tags != NO_TAG).nonzero().squeeze(1)
        tokens = tokens[torch.randperm(len(tokens), generator=generator, device=device)]
        parts = tokens.split(batch_size(len(tokens), BATCH_TOKENS))
        batches = [Examples(FeatureBatch.of(slots[part]), tagged.tags[part]) for part in parts]

        sizes = [window_size, states, states**2]
        optimiser = Adagrad(torch.zeros(sum(sizes), tag_count, device=device), LEARNING_RATE)

        def so_far() -> "Memm":
            weights, previous_tag, previous_two = optimiser.weights.split(sizes)
            history = previous_two.view(states, states, tag_count) + previous_tag
            return cls(features, weights, history, constraints, backoff)

        for epoch in range(1, epochs + 1):
            total = optimiser.weights.new_zeros(())
            for number in shuffled_order(len(batches), generator):
                likelihood = log_likelihood(batches[number], optimiser.weights)
                optimiser.step(likelihood.gradient, batches[number].features.features)
                total += likelihood.value
            log("memm_log_likelihood", float(total) / len(tokens), epoch)
            log_held_out(log, so_far, epoch)
        return so_far()

    def tag(self, text: Text) -> Int[Tensor, "token"]:
        """Find each sentence's likeliest allowed path."""
        scores = linear_scores(self.features.encode(text, TEMPLATES), self.weights).log_softmax(1)
        allowed = self.constraints.allowed(text.words, self.backoff, text.casing)[text.tokens]
        states = len(self.history)
        transitions = torch.nn.functional.pad(self.history, (0, 1))  # Ending a sentence costs nothing.
        history_factors = self.history.exp().flatten(0, 1).T
        all_sentences = torch.arange(text.sentence_count, device=text.device)
        tags = []
        for sentences in chunks(text, all_sentences, CHUNK_STEPS * batch_elements(text.device) // states**2):
            part = text.select(sentences)
            tokens = text.token_ids(sentences)
            # Z_i depends on the two tags before token i, so it is charged to that pair, one token earlier.
            log_normalisers = (scores[tokens].exp() @ history_factors).log_()
            charges = part.shifted(-log_normalisers.T, 1, 0).T.reshape(-1, states, states)
            emissions = scores[tokens].masked_fill_(~allowed[tokens], -torch.inf)
            tags.append(trigram_viterbi(emissions, transitions, part.offsets, pair_scores=charges))
        return torch.cat(tags)

    def to_stored(self) -> Stored:
        """Describe the tagger as model files hold it."""
        return {
            "features": self.features.to_stored(),
            "weights": self.weights,
            "history": self.history,
            "constraints": self.constraints.to_stored(),
            "backoff": self.backoff,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the tagger that `to_stored` described."""
        return cls(
            features=WindowFeatures.from_stored(stored["features"]),
            weights=stored["weights"],
            history=stored["history"],
            constraints=TagDictionary.from_stored(stored["constraints"]),
            backoff=stored["backoff"],
        )
