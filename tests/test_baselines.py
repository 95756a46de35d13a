"""Brown clusters, the feature HMM and the perceptron's lattice."""

import math
import random
from collections import Counter
from itertools import combinations, pairwise

import pytest
import torch
from hypothesis import given
from oracles import seeds, tagged

from bibletensor.corpus.text import Text
from bibletensor.evaluation.scores import score_tags
from bibletensor.taggers.classic.brown import cluster_words
from bibletensor.taggers.classic.feature_hmm import Emissions, Parameters, run_em
from bibletensor.taggers.classic.perceptron import coupled_lattice


def zipfian_text(seed):
    chance = random.Random(seed)
    return Text.from_sentences(
        [chance.choices("abcdefghi", range(9, 0, -1), k=chance.randint(1, 9)) for _ in range(60)]
    )


@given(seeds)
def test_browns_merges_are_those_of_brute_force(seed):
    text = zipfian_text(seed)
    sentences = text.sentences()
    counts = dict(zip(text.words, text.word_counts().tolist(), strict=True))

    def information(clusters):
        cluster_of = {word: cluster for cluster in clusters for word in cluster}
        pairs = Counter(
            (cluster_of[a], cluster_of[b])
            for sentence in sentences
            for a, b in pairwise(sentence)
            if a in cluster_of and b in cluster_of
        )
        return sum(n * math.log(n / sum(map(counts.get, a)) / sum(map(counts.get, b))) for (a, b), n in pairs.items())

    clusters = set()
    for word in sorted(text.words, key=lambda word: -counts[word]):
        clusters.add(frozenset(word))
        if len(clusters) > 3:
            clusters = max((clusters - {a, b} | {a | b} for a, b in combinations(clusters, 2)), key=information)
    found = dict(zip(text.words, cluster_words(text, 3).tolist(), strict=True))
    assert {frozenset(word for word in found if found[word] == cluster) for cluster in range(3)} == clusters


@pytest.fixture
def emissions():
    allowed = (torch.rand(9, 3) < 0.7).index_fill_(1, torch.tensor(0), True)
    return Emissions(torch.randint(1, 7, (9, 2)).int(), allowed)


def test_the_emission_gradient_matches_finite_differences(emissions):
    weights = torch.randn(7, 3).double()
    counts = torch.rand(9, 3).double() * emissions.allowed
    gradient = emissions.objective(weights, counts).gradient
    for feature, step in enumerate(torch.eye(7).double()[..., None] * 1e-6):
        rise = emissions.objective(weights + step, counts).value - emissions.objective(weights - step, counts).value
        assert torch.allclose(rise / 2e-6, gradient[feature], atol=1e-6)


def test_the_feature_hmms_posterior_never_falls(emissions):
    start = Parameters(torch.randn(7, 3).double(), torch.randn(4, 4, 4).double().log_softmax(-1))
    curve = [result.objective for result in run_em(zipfian_text(0), emissions, start, 20)]
    assert all(later >= earlier - 1e-12 for earlier, later in pairwise(curve))
    assert curve[-1] > curve[0] + 0.1


def test_the_one_to_one_mapping_is_optimal_where_a_greedy_one_is_not():
    scores = score_tags(torch.tensor([0, 0, 0, 1, 1, 0, 0]), tagged("a/X a/X a/X a/X a/X a/Y a/Y"), {})
    assert [scores[key] for key in ("accuracy", "one_to_one", "many_to_one")] == [42.857, 57.143, 71.429]


def test_a_projected_tag_binds_only_where_the_dictionary_allows_it():
    by_type = torch.tensor([[1, 1, 0]] * 3).bool()
    assert coupled_lattice(by_type, torch.tensor([1, 2, -1])).int().tolist() == [[0, 1, 0], [1, 1, 0], [1, 1, 0]]
