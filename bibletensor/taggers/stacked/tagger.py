"""The stacked tagger: the scores of the network and the Bible model, of any encoder, and of any correction."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log
from typing import ClassVar, NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import one_hot

from bibletensor.corpus.answers import Answers
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.features.linear import NO_FEATURE, linear_scores
from bibletensor.runtime.devices import batch_elements
from bibletensor.runtime.records import Stored
from bibletensor.taggers.stacked.bible_model import bible_scores
from bibletensor.taggers.stacked.correction import Correction, ScoredPlaces
from bibletensor.taggers.stacked.evidence import Evidence
from bibletensor.taggers.stacked.inputs import TRAITS, WORD_TRAITS, Inputs, WordFeatures, place_inputs, word_features
from bibletensor.taggers.stacked.network import REACH, Network, restrict
from bibletensor.taggers.stacked.probing.opinion import EncoderOpinion, Probed
from bibletensor.taggers.stacked.row import Row, lay_out, lexical_slots, with_prefixed_capitals

ELEMENTS_FOR_A_PLACE = 64
USUAL_CAPITALISED_NOUNS = 0.1  # Even where only names have capitals, this share of the words voted NOUN has one.


class Reading(NamedTuple):
    """A text as a tagger has looked it up."""

    row: Row
    features: WordFeatures
    probed: Probed | None  # It has a row for each place, if the tagger has an encoder.


class _Stretch(NamedTuple):
    scored: ScoredPlaces
    allowed: Bool[Tensor, "place tag+1"]


@dataclass(frozen=True, eq=False)
class Stacked:
    """The default tagger of one language."""

    kind: ClassVar[str] = "stacked"

    tagset: tuple[str, ...]
    evidence: Evidence
    network: Network
    bible_model: Float[Tensor, "bucket group"] | None = None
    lexical_weights: Float[Tensor, "bucket tag"] | None = None  # `adaptation` learns these from running text.
    correction: Correction | None = None
    encoder: EncoderOpinion | None = None  # A tagger without one is called light.
    refines_capitals: bool = True  # A capital counts after a prefix too, but only in a sentence with small letters.

    def probabilities(self, text: Text) -> Float[Tensor, "token tag"]:
        """Return each token's distribution over the tags."""
        return self.weigh(self.read(text))

    def without_correction(self) -> Self:
        """Return the tagger as it was before any answers."""
        return replace(self, correction=None)

    def weigh(self, reading: Reading) -> Float[Tensor, "token tag"]:
        """Return the probabilities for a text that has been read."""
        parts = []
        for scored, allowed in self._score_stretches(reading):
            scores = scored.scores if self.correction is None else self.correction.apply(scored)
            parts.append(restrict(scores, allowed)[:, :-1])
        return torch.cat(parts).index_select(0, reading.row.token_places)

    def tag(self, text: Text) -> Int[Tensor, " token"]:
        """Return each token's likeliest tag."""
        return self.probabilities(text).argmax(1)

    def corrected(self, answers: Answers) -> Self:
        """Return this tagger with a correction that is fitted to all the answers, in place of any that it had."""
        constraints = Correction.of_words(answers.words, self.tagset, self.device)
        constrained = replace(self, correction=constraints)
        examples = []
        right_tags = []
        if answers.words:
            words = Text.from_sentences([word] for word in answers.words).to(self.device)
            reading = constrained.read(words)
            scored = constrained._score_tokens(reading, alone=True)
            # The constraint settles the word itself, so all that its answer teaches goes to other words.
            examples.append(scored._replace(forms=torch.full_like(scored.forms, NO_FEATURE)))
            right_tags.append(reading.features.allowed[words.tokens, :-1])
        tagged = TaggedText.from_sentences(answers.sentences, self.tagset).to(self.device)
        is_labelled = tagged.tags != NO_TAG
        if is_labelled.any():
            examples.append(constrained._score_tokens(constrained.read(tagged.text), alone=False).select(is_labelled))
            right_tags.append(one_hot(tagged.tags[is_labelled], len(self.tagset)).bool())
        if not examples:
            return constrained
        return replace(self, correction=constraints.fitted(ScoredPlaces.join(examples), torch.cat(right_tags)))

    @property
    def encoder_name(self) -> str | None:
        """The hub name or the folder of the encoder, if the tagger needs one."""
        return None if self.encoder is None else self.encoder.encoder.name

    def without_encoder(self) -> Self:
        """Return the light tagger. It has no correction, since that was fitted to the encoder's scores too."""
        return replace(self, encoder=None, correction=None)

    @property
    def device(self) -> torch.device:
        """The device that the tagger computes on."""
        return self.evidence.bigrams.device

    def read(self, text: Text) -> Reading:
        """Lay a text out, and look its words up. An answered word is allowed only the tags of its answer."""
        row = lay_out(text, self.tagset, self.evidence.worded_symbols)
        if self.refines_capitals:
            row = with_prefixed_capitals(row)
        features = word_features(row, self.evidence, self.tagset)
        if self.correction is not None:
            features = features._replace(allowed=self.correction.constrain(features.allowed, row.hashed))
        if self.encoder is None:
            return Reading(row, features, None)
        return Reading(row, features, Probed(*(row.spread(values, 0) for values in self.encoder.read(text))))

    def inputs(self, reading: Reading, places: Int[Tensor, "run place"]) -> Inputs:
        """Return what the network reads at runs of places."""
        case_counts = reading.row.has_mixed_case[places] | (not self.refines_capitals)
        bigrams = self.evidence.bigrams.expand(len(places), -1, -1)
        return place_inputs(reading.features.at(reading.row.place_words[places]), case_counts, bigrams)

    def finish(
        self, scores: Float[Tensor, "place tag"], traits: Float[Tensor, "place trait"], slots: Int[Tensor, "place slot"]
    ) -> Float[Tensor, "place tag"]:
        """Add to the network's scores what only this language's Bible can say."""
        if self.bible_model is not None:
            is_clitic = traits[:, WORD_TRAITS.index("is_clitic")] > 0
            scores = scores + bible_scores(self.bible_model, slots, is_clitic, self.evidence, self.tagset)
        if self.tagset == UD and self.evidence.capitalised_nouns > USUAL_CAPITALISED_NOUNS:
            evidence_lost = log(self.evidence.capitalised_nouns / USUAL_CAPITALISED_NOUNS)
            scores = _doubt_names(scores, evidence_lost * traits[:, TRAITS.index("capitalised_inside")])
        return scores

    def _score_tokens(self, reading: Reading, alone: bool) -> ScoredPlaces:
        stretches = [stretch.scored for stretch in self._score_stretches(reading, alone)]
        return ScoredPlaces.join(stretches).select(reading.row.token_places)

    def _score_stretches(self, reading: Reading, alone: bool = False) -> Iterator[_Stretch]:
        """Score the row a stretch at a time, each read with a margin, so that memory does not grow with the text.

        Words that are scored `alone` stand for all their uses, so nothing is read from their context.
        """
        length = len(reading.row.place_words)
        step = batch_elements(self.device) // ELEMENTS_FOR_A_PLACE
        margin = REACH + 1  # The traits of the farthest neighbour look one place further.
        for start in range(0, length, step):
            read = slice(max(0, start - margin), min(length, start + step + margin))
            inputs = self.inputs(reading, torch.arange(read.start, read.stop, device=self.device)[None])
            slots = lexical_slots(reading.row, read)
            if alone:
                slots = slots._replace(neighbours=torch.full_like(slots.neighbours, NO_FEATURE))
            joined = slots.joined()
            lexical = 0 if self.lexical_weights is None else linear_scores(joined, self.lexical_weights).float()
            output = self.network(inputs, lexical)
            if alone:
                output = output._replace(context=output.word, context_units=torch.zeros_like(output.context_units))
            scores = self.finish(output.context[0], inputs.traits[0], joined)
            if self.encoder is not None and reading.probed is not None:
                probed = Probed(*(values[read] for values in reading.probed))
                scores = self.encoder.join(scores, probed, inputs.traits[0])
            scored = ScoredPlaces(scores, output.word_units[0], output.context_units[0], *slots)
            kept = slice(start - read.start, start - read.start + step)
            yield _Stretch(scored.select(kept), inputs.allowed[0, kept])

    def to_stored(self) -> Stored:
        """Return the tagger as a model file holds it."""
        return {
            "tagset": self.tagset,
            "evidence": self.evidence.to_stored(),
            "network": self.network.to_stored(),
            "bible_model": self.bible_model,
            "lexical_weights": self.lexical_weights,
            "correction": self.correction and self.correction.to_stored(),
            "encoder": self.encoder and self.encoder.to_stored(),
            "refines_capitals": self.refines_capitals,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the tagger that `to_stored` described."""
        return cls(
            tagset=tuple(stored["tagset"]),
            evidence=Evidence.from_stored(stored["evidence"]),
            network=Network.from_stored(stored["network"]),
            bible_model=stored["bible_model"],
            lexical_weights=stored["lexical_weights"],
            correction=stored["correction"] and Correction.from_stored(stored["correction"]),
            encoder=stored["encoder"] and EncoderOpinion.from_stored(stored["encoder"]),
            refines_capitals=stored["refines_capitals"],
        )


def _doubt_names(scores: Float[Tensor, "place tag"], doubt: Float[Tensor, " place"]) -> Float[Tensor, "place tag"]:
    """Lower the log odds of PROPN against NOUN, and keep their sum.

    The network was taught that a capital marks a name. By Bayes' rule it says that much less where nouns have one too.
    """
    nouns = torch.tensor([UD.index("NOUN"), UD.index("PROPN")], device=scores.device)
    both = scores[:, nouns]
    moved = both - torch.stack([torch.zeros_like(doubt), doubt], 1)
    return scores.index_copy(1, nouns, moved.log_softmax(1) + both.logsumexp(1, keepdim=True))
