"""The HMM aligner, held to its plain twin and to enumeration."""

import random
from collections import Counter
from itertools import product

import pytest
import torch
from bitexts import as_texts, translated_bitext
from hypothesis import given
from hypothesis import strategies as st
from oracles import seeds
from plain_hmm import JUMPS, Inference, infer_hmm, plain_hmm, plain_stems
from torch.nn.functional import pad

import bibletensor
from bibletensor.alignment.aligner import Bitext, align_texts, align_together
from bibletensor.alignment.hmm.jumps import JUMP_UNIT
from bibletensor.alignment.hmm.scan import LEAST_NULL, jump_posteriors
from bibletensor.alignment.links import NO_LINK
from bibletensor.alignment.settings import HmmSettings, Ibm2Settings
from bibletensor.corpus.stems import CUTS, find_stems, number_beginnings
from bibletensor.corpus.text import Text

LEAST_POSTERIOR = 0.1


def enumerate_paths(emissions, nulls, weights):
    """Score every path of one verse: each token's position, and whether the token is linked to it."""
    length = len(emissions)
    width = len(emissions[0])

    def move(start, end):
        return weights[end - start] / sum(weights[other - start] for other in range(width))

    paths = {}
    for positions, are_linked in product(product(range(width), repeat=length), product((False, True), repeat=length)):
        weight = move(-1, positions[0]) * weights[width - positions[-1]]
        for j, (position, is_linked) in enumerate(zip(positions, are_linked, strict=True)):
            weight *= emissions[j][position] if is_linked else nulls[j]
            if j > 0:
                weight *= move(positions[j - 1], position) if is_linked else float(positions[j - 1] == position)
        paths[positions, are_linked] = weight

    likelihood = sum(paths.values())
    posteriors = [[0] * width for _ in range(length)]
    jumps = Counter()
    for (positions, are_linked), weight in paths.items():
        for j in filter(are_linked.__getitem__, range(length)):
            posteriors[j][positions[j]] += weight / likelihood
            if j > 0:
                jumps[positions[j] - positions[j - 1]] += weight / likelihood
    return Inference(posteriors, likelihood, jumps)


def jump_counts(inference):
    return torch.tensor([inference.jumps[jump] for jump in JUMPS], dtype=torch.float64)


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 5)), min_size=1, max_size=3), seeds)
def test_forward_backward_and_its_plain_twin_match_enumeration_on_a_ragged_block(shapes, seed):
    torch.manual_seed(seed)
    columns = len(shapes) + 1  # The last column is empty.
    weights = torch.rand(len(JUMPS), dtype=torch.float64) + 0.1
    emissions = torch.zeros(3, 5, columns, dtype=torch.float64)
    inverse_nulls = torch.zeros(5, columns, dtype=torch.float64)
    given_mask = torch.zeros(3, columns, dtype=torch.float64)
    for verse, (width, length) in enumerate(shapes):
        emissions[:width, :length, verse].uniform_()
        inverse_nulls[:length, verse].uniform_(1, 9)
        given_mask[:width, verse] = 1

    # The verses go in as the second of two tiles, and the first tile has other jumps.
    tiled = [torch.cat([values, values], -1) for values in (emissions, given_mask, inverse_nulls)]
    found = jump_posteriors(*tiled, torch.stack([weights.flip(0), weights]), JUMP_UNIT)

    inferences = []
    for verse, (width, length) in enumerate(shapes):
        plain_weights = dict(zip(JUMPS, weights.tolist(), strict=True))
        nulls = 1 / inverse_nulls[:length, verse]
        arguments = emissions[:width, :length, verse].T.tolist(), nulls.tolist(), plain_weights
        expected = enumerate_paths(*arguments)
        posteriors = torch.tensor(expected.posteriors, dtype=torch.float64)
        assert torch.allclose(found.posteriors[..., columns + verse].T, pad(posteriors, (0, 3 - width, 0, 5 - length)))
        assert float(found.log_odds[columns + verse].exp() * nulls.prod()) == pytest.approx(expected.likelihood)
        plain = infer_hmm(*arguments)
        assert torch.allclose(torch.tensor(plain.posteriors, dtype=torch.float64), posteriors)
        assert torch.allclose(jump_counts(plain), jump_counts(expected))
        assert plain.likelihood == pytest.approx(expected.likelihood)
        inferences.append(expected)
    assert not found.posteriors[..., -1].any()
    assert torch.allclose(found.counts[1].double() / JUMP_UNIT, sum(map(jump_counts, inferences)), atol=4 / JUMP_UNIT)
    assert found.log_odds[-1] == 0


@pytest.mark.parametrize("width", [39, 80, 171])
def test_the_band_of_a_long_verse_gives_what_the_whole_matrix_gives(width, monkeypatch):
    lengths = torch.tensor([width, width // 2, 1, 0, width - 1, 3])
    scales = (torch.arange(width)[:, None] < lengths).double()
    arguments = torch.rand(width, 9, 6).double() ** 9, scales, torch.rand(9, 6).double(), torch.rand(2, 81).double()
    dense = jump_posteriors(*arguments, jump_unit=1 << 24)
    monkeypatch.setattr("bibletensor.alignment.hmm.jumps.WIDEST_DENSE", 0)
    banded = jump_posteriors(*arguments, jump_unit=1 << 24)
    assert torch.allclose(banded.posteriors, dense.posteriors)
    assert torch.allclose(banded.log_odds, dense.log_odds)
    assert (banded.counts - dense.counts).abs().max() <= width  # Each move is rounded down by itself.
    assert dense.counts.max() > 100 * width


def test_the_scan_stays_finite_when_no_token_can_be_null():
    counts = torch.ones(30, 50, 1)
    found = jump_posteriors(counts, torch.ones(30, 1), torch.full((50, 1), 1 / LEAST_NULL), torch.ones(1, 81), 0)
    assert torch.allclose(found.posteriors.sum(0), torch.ones(50, 1), atol=1e-4)


def ragged_bitext(seed, verses):
    """A translation with inflected words, sides that are empty or a single token, and jumps beyond the farthest."""
    chance = random.Random(seed)
    sources, plain_targets = translated_bitext(seed, verses, longest=8)
    targets = [[f"{word:x>5}{chance.choice(['', 'en', 'ing'])}" for word in target] for target in plain_targets]
    sources += [[], ["1", "2"], ["1"], [str(word) for word in range(45)]]
    targets += [["xxxx1"], [], ["xxxx1"], ["xxx44", "xxxx0", "xxx43"]]
    return sources, targets


def assert_matches_plain_twin(found, bitext, settings, tolerance):
    plain = plain_hmm(*bitext, settings)
    assert torch.allclose(found.log_likelihood.cpu(), torch.tensor(plain.log_likelihoods), atol=tolerance, rtol=0)
    for language, links in enumerate([found.reverse, found.forward]):
        tokens = zip(links.positions.tolist(), links.posteriors.tolist(), strict=True)
        by_verse = iter(plain.posteriors)
        for verse in zip(*bitext, strict=True):
            posteriors = next(by_verse) if all(verse) else {}
            for token in range(len(verse[language])):
                partners = {link[1 - language]: value for link, value in posteriors.items() if link[language] == token}
                best = max(partners.values(), default=0)
                position, posterior = next(tokens)
                if position == NO_LINK:
                    assert best < LEAST_POSTERIOR + tolerance
                    assert posterior == 0
                else:
                    assert best > LEAST_POSTERIOR - tolerance
                    assert partners[position] == pytest.approx(best, abs=tolerance)  # A tie may go either way.
                    assert posterior == pytest.approx(best, abs=tolerance)
        assert next(tokens, None) is None


@pytest.fixture
def exact_jump_counts(monkeypatch):
    """Counts of jumps are rounded to 1/256. With a finer unit, only float32 separates the aligner from its twin."""
    monkeypatch.setattr("bibletensor.alignment.hmm.jumps.JUMP_UNIT", 1 << 24)


@pytest.mark.parametrize(
    ("seed", "verses", "settings"),
    [
        (0, 30, HmmSettings(stem_count=4)),
        (1, 12, HmmSettings(stem_count=0, iterations=1, ibm2_iterations=1)),
        # Here more tokens go unlinked than the least that the null word's estimate allows for.
        (2, 110, HmmSettings(iterations=3, ibm2_iterations=1, null_probability=0.6, tension=1.5)),
    ],
)
def test_the_whole_aligner_matches_its_plain_twin(seed, verses, settings, device, exact_jump_counts):
    bitext = ragged_bitext(seed, verses)
    assert_matches_plain_twin(align_texts(*as_texts(bitext, device), settings), bitext, settings, tolerance=5e-5)


def test_each_member_of_a_gpus_batch_matches_the_plain_twin(device, as_gpu, exact_jump_counts):
    bitexts = [ragged_bitext(3, 20), translated_bitext(4, 1), translated_bitext(5, 15)]
    settings = HmmSettings(stem_count=4)
    with as_gpu():
        batch = align_together([Bitext(*as_texts(bitext, device)) for bitext in bitexts], settings)
    for found, bitext in zip(batch, bitexts, strict=True):
        assert_matches_plain_twin(found, bitext, settings, tolerance=5e-5)


def test_rounding_the_counts_of_jumps_changes_little(device):
    bitext = translated_bitext(1, 25, longest=8)
    settings = HmmSettings()
    assert_matches_plain_twin(align_texts(*as_texts(bitext, device), settings), bitext, settings, tolerance=0.01)


def swapped_halves(verses):
    """Each target is its source with the two halves exchanged."""
    chance = random.Random(0)
    sources = [[f"w{word}" for word in chance.choices(range(25), k=2 * chance.randint(1, 7))] for _ in range(verses)]
    return sources, [source[len(source) // 2 :] + source[: len(source) // 2] for source in sources]


def test_jumps_tell_repeated_words_apart(device):
    sources, targets = swapped_halves(300)
    right = [{(i, (i + len(source) // 2) % len(source)) for i in range(len(source))} for source in sources]

    def share_right(settings):
        found = bibletensor.align(sources, targets, settings=settings, device=str(device))
        return sum(set(links) == wanted for links, wanted in zip(found, right, strict=True)) / len(right)

    assert share_right(HmmSettings()) > 0.95 > share_right(Ibm2Settings())


def test_links_do_not_depend_on_the_threads_or_the_side():
    source, target = as_texts(swapped_halves(600))
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        together = align_texts(source, target, HmmSettings())
        torch.set_num_threads(1)
        alone = align_texts(target, source, HmmSettings())
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(together.forward.positions, alone.reverse.positions)
    assert torch.allclose(together.forward.posteriors, alone.reverse.posteriors, atol=1e-3)


def test_rare_words_are_cut_to_their_longest_common_stem():
    words = ["walked", "walking", "walking", "walking", "walks", "talkative", "talkatives", "talkativeness", "lonely"]
    expected = ["walk", "walking", "walking", "walking", "walk", "talkative", "talkative", "talkative", "lone"]
    assert plain_stems([words], 3) == [expected]
    stems = find_stems(Text.from_sentences([words]), 3)
    assert [stems.spellings().get(word, word) for word in words] == expected
    first_words = [words[expected.index(stem)] for stem in expected]
    assert stems.conflated().sentences() == stems.compact().sentences() == [first_words]
    assert stems.compact().words == ["walked", "walking", "talkative", "lonely"]


@given(st.lists(st.text("abé𐌰", max_size=3) | st.text("ab", max_size=3).map(("a" * 11).__add__), unique=True))
def test_beginnings_have_equal_numbers_just_if_they_are_equal(words):
    words += sorted({"aa" + word for word in words} - set(words))
    numbers = number_beginnings(words, torch.device("cpu")).flatten().tolist()
    strings = [word[:length] for length in CUTS for word in words]
    assert len(set(numbers)) == len(set(strings)) == len(set(zip(numbers, strings, strict=True)))


def test_a_text_of_three_lines_is_aligned_in_full():
    german = [["das", "Haus"], ["das", "Buch"], ["ein", "Buch"]]
    english = [["the", "house"], ["the", "book"], ["a", "book"]]
    assert bibletensor.align(german, english) == [[(0, 0), (1, 1)]] * 3
