"""The aligners' settings. docs/alignment.md has the equations that they appear in."""

from dataclasses import dataclass

from bibletensor.errors import require_range

MOST_ITERATIONS = 1000
LEAST_TENSION = 0.1
MOST_TENSION = 14


@dataclass(frozen=True)
class AlignerSettings:
    """The settings that both aligners have."""

    iterations: int = 5  # Passes over the text. The last one only decodes.
    null_probability: float = 0.08  # p0, the prior probability that a token translates nothing.
    tension: float = 4.0  # How strongly IBM-2 prefers links near the diagonal.
    longest_verse: int = 400  # A Bible verse of more tokens is a merged passage, and is not aligned.

    def __post_init__(self) -> None:
        require_range("aligner.iterations", self.iterations, 1, MOST_ITERATIONS)
        require_range("aligner.null_probability", self.null_probability, 0.001, 0.99)
        require_range("aligner.tension", self.tension, LEAST_TENSION, MOST_TENSION)
        require_range("aligner.longest_verse", self.longest_verse, 1, 4096)


@dataclass(frozen=True)
class Ibm2Settings(AlignerSettings):
    """IBM model 2 with a diagonal prior. The defaults are those of `fast_align -d -o -v`."""

    learn_tension: bool = True
    variational_bayes: bool = True
    alpha: float = 0.01  # The Dirichlet prior of variational Bayes.

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("aligner.alpha", self.alpha, 1e-6, 100)


@dataclass(frozen=True)
class HmmSettings(AlignerSettings):
    """The HMM aligner, whose two directions are trained to agree."""

    iterations: int = 2
    null_probability: float = 0.25
    ibm2_iterations: int = 2  # Passes of IBM-2, before the HMM's own.
    stem_count: int = 100  # A word that is seen less often is cut to a stem. 0 keeps all words whole.

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("aligner.ibm2_iterations", self.ibm2_iterations, 1, MOST_ITERATIONS)
        require_range("aligner.stem_count", self.stem_count, 0, 10**9)


ALIGNERS: dict[str, type[AlignerSettings]] = {"hmm": HmmSettings, "ibm2": Ibm2Settings}


def aligner_name(settings: AlignerSettings) -> str:
    """Return the name in ALIGNERS of the model that these settings are for."""
    return next(name for name, kind in ALIGNERS.items() if type(settings) is kind)


def stem_count(settings: AlignerSettings) -> int:
    """Return how often a word must be seen to stay whole. IBM-2 cuts no word."""
    return settings.stem_count if isinstance(settings, HmmSettings) else 0
