"""Several bitexts to a launch, in the tiles that a GPU gets."""

import pytest
import torch
from bitexts import as_texts, blocks_with_words, translated_bitext
from hypothesis import given
from oracles import seeds

from bibletensor.alignment.aligner import Bitext, align_texts, align_together
from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.settings import HmmSettings, Ibm2Settings
from bibletensor.corpus.text import Text


def make_batch(verse_counts, device="cpu", first_seed=0):
    bitexts = (translated_bitext(seed, verses) for seed, verses in enumerate(verse_counts, first_seed))
    return [Bitext(*as_texts(bitext, device)) for bitext in bitexts]


def positions(alignment):
    return torch.cat([alignment.forward.positions, alignment.reverse.positions]).cpu()


def posteriors(alignment):
    return torch.cat([alignment.forward.posteriors, alignment.reverse.posteriors]).cpu()


@given(seeds)
def test_members_share_blocks_and_no_word_pair(seed):
    batch = make_batch([1, 10, 19], first_seed=seed)
    cells = index_cells([member.source for member in batch], [member.target for member in batch])
    for pairs, source_words, target_words in blocks_with_words(cells):
        assert (cells.pair_words.source[pairs] == source_words).all()
        assert (cells.pair_words.target[pairs] == target_words).all()
    source, target = cells.sides
    assert torch.equal(source.lexicon.members[cells.pair_words.source], target.lexicon.members[cells.pair_words.target])
    tokens = source.lexicon.ids[source.in_token_order(source.words)]
    assert torch.equal(tokens, torch.cat([member.source.tokens for member in batch]))


@pytest.mark.parametrize("settings", [Ibm2Settings(), Ibm2Settings(variational_bayes=False), HmmSettings()])
def test_a_batch_aligns_each_bitext_as_a_cpu_aligns_it_alone(settings, device, as_gpu):
    batch = make_batch([150, 1, 40, 300], device)
    batch.insert(
        2, batch[0]._replace(target=Text.from_sentences([[]] * 150).to(device))
    )  # This member has no verse to align.
    batch = [member._replace(longest=12) for member in batch]
    with as_gpu():
        together = align_together(batch, settings)
    for member, found in zip(batch, together, strict=True):
        alone = align_texts(member.source.to("cpu"), member.target.to("cpu"), settings, member.longest)
        assert torch.allclose(posteriors(found), posteriors(alone), atol=5e-3)
        assert (positions(found) != positions(alone)).float().mean() < 0.003  # Ties may go either way.
        assert torch.allclose(found.log_likelihood.cpu(), alone.log_likelihood, atol=1e-3)
        assert torch.allclose(found.tension.cpu(), alone.tension, atol=2e-3)


@pytest.mark.parametrize("settings", [Ibm2Settings(), HmmSettings()])
def test_links_do_not_depend_on_the_other_members_or_the_size_of_a_block(settings, device, as_gpu, monkeypatch):
    batch = make_batch([400, 30, 200], device)
    with as_gpu():
        together = align_together(batch, settings)
        for module in ("blocks", "ibm2.translation"):
            monkeypatch.setattr(f"bibletensor.alignment.{module}.batch_elements", lambda device: 1 << 13)
        apart = [align_texts(member.source, member.target, settings) for member in batch]
    for first, second in zip(together, apart, strict=True):
        assert torch.equal(positions(first), positions(second))
        assert torch.equal(posteriors(first), posteriors(second))
