"""The tagger that sampling leaves behind, which tags new text without sampling."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.chain.viterbi import trigram_viterbi
from bibletensor.corpus.text import Text
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.records import Stored
from bibletensor.taggers.bayesian.emitter import Emitter
from bibletensor.taggers.bayesian.prediction import FixedTags, Predictor


@dataclass(frozen=True, eq=False)
class BayesianHmm:
    """The HMM of the posterior mean, in which P(s | t) = (n(s, t) + β_t base(s, t)) / total_t.

    Attributes:
        emitter: Turns words into symbols s, and gives their base.
        counts: n(s, t), labelled and sampled.
        beta: β_t.
        totals: Each tag's counts and prior mass, summed over the symbols.
        transitions: Log probabilities.
        predictor: If there is one, it fixes the tag of each token whose context it knows.
    """

    kind: ClassVar[str] = "bhmm"

    emitter: Emitter
    counts: TagDictionary
    beta: Float[Tensor, "tag"]
    totals: Float[Tensor, "tag"]
    transitions: Float[Tensor, "tag+1 tag+1 tag+1"]
    predictor: Predictor | None

    def tag(self, text: Text) -> Int[Tensor, "token"]:
        """Find each sentence's likeliest tags."""
        symbols = text.map_words(partial(self.emitter.symbol, casing=text.casing))
        counts = self.counts.rows(symbols.words, self.emitter.backoff, text.casing)
        mass = counts + self.beta * self.emitter.base(symbols.words, text.casing)
        emissions = (mass / self.totals).log()[symbols.tokens]
        if self.predictor is not None:
            prediction = self.predictor.predict(text, allowed=emissions.isfinite())
            emissions = FixedTags(prediction.tokens, prediction.logs.argmax(1)).impose(emissions)
        return trigram_viterbi(emissions, self.transitions, text.offsets)

    def to_stored(self) -> Stored:
        """Describe the tagger as model files hold it."""
        return {
            "emitter": self.emitter.to_stored(),
            "counts": self.counts.to_stored(),
            "beta": self.beta,
            "totals": self.totals,
            "transitions": self.transitions,
            "predictor": None if self.predictor is None else self.predictor.to_stored(),
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the tagger that `to_stored` described."""
        return cls(
            emitter=Emitter.from_stored(stored["emitter"]),
            counts=TagDictionary.from_stored(stored["counts"]),
            beta=stored["beta"],
            totals=stored["totals"],
            transitions=stored["transitions"],
            predictor=None if stored["predictor"] is None else Predictor.from_stored(stored["predictor"]),
        )
