"""A default tagger of model format 2. It keeps what the file held, and writes that back unchanged."""

from typing import ClassVar, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import normalize, pad

from bibletensor.corpus.text import Text
from bibletensor.features.hashing import HashedWords, HashTable
from bibletensor.features.linear import linear_scores
from bibletensor.runtime.records import Stored
from bibletensor.taggers.encoder.loading import EncoderName
from bibletensor.taggers.encoder.probe import Probe
from bibletensor.taggers.legacy.features import FORMAT_2_NAMES, PREFIXED_CAPITAL, Evidence
from bibletensor.taggers.stacked.ensemble import Ensemble
from bibletensor.taggers.stacked.inputs import TextInputs, allowed_by_shape
from bibletensor.taggers.stacked.network import FeatureNames, Network, mask_logits
from bibletensor.taggers.stacked.self_training import EARLIER_BLEND, self_trained_logits
from bibletensor.taggers.stacked.tagger import discount_capitals


def is_legacy(kind: str, stored: Stored) -> bool:
    """Say whether a stored tagger is one of these."""
    return kind == LegacyStacked.kind and "evidence" in stored


class LegacyStacked:
    """It has the network of today's tagger over other features, and may hold a correction of its own."""

    kind: ClassVar[str] = "stacked"

    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self._tagset = tuple(stored["tagset"])
        self._evidence = Evidence(stored["evidence"], self._tagset)
        names = FeatureNames(*map(tuple, stored.get("names", FORMAT_2_NAMES)))
        self._network = Network.with_weights(names, stored["network"])
        self._ensemble = None
        if encoder := stored["encoder"]:
            name = EncoderName(str(encoder["name"]), str(encoder["revision"]))
            probes = [Probe.from_stored(encoder["source_probe"]), Probe.from_stored(encoder["bible_probe"])]
            self._ensemble = Ensemble(name, encoder["centre"], probes, encoder["agreement"], encoder["trust"])

    def probabilities(self, text: Text) -> Float[Tensor, "token tag"]:
        """Return each token's distribution over the tags."""
        inputs = self._inputs(text)
        parts = [self._window_logits(inputs, chunk.positions)[:, chunk.inside] for chunk in inputs.chunks()]
        logits, corrections = torch.cat(parts, 1)[:, inputs.token_positions]
        if self._ensemble is not None:
            logits = self._ensemble.logits(text, inputs.features, logits)
        if (weights := self._correction_weights()) is not None:
            logits = logits + corrections + logits.softmax(1).sqrt() @ weights["dense_weights"][-len(self._tagset) :]
        return mask_logits(logits, inputs.allowed[text.tokens]).softmax(1)[:, :-1]

    def tag(self, text: Text) -> Int[Tensor, " token"]:
        """Return each token's likeliest tag."""
        return self.probabilities(text).argmax(1)

    def _inputs(self, text: Text) -> TextInputs:
        stored = self._stored
        hashed = HashedWords.of(list(map(str.lower, text.words)), text.device)
        features = self._evidence.extract(text.words, hashed)
        if stored["refines_capitals"]:
            is_prefixed = [PREFIXED_CAPITAL.match(word) is not None for word in text.words]
            features["capitalised"] += torch.tensor(is_prefixed, device=text.device)
        allowed = allowed_by_shape(text, self._tagset, stored["evidence"]["worded_symbols"])
        inputs = TextInputs.with_features(text, hashed, features, allowed, stored["evidence"]["bigrams"])
        if not stored["refines_capitals"]:
            inputs = inputs._replace(has_mixed_case=torch.ones_like(inputs.has_mixed_case))
        if stored["correction"]:  # An answered word may take only the tags of its answer.
            answers = HashTable.from_stored(stored["correction"]["answered"]).rows(hashed.hashes[:, 0])
            answered = pad(answers > 0, (0, 1, 0, 1))
            inputs = inputs._replace(allowed=torch.where(answered.any(1, keepdim=True), answered, allowed))
        return inputs

    def _window_logits(
        self, inputs: TextInputs, positions: Int[Tensor, " position"]
    ) -> Float[Tensor, "2 position tag"]:
        """Return a window's logits, and the part of its correction that does not depend on them."""
        stored = self._stored
        evidence = stored["evidence"]
        batch = inputs.batch(positions)
        features = batch.features
        features["several_capitals"] *= inputs.has_mixed_case[positions]
        features["bible_has_capitals"] *= inputs.has_mixed_case[positions]
        features["previous_capitalised"] = features["capitalised"].roll(1, 1)
        features["next_capitalised"] = features["capitalised"].roll(-1, 1)

        slots = inputs.lexical_slots(positions)
        lexical = 0 if stored["lexical_weights"] is None else linear_scores(slots, stored["lexical_weights"]).float()
        output = self._network(batch, lexical)
        logits = output.context.logits[0]
        if stored["bible_model"] is not None:
            logits = logits + self_trained_logits(
                stored["bible_model"], slots, batch, evidence["kinship"], self._tagset, EARLIER_BLEND
            )
        logits = discount_capitals(logits, batch, evidence["capitalised_nouns"], self._tagset)
        correction = torch.zeros_like(logits)
        if (weights := self._correction_weights()) is not None:
            hidden = torch.cat([normalize(layer.hidden[0]) for layer in output], 1)
            correction += linear_scores(slots, weights["slot_weights"])
            correction += hidden @ weights["dense_weights"][: hidden.shape[1]]
        return torch.stack([logits, correction])

    def _correction_weights(self) -> Stored | None:
        correction = self._stored["correction"]
        return correction if correction and correction["slot_weights"] is not None else None

    @property
    def encoder_name(self) -> str | None:
        """The hub name or the folder of the encoder, if the tagger needs one."""
        return None if self._ensemble is None else self._ensemble.encoder.name

    def without_encoder(self) -> Self:
        """Return the rest of the tagger. It has no correction, since that was fitted to the encoder's logits too."""
        return type(self)(self._stored | {"encoder": None, "correction": None})

    def without_correction(self) -> Self:
        """Return the tagger as it was before any answers."""
        return type(self)(self._stored | {"correction": None})

    def to_stored(self) -> Stored:
        """Return the tagger as a model file holds it."""
        return self._stored

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the tagger that a model file holds."""
        return cls(stored)
