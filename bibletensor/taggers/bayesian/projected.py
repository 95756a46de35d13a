"""`tagger=bhmm`: the projected dictionary is the lexicon, and the most confident verses are the labelled text."""

from dataclasses import dataclass

import torch

from bibletensor.errors import require_range
from bibletensor.taggers.bayesian.inference import BayesianHmm, Inference
from bibletensor.taggers.bayesian.settings import BayesianSettings
from bibletensor.taggers.protocol import Log, TaggerSettings, no_log
from bibletensor.taggers.supervision import Supervision

LOGGED_SWEEPS = 10


@dataclass(frozen=True)
class BayesianTaggerSettings(BayesianSettings, TaggerSettings):
    sweeps: int = 40
    chains: int = 2
    labelled_share: float = 0.8  # of the verses
    sampled_tokens: int = 50_000  # drawn from the other verses

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("tagger.labelled_share", self.labelled_share, 0, 0.99)
        require_range("tagger.sampled_tokens", self.sampled_tokens, 1, 10**9)

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> BayesianHmm:
        whole, ranked = supervision.labelled, supervision.ranked_sentences()
        cut = int(self.labelled_share * len(ranked))
        rest = ranked[cut:][torch.randperm(len(ranked) - cut, generator=generator, device=ranked.device)]
        text = whole.text.select(whole.text.within(rest, self.sampled_tokens))
        labelled = whole.select(ranked[:cut])
        inference = Inference(self, text, labelled, supervision.dictionary, (), generator, self.backoff)
        progress = inference.start()
        while progress.sweep < self.sweeps:
            progress = inference.advance(progress, LOGGED_SWEEPS, log)
        return inference.tagger(progress)
