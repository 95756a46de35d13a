"""What every tagger takes, and what it gives.

A learner is the settings of one kind of tagger. Its `needs` say which stages a run must go through for it. The run
then calls its `fit` for each target, with tensors alone, and never has to know which learner it has.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Flag, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.tagsets import class_names
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.features.tables import FeatureTables
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import Projection
from bibletensor.runtime.records import Stored
from bibletensor.taggers.supervision import Supervision

if TYPE_CHECKING:
    from bibletensor.taggers.encoder.probe import EncodedBible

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
class EncodingTagger(Protocol):
    """A tagger that may read a pretrained encoder, and can do without it."""

    @property
    def encoder_name(self) -> str | None:
        """The hub name or the folder of the encoder, if the tagger needs one."""
        ...

    def without_encoder(self) -> Tagger:
        """Return the rest of the tagger."""
        ...


class TrainingLanguage(NamedTuple):
    """A language that has a treebank, with the features that other languages give it as if it had none."""

    treebank: TaggedText
    features: FeatureTables
    distant_features: FeatureTables  # Only the voters that are least like it gave these.
    weight: float = 1  # Its examples are drawn this many times as often as is usual.


@dataclass(frozen=True, eq=False)
class TargetData:
    """All that there is to learn one language's tagger from."""

    name: str
    language: str  # This key is the same for every Bible and treebank of one language.
    bible: Bible
    projection: Projection
    raw: Text | None = None  # This is more text in the language, with no tags.
    gold: TaggedText | None = None  # The user tagged these. The model also gets them later, as answers.
    features: FeatureTables | None = None  # A learner that needs them reads them with `extract`.
    encoded: "EncodedBible | None" = None
    pretrained: Stored | None = None  # The learner's `pretrain` returned this, from languages other than this one.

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
    gains_from_gpu: ClassVar[bool] = True  # If not, a GPU run of many targets fits them on the host's cores.

    @property
    def induces_classes(self) -> bool:
        """Whether the tagger's classes are nameless, where those of others are tags."""
        return False

    def input_files(self) -> list[Path]:
        """Return any files that the settings name. A run starts afresh if one of them changes."""
        return []

    def check(self, tagset: tuple[str, ...]) -> None:
        """Raise a `UserError` for settings that cannot work. A run calls this before it aligns anything."""

    def training_language_count(self, tagset: tuple[str, ...]) -> int:
        """Return how many of a run's sources `pretrain` is to be given. Most learners need none."""
        return 0

    def pretrain(self, languages: Iterable[TrainingLanguage], generator: torch.Generator, log: Log = no_log) -> Stored:
        """Learn what all languages have in common. A run caches the result, and gives it to `fit`."""
        raise NotImplementedError

    def fit(self, target: TargetData, generator: torch.Generator, log: Log = no_log) -> Fitted:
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
