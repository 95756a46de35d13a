"""A Bayesian HMM's run on one text: from lexicon to sweeps to a tagger that needs no sampling."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor

from bibletensor.chain.ngrams import interpolate, tag_trigrams
from bibletensor.chain.viterbi import trigram_viterbi
from bibletensor.corpus.text import TaggedText, Text, count_pairs
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.records import Stored
from bibletensor.taggers.bayesian.emitter import Emitter
from bibletensor.taggers.bayesian.guesser import Guesser
from bibletensor.taggers.bayesian.prediction import Predictor, fix_tags
from bibletensor.taggers.bayesian.sampler import Counts, Sampler, State, draw_categorical
from bibletensor.taggers.bayesian.settings import BayesianSettings
from bibletensor.taggers.bayesian.suffixes import INDUCTIONS
from bibletensor.taggers.protocol import Log

SMOOTHED_COUNTS = 10  # added to each labelled trigram context, shared out by TnT's interpolation
LEAST_BASE = 1e-3  # for a labelled pair that the guesser rules out


@dataclass(frozen=True, eq=False)
class BayesianHmm:
    """The HMM of the posterior mean, decoded by Viterbi."""

    kind: ClassVar[str] = "bhmm"

    emitter: Emitter
    counts: TagDictionary  # of symbols, labelled and sampled
    beta: Tensor  # [tag]
    totals: Tensor  # [tag] counts and prior mass
    transitions: Tensor  # [tag + 1] * 3, log
    predictor: Predictor | None

    def tag(self, text: Text) -> Tensor:
        symbols = text.map_words(self.emitter.symbol)
        mass = self.counts.rows(symbols.words, self.emitter.backoff) + self.beta * self.emitter.base(symbols.words)
        emissions = (mass / self.totals).log()[symbols.tokens]
        if self.predictor is not None:
            tokens, logs = self.predictor.predict(text, emissions.isfinite())
            emissions = fix_tags(emissions, tokens, logs.argmax(1))
        return trigram_viterbi(emissions, self.transitions, text.offsets)

    def to_stored(self) -> Stored:
        """Describe the tagger as model files hold it."""
        return {
            "emitter": self.emitter.to_stored(),
            "counts": self.counts.to_stored(),
            "beta": self.beta,
            "totals": self.totals,
            "transitions": self.transitions,
            "predictor": None if self.predictor is None else self.predictor.to_stored(),
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the tagger that `to_stored` described."""
        return cls(
            emitter=Emitter.from_stored(stored["emitter"]),
            counts=TagDictionary.from_stored(stored["counts"]),
            beta=stored["beta"],
            totals=stored["totals"],
            transitions=stored["transitions"],
            predictor=None if stored["predictor"] is None else Predictor.from_stored(stored["predictor"]),
        )


@dataclass(frozen=True)
class Progress:
    """All that is needed to go on from a sweep."""

    sweep: int
    state: State
    tag_tallies: Tensor  # [token, tag] over the chains and the sweeps kept so far
    trigram_tallies: Tensor
    generator: Tensor


class Inference:
    """`lexicon` gives hard constraints, and may be empty. The guesser learns from it and from `labelled`."""

    def __init__(
        self,
        settings: BayesianSettings,
        text: Text,
        labelled: TaggedText,
        lexicon: TagDictionary,
        vocabulary: Iterable[str],
        generator: torch.Generator,
        backoff: bool = False,
    ) -> None:
        self.settings, self.generator, self.tagset = settings, generator, labelled.tagset
        words, known = (
            {*vocabulary, *text.words, *labelled.text.words, *lexicon.words},
            TagDictionary.from_tagged(labelled),
        )
        self.suffixes = INDUCTIONS[settings.induction](words) if settings.suffixes else {}
        examples = TagDictionary.join([lexicon, known]).listed()
        guesser = (
            Guesser.train(examples, sorted(words), list(self.suffixes))
            if settings.soft_lexicon and examples.words
            else None
        )
        emitted = [] if settings.soft_lexicon else list(self.suffixes)
        self.emitter = Emitter(lexicon.listed(), emitted, settings.suffixes == "only", guesser, backoff)
        self.predictor = Predictor.train(labelled) if settings.discriminative and known.weights.any() else None

        counted = labelled if settings.labelled_counts else labelled.select(text.offsets[:0])
        joined = Text.join([text, counted.text]).map_words(self.emitter.symbol).compact()
        emissions = count_pairs(joined.tokens[len(text.tokens) :], counted.tags, (len(joined.words), len(self.tagset)))
        trigrams = tag_trigrams(counted)
        trigrams = trigrams[:-1, :-1, :-1] + SMOOTHED_COUNTS * interpolate(trigrams)[0]
        base = torch.maximum(self.emitter.base(joined.words), (emissions > 0) * LEAST_BASE)
        cold = min(settings.first_temperature, settings.last_temperature) < 0.5  # float32 cannot hold such powers
        sampled = joined.select(text.lengths.nonzero().squeeze(1))
        self.predicted = self.predictor.predict(text, (base > 0)[sampled.tokens]) if self.predictor else None
        self.sampler = Sampler(
            sampled, base.double() if cold else base, emissions, trigrams, settings.chains, settings.collapse_singletons
        )

    def start(self) -> Progress:
        state = self.sampler.start(self.settings.alpha, self.settings.beta, self.generator)
        tallies = state.tags.new_zeros(state.tags.shape[1], len(self.tagset))
        return Progress(0, state, tallies, torch.zeros_like(self.sampler.labelled.trigrams), self.generator.get_state())

    def _draw_tags(self, state: State, counts: Counts, temperature: float) -> Tensor:
        if self.predicted is None:
            return self.sampler.step_tags(state, counts, temperature, self.generator)
        tokens, logs = self.predicted
        drawn = draw_categorical((logs / temperature).repeat(len(state.tags), 1, 1), self.generator)
        return self.sampler.step_tags(state, counts, temperature, self.generator, (tokens, drawn))

    def advance(self, progress: Progress, sweeps: int, log: Log) -> Progress:
        """Run up to `sweeps` more, then log. The sweeps themselves read nothing back from the device."""
        settings, sampler, state = self.settings, self.sampler, progress.state
        tag_tallies, trigram_tallies = progress.tag_tallies.clone(), progress.trigram_tallies.clone()
        self.generator.set_state(progress.generator.cpu())
        counts, end, before = sampler.count(state.tags), min(progress.sweep + sweeps, settings.sweeps), state.tags
        for sweep in range(progress.sweep, end):
            before, tags = state.tags, self._draw_tags(state, counts, settings.temperature(sweep))
            counts, alpha, beta = sampler.count(tags), state.alpha, state.beta
            if settings.learn_alpha:
                alpha = sampler.step_alpha(alpha, counts, self.generator)
            if settings.learn_beta:
                beta = sampler.step_beta(beta, counts, settings.shared_beta, self.generator)
            state = State(tags, alpha, beta)
            if sweep >= int(settings.burn_in * settings.sweeps):
                tag_tallies.scatter_add_(1, tags.T, torch.ones_like(tags.T))
                trigram_tallies += counts.trigrams.sum(0)
        curves = {
            "log_joint": sampler.log_joint(state, counts),
            "alpha": state.alpha,
            "beta": state.beta,
            "changed": state.tags != before,
            **({"chain_agreement": state.tags == state.tags.roll(1, 0)} if settings.chains > 1 else {}),
        }
        for name, values in curves.items():
            log(name, float(values.double().mean()), end)
        log("temperature", settings.temperature(end - 1), end)
        return Progress(end, state, tag_tallies, trigram_tallies, self.generator.get_state())

    def _estimate(self, progress: Progress) -> tuple[Tensor, Tensor]:
        """[token, tag] shares and mean trigram counts, from the kept samples or else from the likeliest chain."""
        if self.settings.decoding == "marginals" and (samples := int(progress.tag_tallies[0].sum())):
            return progress.tag_tallies / samples, progress.trigram_tallies / samples
        counts = self.sampler.count(progress.state.tags)
        best = self.sampler.log_joint(progress.state, counts).argmax()
        return torch.nn.functional.one_hot(progress.state.tags[best], len(self.tagset)).float(), counts.trigrams[best]

    def decode(self, progress: Progress) -> Tensor:
        """[token] the text's tags."""
        return self._estimate(progress)[0].argmax(1)

    def tagger(self, progress: Progress) -> BayesianHmm:
        (shares, trigrams), sampler = self._estimate(progress), self.sampler
        counts = shares.new_zeros(sampler.base.shape).index_add_(0, sampler.text.tokens, shares)
        labelled = torch.zeros_like(counts).put_(sampler.entry_places, sampler.labelled.emissions.float())
        # As in a Gibbs conditional, one occurrence is left out, or a rare word's context would count twice.
        others = counts * (1 - 1 / counts.sum(1, keepdim=True).clamp(min=1))
        beta, smoothed = progress.state.beta.mean(0).float(), trigrams + progress.state.alpha.mean()
        return BayesianHmm(
            self.emitter,
            TagDictionary(sampler.text.words, self.tagset, labelled + others),
            beta,
            ((labelled + counts).sum(0) + beta * sampler.base.sum(0).float()).clamp(min=1),
            (smoothed / smoothed.sum(-1, keepdim=True)).log().float(),
            self.predictor,
        )
