"""The correction of a tagger's probabilities p by a person's answers.

    q_i = p_i M,    P(t | i) ∝ c_i(t) (q_i(t) + ε) exp(w_t · x_i)

M is the mapping to the user's tags, c the constraints, and x the features. Function words are a closed class, so no
answer makes one of another word that the tagger takes for a content word. Nor does such a word change its tag on a
near tie.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import normalize

from bibletensor.corpus.answers import Answers
from bibletensor.corpus.tagsets import CONTENT_TAGS, FUNCTION_TAGS
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.features.linear import FeatureIndex, linear_scores
from bibletensor.runtime.records import Stored
from bibletensor.taggers.correction.constraints import Constraints
from bibletensor.taggers.correction.examples import BaseTagger
from bibletensor.taggers.correction.features import spelling_features, token_features
from bibletensor.taggers.correction.mapping import TagMapping, flags

FLOOR = 0.005  # This is ε, which lets answers overrule a tagger that is sure.
HOLD = 1.8  # A word keeps the tagger's tag until another is this many times as likely, as near ties are noise.
BELOW = 0.99  # A guarded word's function tags are kept to this share of its likeliest other tag's probability.


class Weights(NamedTuple):
    """What answers have taught about other tokens."""

    features: FeatureIndex
    sparse: Float[Tensor, "feature tag"]
    dense: Float[Tensor, "dense tag"]
    shift: Float[Tensor, " tag"]  # This is added to the logits of unanswered words.
    is_learned: Bool[Tensor, " tag"]  # Answers say nothing of the other tags.

    def to_stored(self) -> Stored:
        """Return the weights as a model file holds them."""
        return {
            "features": self.features.to_stored(),
            "sparse": self.sparse,
            "dense": self.dense,
            "shift": self.shift,
            "is_learned": self.is_learned,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the weights that `to_stored` described."""
        features = FeatureIndex.from_stored(stored["features"])
        return cls(features, stored["sparse"], stored["dense"], stored["shift"], stored["is_learned"])


def prior(base: Float[Tensor, "token upos"], mapping: TagMapping) -> Float[Tensor, "token tag"]:
    """Return q + ε, as a distribution."""
    return normalize(base @ mapping.weights + FLOOR, p=1)


@dataclass(frozen=True, eq=False)
class Correction:
    """What a model has learned from answers."""

    mapping: TagMapping
    constraints: Constraints
    weights: Weights | None  # Without them, answers bear only on their own words.

    @classmethod
    def of(cls, answers: Answers, tokeniser: Tokeniser, mapping: TagMapping, weights: Weights | None = None) -> Self:
        """Make the constraints from answers as they were typed."""
        in_forms = answers.in_forms(tokeniser.lookup_form)
        return cls(mapping, Constraints.of(in_forms, tokeniser.key, mapping.tagset, mapping.weights.device), weights)

    def to_stored(self) -> Stored:
        """Return what a model file holds besides the answers."""
        return {"mapping": self.mapping.to_stored(), "weights": self.weights and self.weights.to_stored()}

    @classmethod
    def from_stored(cls, stored: Stored, answers: Answers, tokeniser: Tokeniser) -> Self:
        """Return the correction that `to_stored` described."""
        weights = stored["weights"] and Weights.from_stored(stored["weights"])
        return cls.of(answers, tokeniser, TagMapping.from_stored(stored["mapping"]), weights)

    def probabilities(
        self, tagger: BaseTagger, text: Text, base: Float[Tensor, "token upos"]
    ) -> Float[Tensor, "token tag"]:
        """Correct the tagger's probabilities for a text in lookup forms."""
        constrained = normalize(prior(base, self.mapping) * self.constraints.token_weights(text), p=1)
        if self.weights is None:
            return constrained
        word_slots = self.weights.features.encode(text.words, partial(spelling_features, text), text.device)
        features = token_features(text, word_slots, tagger.usage(text), base, constrained)
        logits = linear_scores(features.slots, self.weights.sparse.float()) + features.dense() @ self.weights.dense
        is_unanswered = ~self.constraints.is_labelled(text)
        best = base.argmax(1)
        is_chosen = (self.mapping.weights == 1)[best]  # This flags the tagger's choice, if that tag has stayed.
        logits += (is_unanswered & is_chosen.any(1))[:, None] * self.weights.shift
        is_listed = ~self.constraints.word_weights(text).all(1)
        is_content_word = flags(self.mapping.base_tagset, CONTENT_TAGS, text.device)[best]
        # A listed content word is held twice over, against the weight that its answer's first tag has.
        holds = HOLD ** ((is_unanswered | is_listed).float() + (is_listed & is_content_word))
        probabilities = _redistributed(constrained, logits, self.weights.is_learned)
        probabilities *= torch.where(is_chosen, holds[:, None], 1)

        is_guarded = is_unanswered & is_content_word
        is_function_tag = flags(self.mapping.upos, FUNCTION_TAGS, text.device)
        ceilings = BELOW * probabilities.masked_fill(is_function_tag, 0).amax(1, keepdim=True)
        capped = torch.where(is_guarded[:, None] & is_function_tag, probabilities.minimum(ceilings), probabilities)
        return normalize(capped, p=1)


def _redistributed(
    probabilities: Float[Tensor, "token tag"], logits: Float[Tensor, "token tag"], is_learned: Bool[Tensor, " tag"]
) -> Float[Tensor, "token tag"]:
    """Move probability among the learned tags alone. To tell nouns from verbs says nothing of adjectives."""
    of_learned = probabilities * is_learned
    moved = (of_learned.log() + logits).softmax(1).nan_to_num_(0)  # A word's answer may rule out every learned tag.
    return torch.where(is_learned, moved * of_learned.sum(1, keepdim=True), probabilities)
