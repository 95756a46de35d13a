"""Every tagger, by name: those of this package, and those that a program or an installed package registers."""

from functools import cache
from importlib.metadata import entry_points
from typing import NamedTuple

from bibletensor.errors import UserError
from bibletensor.runtime.records import Stored
from bibletensor.taggers.bayesian.projected import BayesianTaggerSettings
from bibletensor.taggers.bayesian.tagger import BayesianHmm
from bibletensor.taggers.classic.brown import BrownClusters, BrownSettings
from bibletensor.taggers.classic.feature_hmm import FeatureHmm, FeatureHmmSettings
from bibletensor.taggers.classic.garrette.memm import Memm
from bibletensor.taggers.classic.garrette.tagger import GarretteSettings
from bibletensor.taggers.classic.perceptron import Perceptron, PerceptronSettings
from bibletensor.taggers.classic.tnt import Tnt, TntSettings
from bibletensor.taggers.legacy.format_1 import migrate_format_1
from bibletensor.taggers.legacy.tagger import LegacyStacked, is_legacy
from bibletensor.taggers.protocol import Learner, Tagger
from bibletensor.taggers.stacked.learner import StackedSettings
from bibletensor.taggers.stacked.tagger import Stacked

ENTRY_POINTS = "bibletensor.learners"  # Each entry point of this group names a module that calls `register`.

_BUILT_IN: dict[type[Tagger], type[Learner]] = {
    Stacked: StackedSettings,
    Tnt: TntSettings,
    Memm: GarretteSettings,
    Perceptron: PerceptronSettings,
    BayesianHmm: BayesianTaggerSettings,
    BrownClusters: BrownSettings,
    FeatureHmm: FeatureHmmSettings,
}
KINDS = {tagger.kind: tagger for tagger in _BUILT_IN}
SETTINGS = {tagger.kind: learner for tagger, learner in _BUILT_IN.items()}
DEFAULT_LEARNER = StackedSettings
FORMAT_1_MIGRATIONS = {Stacked.kind: migrate_format_1}  # The other taggers are stored as they were in model format 1.


class Registration(NamedTuple):
    """The arguments of `register`."""

    name: str
    learner: type[Learner]
    tagger: type[Tagger]


_registrations = {tagger.kind: Registration(tagger.kind, learner, tagger) for tagger, learner in _BUILT_IN.items()}


def register(name: str, learner: type[Learner], tagger: type[Tagger]) -> None:
    """Add a learner, which `tagger=NAME` then chooses, and the class of the taggers that it trains.

    Models with a tagger of that class's `kind` can then be loaded. Registering a name again replaces its learner.
    """
    if not (isinstance(learner, type) and issubclass(learner, Learner)):
        raise UserError(f"register: the learner of '{name}' must be a subclass of bibletensor.Learner.")
    if missing := [member for member in ("kind", "tag", "to_stored", "from_stored") if not hasattr(tagger, member)]:
        raise UserError(f"register: the tagger of '{name}' lacks {', '.join(missing)}.")
    if SETTINGS.get(name, learner) is not learner:
        raise UserError(f"register: '{name}' is the name of a built-in learner. Choose another.")
    if KINDS.get(tagger.kind, tagger) is not tagger:
        raise UserError(f"register: '{tagger.kind}' is the kind of a built-in tagger. Give yours another.")
    _registrations[name] = Registration(name, learner, tagger)


@cache
def _load_entry_points() -> None:
    for entry_point in entry_points(group=ENTRY_POINTS):
        try:
            entry_point.load()
        except Exception as error:  # The code is another package's, and may raise anything.
            raise UserError(
                f"The learner '{entry_point.name}' ({entry_point.value}) cannot be imported: {error}. "
                "Mend or uninstall its package."
            ) from error


def learners() -> dict[str, type[Learner]]:
    """Return every learner, by the name that chooses it."""
    _load_entry_points()
    return {name: registration.learner for name, registration in _registrations.items()}


def registration_of(learner: Learner) -> Registration:
    """Return what a learner was registered with."""
    for name, registered in learners().items():
        if type(learner) is registered:
            return _registrations[name]
    name = type(learner).__name__
    raise UserError(f"The learner {name} is not registered. Call bibletensor.register(NAME, {name}, TAGGER) first.")


def tagger_name(learner: Learner) -> str:
    """Return the name by which `tagger=` chooses a learner."""
    return registration_of(learner).name


def read_tagger(kind: str, stored: Stored) -> Tagger:
    """Return the tagger that a model file holds."""
    if is_legacy(kind, stored):
        return LegacyStacked.from_stored(stored)
    if kind not in KINDS:
        _load_entry_points()
    for registration in reversed(_registrations.values()):
        if registration.tagger.kind == kind:
            return registration.tagger.from_stored(stored)
    raise UserError(
        f"The model's tagger is of the kind '{kind}', which is not registered. Install its package, or call "
        "bibletensor.register first. If it was saved by a later bibletensor, upgrade."
    )
