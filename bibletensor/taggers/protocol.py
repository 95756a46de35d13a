"""What every tagger takes, and what it gives.

A learner is the settings of one kind of tagger. A run calls its `plan` before aligning, its `prepare` once, and its
`fit` for each target. Its class attributes say what it needs, so the run never has to know which learner it has.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.settings import AlignerSettings
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.answers import Answers
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.tagsets import class_names
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.settings import ProjectionSettings
from bibletensor.projection.voters import Source, Voter
from bibletensor.projection.voting import Projection
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.records import Stored
from bibletensor.taggers.encoder.loading import EncoderName
from bibletensor.taggers.supervision import Supervision

ENCODER_USED = "used"  # A learner that was given an encoder reports one of these two, as the score `encoder`.
ENCODER_NOT_USED = "not used"

Log = Callable[[str, float, int], None]  # It takes a curve's name, a value and the step.


def no_log(name: str, value: float, step: int) -> None:
    """Keep no curves."""


class Need(Flag):
    """What a learner reads of its `TargetData`. Several are joined with `|`."""

    DICTIONARY = 0  # Every learner has the projected tag dictionary.
    LABELS = auto()  # These are the projected tags of the Bible's tokens.
    RAW_TEXT = auto()
    FEATURES = auto()
    ENCODER = auto()


class Tagger(Protocol):
    """A trained tagger. `kind` names it in the registry, in `conf/` and in model files."""

    kind: ClassVar[str]

    def tag(self, text: Text) -> Int[Tensor, " token"]:
        """Return the tag ids of a text whose words are normalised, and which is on the tagger's device."""
        ...

    def to_stored(self) -> Stored:
        """Return the tagger as a model file holds it."""
        ...

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the tagger that `to_stored` described, in this release or an earlier one."""
        ...


@runtime_checkable
class ProbabilisticTagger(Protocol):
    """A tagger that can also say how sure it is."""

    def probabilities(self, text: Text) -> Float[Tensor, "token tag"]:
        """Return each token's distribution over the tags."""
        ...


@runtime_checkable
class CorrectableTagger(Protocol):
    """A tagger that can learn from a person's answers after it is trained."""

    def corrected(self, answers: Answers) -> Tagger:
        """Return the tagger that these answers make of it. They include any that it was given before."""
        ...


@runtime_checkable
class EncodingTagger(Protocol):
    """A tagger that may read a pretrained encoder, and can do without it."""

    @property
    def encoder_name(self) -> str | None:
        """The hub name or the folder of the encoder, if the tagger needs one."""
        ...

    def without_encoder(self) -> Tagger:
        """Return the rest of the tagger, with no correction."""
        ...


@dataclass(frozen=True, eq=False)
class SharedData:
    """What all the targets of a run have in common."""

    sources: Mapping[str, Source]
    targets: Sequence[str]
    languages: Mapping[str, str]  # Each Bible's language is here, for `eligible_voters`.
    tensor: AlignmentTensor
    aligner: AlignerSettings
    projection: ProjectionSettings
    cache: Cache
    seed: int
    relatives: Mapping[str, TagDictionary] = field(default_factory=dict)  # These count treebanks with no Bible.
    encoder: EncoderName | None = None


@dataclass(frozen=True)
class PreparationPlan:
    """What a learner's `prepare` will need and cost."""

    pairs: frozenset[tuple[str, str]] = frozenset()  # These must be aligned, besides each target with its voters.
    job_bytes: Sequence[int] = ()  # This is the memory of each job that is still to do.
    work: float = 0  # This is their time, as the number of IBM-2 cells that take as long to align.


@dataclass(frozen=True, eq=False)
class TargetData:
    """All that there is to learn one language's tagger from."""

    name: str
    bible: Bible
    voters: Mapping[str, Voter]
    projection: Projection
    raw: Text | None = None  # This is more text in the language, with no tags.
    gold: TaggedText | None = None  # The user tagged these. A correctable tagger gets them later, as answers.

    def supervision(self) -> Supervision:
        """Return the projected labels and dictionary, corrected by the user's tags."""
        labels = self.projection.labels
        projected = Supervision(labels.labelled, labels.dictionary, labels.agreement, self.raw)
        return projected if self.gold is None else projected.corrected(self.gold)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A learner's result for one language."""

    tagger: Tagger
    dictionary: TagDictionary  # It lists every word of the training text.
    scores: dict[str, Any] = field(default_factory=dict)  # These go into the metrics, as an estimate does.


@dataclass(frozen=True)
class Learner:
    """The settings of one kind of tagger, which train it. The fields of a subclass are its Hydra keys."""

    needs: ClassVar[Need] = Need.LABELS  # A run computes only these, and notes any setting that is then idle.
    token_work: ClassVar[float] = 0  # Fitting a Bible token takes as long as aligning this many IBM-2 cells.

    @property
    def induces_classes(self) -> bool:
        """Whether the tagger's classes are nameless, where those of others are tags."""
        return False

    def input_files(self) -> list[Path]:
        """Return any files that the settings name. A run starts afresh if one of them changes."""
        return []

    def plan(self, shared: SharedData) -> PreparationPlan:
        """Say what `prepare` will need. Nothing is aligned yet, but the tensor knows which Bibles overlap."""
        return PreparationPlan()

    def prepare(self, shared: SharedData, executor: Executor) -> Any:
        """Compute the state that `fit` gets for every target. Most learners have none."""
        return None

    def fit(self, target: TargetData, state: Any, generator: torch.Generator, log: Log = no_log) -> Fitted:
        """Train a target's tagger. Unless a learner does otherwise, it learns from the projected labels."""
        return self.fit_labels(target.supervision(), generator, log)

    def fit_labels(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> Fitted:
        """Train a tagger on labelled text. If its classes are nameless, its dictionary lists those and not tags."""
        tagger = self.train(supervision, generator, log)
        if not self.induces_classes:
            return Fitted(tagger, supervision.dictionary)
        text = supervision.labelled.text
        classified = TaggedText(text, tagger.tag(text), class_names(supervision.labelled.tagset))
        return Fitted(tagger, TagDictionary.from_tagged(classified))

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> Tagger:
        """Train a tagger on labelled text with gaps, and a tag dictionary. Every learner provides this."""
        raise NotImplementedError


@dataclass(frozen=True)
class TaggerSettings(Learner):
    """A learner with the setting that the paper's recipe turns off."""

    backoff: bool = True  # An unknown word is looked up in lower case, and digits and punctuation are tagged by rule.
