"""On CUDA, one seed gives one model only if no sum of floats is left to the order in which threads arrive."""

import pytest
from unordered import UnorderedSums

import bibletensor
from bibletensor.runtime.devices import torch_threads
from bibletensor.runtime.memory import Budget
from bibletensor.taggers.registry import SETTINGS

FEW_STEPS = {
    "bhmm": {"sweeps": 2, "learn_alpha": True, "learn_beta": True, "discriminative": True},
    "garrette": {"propagation_rounds": 2, "em_iterations": 2, "epochs": 1},
    "hmm": {"iterations": 2, "whole_iterations": 1},
    "perceptron": {"epochs": 1},
}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cache"))


@pytest.mark.parametrize("name", SETTINGS)
def test_training_adds_floats_in_a_fixed_order(name, cache, data, as_gpu, monkeypatch):
    monkeypatch.setattr(Budget, "workers", lambda *_: 1)  # A dispatch mode sees only its own thread.
    settings = bibletensor.TrainSettings(
        data=bibletensor.DataSettings("bibles", "treebanks", raw="bibles/nld.txt"),
        languages=["nld"],
        tagger=SETTINGS[name](**FEW_STEPS.get(name, {})),
        device="cpu",
        cache=cache,
        out="run",
    )
    with as_gpu(), torch_threads(1), UnorderedSums() as unordered:
        metrics = bibletensor.train(settings, quiet=True)
    assert not metrics["failures"]
    assert not unordered.places, "\n".join(sorted(unordered.places))
