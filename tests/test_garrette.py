"""Each stage of Garrette and Baldridge's tagger against a plain twin."""

import math
import random
from collections import Counter
from itertools import pairwise, product

import pytest
import torch
from hypothesis import given
from oracles import seeds

from bibletensor.corpus.text import TaggedText, Text
from bibletensor.features.linear import FeatureBatch, linear_scores
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.taggers.classic.garrette import memm
from bibletensor.taggers.classic.garrette.em import fit_hmm
from bibletensor.taggers.classic.garrette.minimisation import minimise_model
from bibletensor.taggers.classic.garrette.propagation import adsorb, build_graph, token_labels
from bibletensor.taggers.protocol import no_log


def random_text(seed, sentences=6):
    chance = random.Random(seed)
    words = ["a", "ab", "cab", "b", "dog"]
    return Text.from_sentences([chance.choices(words, k=chance.randint(1, 4)) for _ in range(sentences)])


def test_the_graph_links_tokens_to_types_and_contexts_and_types_to_affixes():
    graph = build_graph(Text.from_sentences([["ab", "b", "ab"]]))
    members = Counter(tuple(graph.members[graph.groups == group].tolist()) for group in graph.groups.unique())
    assert members == {(0, 2): 1, (0,): 2, (1,): 3, (2,): 2, (3, 4): 1, (3,): 3, (4,): 1}
    assert sorted(graph.weights.tolist()) == [0.5] * 4 + [1] * 11


def test_propagation_reaches_the_dense_solution():
    graph = build_graph(random_text(0))
    size = graph.node_count
    seeds = (torch.rand(size, 3) < 0.15).double()
    edges = torch.zeros(size, size, dtype=torch.float64)
    edges[graph.members, graph.groups] = edges[graph.groups, graph.members] = graph.weights.double()
    continuing, injecting = torch.zeros(2, size, dtype=torch.float64)
    for node, row in enumerate(edges):
        entropy = -sum(share * math.log2(share) for share in (row[row > 0] / row.sum()).tolist())
        c = math.log(2) / math.log(2 + entropy)
        d = (1 - c) * math.sqrt(entropy) if seeds[node].any() else 0
        if seeds[node].any() and entropy == 0:
            c = 0.01
            d = 0.99
        continuing[node] = c / max(c + d, 1)
        injecting[node] = d / max(c + d, 1)
    affinity = continuing[:, None] * edges + continuing * edges
    system = torch.diag(injecting + 0.01 * affinity.sum(1) + 0.01) - 0.01 * affinity
    assert torch.allclose(adsorb(graph, seeds, 200), torch.linalg.solve(system, injecting[:, None] * seeds), atol=1e-5)


def test_weak_labels_are_dropped():
    assert token_labels(torch.tensor([[0.3, 0.1, 0.02], [0, 0, 0]])).flatten().tolist() == pytest.approx(
        [0.75, 0.25, 0, 0, 0, 0]
    )


def literal_minimisation(sentences):
    """Each sentence is a list of {tag: weight}, between boundaries. Returns the bigrams and each one's best path."""
    chosen = set()
    covered = set()
    paths = {}
    edges = [(number, place) for number, sentence in enumerate(sentences) for place in range(len(sentence) - 1)]

    def is_open(number, place):
        return 0 < place < len(sentences[number]) - 1 and (number, place) not in covered

    while any(is_open(*edge) for edge in edges):
        scores = Counter()
        for number, place in edges:
            for (a, left), (b, right) in product(
                sentences[number][place].items(), sentences[number][place + 1].items()
            ):
                scores[a, b] += left * is_open(number, place) + right * is_open(number, place + 1)
        chosen.add(best := max(sorted(scores), key=scores.get))
        for number, place in edges:
            if best[0] in sentences[number][place] and best[1] in sentences[number][place + 1]:
                covered |= {(number, place), (number, place + 1)}
    while True:
        for number, sentence in enumerate(sentences):
            if number not in paths and (
                legal := [path for path in product(*sentence) if set(pairwise(path)) <= chosen]
            ):
                paths[number] = max(legal, key=lambda path: math.prod(map(dict.get, sentence, path)))[1:-1]
        if len(paths) == len(sentences):
            return chosen, [tag for number in sorted(paths) for tag in paths[number]]
        holes = Counter()
        fitting = Counter()
        for number, place in edges:
            sentence = sentences[number]
            for (a, left), (b, right) in product(sentence[place].items(), sentence[place + 1].items()):
                before = sum(w for tag, w in sentence[place - 1].items() if (tag, a) in chosen) if place else 0
                after = (
                    sum(w for tag, w in sentence[place + 2].items() if (b, tag) in chosen)
                    if place + 2 < len(sentence)
                    else 0
                )
                if number not in paths and (a, b) not in chosen:
                    fitting[a, b] += left * right
                    if (before or place == 0) and (after or place + 2 == len(sentence)):
                        holes[a, b] += left + right + before + after
        chosen.add(max(sorted(holes or fitting), key=(holes or fitting).get))


@given(seeds)
def test_minimisation_is_the_literal_greedy_one_and_leaves_a_path_through_every_sentence(seed):
    text = random_text(seed)
    generator = torch.Generator().manual_seed(seed)
    weights = torch.randint(1, 1 << 20, (len(text.tokens), 4), generator=generator).double() / (1 << 20)
    weights *= (weights > 0.6) | (weights == weights.amax(1, keepdim=True))
    rows = [{tag: weight for tag, weight in enumerate(row) if weight} for row in weights.tolist()]
    bigrams, paths = literal_minimisation([[{4: 1}, *rows[start:end], {4: 1}] for start, end in pairwise(text.offsets)])
    found = minimise_model(text, weights)
    assert set(map(tuple, found.bigrams.nonzero().tolist())) == bigrams
    assert found.paths.tolist() == paths


@pytest.mark.parametrize("seed", range(3))
def test_ems_objective_never_falls(seed):
    text = random_text(seed, 30)
    allowed = (torch.rand(len(text.words), 3) < 0.7).index_fill_(1, torch.tensor(0), True)
    whole = TaggedText(text, allowed[text.tokens].float().multinomial(1)[:, 0], ("X", "Y", "Z"))
    whole.tags[3] = -1
    start = whole.select(torch.arange(8, 30))
    labelled = whole.select(torch.arange(8))
    curve = []
    hmm = fit_hmm(start, labelled, allowed, 25, 0, lambda name, value, step: curve.append(value), torch.float64)
    assert len(curve) > 10
    assert all(later >= earlier - 1e-12 for earlier, later in pairwise(curve))
    assert curve[-1] > curve[0]
    assert torch.equal(hmm.emissions.isfinite(), allowed)


def test_the_memms_gradient_is_autograds():
    batch = FeatureBatch.of(torch.randint(9, (20, 4)).int())
    weights = torch.randn(9, 3, requires_grad=True)
    likelihood = memm.log_likelihood(memm.Examples(batch, torch.randint(3, (20,))), weights)
    likelihood.value.backward()
    assert torch.allclose(likelihood.gradient, weights.grad[batch.features], atol=1e-5)


def test_the_memm_decodes_the_likeliest_locally_normalised_path():
    text = random_text(1, 12)
    labelled = TaggedText(text, torch.randint(3, text.tokens.shape), ("X", "Y", "Z"))
    model = memm.Memm.train(
        labelled, TagDictionary([], labelled.tagset, torch.zeros(0, 3)), False, 1, 1, torch.Generator(), no_log
    )
    model.history.normal_(0, 2)
    scores = linear_scores(model.features.encode(text, memm.TEMPLATES), model.weights)
    found = model.tag(text)
    for start, end in pairwise(text.offsets.tolist()):
        logs = {
            path: sum(
                (scores[start + i] + model.history[(3, 3, *path)[i : i + 2]]).log_softmax(0)[tag]
                for i, tag in enumerate(path)
            )
            for path in product(range(3), repeat=end - start)
        }
        assert tuple(found[start:end].tolist()) == max(logs, key=logs.get)
