"""The default tagger: a model from a text's features to logits."""

from dataclasses import dataclass, field, replace
from math import log
from typing import ClassVar, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.features.linear import linear_scores
from bibletensor.features.tables import FeatureTables
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.runtime.devices import parallel_map
from bibletensor.runtime.records import Stored
from bibletensor.taggers.stacked.ensemble import Ensemble
from bibletensor.taggers.stacked.inputs import Batch, Chunk, TextInputs
from bibletensor.taggers.stacked.network import LayerOutput, Network, mask_logits
from bibletensor.taggers.stacked.self_training import EARLIER_BLEND, Blend, is_unknown, self_trained_logits

USUAL_CAPITALISED_NOUNS = 0.1  # Even where only names have capitals, this share of the words voted NOUN has one.


@dataclass(frozen=True, eq=False)
class Stacked:
    """The default tagger of one language."""

    kind: ClassVar[str] = "stacked"

    tables: FeatureTables
    network: Network
    self_trained: Float[Tensor, "bucket group"] | None = None
    lexical_weights: Float[Tensor, "bucket tag"] | None = None  # `fine_tuning` learns these from running text.
    ensemble: Ensemble | None = None
    blend: Blend = field(default_factory=Blend)

    def logits(self, text: Text, inputs: TextInputs | None = None) -> Float[Tensor, "token tag"]:
        """Return each token's logits, with -∞ for the tags that its shape rules out. Pass its inputs if at hand."""
        inputs = inputs or TextInputs.of(text, self.tables)
        batches, places = inputs.distinct_positions()  # The word layer need not see a word twice.
        word_logits, hidden = zip(*map(self.network.word_layer, batches), strict=True)
        words = LayerOutput(torch.cat(word_logits, 1), torch.cat(hidden, 1))

        def chunk_logits(chunk: Chunk) -> Float[Tensor, "position tag"]:
            return self._window_logits(inputs, chunk.positions, words.select(places[chunk.positions]))[chunk.inside]

        by_chunk = list(parallel_map(chunk_logits, list(inputs.chunks()), text.device))
        logits = torch.cat(by_chunk).index_select(0, inputs.token_positions)
        if self.ensemble is not None:
            logits = self.ensemble.logits(text, inputs.features, logits)
        return mask_logits(logits, inputs.allowed.index_select(0, text.tokens))[:, :-1]

    def probabilities(self, text: Text) -> Float[Tensor, "token tag"]:
        """Return each token's distribution over the tags."""
        return self.logits(text).softmax(1)

    def tag(self, text: Text) -> Int[Tensor, " token"]:
        """Return each token's likeliest tag."""
        return self.logits(text).argmax(1)

    def adjusted(
        self, logits: Float[Tensor, "position tag"], batch: Batch, slots: Int[Tensor, "position slot"]
    ) -> Float[Tensor, "position tag"]:
        """Add to the network's logits for one window what only this language's Bible can say."""
        tables = self.tables
        blend = self.blend
        if self.self_trained is not None:
            from_bible = self_trained_logits(self.self_trained, slots, batch, tables.similarity, tables.tagset, blend)
            temperatures = torch.where(is_unknown(batch), blend.unknown_word_temperature, blend.temperature)
            logits = (logits + from_bible) / temperatures
        return discount_capitals(logits, batch, tables.capitalised_nouns, tables.tagset)

    def _window_logits(
        self, inputs: TextInputs, positions: Int[Tensor, " position"], word: LayerOutput
    ) -> Float[Tensor, "position tag"]:
        batch = inputs.batch(positions, without=self.network.names.distributions)
        slots = inputs.lexical_slots(positions)
        if self.lexical_weights is not None:
            word.logits.add_(linear_scores(slots, self.lexical_weights))
        return self.adjusted(self.network.context_layer(word, batch).logits[0], batch, slots)

    @property
    def lexemes(self) -> Lexemes | None:
        """The lexemes that its features use. Its model need not store them again."""
        return self.tables.lexemes

    @property
    def encoder_name(self) -> str | None:
        """The hub name or the folder of the encoder, if the tagger needs one."""
        return None if self.ensemble is None else self.ensemble.encoder.name

    def without_encoder(self) -> Self:
        """Return the rest of the tagger."""
        return replace(self, ensemble=None)

    def to_stored(self) -> Stored:
        """Return the tagger as a model file holds it."""
        return {
            "tables": self.tables.to_stored(),
            "network": self.network.to_stored(),
            "self_trained": self.self_trained,
            "lexical_weights": self.lexical_weights,
            "ensemble": self.ensemble and self.ensemble.to_stored(),
            "blend": list(self.blend),
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the tagger that `to_stored` described."""
        return cls(
            tables=FeatureTables.from_stored(stored["tables"]),
            network=Network.from_stored(stored["network"]),
            self_trained=stored["self_trained"],
            lexical_weights=stored["lexical_weights"],
            ensemble=stored["ensemble"] and Ensemble.from_stored(stored["ensemble"]),
            blend=Blend(*stored.get("blend", EARLIER_BLEND)),
        )


def discount_capitals(
    logits: Float[Tensor, "position tag"], batch: Batch, capitalised_nouns: float, tagset: tuple[str, ...]
) -> Float[Tensor, "position tag"]:
    """Where common nouns have capitals, lower a capital's log odds of PROPN against NOUN, and keep the sum of the two.

    The network has learned that a capital marks a name. By Bayes' rule it says that much less where nouns have one too.
    """
    if tagset != UD or capitalised_nouns <= USUAL_CAPITALISED_NOUNS:
        return logits
    discount = log(capitalised_nouns / USUAL_CAPITALISED_NOUNS) * batch.features["capitalised_inside"][0]
    nouns = torch.tensor([UD.index("NOUN"), UD.index("PROPN")], device=logits.device)
    both = logits[:, nouns]
    moved = both - torch.stack([torch.zeros_like(discount), discount], 1)
    return logits.index_copy(1, nouns, moved.log_softmax(1) + both.logsumexp(1, keepdim=True))
