"""The Triton kernels, and the rule that one is used only where it has matched its twin."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from threading import enumerate as threads
from types import SimpleNamespace

import pytest
import torch
from declared_kernels import KERNELS
from kernel_enumeration import check_against_enumeration
from meta_device import count_operations, floats
from torch.utils._pytree import tree_map_only

from bibletensor.chain.viterbi import decode_bigrams
from bibletensor.runtime.kernels import Kernel, compile_ahead

EXACT_KERNELS = {"decode_bigrams", "decode_trigram_batch"}  # Their trials have ties on purpose.


@pytest.mark.skipif(find_spec("triton") is None, reason="needs Triton")
@pytest.mark.parametrize("interpret", ["1", "0"], ids=["match their twins and enumeration", "compile for sm_90"])
def test_all_kernels(interpret, tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": interpret, "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("kernel_checks.py")]
    outcome = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    assert set(outcome.stdout.split()) == set(KERNELS) > {"hmm_step", "sample_batch"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_matches_its_twin_on_this_gpu(name):
    assert KERNELS[name].check(torch.device("cuda")) is not KERNELS[name].twin


@pytest.mark.skipif(find_spec("triton") is None, reason="needs Triton")
@pytest.mark.parametrize("name", sorted(set(KERNELS) - EXACT_KERNELS))
def test_no_trial_is_so_near_a_tie_that_a_gpus_rounding_would_fail_it(name):
    def jitter(values):
        return values * torch.empty_like(values).uniform_(1 - 1e-5, 1 + 1e-5) if values.is_floating_point() else values

    kernel = KERNELS[name]
    for arguments in kernel.trials(torch.device("cpu")):
        expected = kernel.twin(*arguments)
        for _ in range(4):
            kernel.compare(kernel.twin(*tree_map_only(torch.Tensor, jitter, arguments)), expected)


def test_the_kernels_or_twins_of_this_device_match_enumeration(device):
    check_against_enumeration(device)


def double(values):
    return 2 * values


@pytest.fixture
def doubling(monkeypatch):
    """Make a kernel that runs on the CPU, from the function that stands for its launch."""
    monkeypatch.setattr("bibletensor.runtime.kernels.KERNEL_DEVICE_TYPES", {"cpu"})

    def make(launch):
        module = SimpleNamespace(double=launch, trials=lambda device: [(torch.ones(2),)])
        monkeypatch.setitem(sys.modules, "doubling", module if launch else None)
        return Kernel(double, "doubling")

    return make


def test_a_kernel_that_matches_in_its_trials_is_used(doubling, recwarn):
    kernel = doubling(lambda values: values + 1)
    assert kernel(torch.tensor(5.0)) == 6
    assert not recwarn


@pytest.mark.parametrize("launch", [torch.neg, lambda values: 1 / 0, None], ids=["wrong", "failing", "missing"])
def test_otherwise_the_twin_runs_and_says_so_once(doubling, recwarn, launch):
    kernel = doubling(launch)
    assert kernel(torch.tensor(5.0)) == kernel(torch.tensor(5.0)) == 10
    assert ["double is not used on cpu" in str(warning.message) for warning in recwarn] == [True]


def test_a_kernel_that_counts_wrongly_in_its_argument_is_not_used(doubling, recwarn):
    kernel = doubling(lambda values: values.mul_(2))
    assert kernel.chosen(torch.device("cpu")) is double
    assert len(recwarn) == 1


def test_a_kernel_that_was_compiled_ahead_is_not_checked_again(doubling, monkeypatch):
    launches = []
    kernel = doubling(lambda values: launches.append(values) or 2 * values)
    monkeypatch.setitem(KERNELS, "double", kernel)
    compile_ahead([double], torch.device("cpu"))
    for thread in threads():
        if thread.name == "compiling kernels":
            thread.join()
    assert len(launches) == 1
    assert kernel(torch.tensor(5.0)) == 10
    assert len(launches) == 2


def test_a_kernel_is_one_operation_on_a_wide_device(monkeypatch):
    monkeypatch.setattr("bibletensor.runtime.devices.WIDE_TYPES", {"meta"})
    assert count_operations(decode_bigrams, floats(4, 5), floats(4, 4), [2, 2, 1]) == 1
