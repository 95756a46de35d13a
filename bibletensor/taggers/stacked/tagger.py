"""The stacked tagger and its training."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from bibletensor.corpus.text import TaggedText, Text
from bibletensor.errors import require_range
from bibletensor.runtime.devices import batch_elements
from bibletensor.taggers.linear import linear_scores
from bibletensor.taggers.protocol import Log, TaggerSettings, no_log
from bibletensor.taggers.stacked.adaptation import GUESSED, LABELLED, Adapted, adapt, confident_guesses, own_slots
from bibletensor.taggers.stacked.evidence import Evidence, Profile, Voter, shares
from bibletensor.taggers.stacked.inputs import lay_out, read_row
from bibletensor.taggers.stacked.learning import Lesson
from bibletensor.taggers.stacked.network import REACH, Network
from bibletensor.taggers.supervision import Supervision

MOST_RAW_TOKENS = 400_000


@dataclass(frozen=True, eq=False)
class Stacked:
    kind: ClassVar[str] = "stacked"

    tagset: tuple[str, ...]
    evidence: Evidence
    network: Network
    own: Tensor | None = None  # [bucket, tag] from text in the language itself

    def probabilities(self, text: Text) -> Tensor:
        """[token, tag]"""
        row, step, parts = lay_out(text, self.tagset), batch_elements(text.device) // 64, []
        known = self.evidence.about(row.hashed)
        for start in range(0, len(row.words), step):
            first, end = max(0, start - REACH - 1), start + step + REACH + 1
            inputs = read_row(row, self.evidence, known, first, end)
            own = 0 if self.own is None else linear_scores(own_slots(row, first, end), self.own).float()
            guessed, ruled = self.network.scores(inputs, own)[1][0].softmax(-1), inputs.ruled[0, :, :-1]
            parts.append(torch.where(ruled.any(1, keepdim=True), ruled, guessed)[start - first :][:step])
        return torch.cat(parts).index_select(0, row.places)

    def tag(self, text: Text) -> Tensor:
        return self.probabilities(text).argmax(1)


@dataclass(frozen=True, kw_only=True)
class Transfer(Supervision):
    """A projection, with what the sources give besides their votes."""

    evidence: Evidence
    network: Network | None  # None if no other source could teach one
    gold: TaggedText | None  # sentences that the user tagged


def _alone(supervision: Supervision) -> Transfer:
    """With no sources. Gold tags must not be evidence too, or the network would only learn to copy them."""
    text, weights = supervision.labelled.text, supervision.dictionary.weights
    profile, lowered = Profile.of(text), replace(text, tokens=torch.arange(len(text.words), device=text.device))
    votes = weights.new_zeros(len(profile.counts), weights.shape[1])
    if not supervision.is_gold:
        votes.index_add_(0, lowered.map_words(str.lower).tokens, shares(weights) * text.word_counts()[:, None])
    evidence, gold = (
        Evidence.gather(profile, [Voter(votes, None)]),
        supervision.labelled if supervision.is_gold else None,
    )
    return Transfer(**vars(supervision), evidence=evidence, network=None, gold=gold)


@dataclass(frozen=True)
class StackedSettings(TaggerSettings):
    """This tagger always backs off."""

    teachers: int = 17  # the most sources that train the network; each pair of them is aligned; 0 leaves it untrained

    def __post_init__(self) -> None:
        require_range("tagger.teachers", self.teachers, 0, 256)

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> Stacked:
        given = supervision if isinstance(supervision, Transfer) else _alone(supervision)
        tagset, evidence = given.labelled.tagset, given.evidence
        state = Adapted(given.network or Network.untrained(len(tagset), generator), None)
        if given.raw is not None and not given.is_gold:
            raw = given.raw.select(given.raw.within(given.raw.scattered(), MOST_RAW_TOKENS)).compact()
            guessed = TaggedText(
                raw, confident_guesses(raw, Stacked(tagset, evidence, *state).probabilities(raw)), tagset
            )
            state = adapt(
                state,
                evidence,
                Lesson.of(guessed),
                GUESSED,
                generator,
                lambda name, value, step: log(f"raw_{name}", value, step),
            )
        if given.gold is not None:
            state = adapt(state, evidence, Lesson.of(given.gold), LABELLED, generator, log)
        return Stacked(tagset, evidence, *state)
