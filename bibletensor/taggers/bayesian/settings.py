"""The Bayesian HMM's settings."""

from dataclasses import dataclass
from typing import Any

from bibletensor.errors import UserError, require_choice, require_range
from bibletensor.taggers.bayesian.sampler import LEAST_PRIOR, MOST_PRIOR
from bibletensor.taggers.bayesian.suffixes import INDUCTIONS


@dataclass(frozen=True)
class BayesianSettings:
    labelled_counts: bool = True  # the labelled text's counts join the sampled ones
    soft_lexicon: bool = True  # spelling weights each word's tags, in place of emitting suffixes
    suffixes: Any = True  # true, false, or "only" to emit suffixes for lexicon words too
    induction: str = "stems"
    discriminative: bool = False
    sweeps: int = 120
    chains: int = 4
    burn_in: float = 0.25  # the share of the sweeps that is left out of the marginals
    first_temperature: float = 1.0
    last_temperature: float = 1.0  # cooling is geometric
    decoding: str = "marginals"  # or "last": the final sample of the likeliest chain
    alpha: float = 0.01
    beta: float = 0.3
    learn_alpha: bool = False
    learn_beta: bool = False
    shared_beta: bool = True  # or one for each tag
    collapse_singletons: bool = True

    def __post_init__(self) -> None:
        require_choice("suffixes", self.suffixes, (True, False, "only"))
        require_choice("induction", self.induction, INDUCTIONS)
        require_choice("decoding", self.decoding, ("marginals", "last"))
        require_range("sweeps", self.sweeps, 1, 10**7)
        require_range("chains", self.chains, 1, 1024)
        require_range("burn_in", self.burn_in, 0, 0.99)
        for name in ("first_temperature", "last_temperature"):
            require_range(name, getattr(self, name), 0.05, 100)
        for name in ("alpha", "beta"):
            require_range(name, getattr(self, name), LEAST_PRIOR, MOST_PRIOR)
        if self.soft_lexicon and self.suffixes == "only":
            raise UserError("suffixes=only needs a hard lexicon. Add recipe=paper or soft_lexicon=false.")

    def temperature(self, sweep: int) -> float:
        """Of sweep 0, 1, ..."""
        return self.first_temperature * (self.last_temperature / self.first_temperature) ** (
            sweep / max(1, self.sweeps - 1)
        )
