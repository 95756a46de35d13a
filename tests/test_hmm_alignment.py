import math
import random
from itertools import pairwise, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import seeds

import bibletensor
from bibletensor.alignment.aligner import align_texts
from bibletensor.alignment.jumps import FARTHEST_JUMP, JUMP_UNIT, jump_posteriors
from bibletensor.alignment.settings import HmmSettings
from bibletensor.corpus.stems import conflated, stemmed
from bibletensor.corpus.text import Text


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 4)), min_size=1, max_size=3), seeds)
def test_forward_backward_matches_enumeration_on_a_ragged_block(shapes, seed):
    torch.manual_seed(seed)
    weights = torch.rand(2 * FARTHEST_JUMP + 1).double() + 0.1
    emissions, nulls, present = (
        torch.zeros(4, 3, len(shapes)).double(),
        torch.ones(4, 1, len(shapes)).double(),
        torch.zeros(3, len(shapes)).double(),
    )
    posteriors, counts, likelihood = torch.zeros_like(emissions), torch.zeros_like(weights), 0
    for verse, (width, length) in enumerate(shapes):
        emissions[:length, :width, verse].uniform_()
        nulls[:length, :, verse].uniform_()
        present[:width, verse] = 1

        def move(start, end, width=width):
            return weights[end - start + FARTHEST_JUMP] / weights[FARTHEST_JUMP - start :][:width].sum()

        paths = {}
        for places, linked in product(product(range(width), repeat=length), product((0, 1), repeat=length)):
            steps = zip(pairwise(places), linked[1:], strict=True)
            weight = move(-1, places[0]) * math.prod(
                move(*step) if link else step[0] == step[1] for step, link in steps
            )
            weight *= math.prod(
                emissions[j, places[j], verse] if linked[j] else nulls[j, 0, verse] for j in range(length)
            )
            paths[places, linked] = float(weight * weights[width - places[-1] + FARTHEST_JUMP])
        total = sum(paths.values())
        likelihood += math.log(total)
        for (places, linked), weight in paths.items():
            for j in range(length):
                posteriors[j, places[j], verse] += linked[j] * weight / total
                counts[places[j] - places[j - 1] + FARTHEST_JUMP] += (j > 0) * linked[j] * weight / total
    # As the second of two tiles, and with an empty verse.
    tiled = [
        torch.nn.functional.pad(torch.stack([values] * 2, -3), (0, 1), value=fill)
        for values, fill in ((emissions, 0), (nulls, 1), (present, 0))
    ]
    found = jump_posteriors(*tiled, torch.stack([weights.flip(0), weights]))
    assert torch.allclose(found.posteriors[:, 1], torch.nn.functional.pad(posteriors, (0, 1)))
    assert torch.allclose(found.counts[1].double() / JUMP_UNIT, counts, atol=4 / JUMP_UNIT)
    assert float(found.log_likelihood[1]) == pytest.approx(likelihood)


def swapped_halves(verses):
    chance = random.Random(0)
    sources = [[f"w{word}" for word in chance.choices(range(25), k=2 * chance.randint(1, 7))] for _ in range(verses)]
    return sources, [source[len(source) // 2 :] + source[: len(source) // 2] for source in sources]


def test_jumps_tell_repeated_words_apart(device):
    sources, targets = swapped_halves(300)
    right = [{(i, (i + len(source) // 2) % len(source)) for i in range(len(source))} for source in sources]

    def share(settings):
        found = bibletensor.align(sources, targets, settings=settings, device=str(device))
        return sum(set(links) == wanted for links, wanted in zip(found, right, strict=True)) / len(right)

    assert share(HmmSettings()) > 0.95 > share(bibletensor.Ibm2Settings())


def test_links_do_not_depend_on_the_threads_or_the_side():
    texts, threads = list(map(Text.from_sentences, swapped_halves(600))), torch.get_num_threads()
    together = align_texts(*texts, HmmSettings())
    torch.set_num_threads(1)
    alone = align_texts(*texts[::-1], HmmSettings())
    torch.set_num_threads(threads)
    assert torch.equal(together.forward.positions, alone.reverse.positions)
    assert torch.allclose(together.forward.posteriors, alone.reverse.posteriors, atol=1e-3)


def test_rare_words_are_cut_to_their_longest_common_stem():
    words = ["walked", "walking", "walking", "walking", "walks", "talkative", "talkatives", "talkativeness", "lonely"]
    expected = ["walk", "walking", "walking", "walking", "walk", "talkative", "talkative", "talkative", "lone"]
    assert stemmed(Text.from_sentences([words]), 3).sentences() == [expected]
    assert conflated(Text.from_sentences([words]), 3).sentences() == [
        [words[expected.index(stem)] for stem in expected]
    ]


def test_a_text_of_three_lines_is_aligned_in_full():
    german, english = (["das Haus", "das Buch", "ein Buch"], ["the house", "the book", "a book"])
    assert bibletensor.align(*([line.split() for line in side] for side in (german, english))) == [[(0, 0), (1, 1)]] * 3
