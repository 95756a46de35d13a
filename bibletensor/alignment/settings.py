"""The aligner's settings."""

from dataclasses import dataclass

from bibletensor.errors import require_range


@dataclass(frozen=True)
class AlignerSettings:
    """The defaults are those of `fast_align -d -o -v`."""

    iterations: int = 5  # passes; the last one only decodes
    null_probability: float = 0.08
    tension: float = 4.0
    learn_tension: bool = True
    variational_bayes: bool = True
    alpha: float = 0.01  # the Dirichlet prior of variational Bayes
    longest_verse: int = 400  # tokens; a longer Bible verse is a merged passage, and is not aligned

    def __post_init__(self) -> None:
        require_range("aligner.iterations", self.iterations, 1, 1000)
        require_range("aligner.null_probability", self.null_probability, 0, 0.99)
        require_range("aligner.tension", self.tension, 0.1, 14)
        require_range("aligner.alpha", self.alpha, 1e-6, 100)
        require_range("aligner.longest_verse", self.longest_verse, 1, 4096)
