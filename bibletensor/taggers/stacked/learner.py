"""The default tagger's learner: it gives a target's features a pretrained network, and self-trains on the Bible."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import torch

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.tagsets import UD
from bibletensor.errors import UserError, require_range
from bibletensor.features.building import VotedText, build_tables
from bibletensor.features.vocabulary import Vocabulary
from bibletensor.projection.voting import Votes
from bibletensor.runtime.records import Stored
from bibletensor.taggers.encoder.probe import EncodedBible
from bibletensor.taggers.protocol import (
    ENCODER_NOT_USED,
    ENCODER_USED,
    Fitted,
    Log,
    Need,
    TaggerSettings,
    TargetData,
    TrainingLanguage,
    no_log,
)
from bibletensor.taggers.stacked.ensemble import Ensemble
from bibletensor.taggers.stacked.estimate import ENCODER_SIGNAL, estimate, measure_signals
from bibletensor.taggers.stacked.fine_tuning import TREEBANK_SCHEDULE, fine_tune, fine_tune_on_raw_text
from bibletensor.taggers.stacked.gating import LEAST_AGREEMENT, Gate, measure_agreement, shipped_gate
from bibletensor.taggers.stacked.inputs import TextInputs
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.network_file import SHIPPED_NETWORKS, network_without, read_networks
from bibletensor.taggers.stacked.pretraining import pretrain
from bibletensor.taggers.stacked.self_training import TRAINING_TOKENS, rarity_weights, self_train, soft_labels
from bibletensor.taggers.stacked.tagger import Stacked
from bibletensor.taggers.supervision import Supervision

USUAL_TRAINING_LANGUAGES = (
    17  # The shipped networks write UD's tags, so for another tagset this many sources train one.
)


@dataclass(frozen=True)
class StackedSettings(TaggerSettings):
    """The settings of the default tagger, which always backs off."""

    needs: ClassVar[Need] = Need.FEATURES | Need.RAW_TEXT | Need.ENCODER
    gains_from_gpu: ClassVar[bool] = False

    teachers: int | None = None  # If it is set, this many of the run's sources pretrain a network. It may be 0.
    network: str | None = None  # This is a file of pretrained networks, to use in place of the shipped one.

    def __post_init__(self) -> None:
        if self.teachers is not None:
            require_range("tagger.teachers", self.teachers, 0, 256)
            if self.network is not None:
                raise UserError("tagger.network and tagger.teachers each choose the network. Give only one.")

    def idle_settings(self) -> dict[str, str]:
        """Name the setting that this tagger has only because the paper's recipe sets it."""
        return {"backoff": "another tagger"}

    def input_files(self) -> list[Path]:
        """Return the file of networks, if the user gave one."""
        return [] if self.network is None else [Path(self.network).expanduser()]

    def check(self, tagset: tuple[str, ...]) -> None:
        """Refuse a file of networks that cannot serve."""
        for path in self.input_files():
            if tagset != UD:
                raise UserError("tagger.network: a file of networks writes UD's tags. Leave it out, or set tagset=ud.")
            read_networks(path, torch.device("cpu"))

    def training_language_count(self, tagset: tuple[str, ...]) -> int:
        """Return how many sources are to pretrain a network. None are if it comes from a file."""
        if self.teachers is not None:
            return self.teachers
        return 0 if tagset == UD else USUAL_TRAINING_LANGUAGES

    def pretrain(self, languages: Iterable[TrainingLanguage], generator: torch.Generator, log: Log = no_log) -> Stored:
        """Train a network."""
        return pretrain(languages, generator, log).to_stored()

    def fit(self, target: TargetData, generator: torch.Generator, log: Log = no_log) -> Fitted:
        """Build a target's tagger. The user's answers are not read here, since `Model.corrected` learns from them."""
        assert target.features is not None
        tagger = Stacked(target.features, self._network_for(target, generator))
        tagger, signals = with_self_training(tagger, target.bible, target.projection.votes, generator, log)
        scores: dict[str, Any] = {}
        if target.encoded is not None:
            ensemble = fit_ensemble(tagger, target.encoded, shipped_gate(target.language, generator.device))
            is_used = ensemble.agreement >= LEAST_AGREEMENT
            scores["encoder"] = ENCODER_USED if is_used else ENCODER_NOT_USED
            scores["encoder_agreement"] = round(ensemble.agreement, 3)
            if is_used:
                tagger = replace(tagger, ensemble=ensemble)
                signals |= {ENCODER_SIGNAL: scores["encoder_agreement"]}
        if target.raw is not None:
            tagger = fine_tune_on_raw_text(tagger, target.raw, generator, log)
        expected = estimate(signals, target.features.tagset)
        scores |= {"signals": signals, "estimate": expected.middle, "estimate_range": [expected.low, expected.high]}
        return Fitted(tagger, target.projection.labels.dictionary, scores)

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> Stacked:
        """Train on a treebank alone. Its tags are not made features, or the network would only learn to copy them."""
        treebank = supervision.labelled
        words = VotedText.without_votes(treebank.text.keyed, len(treebank.tagset))
        tables = build_tables(words, Vocabulary.of(treebank.text), treebank.tagset, treebanks={})
        tagger = Stacked(tables, Network.untrained(len(treebank.tagset), generator))
        return fine_tune(tagger, treebank, TREEBANK_SCHEDULE, generator, log)

    def _network_for(self, target: TargetData, generator: torch.Generator) -> Network:
        """Return a network in which the target's language had no part."""
        tagset = target.projection.labels.dictionary.tagset
        if target.pretrained is not None:
            return Network.from_stored(target.pretrained)
        if self.teachers is not None or tagset != UD:
            return Network.untrained(len(tagset), generator)
        (path,) = self.input_files() or [SHIPPED_NETWORKS]
        network = network_without(target.language, read_networks(path, generator.device))
        if network is None:
            raise UserError(f"Its own tags trained every network in {path}. Train one without it.")
        return network


def with_self_training(
    tagger: Stacked, bible: Bible, votes: Votes, generator: torch.Generator, log: Log = no_log
) -> tuple[Stacked, dict[str, float]]:
    """Self-train on a sample of the Bible. Also return the estimate's signals."""
    assert votes.by_token is not None
    text = bible.text
    verses = text.within(text.scattered(), TRAINING_TOKENS)
    sample = text.select(verses).compact()
    tokens = text.token_ids(verses)
    mean_votes = votes.by_token[tokens] / votes.unanimous
    inputs = TextInputs.of(sample, tagger.tables)
    probabilities = tagger.logits(sample, inputs).softmax(1)
    free_tokens = inputs.is_free[inputs.token_positions].nonzero().squeeze(1)
    slots = inputs.lexical_slots(torch.arange(len(inputs.words), device=sample.device))
    labels = soft_labels(probabilities, mean_votes, tagger.tables.tagset)[free_tokens]
    words = bible.lower_case.tokens[tokens[free_tokens]]
    labels *= rarity_weights(tagger.tables.counts[words])[:, None]
    weights = self_train(slots[inputs.token_positions[free_tokens]], labels, generator, log)
    return replace(tagger, self_trained=weights), measure_signals(tagger.tables, probabilities)


def fit_ensemble(tagger: Stacked, bible: EncodedBible, gate: Gate) -> Ensemble:
    """Centre an encoder on the Bible, and measure there how far its probe agrees with the tagger."""
    embeddings = bible.encoded.features.float()
    centre = embeddings.mean(0)
    probed = bible.probe(embeddings - centre).softmax(1)
    inputs = TextInputs.of(bible.sample, tagger.tables)
    projected = tagger.logits(bible.sample, inputs).softmax(1)
    is_free = inputs.is_free[inputs.token_positions]
    agreement = measure_agreement(projected[is_free], probed[is_free], tagger.tables.tagset)
    return Ensemble(bible.encoder, centre, [bible.probe], agreement, gate)
