"""The stacked tagger's learner: it gathers a target's evidence, finds it a network, and trains the Bible model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from bibletensor.corpus.tagsets import UD, conversion, shape_tags
from bibletensor.corpus.text import Text
from bibletensor.errors import UserError, require_range
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.monitor import Monitor
from bibletensor.taggers.encoder.frozen import frozen_encoder
from bibletensor.taggers.protocol import (
    ENCODER_NOT_USED,
    ENCODER_USED,
    Fitted,
    Log,
    Need,
    PreparationPlan,
    SharedData,
    TaggerSettings,
    TargetData,
    no_log,
)
from bibletensor.taggers.stacked.adaptation import TREEBANK_SCHEDULE, adapt, adapt_to_raw_text
from bibletensor.taggers.stacked.attachment import ATTACHMENT_COLUMNS
from bibletensor.taggers.stacked.bible_model import TRAINING_TOKENS, bible_labels, fit_bible_model
from bibletensor.taggers.stacked.estimate import ENCODER_SIGNAL, estimate, measure_signals
from bibletensor.taggers.stacked.evidence import Evidence
from bibletensor.taggers.stacked.gathering import Gatherer
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.pooling import capitalised_share, pool_words
from bibletensor.taggers.stacked.probing.learning import Prober
from bibletensor.taggers.stacked.probing.trust import LEAST_AGREEMENT, trust_for
from bibletensor.taggers.stacked.profile import Profile
from bibletensor.taggers.stacked.row import lexical_slots
from bibletensor.taggers.stacked.shipped import SHIPPED_NETWORKS, read_networks, untaught_by
from bibletensor.taggers.stacked.tagger import Stacked
from bibletensor.taggers.stacked.teaching import SourceNetworks
from bibletensor.taggers.supervision import Supervision

USUAL_TEACHERS = 17  # The shipped networks write UD's tags, so for another tagset this many sources teach one.
CLEAR_NOUN_SHARE = 0.8


class Preparation(NamedTuple):
    """What the stacked taggers of a run share."""

    shared: SharedData
    gatherer: Gatherer
    network_for: Callable[[str], Network | None]  # It gives a target a network in which its language had no part.
    prober: Prober | None


@dataclass(frozen=True)
class StackedSettings(TaggerSettings):
    """The settings of the default tagger, which always backs off."""

    needs: ClassVar[Need] = Need.FEATURES | Need.RAW_TEXT | Need.ENCODER

    teachers: int | None = None  # If it is set, this many of the run's sources teach a network. It may be 0.
    network: str | None = None  # This is a file of taught networks, to use in place of the shipped one.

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

    def plan(self, shared: SharedData) -> PreparationPlan:
        """Ask for the teachers to be aligned with one another, if the run has any."""
        if shared.encoder is not None:
            frozen_encoder(shared.encoder, shared.cache.device)  # One that does not open is refused before aligning.
        teachers = self._teacher_count(shared)
        if teachers is None:
            self._read_networks(shared)  # A bad file is then refused before anything is aligned.
            return PreparationPlan()
        return SourceNetworks(shared, teachers, Gatherer(shared), Monitor()).plan()

    def prepare(self, shared: SharedData, executor: Executor) -> Preparation:
        """Read or teach the networks. One whose teaching fails is tried again by `fit`, and reported there."""
        gatherer = Gatherer(shared)
        gatherer.prepare(executor)
        teachers = self._teacher_count(shared)
        prober = shared.encoder and Prober.of_sources(shared, shared.encoder, executor.monitor)
        if prober:
            prober.prepare(executor)
        if teachers is None:
            return Preparation(shared, gatherer, self._read_networks(shared), prober)
        networks = SourceNetworks(shared, teachers, gatherer, executor.monitor)
        executor.map("Teaching the network", networks.store, networks.job_bytes())
        return Preparation(shared, gatherer, networks.network_for, prober)

    def fit(self, target: TargetData, state: Preparation, generator: torch.Generator, log: Log = no_log) -> Fitted:
        """Build a target's tagger. The user's answers are not read here: they go through `Stacked.corrected`."""
        dictionary = target.projection.labels.dictionary
        tagset = dictionary.tagset
        network = state.network_for(target.name) or Network.untaught(len(tagset), generator)
        tagger = Stacked(tagset, _gather_evidence(target, state.gatherer), network)

        mean_votes = state.gatherer.mean_votes(target.projection.votes, len(target.voters))
        tagger, signals = with_bible_model(tagger, target.bible.text, mean_votes, generator, log)
        scores: dict[str, Any] = {}
        if state.prober is not None:
            trust = trust_for(state.shared.languages[target.name], tagger.device)
            opinion = state.prober.fit(target.name, tagger, trust, generator, log)
            is_trusted = opinion.agreement >= LEAST_AGREEMENT
            scores["encoder"] = ENCODER_USED if is_trusted else ENCODER_NOT_USED
            scores["encoder_agreement"] = round(opinion.agreement, 3)
            if is_trusted:
                tagger = replace(tagger, encoder=opinion)
                signals |= {ENCODER_SIGNAL: scores["encoder_agreement"]}
        if target.raw is not None:
            tagger = adapt_to_raw_text(tagger, target.raw, generator, log)
        expected = estimate(signals, tagset)
        scores |= {"signals": signals, "estimate": expected.middle, "estimate_range": [expected.low, expected.high]}
        return Fitted(tagger, dictionary, scores)

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> Stacked:
        """Train on a treebank alone. Its tags are not made evidence, or the network would only learn to copy them."""
        treebank = supervision.labelled
        profile = Profile.of(treebank.text)
        no_votes = profile.counts.tokens.new_zeros(len(profile.lengths), len(treebank.tagset))
        no_attachment = no_votes.new_zeros(len(no_votes), ATTACHMENT_COLUMNS)
        evidence = pool_words(profile, {"nobody": no_votes}, no_attachment, lexicons={})
        tagger = Stacked(treebank.tagset, evidence, Network.untaught(len(treebank.tagset), generator))
        return adapt(tagger, treebank, TREEBANK_SCHEDULE, generator, log)

    def _teacher_count(self, shared: SharedData) -> int | None:
        """Return how many sources are to teach, or None if the networks come from a file."""
        if self.teachers is not None or all(source.tagset == UD for source in shared.sources.values()):
            return self.teachers
        if self.network is not None:
            raise UserError("tagger.network: a file of networks writes UD's tags. Leave it out, or set tagset=ud.")
        return USUAL_TEACHERS

    def _read_networks(self, shared: SharedData) -> Callable[[str], Network | None]:
        (path,) = self.input_files() or [SHIPPED_NETWORKS]
        networks = read_networks(path, shared.cache.device)

        def network_for(target: str) -> Network:
            network = untaught_by(shared.languages[target], networks)
            if network is None:
                raise UserError(f"Its own tags taught every network in {path}. Teach one without it.")
            return network

        return network_for


def with_bible_model(
    tagger: Stacked, bible: Text, mean_votes: Float[Tensor, "token tag"], generator: torch.Generator, log: Log
) -> tuple[Stacked, dict[str, float]]:
    """Train the Bible model on a sample that the tagger labels. Also return the estimate's signals."""
    verses = bible.within(bible.scattered(), TRAINING_TOKENS)
    sample = bible.select(verses).compact()
    reading = tagger.read(sample)
    probabilities = tagger.weigh(reading)
    labels = bible_labels(probabilities, mean_votes[bible.token_ids(verses)], tagger.tagset)
    is_free = ~reading.features.is_ruled[sample.tokens]
    slots = lexical_slots(reading.row).joined()[reading.row.token_places]
    bible_model = fit_bible_model(slots[is_free], labels[is_free], generator, log)
    return replace(tagger, bible_model=bible_model), measure_signals(tagger.evidence, probabilities)


def _gather_evidence(target: TargetData, gatherer: Gatherer) -> Evidence:
    votes = target.projection.votes
    dictionary = target.projection.labels.dictionary
    evidence = pool_words(
        Profile.of(target.bible.text),
        votes.by_word,
        gatherer.attachment(target.name, target.voters, votes),
        gatherer.lexicons(list(target.voters)),
        gatherer.pieces(target.name, gatherer.cut(target.name), target.voters),
    )
    noun_votes = evidence.votes[:, dictionary.tagset.index("NOUN")].float()
    clear_noun_votes = noun_votes.masked_fill(noun_votes < CLEAR_NOUN_SHARE * evidence.votes.sum(1), 0)
    capitalised_nouns = capitalised_share(evidence.counts, clear_noun_votes)
    return replace(evidence, capitalised_nouns=capitalised_nouns, worded_symbols=_worded_symbols(dictionary))


def _worded_symbols(dictionary: TagDictionary) -> tuple[str, ...]:
    """Return the symbols that the projection's labels do not take for symbols."""
    symbol = dictionary.tagset.index(conversion(dictionary.tagset)["SYM"])
    is_symbol = shape_tags(dictionary.words, dictionary.tagset, dictionary.weights.device) == symbol
    is_worded = is_symbol & (dictionary.weights[:, symbol] == 0) & dictionary.weights.any(1)
    return tuple(dictionary.words[word] for word in is_worded.nonzero().flatten().tolist())
