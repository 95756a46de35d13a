"""Holds the kernels to enumeration, on ragged batches that are small enough for Triton's interpreter."""

import math
from unittest.mock import patch

import torch
from bitexts import as_texts, translated_bitext
from oracles import path_scores, plain_ibm2, random_chain, spans
from test_hmm_alignment import assert_matches_plain_twin

from bibletensor.alignment.aligner import Bitext, align_together
from bibletensor.alignment.settings import HmmSettings, Ibm2Settings
from bibletensor.chain.forward import sample_batch, step_matrices
from bibletensor.chain.packing import pack, with_boundary
from bibletensor.chain.viterbi import bigram_viterbi, trigram_viterbi
from bibletensor.taggers.bayesian.acceptance import accept_in_turn

LENGTHS = [3, 0, 1, 4]


def check_viterbi(device):
    for order, viterbi in ((1, bigram_viterbi), (2, trigram_viterbi)):
        emissions, transitions, offsets = random_chain(LENGTHS, order, seed=order)
        found = viterbi(emissions.to(device), transitions.to(device), offsets.to(device))
        for span in spans(offsets):
            scores = path_scores(emissions[span], transitions)
            assert tuple(found[span].tolist()) == max(scores, key=scores.get)


def inverted_path(scores, shares):
    """Draw the last tag first. Each is where its enumerated distribution, given the later tags, reaches its share."""
    path = ()
    for share in reversed(shares):
        weights = torch.zeros(3, dtype=torch.float64)
        for other, score in scores.items():
            if other[len(other) - len(path) :] == path:
                weights[other[-len(path) - 1]] += math.exp(score)
        path = (int((weights.cumsum(0) < share * weights.sum()).sum()), *path)
    return path


def check_sampling(device, chains=3):
    for order in (1, 2):
        models = [random_chain(LENGTHS, order, seed) for seed in range(chains)]
        emissions, transitions, offsets = map(torch.stack, zip(*models, strict=True))
        (batch,) = pack(offsets[0], order, width=len(LENGTHS))
        uniforms = 1 - torch.rand(chains, 1, len(batch.rows), dtype=torch.float64)
        bounded = with_boundary(emissions.exp(), possible=1, impossible=0)
        arguments = bounded, batch.rows.clamp(max=sum(LENGTHS)), step_matrices(transitions), uniforms
        found = sample_batch(*(values.to(device) for values in arguments), batch.widths).cpu()
        for sentence, (start, length) in enumerate(zip(offsets[0].tolist(), LENGTHS, strict=False)):
            is_own = (batch.rows >= start) & (batch.rows < start + length) | (batch.rows == sum(LENGTHS) + sentence)
            for chain in range(chains):
                scores = path_scores(emissions[chain, start : start + length], transitions[chain])
                expected = inverted_path(scores, uniforms[chain, 0, is_own][order:].tolist())
                assert tuple(found[chain, is_own][:length].tolist()) == expected


def check_acceptance(device):
    """Each group's least gain lies a hair to one side of its true gain, which depends on the groups before it."""
    shapes = torch.tensor([1e-30, 0.004, 3.5, 20_000], dtype=torch.float64)
    changes = torch.tensor([[1, 0, -1, 0], [1, 2, 0, -3], [0, 1, -2, 1], [0, -2, 1, 1], [-1, 0, 0, 1]]).double()
    expected = [False, True, False, True, True]
    least_gains = []
    present = shapes
    for change, is_accepted in zip(changes, expected, strict=True):
        moved = (present + change).clamp(min=1e-30)
        gain = sum(map(math.lgamma, present.tolist())) - sum(map(math.lgamma, moved.tolist()))
        least_gains.append(gain - 1e-8 if is_accepted else gain + 1e-8)
        present = moved if is_accepted else present
    arguments = shapes, changes, shapes.new_tensor(least_gains)
    assert accept_in_turn(*(values[None].to(device) for values in arguments)).tolist() == [expected]


def check_aligners(device):
    """The plain versions of both models are themselves held to enumeration."""
    bitexts = [translated_bitext(1, verses=3, longest=4), translated_bitext(0, verses=5, longest=5)]
    batch = [Bitext(*as_texts(bitext, device)) for bitext in bitexts]
    settings = HmmSettings(stem_count=0)
    with patch("bibletensor.alignment.hmm.jumps.JUMP_UNIT", 1 << 24):
        for found, bitext in zip(align_together(batch, settings), bitexts, strict=True):
            assert_matches_plain_twin(found, bitext, settings, tolerance=5e-5)
    settings = Ibm2Settings(iterations=3)
    for found, bitext in zip(align_together(batch, settings), bitexts, strict=True):
        for way, sides in enumerate([bitext, bitext[::-1]]):
            _, likelihoods, tensions = plain_ibm2(*sides, settings)
            assert torch.allclose(found.log_likelihood[way].cpu(), torch.tensor(likelihoods), atol=1e-3)
            assert torch.allclose(found.tension[way].cpu(), torch.tensor(tensions), atol=2e-3)


def check_against_enumeration(device):
    torch.manual_seed(0)
    for check in (check_viterbi, check_sampling, check_acceptance, check_aligners):
        check(device)
