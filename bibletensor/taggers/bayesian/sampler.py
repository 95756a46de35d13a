"""Blocked Gibbs sampling of a trigram Bayesian HMM: all sentences at once, with chains as the first axis.

Transitions have the prior Dirichlet(α). Tag t emits symbol s under the prior Dirichlet(β_t base[s, t]), where
`base` is 1 for the pairs of a hard lexicon. A sweep draws the parameters given the tags, then every
sentence's path given the parameters (the explicit blocked sampler of Gao and Johnson 2008).

A symbol that occurs once would hardly ever change its tag that way: its drawn emission is about 1 / n for its
present tag and, when β is small, next to nothing for the others. So the emissions of these singletons are
summed out, all but their total for each tag. That leaves the factor 1 / Γ(a_t + m_t), where m_t singletons have
tag t and a_t is their prior mass, which ties the sentences together. Given r_t ~ Gamma(a_t + m_t), paths are
proposed with the factor r_t^-m_t in its place, and groups of sentences are accepted in turn by
Metropolis-Hastings. At temperature 1 the sampler is exact.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.chain.forward import forward_batches, sample_paths
from bibletensor.chain.ngrams import step_windows
from bibletensor.corpus.text import Text
from bibletensor.taggers.bayesian.prediction import fix_tags

LEAST_PRIOR, MOST_PRIOR = 1e-4, 10.0
GROUPS = 32  # more are accepted more often, and take more steps


@dataclass(frozen=True)
class State:
    tags: Tensor  # [chain, token]
    alpha: Tensor  # [chain]
    beta: Tensor  # [chain, tag]


class Counts(NamedTuple):
    """Labelled counts included."""

    trigrams: Tensor  # [chain, tag + 1, tag + 1, tag + 1]
    emissions: Tensor  # [chain, entry], an entry being a (symbol, tag) with prior mass


def uniform_like(values: Tensor, generator: torch.Generator) -> Tensor:
    """In (0, 1]."""
    return 1 - torch.empty_like(values).uniform_(generator=generator)


def log_gamma_draws(shape: Tensor, generator: torch.Generator) -> Tensor:
    """log G(a) = log G(a + 1) + log(U) / a, which does not underflow for a small shape."""
    return torch._standard_gamma(shape + 1, generator).log_() + uniform_like(shape, generator).log_() / shape


def draw_categorical(logs: Tensor, generator: torch.Generator) -> Tensor:
    """Along the last axis, from unnormalised log probabilities."""
    noise = torch.empty_like(logs).exponential_(generator=generator).clamp_(min=torch.finfo(logs.dtype).tiny)
    return (logs - noise.log_()).argmax(-1)


def propose(value: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """x' ~ Normal(x, 0.1 x) under a flat bounded prior, and the log of q(x | x') / q(x' | x)."""
    proposed = value * (1 + 0.1 * torch.empty_like(value).normal_(generator=generator))
    proposed = torch.where((proposed >= LEAST_PRIOR) & (proposed <= MOST_PRIOR), proposed, value)
    return proposed, (value / proposed).log() + 50 * (proposed - value).square() * (value**-2 - proposed**-2)


def _tally(indices: Tensor, size: int) -> Tensor:
    """[chain, size] counts."""
    return indices.new_zeros(len(indices), size).scatter_add_(1, indices, indices.new_ones(()).expand_as(indices))


class Sampler:
    """For a text of symbols with no empty sentence. Every symbol needs a tag with `base` > 0.

    `labelled_emissions` [symbol, tag] and `labelled_trigrams` are counts that stay fixed.
    """

    def __init__(
        self,
        text: Text,
        base: Tensor,
        labelled_emissions: Tensor,
        labelled_trigrams: Tensor,
        chains: int,
        collapse_singletons: bool = True,
    ) -> None:
        self.text, self.base, self.chains, self.tag_count = text, base, chains, base.shape[1]
        self.entry_symbols, self.entry_tags = base.nonzero().T.contiguous()
        self.entry_places = self.entry_symbols * self.tag_count + self.entry_tags
        self.entry_base = base.take(self.entry_places).double()
        self.entry_columns = torch.nn.functional.one_hot(self.entry_tags, self.tag_count).double()
        self.labelled = Counts(labelled_trigrams.double(), labelled_emissions.take(self.entry_places).double())
        self.windows = step_windows(text, torch.arange(len(text.tokens), device=text.device), len(text.tokens))
        self.batches = forward_batches(text.offsets, chains * (self.tag_count + 1) ** 2, order=2)
        self.groups = text.sentence_ids() % GROUPS
        self.singletons = (text.word_counts() == 1) & ~labelled_emissions.any(1) & collapse_singletons
        self.singleton_tokens = self.singletons[text.tokens].nonzero().squeeze(1)
        self.singleton_base = base[self.singletons].double().sum(0)

    def start(self, alpha: float, beta: float, generator: torch.Generator) -> State:
        """Tags drawn from each symbol's prior, on its own."""
        prior = self.base.double() * beta
        prior.view(-1).index_add_(0, self.entry_places, self.labelled.emissions)
        tags = draw_categorical(prior.log()[self.text.tokens].expand(self.chains, -1, -1).contiguous(), generator)
        return State(tags, prior.new_full((self.chains,), alpha), prior.new_full((self.chains, self.tag_count), beta))

    def count(self, tags: Tensor) -> Counts:
        size, bounded = self.tag_count + 1, torch.nn.functional.pad(tags, (0, 1), value=self.tag_count)
        first, second, third = (bounded.index_select(1, window) for window in self.windows)
        trigrams = _tally((first * size + second) * size + third, size**3).view(-1, size, size, size)
        emissions = _tally(self.text.tokens * self.tag_count + tags, self.base.numel())
        return Counts(trigrams + self.labelled.trigrams, emissions[:, self.entry_places] + self.labelled.emissions)

    def transition_evidence(self, counts: Counts, alpha: Tensor) -> Tensor:
        """[chain] log P(tags | α), with the transitions summed out."""
        prior, size = alpha[:, None, None, None], self.tag_count + 1
        cells = ((counts.trigrams + prior).lgamma() - prior.lgamma()).sum(-1, keepdim=True)
        rows = (size * prior).lgamma() - (counts.trigrams.sum(-1, keepdim=True) + size * prior).lgamma()
        return (cells + rows).sum((1, 2, 3))

    def emission_evidence(self, counts: Counts, beta: Tensor) -> Tensor:
        """[chain, tag] log P(symbols | tags, β), with the emissions summed out."""
        prior = beta[:, self.entry_tags] * self.entry_base
        cells = ((counts.emissions + prior).lgamma() - prior.lgamma()) @ self.entry_columns
        mass = (prior @ self.entry_columns).clamp(min=1e-30)  # a tag that is allowed nowhere has none
        return cells + mass.lgamma() - (counts.emissions @ self.entry_columns + mass).lgamma()

    def log_joint(self, state: State, counts: Counts) -> Tensor:
        return self.transition_evidence(counts, state.alpha) + self.emission_evidence(counts, state.beta).sum(1)

    def step_alpha(self, alpha: Tensor, counts: Counts, generator: torch.Generator) -> Tensor:
        proposed, correction = propose(alpha, generator)
        gain = self.transition_evidence(counts, proposed) - self.transition_evidence(counts, alpha) + correction
        return torch.where(uniform_like(gain, generator).log() < gain, proposed, alpha)

    def step_beta(self, beta: Tensor, counts: Counts, shared: bool, generator: torch.Generator) -> Tensor:
        proposed, correction = propose(beta[:, :1] if shared else beta, generator)
        gain = self.emission_evidence(counts, proposed.expand_as(beta)) - self.emission_evidence(counts, beta)
        gain = (gain.sum(1, keepdim=True) if shared else gain) + correction
        return torch.where(uniform_like(gain, generator).log() < gain, proposed, beta)

    def _draw_emissions(self, state: State, counts: Counts, generator: torch.Generator) -> Tensor:
        """[chain, symbol, tag] log probabilities."""
        shapes = counts.emissions + state.beta[:, self.entry_tags] * self.entry_base
        draws = self.base.new_full((self.chains, self.base.numel()), -torch.inf)
        draws.index_copy_(1, self.entry_places, log_gamma_draws(shapes, generator).to(draws.dtype))
        draws = draws.view(self.chains, *self.base.shape)
        return draws - draws.logsumexp(1, keepdim=True).nan_to_num(neginf=0)

    def _singleton_counts(self, tags: Tensor) -> Tensor:
        """[chain, group, tag]."""
        cells = self.groups[self.singleton_tokens] * self.tag_count + tags[:, self.singleton_tokens]
        return _tally(cells, GROUPS * self.tag_count).view(self.chains, GROUPS, self.tag_count)

    def _accept(self, shape: Tensor, log_r: Tensor, changes: Tensor, thresholds: Tensor) -> Tensor:
        """[chain, group] acceptances. Target over proposal is Π_t (r_t^m_t / Γ(a_t + m_t))²."""
        accepted, gains = [], (changes * log_r[:, None]).sum(-1)
        for change, least in zip(changes.unbind(1), (thresholds / 2 - gains).unbind(1), strict=True):
            moved = (shape + change).clamp_(min=1e-30)
            accepted.append((shape.lgamma() - moved.lgamma()).sum(1) >= least)
            shape = torch.where(accepted[-1][:, None], moved, shape)
        return torch.stack(accepted, 1)

    def step_tags(
        self,
        state: State,
        counts: Counts,
        temperature: float,
        generator: torch.Generator,
        fixed: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """[chain, token] new tags. `fixed` holds tokens, and the tags [chain, such token] that they must take."""
        transitions = log_gamma_draws(counts.trigrams + state.alpha[:, None, None, None], generator).log_softmax(-1)
        emissions, before = self._draw_emissions(state, counts, generator), self._singleton_counts(state.tags)
        shape = (state.beta * self.singleton_base + before.sum(1)).clamp_(min=1e-30)
        log_r = log_gamma_draws(shape, generator)
        lump = emissions.masked_fill(~self.singletons[:, None], -torch.inf).logsumexp(1)
        collapsed = self.base.log() + (lump + state.beta.log() - log_r).to(emissions.dtype)[:, None]
        emissions, rows = torch.where(self.singletons[:, None], collapsed, emissions), self.text.tokens
        if fixed is not None:
            emissions, rows = fix_tags(emissions[:, rows], *fixed), torch.arange(len(rows), device=rows.device)
        transitions = (transitions / temperature).to(emissions.dtype)
        proposed = sample_paths(emissions / temperature, rows, transitions, self.batches, generator)
        changes = (self._singleton_counts(proposed) - before).double()
        thresholds = temperature * uniform_like(changes[..., 0], generator).log_()
        tags = torch.where(self._accept(shape, log_r, changes, thresholds)[:, self.groups], proposed, state.tags)
        return tags if fixed is None else tags.index_copy_(1, *fixed)
