"""The aligners' settings."""

from dataclasses import dataclass

from bibletensor.errors import require_range


@dataclass(frozen=True)
class AlignerSettings:
    """What both aligners have."""

    iterations: int = 5  # passes; the last one only decodes
    null_probability: float = 0.08
    tension: float = 4.0
    longest_verse: int = 400  # tokens; a longer Bible verse is a merged passage, and is not aligned

    def __post_init__(self) -> None:
        require_range("aligner.iterations", self.iterations, 1, 1000)
        require_range("aligner.null_probability", self.null_probability, 0.001, 0.99)
        require_range("aligner.tension", self.tension, 0.1, 14)
        require_range("aligner.longest_verse", self.longest_verse, 1, 4096)


@dataclass(frozen=True)
class Ibm2Settings(AlignerSettings):
    """The defaults are those of `fast_align -d -o -v`."""

    learn_tension: bool = True
    variational_bayes: bool = True
    alpha: float = 0.01  # the Dirichlet prior of variational Bayes

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("aligner.alpha", self.alpha, 1e-6, 100)


@dataclass(frozen=True)
class HmmSettings(AlignerSettings):
    iterations: int = 3
    null_probability: float = 0.35
    ibm2_iterations: int = 3  # passes before the HMM's
    stem_count: int = 100  # a word seen less often is cut to a stem; 0 keeps whole words

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("aligner.ibm2_iterations", self.ibm2_iterations, 1, 1000)
        require_range("aligner.stem_count", self.stem_count, 0, 10**9)


ALIGNERS: dict[str, type[AlignerSettings]] = {"hmm": HmmSettings, "ibm2": Ibm2Settings}


def aligner_name(settings: AlignerSettings) -> str:
    return next(name for name, kind in ALIGNERS.items() if type(settings) is kind)
