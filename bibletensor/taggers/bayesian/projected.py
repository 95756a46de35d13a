"""`tagger=bhmm`: the projected dictionary is the lexicon, and the most agreed verses are the labelled text."""

from dataclasses import dataclass

import torch

from bibletensor.errors import require_range
from bibletensor.taggers.bayesian.inference import LOGGED_SWEEPS, Inference
from bibletensor.taggers.bayesian.settings import BayesianSettings
from bibletensor.taggers.bayesian.tagger import BayesianHmm
from bibletensor.taggers.protocol import Log, TaggerSettings, no_log
from bibletensor.taggers.supervision import Supervision


@dataclass(frozen=True)
class BayesianTaggerSettings(BayesianSettings, TaggerSettings):
    """The settings of `tagger=bhmm`, beside those of `BayesianSettings`.

    Attributes:
        labelled_share: This share of the verses keep their projected labels, the most agreed first.
        sampled_tokens: The sampler runs on this many tokens, drawn from the other verses.
    """

    sweeps: int = 40
    chains: int = 2
    labelled_share: float = 0.8
    sampled_tokens: int = 50_000

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("tagger.labelled_share", self.labelled_share, 0, 0.99)
        require_range("tagger.sampled_tokens", self.sampled_tokens, 1, 10**9)

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> BayesianHmm:
        """Sample the tags of the less agreed verses, and return the HMM of the posterior mean."""
        verses = supervision.labelled
        ranked = supervision.ranked_sentences()
        labelled_count = int(self.labelled_share * len(ranked))
        others = ranked[labelled_count:]
        others = others[torch.randperm(len(others), generator=generator, device=others.device)]
        inference = Inference(
            self,
            text=verses.text.select(verses.text.within(others, self.sampled_tokens)),
            labelled=verses.select(ranked[:labelled_count]),
            lexicon=supervision.dictionary,
            vocabulary=(),
            generator=generator,
            backoff=self.backoff,
        )
        progress = inference.start()
        while progress.sweep < self.sweeps:
            progress = inference.advance(progress, LOGGED_SWEEPS, log)
        return inference.tagger(progress)
