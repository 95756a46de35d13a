"""The chains' dynamic programs against enumeration, and their steps on the meta device."""

import math
from collections import Counter
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from meta_device import count_operations, floats, integers
from oracles import fits, path_scores, path_steps, ragged_lengths, random_chain, seeds, spans

from bibletensor.chain.forward import (
    filter_forward,
    marginals,
    sample_backward,
    sample_paths,
    smooth_backward,
    step_matrices,
)
from bibletensor.chain.packing import pack
from bibletensor.chain.viterbi import Lattice, bigram_viterbi, decode_bigrams, decode_trigrams, trigram_viterbi


@pytest.mark.parametrize(("order", "viterbi"), [(1, bigram_viterbi), (2, trigram_viterbi)])
@given(lengths=ragged_lengths, seed=seeds)
def test_viterbi_finds_the_best_enumerated_path(order, viterbi, lengths, seed, device):
    emissions, transitions, offsets = random_chain(lengths, order, seed)
    found = viterbi(emissions.to(device), transitions.to(device), offsets.to(device))
    assert len(found) == sum(lengths)
    for span in spans(offsets):
        scores = path_scores(emissions[span], transitions)
        assert tuple(found[span].tolist()) == max(scores, key=scores.get)


@given(ragged_lengths, seeds)
def test_viterbi_takes_each_steps_own_table(lengths, seed):
    emissions, _, offsets = random_chain(lengths, 2, seed)
    tables = torch.randn(4, 4, 4, 4, dtype=torch.float64)
    variants = torch.randint(4, (sum(lengths) + len(lengths),))
    found = trigram_viterbi(emissions, tables, offsets, variants)
    for sentence, (start, length) in enumerate(zip(offsets.tolist(), lengths, strict=False)):
        chosen = [*variants[start : start + length], variants[sum(lengths) + sentence]]
        scores = {
            path: sum(emissions[start + token, tag] for token, tag in enumerate(path))
            + sum(tables[variant][step] for variant, step in zip(chosen, path_steps(path, 2, 3), strict=True))
            for path in product(range(3), repeat=length)
        }
        assert tuple(found[start : start + length].tolist()) == max(scores, key=scores.get)


@pytest.mark.parametrize(("order", "viterbi"), [(1, bigram_viterbi), (2, trigram_viterbi)])
def test_paths_do_not_depend_on_batching(order, viterbi, monkeypatch):
    chain = random_chain(torch.randint(30, (200,)).tolist(), order, 0)
    whole = viterbi(*chain)
    monkeypatch.setattr("bibletensor.chain.viterbi.batch_elements", lambda device: 200)
    assert torch.equal(viterbi(*chain), whole)


@given(ragged_lengths, seeds)
def test_viterbi_adds_pair_scores(lengths, seed):
    emissions, transitions, offsets = random_chain(lengths, 2, seed)
    pairs = torch.randn(sum(lengths), 4, 4, dtype=torch.float64)
    found = trigram_viterbi(emissions, transitions, offsets, pair_scores=pairs)
    for span in spans(offsets):
        scores = {
            path: score + sum(table[step] for table, step in zip(pairs[span], path_steps(path, 1, 3), strict=False))
            for path, score in path_scores(emissions[span], transitions).items()
        }
        assert tuple(found[span].tolist()) == max(scores, key=scores.get)


@pytest.mark.parametrize("order", [1, 2])
@given(lengths=ragged_lengths, seed=seeds, width=st.integers(1, 5))
def test_forward_backward_matches_enumeration(order, lengths, seed, width, device):
    emissions, transitions, offsets = random_chain(lengths, order, seed)
    found = marginals(emissions.to(device), transitions.to(device), pack(offsets.to(device), order, width))
    total = 0
    tags = torch.zeros_like(emissions)
    steps = torch.zeros_like(transitions)
    for span in spans(offsets):
        scores = path_scores(emissions[span], transitions)
        partition = sum(map(math.exp, scores.values()))
        total += math.log(partition)
        for path, score in scores.items():
            tags[range(span.start, span.stop), path] += math.exp(score) / partition
            for step in path_steps(path, order, 3):
                steps[step] += math.exp(score) / partition
    assert float(found.log_partition) == pytest.approx(total)
    assert torch.allclose(found.tags.cpu(), tags)
    assert torch.allclose(found.steps.cpu(), steps)


@pytest.mark.parametrize("order", [1, 2])
def test_sampled_paths_follow_the_enumerated_posterior(order, device):
    chains = 20_000
    emissions, transitions, offsets = random_chain([3, 1, 0, 2], order, seed=1)
    paths = sample_paths(
        emissions.to(device).expand(chains, -1, -1),
        torch.arange(6, device=device),
        transitions.to(device).expand(chains, *transitions.shape),
        pack(offsets.to(device), order, 2),
        torch.Generator(device).manual_seed(0),
    )
    for span in spans(offsets):
        assert fits(Counter(map(tuple, paths[:, span].tolist())), path_scores(emissions[span], transitions))


def bigram_decoding(sentences):
    decode_bigrams(floats(4, 3 * sentences - 1), floats(4, 4), [sentences, sentences, sentences - 1])


def trigram_decoding(sentences):
    arcs = 8 * sentences
    lattice = Lattice(
        widths=[sentences] * 5,
        nodes=integers(9 * sentences),
        variants=integers(5 * sentences),
        arc_counts=[arcs // 4] * 4,
        arc_sources=integers(arcs),
        arc_transitions=integers(arcs),
        arc_targets=integers(arcs),
        arc_emissions=floats(arcs),
    )
    decode_trigrams(lattice, floats(16, 4))


def filtering_and_sampling(sentences):
    widths = [sentences, sentences, sentences - 1]
    matrices = step_matrices(floats(2, 4, 4, 4))
    filtered = filter_forward(floats(2, 4, sum(widths)), matrices, widths)
    smooth_backward(filtered, matrices)
    sample_backward(filtered, matrices, floats(2, 1, sum(widths)))


@pytest.mark.parametrize("steps", [bigram_decoding, trigram_decoding, filtering_and_sampling])
def test_steps_stay_on_the_device_and_launch_as_much_for_any_number_of_sentences(steps):
    assert count_operations(steps, 3) == count_operations(steps, 3000) > 0
