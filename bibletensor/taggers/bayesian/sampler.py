"""Blocked Gibbs sampling of a trigram Bayesian HMM (Goldwater and Griffiths 2007), for all sentences at once.

    transitions after (a, b) ~ Dirichlet(α),   emissions of tag t ~ Dirichlet(β_t base(·, t)),

where `base` is 1 for the pairs of a hard lexicon and 0 for the others. A sweep draws these parameters given the tags,
and then every sentence's path given the parameters: the explicit blocked sampler of Gao and Johnson (2008).

A symbol that occurs once would hardly ever change its tag that way. Its drawn emission is about 1 / n for its present
tag and, when β is small, next to nothing for the others. So the emissions of these singletons are summed out, all but
their total for each tag. That leaves the factor 1 / Γ(a_t + m_t), where m_t singletons have the tag t and a_t is their
prior mass, and this factor ties the sentences together. Given r_t ~ Gamma(a_t + m_t), paths are proposed with the
factor r_t^-m_t in its place, and groups of sentences are accepted in turn by Metropolis-Hastings. At temperature 1 the
sampler is exact.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.chain.forward import forward_batches, sample_paths
from bibletensor.chain.ngrams import step_windows
from bibletensor.corpus.text import Text
from bibletensor.taggers.bayesian.acceptance import LEAST_MASS, accept_in_turn
from bibletensor.taggers.bayesian.draws import accepts, draw_categorical, log_gamma_draws, log_uniforms_like, propose
from bibletensor.taggers.bayesian.prediction import FixedTags

GROUPS = 32  # More groups of sentences are accepted more often, but take more steps.

Tags = Int[Tensor, "chain token"]
Alpha = Float[Tensor, "chain"]
Beta = Float[Tensor, "chain tag"]


@dataclass(frozen=True)
class State:
    """Each chain's tags and hyperparameters."""

    tags: Tags
    alpha: Alpha
    beta: Beta


class Counts(NamedTuple):
    """Counts of trigrams and of entries. An entry is a pair of a symbol and a tag that has prior mass."""

    trigrams: Float[Tensor, "*chain tag+1 tag+1 tag+1"]
    emissions: Float[Tensor, "*chain entry"]


class Sampler:
    """The sampler's steps, for a text of symbols with no empty sentence.

    Every symbol needs a tag whose `base` is above 0. The labelled counts stay fixed, and join the sampled ones.
    """

    def __init__(
        self,
        text: Text,
        base: Float[Tensor, "symbol tag"],
        labelled_emissions: Int[Tensor, "symbol tag"],
        labelled_trigrams: Float[Tensor, "tag+1 tag+1 tag+1"],
        chains: int,
        collapse_singletons: bool = True,
    ) -> None:
        self.text = text
        self.base = base
        self.chains = chains
        self.tag_count = base.shape[1]
        self._one = text.tokens.new_ones(())

        # An entry's place is its index in a flattened matrix of symbols and tags.
        entry_symbols, entry_tags = base.nonzero().T.contiguous()
        self.entry_tags = entry_tags
        self.entry_places = entry_symbols * self.tag_count + entry_tags
        self.entry_base = base.take(self.entry_places).double()
        self.entries_to_tags = torch.nn.functional.one_hot(entry_tags, self.tag_count).double()
        self.labelled = Counts(labelled_trigrams.double(), labelled_emissions.take(self.entry_places).double())

        token_count = len(text.tokens)
        self.windows = torch.cat(step_windows(text, torch.arange(token_count, device=text.device), token_count))
        self.token_places = text.tokens * self.tag_count
        self.batches = forward_batches(text.offsets, states=chains * (self.tag_count + 1) ** 2, order=2)
        self.token_groups = text.sentence_ids() % GROUPS

        is_singleton = (text.word_counts() == 1) & ~labelled_emissions.any(1) & collapse_singletons
        self.singleton_tokens = is_singleton[text.tokens].nonzero().squeeze(1)
        self.singleton_places = self.token_groups[self.singleton_tokens] * self.tag_count
        self.singletons = is_singleton.nonzero().squeeze(1)
        self.singleton_base = base[self.singletons].double().sum(0)
        self.singleton_log_base = base[self.singletons].log()

    def start(self, alpha: float, beta: float, generator: torch.Generator) -> State:
        """Draw each token's tag on its own, from its symbol's prior and labelled counts."""
        weights = self.base.double() * beta
        weights.view(-1).index_add_(0, self.entry_places, self.labelled.emissions)
        logs = weights.log()[self.text.tokens].expand(self.chains, -1, -1).contiguous()
        return State(
            tags=draw_categorical(logs, generator),
            alpha=weights.new_full((self.chains,), alpha),
            beta=weights.new_full((self.chains, self.tag_count), beta),
        )

    def count(self, tags: Tags) -> Counts:
        """Count each chain's trigrams and emissions, and add the labelled ones."""
        size = self.tag_count + 1
        bounded = torch.nn.functional.pad(tags, (0, 1), value=self.tag_count)
        oldest, middle, new = bounded.index_select(1, self.windows).chunk(3, 1)
        trigrams = self._tally(new.add(middle, alpha=size).add_(oldest, alpha=size**2), size**3).view(
            -1, size, size, size
        )
        emissions = self._tally(self.token_places + tags, self.base.numel())[:, self.entry_places]
        return Counts(trigrams + self.labelled.trigrams, emissions + self.labelled.emissions)

    def transition_evidence(
        self, counts: Counts, alpha: Float[Tensor, "*value chain"]
    ) -> Float[Tensor, "*value chain"]:
        """Find log P(tags | α), with the transitions summed out.

        With T tags, the boundary included, each history adds ln Γ(Tα) - ln Γ(n + Tα) + Σ_c ln (Γ(n_c + α) / Γ(α)).
        """
        prior = alpha[..., None, None, None]
        mass = (self.tag_count + 1) * prior
        cells = ((counts.trigrams + prior).lgamma() - prior.lgamma()).sum(-1, keepdim=True)
        totals = mass.lgamma() - (counts.trigrams.sum(-1, keepdim=True) + mass).lgamma()
        return (cells + totals).sum((-3, -2, -1))

    def emission_evidence(
        self, counts: Counts, beta: Float[Tensor, "*value chain tag"]
    ) -> Float[Tensor, "*value chain tag"]:
        """Find each tag's part of log P(symbols | tags, β), by the same formula with the prior β_t base(s, t)."""
        prior = self._emission_prior(beta)
        mass = (prior @ self.entries_to_tags).clamp(min=LEAST_MASS)
        cells = ((counts.emissions + prior).lgamma() - prior.lgamma()) @ self.entries_to_tags
        return cells + mass.lgamma() - (counts.emissions @ self.entries_to_tags + mass).lgamma()

    def log_joint(self, state: State, counts: Counts) -> Float[Tensor, "chain"]:
        """Find log P(tags, symbols | α, β)."""
        return self.transition_evidence(counts, state.alpha) + self.emission_evidence(counts, state.beta).sum(1)

    def step_alpha(self, alpha: Alpha, counts: Counts, generator: torch.Generator) -> Alpha:
        """Take one Metropolis-Hastings step for α."""
        proposal = propose(alpha, generator)
        before, after = self.transition_evidence(counts, torch.stack([alpha, proposal.value]))
        gain = after - before
        return torch.where(accepts(gain + proposal.log_correction, generator), proposal.value, alpha)

    def step_beta(self, beta: Beta, counts: Counts, shared: bool, generator: torch.Generator) -> Beta:
        """Take one Metropolis-Hastings step for each tag's β, or one for all of them if they are shared."""
        proposal = propose(beta[:, :1] if shared else beta, generator)
        before, after = self.emission_evidence(counts, torch.stack([beta, proposal.value.expand_as(beta)]))
        gain = after - before
        if shared:
            gain = gain.sum(1, keepdim=True)
        return torch.where(accepts(gain + proposal.log_correction, generator), proposal.value, beta)

    def step_tags(
        self,
        state: State,
        counts: Counts,
        temperature: float,
        generator: torch.Generator,
        fixed: FixedTags | None = None,
    ) -> Tags:
        """Draw the parameters, propose new paths under them, and accept or reject each group of sentences."""
        transitions = log_gamma_draws(counts.trigrams + state.alpha[:, None, None, None], generator).log_softmax(-1)
        emissions = self._draw_emissions(state, counts, generator)
        singletons_before = self._singleton_counts(state.tags)
        gamma_shapes = (state.beta * self.singleton_base + singletons_before.sum(1)).clamp_(min=LEAST_MASS)
        log_r = log_gamma_draws(gamma_shapes, generator)
        emissions = self._collapse_singletons_(emissions, state.beta, log_r)

        symbols = self.text.tokens
        if fixed is not None:
            # Tokens of one symbol can be fixed to different tags, so each token becomes a symbol of its own.
            emissions = fixed.impose(emissions[:, symbols])
            symbols = torch.arange(len(symbols), device=symbols.device)
        transitions = (transitions / temperature).to(emissions.dtype)
        proposed = sample_paths(emissions / temperature, symbols, transitions, self.batches, generator)

        changes = (self._singleton_counts(proposed) - singletons_before).double()
        thresholds = temperature * log_uniforms_like(changes[..., 0], generator)
        is_accepted = self._accept_groups(gamma_shapes, log_r, changes, thresholds)
        tags = torch.where(is_accepted[:, self.token_groups], proposed, state.tags)
        return tags if fixed is None else tags.index_copy_(1, fixed.tokens, fixed.tags)

    def _tally(self, indices: Int[Tensor, "chain item"], size: int) -> Int[Tensor, "chain size"]:
        return indices.new_zeros(len(indices), size).scatter_add_(1, indices, self._one.expand_as(indices))

    def _emission_prior(self, beta: Float[Tensor, "*chain tag"]) -> Float[Tensor, "*chain entry"]:
        return beta[..., self.entry_tags] * self.entry_base

    def _draw_emissions(
        self, state: State, counts: Counts, generator: torch.Generator
    ) -> Float[Tensor, "chain symbol tag"]:
        """Draw log P(symbol | tag) from its Dirichlet posterior, as Gamma variables divided by their sum."""
        by_entry = log_gamma_draws(counts.emissions + self._emission_prior(state.beta), generator)
        draws = self.base.new_full((self.chains, self.base.numel()), -torch.inf)
        draws.index_copy_(1, self.entry_places, by_entry.to(draws.dtype))
        draws = draws.view(self.chains, *self.base.shape)
        return draws - draws.logsumexp(1, keepdim=True).nan_to_num(neginf=0)

    def _collapse_singletons_(
        self, emissions: Float[Tensor, "chain symbol tag"], beta: Beta, log_r: Float[Tensor, "chain tag"]
    ) -> Float[Tensor, "chain symbol tag"]:
        """Give each singleton s the emission (the singletons' total for t) β_t base(s, t) / r_t, in logs."""
        log_totals = emissions[:, self.singletons].logsumexp(1)
        collapsed = self.singleton_log_base + (log_totals + beta.log() - log_r).to(emissions.dtype)[:, None]
        return emissions.index_copy_(1, self.singletons, collapsed)

    def _singleton_counts(self, tags: Tags) -> Int[Tensor, "chain group tag"]:
        cells = self.singleton_places + tags[:, self.singleton_tokens]
        return self._tally(cells, GROUPS * self.tag_count).view(self.chains, GROUPS, self.tag_count)

    def _accept_groups(
        self,
        gamma_shapes: Float[Tensor, "chain tag"],
        log_r: Float[Tensor, "chain tag"],
        changes: Float[Tensor, "chain group tag"],
        thresholds: Float[Tensor, "chain group"],
    ) -> Bool[Tensor, "chain group"]:
        """Accept each group in turn if its log Metropolis-Hastings ratio reaches its threshold.

        The target over the proposal is Π_t (r_t^m_t / Γ(a_t + m_t))², and `changes` says how each group moves m_t.
        The powers of r_t do not depend on the groups before, so they are moved to the threshold's side at once.
        """
        least_gains = thresholds / 2 - (changes * log_r[:, None]).sum(-1)
        return accept_in_turn(gamma_shapes, changes, least_gains)
