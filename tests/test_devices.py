"""The aligners run on the meta device, which holds no values, so they read nothing back to the host."""

from functools import cache

import pytest
import torch
from meta_device import StaysOnDevice, count_operations, floats, on_meta

from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.hmm import train_hmm
from bibletensor.alignment.ibm2 import train_ibm2
from bibletensor.alignment.ibm2.diagonal import DiagonalPrior
from bibletensor.alignment.settings import HmmSettings, Ibm2Settings
from bibletensor.corpus.text import Text
from bibletensor.errors import UserError
from bibletensor.runtime.devices import _has_usable_gpu, parallel_map, resolve_device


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


@pytest.mark.parametrize(
    ("capability", "builds", "expected"),
    [
        ((6, 1), "sm_75 sm_90 compute_90", "cpu"),
        ((12, 0), "sm_75 sm_90a sm_100", "cpu"),
        ((8, 0), "sm_86 sm_90", "cpu"),
        ((8, 9), "sm_86 sm_90", "cuda"),
        ((12, 0), "sm_90 compute_90", "cuda"),
        ((10, 3), "sm_100", "cuda"),
        ((9, 4), "gfx942", "cuda"),
    ],
)
def test_a_gpu_that_torch_was_not_built_for_is_passed_over_in_one_line(
    capability, builds, expected, monkeypatch, capsys
):
    answers = {
        "is_available": True,
        "device_count": 1,
        "get_device_capability": capability,
        "get_arch_list": builds.split(),
        "get_device_name": "Old Card",
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr("bibletensor.runtime.devices._has_usable_gpu", cache(_has_usable_gpu.__wrapped__))
    assert resolve_device("auto") == resolve_device("auto") == torch.device(expected)
    lines = capsys.readouterr().err.splitlines()
    assert ["not built for the Old Card" in line for line in lines] == [True] * (expected == "cpu")
    if expected == "cpu":
        with pytest.raises(UserError, match="not built for the Old Card"):
            resolve_device("cuda")


def test_parallel_map_keeps_order_and_restores_the_threads():
    threads = torch.get_num_threads()
    assert list(parallel_map(lambda value: value * 2, range(9), torch.device("cpu"))) == list(range(0, 18, 2))
    assert torch.get_num_threads() == threads
