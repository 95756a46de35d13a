"""Several bitexts to a launch, in the tiles that a GPU gets."""

import random

import pytest
import torch
from hypothesis import given
from oracles import seeds

from bibletensor.alignment.aligner import Bitext, align_texts, align_together
from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.settings import HmmSettings, Ibm2Settings
from bibletensor.corpus.text import Text
from bibletensor.runtime.devices import halvings


def bitext(seed, verses, device="cpu"):
    """A translation word for word, with some words lost and each bitext's own word order."""
    chance, weights = random.Random(seed), [1 / rank for rank in range(1, 61)]
    sources = [list(map(str, chance.choices(range(60), weights, k=chance.randint(1, 14)))) for _ in range(verses)]
    targets = [[word for word in own[seed % 3 :] + own[: seed % 3] if chance.random() < 0.9] or own for own in sources]
    return Bitext(*(Text.from_sentences(side).to(device) for side in (sources, targets)))


def links(alignment):
    return torch.cat([alignment.forward.positions, alignment.reverse.positions])


def posteriors(alignment):
    return torch.cat([alignment.forward.posteriors, alignment.reverse.posteriors])


@given(seeds)
def test_members_share_blocks_and_no_word_pair(seed):
    sources, targets, *_ = zip(*(bitext(seed + number, 1 + 9 * number) for number in range(3)), strict=True)
    cells = index_cells(sources, targets)
    left, right = cells.sides
    for block, rows, columns in zip(cells.blocks, left.split(left.words), right.split(right.words), strict=True):
        assert (cells.pair_words[0][block] == rows).all()
        assert (cells.pair_words[1][block] == columns).all()
    assert torch.equal(left.lexicon.members[cells.pair_words[0]], right.lexicon.members[cells.pair_words[1]])
    assert torch.equal(left.lexicon.ids[left.in_token_order(left.words)], torch.cat([own.tokens for own in sources]))


@pytest.mark.parametrize("settings", [Ibm2Settings(), Ibm2Settings(variational_bayes=False), HmmSettings()])
def test_a_batch_aligns_each_bitext_as_the_plain_path_does(settings, device, as_gpu):
    batch = [bitext(seed, verses, device) for seed, verses in enumerate((150, 1, 40, 300))]
    batch.insert(2, batch[0]._replace(usable=False))
    with as_gpu():
        together = align_together(batch, settings)
    for (source, target, usable, _), found in zip(batch, together, strict=True):
        alone = align_texts(source.to("cpu"), target.to("cpu"), settings, usable)
        assert torch.allclose(posteriors(found).cpu(), posteriors(alone), atol=5e-3)
        assert (links(found).cpu() != links(alone)).float().mean() < 0.003  # ties
        assert torch.allclose(found.log_likelihood.cpu(), alone.log_likelihood, atol=1e-3)
        assert torch.allclose(found.tension.cpu(), alone.tension, atol=2e-3)


@pytest.mark.parametrize("settings", [Ibm2Settings(), HmmSettings()])
def test_links_do_not_depend_on_the_other_members_or_the_size_of_a_block(settings, device, as_gpu, monkeypatch):
    batch = [bitext(seed, verses, device) for seed, verses in enumerate((400, 30, 200))]
    with as_gpu():
        together = align_together(batch, settings)
        monkeypatch.setitem(halvings, device.type, 13)
        apart = [align_together([member], settings)[0] for member in batch]
    for first, second in zip(together, apart, strict=True):
        assert torch.equal(links(first), links(second))
        assert torch.equal(posteriors(first), posteriors(second))
