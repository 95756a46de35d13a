"""The stacked tagger's learner: it gathers a target's evidence, and adapts the taught network to the language."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch

from bibletensor.corpus.text import TaggedText, Text
from bibletensor.errors import UserError, require_range
from bibletensor.runtime.executor import Executor
from bibletensor.taggers.protocol import Fitted, Log, PreparationPlan, SharedData, TaggerSettings, TargetData, no_log
from bibletensor.taggers.stacked.adaptation import GUESSED, LABELLED, Adapted, adapt, confident_guesses
from bibletensor.taggers.stacked.estimate import estimate, signals
from bibletensor.taggers.stacked.evidence import Evidence, Profile, Voter, shares
from bibletensor.taggers.stacked.learning import Lesson
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.tagger import Stacked
from bibletensor.taggers.stacked.teaching import Teaching
from bibletensor.taggers.supervision import Supervision

MOST_RAW_TOKENS = 400_000


@dataclass(frozen=True)
class StackedSettings(TaggerSettings):
    """The settings of the default tagger, which always backs off."""

    takes_raw_text: ClassVar[bool] = True
    takes_token_labels: ClassVar[bool] = False
    takes_word_votes: ClassVar[bool] = True
    screens_ballots: ClassVar[bool] = True
    token_work: ClassVar[float] = 80

    teachers: int = 17  # At most this many sources teach the network, and each pair of them is aligned. It may be 0.

    def __post_init__(self) -> None:
        require_range("tagger.teachers", self.teachers, 0, 256)
        if not self.backoff:
            raise UserError("tagger.backoff: tagger=stacked always backs off. Leave it out, or choose another tagger.")

    def plan(self, shared: SharedData) -> PreparationPlan:
        """Ask for the teachers to be aligned with one another."""
        return Teaching(shared, self.teachers).plan()

    def prepare(self, shared: SharedData, executor: Executor) -> Teaching:
        """Teach the networks that the targets need. One that fails is tried again by `fit`, and reported there."""
        teaching = Teaching(shared, self.teachers, executor.monitor)
        executor.map("Teaching the network", teaching.teach, teaching.job_bytes())
        return teaching

    def fit(self, target: TargetData, state: Teaching, generator: torch.Generator, log: Log = no_log) -> Fitted:
        """Gather the evidence from the votes by word, and estimate the accuracy before any adaptation."""
        supervision = target.supervision()
        tagset = supervision.labelled.tagset
        evidence = Evidence.gather(state.profile(target.name), state.with_lexicons(target.projection.votes.by_word))
        network = state.network_for(target.name) or Network.untrained(len(tagset), generator)
        tagger = Stacked(tagset, evidence, network)
        found = signals(tagger, target.bible.text)
        adapted = _adapted(tagger, target.raw, target.gold, generator, log)
        return Fitted(adapted, supervision.dictionary, {"signals": found, "estimate": estimate(found)})

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> Stacked:
        """Train with no sources. Gold tags are not made evidence, or the network would only learn to copy them."""
        text = supervision.labelled.text
        tagset = supervision.labelled.tagset
        profile = Profile.of(text)
        votes = torch.zeros(len(profile.counts), len(tagset), device=text.device)
        if not supervision.is_gold:
            each_word = replace(text, tokens=torch.arange(len(text.words), device=text.device))
            word_votes = shares(supervision.dictionary.weights) * text.word_counts()[:, None]
            votes.index_add_(0, each_word.map_words(str.lower).tokens, word_votes)
        evidence = Evidence.gather(profile, [Voter(votes, None)])
        tagger = Stacked(tagset, evidence, Network.untrained(len(tagset), generator))
        if supervision.is_gold:
            return _adapted(tagger, None, supervision.labelled, generator, log)
        return _adapted(tagger, supervision.raw, None, generator, log)


def _adapted(
    tagger: Stacked, raw: Text | None, gold: TaggedText | None, generator: torch.Generator, log: Log
) -> Stacked:
    """Tune a tagger on its surer guesses for raw text, and then on tagged sentences."""

    def log_raw(name: str, value: float, step: int) -> None:
        log(f"raw_{name}", value, step)

    state = Adapted(tagger.network, None)
    if raw is not None:
        raw = raw.select(raw.within(raw.scattered(), MOST_RAW_TOKENS)).compact()
        guessed = TaggedText(raw, confident_guesses(raw, tagger.probabilities(raw)), tagger.tagset)
        state = adapt(state, tagger.evidence, Lesson.of(guessed), GUESSED, generator, log_raw)
    if gold is not None:
        state = adapt(state, tagger.evidence, Lesson.of(gold), LABELLED, generator, log)
    return Stacked(tagger.tagset, tagger.evidence, *state)
