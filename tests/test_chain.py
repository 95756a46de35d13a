from itertools import product

import pytest
import torch
from hypothesis import given
from oracles import path_scores, path_steps, ragged_lengths, random_chain, seeds, spans

from bibletensor.chain.viterbi import bigram_viterbi, trigram_viterbi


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
    tables, variants = (torch.randn(4, 4, 4, 4, dtype=torch.float64), torch.randint(4, (sum(lengths) + len(lengths),)))
    found = trigram_viterbi(emissions, tables, offsets, variants)
    for sentence, (start, length) in enumerate(zip(offsets.tolist(), lengths, strict=False)):
        own = [*variants[start : start + length], variants[sum(lengths) + sentence]]
        scores = {
            path: sum(emissions[start + token, tag] for token, tag in enumerate(path))
            + sum(tables[variant][step] for variant, step in zip(own, path_steps(path, 2, 3), strict=True))
            for path in product(range(3), repeat=length)
        }
        assert tuple(found[start : start + length].tolist()) == max(scores, key=scores.get)


@pytest.mark.parametrize(("order", "viterbi"), [(1, bigram_viterbi), (2, trigram_viterbi)])
def test_paths_do_not_depend_on_batching(order, viterbi, monkeypatch):
    chain = random_chain(torch.randint(30, (200,)).tolist(), order, 0)
    whole = viterbi(*chain)
    monkeypatch.setattr("bibletensor.chain.viterbi.batch_elements", lambda device: 200)
    assert torch.equal(viterbi(*chain), whole)
