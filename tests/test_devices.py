"""The aligners run on the meta device, which holds no values, so they read nothing back to the host."""

import pytest
import torch
from meta_device import StaysOnDevice, count_operations, floats, on_meta

from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.hmm import train_hmm
from bibletensor.alignment.ibm2 import train_ibm2
from bibletensor.alignment.ibm2.diagonal import DiagonalPrior
from bibletensor.alignment.settings import HmmSettings, Ibm2Settings
from bibletensor.corpus.text import Text
from bibletensor.runtime.devices import parallel_map


@pytest.mark.parametrize(("train", "settings"), [(train_ibm2, Ibm2Settings()), (train_hmm, HmmSettings())])
def test_em_stays_on_the_device_and_launches_as_much_for_any_number_of_verses_and_pairs(train, settings, monkeypatch):
    monkeypatch.setattr("bibletensor.runtime.devices.WIDE_TYPES", {"cpu", "meta"})

    def launches(pairs, repeats):
        text = Text.from_sentences([list("abc"), list("abcde")] * repeats)
        cells = index_cells([text] * pairs, [text] * pairs)
        lengths = cells.sides.source.lengths
        # The prior's series are listed once before EM, from the verses' lengths, which the meta device lacks.
        prior = on_meta(DiagonalPrior.of(lengths, lengths, cells.layout.members[cells.layout.columns]))
        with monkeypatch.context() as patches:
            patches.setattr(DiagonalPrior, "of", lambda *_: prior)
            return count_operations(train, on_meta(cells), settings)

    assert launches(pairs=2, repeats=1) == launches(pairs=20, repeats=100) > 0


@pytest.mark.parametrize("fault", [lambda: floats(2).sum().item(), lambda: floats(2)[torch.tensor([0, 1])]])
def test_the_guard_notices_host_reads_and_mixed_devices(fault):
    with pytest.raises(AssertionError), StaysOnDevice():
        fault()


def test_parallel_map_keeps_order_and_restores_the_threads():
    threads = torch.get_num_threads()
    assert list(parallel_map(lambda value: value * 2, range(9), torch.device("cpu"))) == list(range(0, 18, 2))
    assert torch.get_num_threads() == threads
