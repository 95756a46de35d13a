"""The index of cells, IBM-2, symmetrisation and the packing of links."""

import math
import random
from collections import Counter
from itertools import product

import pytest
import torch
from bitexts import as_texts, blocks_with_words, unrelated_bitext
from hypothesis import given
from oracles import diagonal_prior, plain_ibm2, plain_symmetrise, seeds

from bibletensor.alignment.aligner import align_texts
from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.ibm2.translation import exp_digamma
from bibletensor.alignment.links import NO_LINK, Alignment, Links
from bibletensor.alignment.pairs import PackedLinks
from bibletensor.alignment.settings import Ibm2Settings
from bibletensor.alignment.symmetrisation import LINK_MODES, SURE_POSTERIORS, symmetrise
from bibletensor.runtime.keys import pack_key, unpack_key


def test_packed_keys_sort_as_tuples_and_unpack_to_their_fields():
    fields = torch.tensor([0, 1, 4096, (1 << 20) - 1])[torch.randint(4, (3, 50))]
    keys = pack_key(*fields)
    assert fields.T[keys.argsort()].tolist() == sorted(fields.T.tolist())
    assert torch.equal(torch.stack(unpack_key(keys, 3)), fields)


@given(seeds)
def test_each_cell_indexes_its_word_pair_and_equal_pairs_share_an_index(seed):
    source, target = as_texts(unrelated_bitext(seed, shortest=1))
    cells = index_cells([source], [target])
    unpadded_cells = 0
    for pairs, source_words, target_words in blocks_with_words(cells):
        assert (cells.pair_words.source[pairs] == source_words).all()
        assert (cells.pair_words.target[pairs] == target_words).all()
        unpadded_cells += int(((source_words > 0) & (target_words > 0)).sum())
    assert unpadded_cells == (source.lengths * target.lengths).sum()
    assert len(torch.stack(cells.pair_words, 1).unique(dim=0)) == cells.pair_count


@pytest.mark.parametrize("changes", [{}, {"variational_bayes": False}, {"learn_tension": False}, {"iterations": 1}])
@pytest.mark.parametrize("seed", range(3))
def test_em_matches_the_plain_version_in_both_directions(seed, changes, device):
    sources, targets = unrelated_bitext(seed)
    settings = Ibm2Settings(**changes)
    found = align_texts(*as_texts((sources, targets), device), settings)
    directions = [(sources, targets, found.forward), (targets, sources, found.reverse)]
    for direction, (given_side, emitted_side, links) in enumerate(directions):
        posteriors, likelihoods, tensions = plain_ibm2(given_side, emitted_side, settings)
        assert found.log_likelihood[direction].tolist() == pytest.approx(likelihoods, abs=1e-3)
        assert found.tension[direction].tolist() == pytest.approx(tensions, abs=2e-3)

        verses = zip(given_side, emitted_side, strict=True)
        is_paired = torch.tensor([bool(given_verse) for given_verse, emitted_verse in verses for _ in emitted_verse])
        positions = links.positions.cpu()
        weights = links.posteriors.cpu()
        assert (positions[~is_paired] == NO_LINK).all()
        for position, weight, expected in zip(positions[is_paired], weights[is_paired], posteriors, strict=True):
            assert expected[position + 1] == pytest.approx(max(expected), abs=2e-3)  # The null link comes first.
            assert weight == pytest.approx(0 if position == NO_LINK else max(expected), abs=2e-3)


def whole_alignments(source, target, translation, settings):
    """List every alignment of one sentence pair, as its (given word, emitted word) links and its probability."""
    alignments = []
    for positions in product([None, *range(len(source))], repeat=len(target)):
        links = []
        probability = 1
        for j, i in enumerate(positions):
            if i is None:
                links.append((None, target[j]))
                probability *= settings.null_probability
            else:
                links.append((source[i], target[j]))
                prior = diagonal_prior(j, len(target), len(source), settings.tension)
                probability *= (1 - settings.null_probability) * prior[i]
        alignments.append((links, probability * math.prod(map(translation, links))))
    return alignments


def test_a_pass_of_em_matches_enumeration_of_whole_alignments():
    sources = [["a", "b"], ["b"], ["a", "c", "b"]]
    targets = [["x", "y", "y"], ["y", "z"], ["x"]]
    settings = Ibm2Settings(iterations=2, variational_bayes=False)
    counts = Counter()
    for source, target in zip(sources, targets, strict=True):
        alignments = whole_alignments(source, target, lambda link: 1, settings)
        total = sum(probability for _, probability in alignments)
        for links, probability in alignments:
            for link in links:
                counts[link] += probability / total

    def translation(link):
        given_word, _ = link
        return counts[link] / sum(count for (word, _), count in counts.items() if word == given_word)

    log_likelihood = sum(
        math.log(sum(probability for _, probability in whole_alignments(source, target, translation, settings)))
        for source, target in zip(sources, targets, strict=True)
    )
    found = align_texts(*as_texts((sources, targets)), settings)
    assert found.log_likelihood[0, 1] == pytest.approx(log_likelihood / sum(map(len, targets)), abs=1e-5)


def test_links_do_not_depend_on_the_number_of_threads():
    texts = as_texts(unrelated_bitext(0, verses=3000))
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        together = align_texts(*texts, Ibm2Settings())
        torch.set_num_threads(1)
        alone = align_texts(*texts, Ibm2Settings())
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(together.forward.positions, alone.forward.positions)
    assert torch.equal(together.reverse.posteriors, alone.reverse.posteriors)


def test_exp_digamma_is_close_to_torchs():
    values = torch.logspace(-1.6, 6, 500)
    assert torch.allclose(exp_digamma(values).double(), values.double().digamma().exp(), rtol=1e-4, atol=0)


def random_links(chance, emitted_side, given_side, least_posterior, device):
    """Link tokens near the diagonal. Also return each verse's (given, emitted) positions that are likely enough."""
    positions = []
    posteriors = []
    by_verse = []
    for emitted, given_verse in zip(emitted_side, given_side, strict=True):
        by_verse.append(set())
        for j in range(len(emitted)):
            positions.append(chance.choice([NO_LINK, *(i for i in range(len(given_verse)) if abs(i - j) < 3)]))
            posteriors.append(chance.random())
            if positions[-1] != NO_LINK and posteriors[-1] >= least_posterior:
                by_verse[-1].add((positions[-1], j))
    links = Links(torch.tensor(positions, dtype=torch.int64, device=device), torch.tensor(posteriors, device=device))
    return links, by_verse


@pytest.mark.parametrize("mode", sorted(set(LINK_MODES) - {"grow-posterior"}))
@given(seed=seeds)
def test_symmetrisation_matches_the_sequential_version(seed, mode, device):
    chance = random.Random(seed)
    sources, targets = unrelated_bitext(seed, verses=6)
    least_posterior = SURE_POSTERIORS.get(mode, 0)
    forward, forward_sets = random_links(chance, targets, sources, least_posterior, device)
    reverse, reverse_sets = random_links(chance, sources, targets, least_posterior, device)
    texts = as_texts((sources, targets), device)
    found = symmetrise(Alignment(forward, reverse, None, None, None), *texts, mode).by_sentence(*texts)
    plain_mode = "union" if mode == "posterior" else mode
    for links, forward_set, reverse_set in zip(found, forward_sets, reverse_sets, strict=True):
        assert links == sorted(plain_symmetrise(forward_set, {(i, j) for j, i in reverse_set}, plain_mode))


def test_weak_links_grow_from_a_sure_one_to_the_same_word_and_only_in_the_longer_sentence():
    texts = as_texts(([list("ab"), list("ab")], [list("stuvwx"), list("yz")]))
    forward = Links(torch.tensor([0, 0, 0, 0, 1, 1, 0, 0]), torch.tensor([0.2, 0.2, 0.2, 0.9, 0.2, 0.2, 0.2, 0.9]))
    reverse = Links(torch.full((4,), NO_LINK), torch.zeros(4))
    found = symmetrise(Alignment(forward, reverse, None, None, None), *texts, "grow-posterior").by_sentence(*texts)
    assert found == [[(0, 1), (0, 2), (0, 3)], [(0, 1)]]


def test_packing_keeps_far_positions_and_weak_links():
    links = Links(torch.tensor([NO_LINK, 0, 253, 254, 255, 1777]), torch.tensor([0, 1e-4, 0.5, 1, 0.2, 0.9]))
    packed = PackedLinks.pack(links)
    assert packed.places().tolist() == links.positions.tolist()
    assert packed.weights.tolist() == [0, 1, 128, 255, 51, 230]


def test_packing_several_texts_together_is_like_packing_each():
    parts = [Links(torch.tensor(places), torch.rand(len(places))) for places in ([300, 1], [NO_LINK], [2, 400, 254])]
    for packed, links in zip(PackedLinks.pack_together(parts), parts, strict=True):
        assert all(map(torch.equal, vars(packed).values(), vars(PackedLinks.pack(links)).values()))
