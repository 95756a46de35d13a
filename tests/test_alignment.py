import math
import random
from itertools import product

import pytest
import torch
from hypothesis import given
from oracles import diagonal_prior, plain_ibm2, plain_symmetrise, seeds

from bibletensor.alignment.aligner import align_texts
from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.links import Alignment, Links
from bibletensor.alignment.pairs import PackedLinks
from bibletensor.alignment.settings import Ibm2Settings
from bibletensor.alignment.symmetrisation import LINK_MODES, symmetrise
from bibletensor.alignment.translation import exp_digamma
from bibletensor.corpus.text import Text
from bibletensor.formats.bitext import sentence_links


def random_bitext(seed, verses=25, shortest=0):
    """Zipfian words, so that both directly addressed and sorted pairs occur."""
    chance = random.Random(seed)
    words, weights = list(map(str, range(30))), [1 / rank for rank in range(1, 31)]
    return [[chance.choices(words, weights, k=chance.randint(shortest, 9)) for _ in range(verses)] for _ in "ab"]


@given(seeds)
def test_each_cell_indexes_its_word_pair_and_equal_pairs_share_an_index(seed):
    source, target = map(Text.from_sentences, random_bitext(seed, shortest=1))
    cells, real = index_cells([source], [target]), 0
    left, right = cells.sides
    for block, rows, columns in zip(cells.blocks, left.split(left.words), right.split(right.words), strict=True):
        assert (cells.pair_words[0][block] == rows).all()
        assert (cells.pair_words[1][block] == columns).all()
        real += int(((rows > 0) & (columns > 0)).sum())
    assert real == (source.lengths * target.lengths).sum()
    assert len(torch.stack(cells.pair_words).unique(dim=1).T) == len(cells.pair_words[0])


@pytest.mark.parametrize("changes", [{}, {"variational_bayes": False}, {"learn_tension": False}, {"iterations": 1}])
@pytest.mark.parametrize("seed", range(3))
def test_em_matches_the_plain_version_in_both_directions(seed, changes, device):
    sources, targets = random_bitext(seed)
    settings = Ibm2Settings(**changes)
    found = align_texts(*(Text.from_sentences(side).to(device) for side in (sources, targets)), settings)
    for direction, (given_side, emitted) in enumerate([(sources, targets), (targets, sources)]):
        posteriors, likelihoods, tensions = plain_ibm2(given_side, emitted, settings)
        assert found.log_likelihood[direction].tolist() == pytest.approx(likelihoods, abs=1e-3)
        assert found.tension[direction].tolist() == pytest.approx(tensions, abs=2e-3)
        paired = torch.tensor([bool(other) for other, own in zip(given_side, emitted, strict=True) for _ in own])
        positions, weights = (values.cpu() for values in found[direction])
        assert (positions[~paired] == -1).all()
        for position, weight, expected in zip(positions[paired], weights[paired], posteriors, strict=True):
            assert expected[position + 1] == pytest.approx(max(expected), abs=2e-3)
            assert weight == pytest.approx(max(expected) if position >= 0 else 0, abs=2e-3)


def test_a_pass_of_em_matches_enumeration_of_whole_alignments():
    pairs = [("a b", "x y y"), ("b", "y z"), ("a c b", "x")]
    pairs = [(source.split(), target.split()) for source, target in pairs]

    def alignments(source, target, table):
        for chosen in product(range(-1, len(source)), repeat=len(target)):
            links = [(source[i] if i >= 0 else None, word) for i, word in zip(chosen, target, strict=True)]
            priors = [
                0.92 * diagonal_prior(j, len(target), len(source), 4)[i] if i >= 0 else 0.08
                for j, i in enumerate(chosen)
            ]
            yield links, math.prod(priors) * math.prod(map(table, links))

    counts = {}
    for source, target in pairs:
        everything = list(alignments(source, target, lambda link: 1))
        for links, weight in everything:
            for link in links:
                counts[link] = counts.get(link, 0) + weight / sum(w for _, w in everything)

    def table(link):
        return counts[link] / sum(count for (word, _), count in counts.items() if word == link[0])

    expected = sum(math.log(sum(weight for _, weight in alignments(*pair, table))) for pair in pairs) / 6
    found = align_texts(*map(Text.from_sentences, zip(*pairs, strict=True)), Ibm2Settings(2, variational_bayes=False))
    assert found.log_likelihood[0, 1] == pytest.approx(expected, abs=1e-5)


def test_links_do_not_depend_on_the_number_of_threads():
    texts, threads = list(map(Text.from_sentences, random_bitext(0, verses=3000))), torch.get_num_threads()
    together = align_texts(*texts, Ibm2Settings())
    torch.set_num_threads(1)
    alone = align_texts(*texts, Ibm2Settings())
    torch.set_num_threads(threads)
    assert torch.equal(together.forward.positions, alone.forward.positions)
    assert torch.equal(together.reverse.posteriors, alone.reverse.posteriors)


def test_exp_digamma_is_close_to_torchs():
    values = torch.logspace(-1.6, 6, 500)
    assert torch.allclose(exp_digamma(values).double(), values.double().digamma().exp(), rtol=1e-4, atol=0)


@pytest.mark.parametrize("mode", LINK_MODES[1:])
@given(seed=seeds)
def test_symmetrisation_matches_the_sequential_version(seed, mode, device):
    chance, (sources, targets) = random.Random(seed), random_bitext(seed, verses=6)

    def draw(own, other):
        near = [
            [chance.choice([-1, *[i for i in range(len(b)) if abs(i - j) < 3]]) for j in range(len(a))]
            for a, b in zip(own, other, strict=True)
        ]
        flat = torch.tensor([position for verse in near for position in verse], dtype=torch.int64, device=device)
        return near, Links(flat, torch.ones_like(flat).float())

    (forward, forward_links), (reverse, reverse_links) = draw(targets, sources), draw(sources, targets)
    texts = [Text.from_sentences(side).to(device) for side in (sources, targets)]
    found = sentence_links(symmetrise(Alignment(forward_links, reverse_links, None, None), *texts, mode), *texts)
    for links, ahead, back in zip(found, forward, reverse, strict=True):
        ahead, back = ({(i, j) for j, i in enumerate(ahead) if i >= 0}, {(i, j) for i, j in enumerate(back) if j >= 0})
        assert links == sorted(plain_symmetrise(ahead, back, mode))


def test_packing_keeps_far_positions_and_weak_links():
    links = Links(torch.tensor([-1, 0, 253, 254, 255, 1777]), torch.tensor([0, 1e-4, 0.5, 1, 0.2, 0.9]))
    packed = PackedLinks.pack(links)
    assert packed.places().tolist() == links.positions.tolist()
    assert packed.weights.tolist() == [0, 1, 128, 255, 51, 230]
