"""The Bayesian HMM's settings."""

from dataclasses import dataclass
from typing import Any

from bibletensor.corpus.affixes import INDUCTIONS
from bibletensor.errors import UserError, require_choice, require_range
from bibletensor.taggers.bayesian.draws import LEAST_PRIOR, MOST_PRIOR


@dataclass(frozen=True)
class BayesianSettings:
    """The settings that `bhmm` and `train tagger=bhmm` share.

    Attributes:
        labelled_counts: The labelled text's counts join the sampled ones.
        soft_lexicon: A word's spelling weights its tags. Otherwise a word outside the lexicon may emit its suffix.
        suffixes: Whether suffixes are induced and used. With "only", words in the lexicon emit their suffixes too.
        induction: The rule that induces suffixes: "stems" or "keshava".
        discriminative: Tags are drawn straight from the labelled counts, wherever those know the word or its context.
        sweeps: The number of times that every tag is drawn again.
        chains: The number of independent samplers.
        burn_in: This share of the sweeps is left out of the marginals.
        first_temperature: The temperature of the first sweep.
        last_temperature: The temperature of the last sweep. Cooling is geometric.
        decoding: "marginals" takes each token's commonest tag, and "last" the final sample of the likeliest chain.
        alpha: The Dirichlet prior of the transitions, or its starting value.
        beta: The Dirichlet prior of the emissions, or its starting value.
        learn_alpha: α is sampled by Metropolis-Hastings.
        learn_beta: β is sampled likewise.
        shared_beta: One β is learned for all tags. Otherwise each tag has its own.
        collapse_singletons: The emissions of words that occur once are summed out, which lets their tags move.
    """

    labelled_counts: bool = True
    soft_lexicon: bool = True
    suffixes: Any = True
    induction: str = "stems"
    discriminative: bool = False
    sweeps: int = 120
    chains: int = 4
    burn_in: float = 0.25
    first_temperature: float = 1.0
    last_temperature: float = 1.0
    decoding: str = "marginals"
    alpha: float = 0.01
    beta: float = 0.3
    learn_alpha: bool = False
    learn_beta: bool = False
    shared_beta: bool = True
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

    def idle_settings(self) -> dict[str, str]:
        """Name the settings that have no effect under the others, each with what it would need to have one."""
        needs = {}
        if not self.suffixes:
            needs["induction"] = "suffixes=true"
        if not self.learn_beta:
            needs["shared_beta"] = "learn_beta=true"
        if self.decoding != "marginals":
            needs["burn_in"] = "decoding=marginals"
        return needs

    def temperature(self, sweep: int) -> float:
        """Find the temperature of a sweep, counted from 0."""
        share_done = sweep / max(1, self.sweeps - 1)
        return self.first_temperature * (self.last_temperature / self.first_temperature) ** share_done
