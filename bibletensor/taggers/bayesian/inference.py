"""A Bayesian HMM's run on one text: from a lexicon, through sweeps of the sampler, to tags and a tagger."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int, UInt8
from torch import Tensor

from bibletensor.chain.ngrams import interpolate, tag_trigrams
from bibletensor.corpus.affixes import INDUCTIONS
from bibletensor.corpus.text import TaggedText, Text, count_pairs
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.runtime.records import Stored
from bibletensor.runtime.sums import ordered_index_add_
from bibletensor.taggers.bayesian.draws import draw_categorical
from bibletensor.taggers.bayesian.emitter import Emitter
from bibletensor.taggers.bayesian.guesser import Guesser
from bibletensor.taggers.bayesian.prediction import FixedTags, Prediction, Predictor
from bibletensor.taggers.bayesian.sampler import Counts, Sampler, State, Tags
from bibletensor.taggers.bayesian.settings import BayesianSettings
from bibletensor.taggers.bayesian.tagger import BayesianHmm
from bibletensor.taggers.protocol import Log

LOGGED_SWEEPS = 10  # A run advances by this many sweeps between the points of its curves.
SMOOTHED_COUNTS = 10  # Each labelled history gains this many counts, shared out by TnT's interpolation.
LEAST_BASE = 1e-3  # A labelled pair keeps this base even if the guesser rules it out.
COLD = 0.5  # Below this temperature, the powers of probabilities underflow in float32.


@dataclass(frozen=True)
class Progress:
    """All that is needed to go on from a sweep.

    Attributes:
        sweep: The number of sweeps that are done.
        state: The chains after the last of them.
        tag_tallies: How often each token had each tag, over all chains and the sweeps after the burn-in.
        trigram_tallies: The trigram counts, summed likewise.
        generator: The state of the random generator.
    """

    sweep: int
    state: State
    tag_tallies: Int[Tensor, "token tag"]
    trigram_tallies: Float[Tensor, "tag+1 tag+1 tag+1"]
    generator: UInt8[Tensor, "byte"]

    def to_stored(self) -> Stored:
        """Describe the progress as a checkpoint holds it."""
        return {
            "sweep": self.sweep,
            "state": {"tags": self.state.tags, "alpha": self.state.alpha, "beta": self.state.beta},
            "tag_tallies": self.tag_tallies,
            "trigram_tallies": self.trigram_tallies,
            "generator": self.generator,
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Rebuild the progress that `to_stored` described."""
        state = State(stored["state"]["tags"], stored["state"]["alpha"], stored["state"]["beta"])
        return cls(stored["sweep"], state, stored["tag_tallies"], stored["trigram_tallies"], stored["generator"])


class _Posterior(NamedTuple):
    """Each token's share of each tag, and the mean counts of the trigrams."""

    tags: Float[Tensor, "token tag"]
    trigrams: Float[Tensor, "tag+1 tag+1 tag+1"]


def _build_sampler(settings: BayesianSettings, text: Text, labelled: TaggedText, emitter: Emitter) -> Sampler:
    """Turn the words into symbols, and count what the labelled text adds to every chain."""
    if not settings.labelled_counts:
        no_sentences = text.offsets[:0]
        labelled = labelled.select(no_sentences)
    symbols = Text.join([text, labelled.text]).map_words(partial(emitter.symbol, casing=text.casing)).compact()
    labelled_symbols = symbols.tokens[len(text.tokens) :]
    emissions = count_pairs(labelled_symbols, labelled.tags, (len(symbols.words), len(labelled.tagset)))
    with_gaps = tag_trigrams(labelled)
    trigrams = with_gaps[:-1, :-1, :-1] + SMOOTHED_COUNTS * interpolate(with_gaps).probabilities

    base = emitter.base(symbols.words, text.casing)
    base = torch.where(emissions > 0, base.clamp(min=LEAST_BASE), base)
    if min(settings.first_temperature, settings.last_temperature) < COLD:
        base = base.double()
    sampled = symbols.select(text.lengths.nonzero().squeeze(1))
    return Sampler(sampled, base, emissions, trigrams, settings.chains, settings.collapse_singletons)


class Inference:
    """The model of one text, ready to be sampled.

    Args:
        settings: The model and the sampler.
        text: The text whose tags are sampled.
        labelled: Tagged text, which may be empty.
        lexicon: Hard constraints, which may be empty. The guesser learns from these and from `labelled`.
        vocabulary: More words to induce suffixes from.
        generator: The source of all randomness.
        backoff: Whether the lexicon is read with its back-off rules.
    """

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
        self.settings = settings
        self.generator = generator
        self.tagset = labelled.tagset
        words = {*vocabulary, *text.words, *labelled.text.words, *lexicon.words}
        self.suffixes = INDUCTIONS[settings.induction](words) if settings.suffixes else {}

        labelled_words = TagDictionary.from_tagged(labelled)
        examples = TagDictionary.join([lexicon, labelled_words]).listed()
        guesser = None
        if settings.soft_lexicon and examples.words:
            guesser = Guesser.train(examples, sorted(words), list(self.suffixes), text.casing)
        emitted_suffixes = [] if settings.soft_lexicon else list(self.suffixes)
        self.emitter = Emitter(lexicon.listed(), emitted_suffixes, settings.suffixes == "only", guesser, backoff)
        self.sampler = _build_sampler(settings, text, labelled, self.emitter)

        self.predictor: Predictor | None = None
        self.prediction: Prediction | None = None
        if settings.discriminative and labelled_words.weights.any():
            self.predictor = Predictor.train(labelled)
            self.prediction = self.predictor.predict(text, (self.sampler.base > 0)[self.sampler.text.tokens])

    def start(self) -> Progress:
        """Draw the chains' first tags."""
        state = self.sampler.start(self.settings.alpha, self.settings.beta, self.generator)
        return Progress(
            sweep=0,
            state=state,
            tag_tallies=state.tags.new_zeros(state.tags.shape[1], len(self.tagset)),
            trigram_tallies=torch.zeros_like(self.sampler.labelled.trigrams),
            generator=self.generator.get_state(),
        )

    def advance(self, progress: Progress, sweeps: int, log: Log) -> Progress:
        """Run up to `sweeps` more sweeps, and then log. The sweeps themselves read nothing back from the device."""
        self.generator.set_state(progress.generator.cpu())
        end = min(progress.sweep + sweeps, self.settings.sweeps)
        first_kept = int(self.settings.burn_in * self.settings.sweeps)
        tag_tallies = progress.tag_tallies.clone()
        trigram_tallies = progress.trigram_tallies.clone()
        state = progress.state
        counts = self.sampler.count(state.tags)
        previous_tags = state.tags
        for sweep in range(progress.sweep, end):
            previous_tags = state.tags
            tags = self._draw_tags(state, counts, self.settings.temperature(sweep))
            counts = self.sampler.count(tags)
            state = self._draw_hyperparameters(State(tags, state.alpha, state.beta), counts)
            if sweep >= first_kept:
                tag_tallies.scatter_add_(1, tags.T, torch.ones_like(tags.T))
                trigram_tallies += counts.trigrams.sum(0)
        self._log_curves(state, counts, previous_tags, end, log)
        return Progress(end, state, tag_tallies, trigram_tallies, self.generator.get_state())

    def decode(self, progress: Progress) -> Int[Tensor, "token"]:
        """Choose the text's tags from the samples so far."""
        return self._posterior(progress).tags.argmax(1)

    def tagger(self, progress: Progress) -> BayesianHmm:
        """Build the HMM of the posterior mean from the samples so far."""
        sampler = self.sampler
        posterior = self._posterior(progress)
        sampled = ordered_index_add_(posterior.tags.new_zeros(sampler.base.shape), sampler.text.tokens, posterior.tags)
        labelled = torch.zeros_like(sampled).put_(sampler.entry_places, sampler.labelled.emissions.float())
        # As in a Gibbs conditional, one occurrence is left out. Otherwise a rare word's context would count twice.
        all_but_one = sampled * (1 - 1 / sampled.sum(1, keepdim=True).clamp(min=1))
        beta = progress.state.beta.mean(0).float()
        trigrams = posterior.trigrams + progress.state.alpha.mean()
        return BayesianHmm(
            emitter=self.emitter,
            counts=TagDictionary(sampler.text.words, self.tagset, labelled + all_but_one),
            beta=beta,
            totals=((labelled + sampled).sum(0) + beta * sampler.base.sum(0).float()).clamp(min=1),
            transitions=(trigrams / trigrams.sum(-1, keepdim=True)).log().float(),
            predictor=self.predictor,
        )

    def _draw_tags(self, state: State, counts: Counts, temperature: float) -> Tags:
        """Draw the predicted tokens' tags from the labelled counts, and the others from the HMM given those."""
        fixed = None
        if self.prediction is not None:
            logs = (self.prediction.logs / temperature).repeat(self.settings.chains, 1, 1)
            fixed = FixedTags(self.prediction.tokens, draw_categorical(logs, self.generator))
        return self.sampler.step_tags(state, counts, temperature, self.generator, fixed)

    def _draw_hyperparameters(self, state: State, counts: Counts) -> State:
        alpha = state.alpha
        if self.settings.learn_alpha:
            alpha = self.sampler.step_alpha(alpha, counts, self.generator)
        beta = state.beta
        if self.settings.learn_beta:
            beta = self.sampler.step_beta(beta, counts, self.settings.shared_beta, self.generator)
        return State(state.tags, alpha, beta)

    def _log_curves(self, state: State, counts: Counts, previous_tags: Tags, sweeps_done: int, log: Log) -> None:
        """Log the mean of each measure over the chains."""
        curves = {
            "log_joint": self.sampler.log_joint(state, counts),
            "alpha": state.alpha,
            "beta": state.beta,
            "changed": state.tags != previous_tags,
        }
        if self.settings.chains > 1:
            curves["chain_agreement"] = state.tags == state.tags.roll(1, 0)
        for name, values in curves.items():
            log(name, float(values.double().mean()), sweeps_done)
        log("temperature", self.settings.temperature(sweeps_done - 1), sweeps_done)

    def _posterior(self, progress: Progress) -> _Posterior:
        """Average the kept samples. With `decoding=last`, or before any is kept, take the likeliest chain's state."""
        sample_count = int(progress.tag_tallies[0].sum())
        if self.settings.decoding == "marginals" and sample_count:
            return _Posterior(progress.tag_tallies / sample_count, progress.trigram_tallies / sample_count)
        counts = self.sampler.count(progress.state.tags)
        best = self.sampler.log_joint(progress.state, counts).argmax()
        tags = torch.nn.functional.one_hot(progress.state.tags[best], len(self.tagset))
        return _Posterior(tags.float(), counts.trigrams[best])
