"""A second-order maximum-entropy Markov model with OpenNLP's features, constrained by a dictionary.

It is trained by Adagrad in place of iterative scaling, and decoded exactly in place of with a beam.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor

from bibletensor.chain.viterbi import trigram_viterbi
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import ballots
from bibletensor.runtime.devices import batch_elements
from bibletensor.runtime.records import Stored
from bibletensor.taggers import spelling
from bibletensor.taggers.classic.windows import Templates, WindowFeatures, chunks, shuffled_order
from bibletensor.taggers.linear import Adagrad, FeatureBatch, linear_scores
from bibletensor.taggers.protocol import Log

BATCH_TOKENS = 8000
TEMPLATES = Templates(
    lambda word: ["bias", f"w:{word}", *spelling.prefixes(word, 4), *spelling.suffixes(word, 4), *spelling.flags(word)],
    lambda word: [f"w:{word}"],
    (-2, -1, 1, 2),
)


def likelihood_gradient(batch: FeatureBatch, weights: Tensor, tags: Tensor) -> tuple[Tensor, Tensor]:
    """The tags' log likelihood, and its gradient for the batch's features."""
    logs, wanted = linear_scores(batch.slots, weights).log_softmax(1), ballots(tags, weights.shape[1])
    return (logs * wanted).sum(), batch.gradient(wanted - logs.exp())


@dataclass(frozen=True, eq=False)
class Memm:
    kind: ClassVar[str] = "garrette"

    features: WindowFeatures
    weights: Tensor  # [feature, tag]
    history: Tensor  # [oldest, middle, tag] the weights of the previous tag and of the previous two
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
    ) -> Self:
        """From the tokens that have a tag. A gap among the previous two leaves out the feature that needs it."""
        text, states = tagged.text, len(tagged.tagset) + 1
        features, slots = WindowFeatures.build(text, TEMPLATES, cutoff)
        size, (oldest, middle) = (
            features.size(TEMPLATES),
            (text.shifted(tagged.tags, far, states - 1) for far in (-2, -1)),
        )
        after_one = (size + middle) * (middle != NO_TAG)
        after_two = (size + states + oldest * states + middle) * ((middle != NO_TAG) & (oldest != NO_TAG))
        slots = torch.cat([slots, torch.stack([after_one, after_two], 1).int()], 1)
        tokens = (tagged.tags != NO_TAG).nonzero().squeeze(1)
        tokens = tokens[torch.randperm(len(tokens), generator=generator, device=text.device)]
        parts = tokens.split(min(BATCH_TOKENS, 1 + len(tokens) // 40))
        batches = [(FeatureBatch.of(slots[part]), tagged.tags[part]) for part in parts]
        optimiser = Adagrad(torch.zeros(size + states + states**2, states - 1, device=text.device), rate=0.2)
        for epoch in range(1, epochs + 1):
            total = optimiser.weights.new_zeros(())
            for index in shuffled_order(len(batches), generator):
                likelihood, gradient = likelihood_gradient(batches[index][0], optimiser.weights, batches[index][1])
                optimiser.step(gradient, batches[index][0].features)
                total += likelihood
            log("memm_log_likelihood", float(total) / len(tokens), epoch)
        weights, one, two = optimiser.weights.split([size, states, states**2])
        return cls(features, weights, two.view(states, states, -1) + one, constraints, backoff)

    def tag(self, text: Text) -> Tensor:
        scores = linear_scores(self.features.encode(text, TEMPLATES), self.weights).log_softmax(1)
        allowed, states = self.constraints.allowed(text.words, self.backoff)[text.tokens], len(self.history)
        transitions, tags = torch.nn.functional.pad(self.history, (0, 1)), []
        everything = torch.arange(text.sentence_count, device=text.device)
        for sentences in chunks(text, everything, 64 * batch_elements(text.device) // states**2):
            part, tokens = text.select(sentences), text.token_ids(sentences)
            # A token's normaliser depends on the two tags before it, so it is charged to that pair.
            normalisers = (scores[tokens].exp() @ self.history.exp().flatten(0, 1).T).log_()
            charges = part.shifted(-normalisers.T, 1, 0).T.reshape(-1, states, states)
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
