"""The Gibbs sampler against the enumerated posterior. Many short chains give independent draws."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import pytest
import torch
from oracles import fits, path_steps, tagged

from bibletensor.chain.forward import forward_batches
from bibletensor.corpus.text import Text
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.taggers.bayesian.draws import log_gamma_draws, propose
from bibletensor.taggers.bayesian.inference import Inference
from bibletensor.taggers.bayesian.sampler import Sampler, State
from bibletensor.taggers.bayesian.settings import BayesianSettings
from bibletensor.taggers.protocol import no_log

SENTENCES = [["a", "b", "a"], ["c"], ["d", "e"]]  # The words b to e occur once.
BASE = torch.tensor([[1, 1], [1, 1], [0.3, 0.7], [1, 0], [1, 1]], dtype=torch.float64)
ALPHA = 0.5
BETA = (0.4, 0.8)


def log_joint(tags, alpha, beta, labelled):
    """Find the log joint probability by the Chinese restaurant process, one event at a time."""
    text = Text.from_sentences(SENTENCES)
    total = 0
    events = Counter()
    if labelled:
        events.update({(0, 1, 0): 2, (0, 1): 2, ("word", 1, 4): 2, ("tag", 1): 2})
    for start, end in zip(text.offsets[:-1], text.offsets[1:], strict=True):
        for step in path_steps(tags[start:end], 2, 2):
            total += math.log((events[step] + alpha) / (events[step[:2]] + 3 * alpha))
            events.update([step, step[:2]])
    for word, tag in zip(text.tokens.tolist(), tags, strict=True):
        if BASE[word, tag] == 0:
            return -math.inf
        mass = events["word", tag, word] + beta[tag] * BASE[word, tag]
        total += math.log(mass / (events["tag", tag] + beta[tag] * BASE[:, tag].sum()))
        events.update([("word", tag, word), ("tag", tag)])
    return total


def build(chains, labelled=False, collapse=True, device="cpu"):
    emissions = torch.zeros(5, 2, device=device)
    trigrams = torch.zeros(3, 3, 3, device=device)
    if labelled:
        emissions[4, 1] = 2
        trigrams[0, 1, 0] = 2
    return Sampler(Text.from_sentences(SENTENCES).to(device), BASE.to(device), emissions, trigrams, chains, collapse)


def is_exact(labelled=False, collapse=True, temperature=1, device="cpu"):
    sampler = build(6000, labelled, collapse, device)
    generator = torch.Generator(device).manual_seed(0)
    state = sampler.start(ALPHA, 1, generator)
    state = replace(state, beta=state.beta * torch.tensor(BETA, device=device))
    sampler.batches = forward_batches(sampler.text.offsets, states=1, order=2)
    for _ in range(40):
        state = replace(state, tags=sampler.step_tags(state, sampler.count(state.tags), temperature, generator))
    posterior = {tags: log_joint(tags, ALPHA, BETA, labelled) for tags in product(range(2), repeat=6)}
    return fits(Counter(map(tuple, state.tags.tolist())), posterior)


@pytest.mark.parametrize(("labelled", "collapse"), [(False, True), (True, True), (False, False)])
def test_sampled_tag_sequences_follow_the_posterior(labelled, collapse, device):
    assert is_exact(labelled, collapse, device=device)


def test_the_check_fails_a_cold_sampler():
    assert not is_exact(temperature=0.75)


def test_the_check_fails_a_sampler_that_accepts_every_proposal(monkeypatch):
    monkeypatch.setattr(Sampler, "_accept_groups", lambda self, shape, log_r, changes, thresholds: thresholds <= 0)
    assert not is_exact()


@pytest.mark.parametrize("changes", [{}, {"learn_alpha": True, "learn_beta": True, "discriminative": True}])
def test_a_sweep_is_few_launches_on_a_gpu_and_reads_nothing_back(changes, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    from counting import count_operations

    labelled = tagged("the/D dog/N barks/V", "a/D cat/N")
    text = Text.from_sentences([["the", "old", "dog", "sleeps"] * 10, ["cats"]])
    settings = BayesianSettings(burn_in=0, **changes)
    inference = Inference(settings, text, labelled, TagDictionary.from_tagged(labelled), [], torch.Generator())
    start = inference.start()
    one, two = (count_operations(partial(inference.advance, start, sweeps, no_log)) for sweeps in (1, 2))
    assert 0 < two.launches - one.launches < 200
    assert two.host_reads == one.host_reads


def test_the_log_joint_is_the_enumerated_one():
    sampler = build(1)
    tags = (0, 1, 1, 0, 0, 1)
    state = State(torch.tensor([tags]), torch.tensor([ALPHA]).double(), torch.tensor([BETA]).double())
    assert float(sampler.log_joint(state, sampler.count(state.tags))) == pytest.approx(
        log_joint(tags, ALPHA, BETA, False)
    )


def keeps_the_grid_posterior(which):
    """Chains start from the posterior on a fine grid, and must still follow it after many steps."""
    tags = (0, 0, 0, 0, 0, 1)
    chains = 3000
    grid = (torch.arange(200, dtype=torch.float64) + 0.5) / 20
    sampler = build(chains)
    generator = torch.Generator().manual_seed(0)
    values = {
        "alpha": lambda x: (x, BETA),
        "shared": lambda x: (ALPHA, (x, x)),
        "by tag": lambda x: (ALPHA, (x, BETA[1])),
    }[which]
    posterior = torch.tensor([log_joint(tags, *values(x), False) for x in grid.tolist()]).softmax(0)
    counts = sampler.count(torch.tensor([tags]))
    start = grid[posterior.multinomial(chains, True, generator=generator)]
    value = start if which == "alpha" else start[:, None].repeat(1, 2)
    for _ in range(80):
        if which == "alpha":
            value = sampler.step_alpha(value, counts, generator)
        else:
            value = sampler.step_beta(value, counts, which == "shared", generator)
    value = value.view(chains, -1)[:, 0]
    assert (value != start).all()
    return fits(Counter(value.long().tolist()), dict(enumerate(posterior.view(10, 20).sum(1).log().tolist())))


@pytest.mark.parametrize("which", ["alpha", "shared", "by tag"])
def test_hyperparameter_steps_keep_the_posterior(which):
    assert keeps_the_grid_posterior(which)


def test_the_check_fails_a_step_without_the_hastings_correction(monkeypatch):
    def uncorrected(value, generator):
        return propose(value, generator)._replace(log_correction=0)

    monkeypatch.setattr("bibletensor.taggers.bayesian.sampler.propose", uncorrected)
    assert not keeps_the_grid_posterior("alpha")


def test_small_gamma_shapes_do_not_underflow():
    draws = log_gamma_draws(torch.full((40_000,), 0.001, dtype=torch.float64), torch.Generator().manual_seed(0))
    assert draws.isfinite().all()
    assert float(draws.mean()) == pytest.approx(float(torch.tensor(0.001).digamma()), rel=0.02)


def test_summing_out_singletons_frees_their_tags():
    text = Text.from_sentences([["the", f"word{number}"] for number in range(300)])

    def changed(collapse):
        sampler = Sampler(text, torch.ones(301, 3), torch.zeros(301, 3), torch.zeros(4, 4, 4), 2, collapse)
        generator = torch.Generator().manual_seed(0)
        state = sampler.start(1, 0.001, generator)
        return float(
            (sampler.step_tags(state, sampler.count(state.tags), 1, generator) != state.tags)[:, 1::2].float().mean()
        )

    assert changed(False) < 0.02
    assert changed(True) > 0.3
